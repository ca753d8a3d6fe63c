"""Binary and continuous outcomes for the simulated patients, from a risk and the drug's effect on each."""

from dataclasses import replace

import numpy as np
from scipy import optimize
from scipy.special import expit

from ctibp.data.endpoints import Binary, Continuous
from ctibp.simulation.outcomes import randomize
from tests.evaluate.screen.nulls import lose_more_in_controls

NOISE = np.pi / np.sqrt(6)  # that of a log time, so that a log hazard ratio is as large an effect here


def response(rate):
    def draw(linear, treated, rng):
        intercept = optimize.brentq(lambda a: expit(a - linear).mean() - rate, -20, 20)
        return Binary("Response", "", 1.0 * (rng.random(len(linear)) < expit(intercept - linear)))

    return draw


def measured(noise=lambda treated, rng: rng.standard_normal(len(treated)), transform=lambda values: values):
    return lambda linear, treated, rng: Continuous("Value", "", transform(NOISE * noise(treated, rng) - linear))


OUTCOMES = {
    "response in 40%": response(0.4),
    "response in 10%": response(0.1),
    "normal values": measured(),
    "log-normal values, which the drug multiplies": measured(transform=np.exp),
    "skewed noise": measured(lambda treated, rng: rng.lognormal(size=len(treated)) / 2),
    "noise that the drug doubles": measured(lambda treated, rng: rng.standard_normal(len(treated)) * (1 + treated)),
}


def redraw(simulated, outcome, risk, drug, rng, keep_arms=False):
    trial = simulated.trial
    treated = trial.treated if keep_arms else randomize(trial.strata, simulated.design.allocation, rng)
    return replace(trial, treated=treated, endpoint=OUTCOMES[outcome](risk + treated * drug, treated, rng))


def null_trial(null, simulated, outcome, rng, prognostic=True):
    """The null's patients, risk and size of effect, with another kind of outcome."""
    risk, keep_arms = null.risk(simulated) * prognostic, null.damage is lose_more_in_controls
    return redraw(simulated, outcome, risk, np.log(null.effect), rng, keep_arms)
