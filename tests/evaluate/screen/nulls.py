"""Trials in which no marker is predictive: the drug acts on every patient's clock in the same way."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from ctibp.simulation.outcomes import event_times, follow_up, randomize
from ctibp.simulation.scenarios import simulate

SIX_WEEKS = 42 / 30.4375


def column(simulated, name):
    measurements = simulated.trial.measurements
    return measurements.values[:, measurements.names.index(name)]


def feature_risk(simulated):
    return simulated.risk


def strong_risk(simulated):
    """A hazard ratio of e for each standard deviation of one column, beside the prognostic feature."""
    albumin = column(simulated, "albumin")
    return simulated.risk - (albumin - albumin.mean()) / albumin.std()


def skewed_risk(simulated):
    """Linear in a log-normal column, and so far from linear in its ranks."""
    crp = column(simulated, "crp")
    return simulated.risk + 0.7 * (crp - crp.mean()) / crp.std()


def mutation_risk(simulated):
    return simulated.risk + np.log(2.5) * column(simulated, "tp53")


def stratum_risk(simulated):
    return simulated.risk + 0.7 * (simulated.trial.strata - 1)


def rare_mutations(trial, rng):
    """Every binary column becomes a mutation that 8% of patients carry."""
    for index, declared in enumerate(trial.measurements.columns):
        if len(declared.levels) == 2:
            trial.measurements.values[:, index] = rng.random(len(trial.treated)) < 0.08


def lose_more_in_controls(trial, rng):
    """Every other column misses 5% of treated patients, and 40% of controls: mostly their high values."""
    values = trial.measurements.values[:, ::2]
    chance = np.where(values > np.median(values, axis=0), 0.55, 0.25)
    values[rng.random(values.shape) < np.where(trial.treated[:, None], 0.05, chance)] = np.nan


@dataclass(frozen=True)
class Null:
    effect: float = 0.6  # the drug's hazard ratio
    risk: Callable = feature_risk
    event_share: float = 0.9
    wanes_at: float = np.inf  # months
    scans: bool = False
    design: dict = field(default_factory=dict)
    damage: Callable | None = None  # changes the columns in place

    def patients(self, seed):
        simulated = simulate("null", seed=seed, **self.design)
        if self.damage:
            self.damage(simulated.trial, np.random.default_rng([seed, 1]))
        return simulated

    def trial(self, simulated, rng, prognostic=True):
        """New arms, unless the columns depend on them, and new outcomes."""
        trial = simulated.trial
        keep_arms = self.damage is lose_more_in_controls
        treated = trial.treated if keep_arms else randomize(trial.strata, simulated.design.allocation, rng)
        times = event_times(self.risk(simulated) * prognostic, rng)
        stretch = np.where(treated, self.effect ** (-1 / 1.2), 1)  # Weibull, of shape 1.2
        times = times + (stretch - 1) * np.minimum(times, self.wanes_at / stretch)
        if self.scans:  # progression is seen at the next scan
            times = np.ceil(times / SIX_WEEKS) * SIX_WEEKS
        endpoint = follow_up(times, self.event_share, rng)
        if self.scans:  # and the censored were last seen at the one before
            endpoint = replace(endpoint, time=np.floor(endpoint.time / SIX_WEEKS + 0.01) * SIX_WEEKS)
        return replace(trial, treated=treated, endpoint=endpoint)


NULLS = {
    "no drug effect": Null(effect=1),
    "uniform effect (HR 0.6)": Null(),
    "strong uniform effect (HR 0.25), 70% events": Null(0.25, strong_risk, event_share=0.7),
    "waning effect, strong prognostic marker": Null(0.3, strong_risk, wanes_at=4),
    "skewed prognostic marker": Null(risk=skewed_risk),
    "27 events": Null(event_share=0.15),
    "six-week scans": Null(0.5, strong_risk, scans=True),
    "8% mutations": Null(risk=mutation_risk, damage=rare_mutations),
    "80 patients": Null(design={"patients": 80}),
    "missingness that differs by arm": Null(damage=lose_more_in_controls),
    "stratified randomization": Null(risk=stratum_risk, design={"stratified": True}),
}
WIDE = Null(design={"wide_columns": 48_000})
