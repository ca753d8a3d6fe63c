"""Could a contrast's interaction come from its prognostic strength alone?

Unmeasured variation flattens every prognostic slope, and not equally in the arms: some patients may respond and others
not, or one arm may be followed until only the cured are left. That shifts the statistic of the risk score, and each
contrast's by its correlation with that one.
"""

from typing import NamedTuple

import numpy as np

from ctibp.evaluate.screen.contrasts import Contrasts
from ctibp.evaluate.screen.prognosis import Prognosis, fit_prognosis, refit
from ctibp.evaluate.screen.statistics import ROUNDING, SMALLEST_STRATUM, Interactions, Scorer
from ctibp.outcomes.outcome import Outcome
from ctibp.outcomes.working import Arms, WorkingModel
from ctibp.stats.estimates import divide
from ctibp.stats.groups import pool_small

STEEPER = 1.25  # one arm's slope over the other's, as from an odds ratio of 13 in a hidden 40% of the patients
PLAIN_MODIFIER = 4.0  # a smaller |z| hardly bends the other contrasts' slopes
PROGNOSIS, RANKS = "prognosis", "ranks"  # why a flag is withheld


class Guarded(NamedTuple):
    """Arrays are (contrasts,), and 0 where there is no test."""

    prognosis: Prognosis
    found: Interactions  # in the first working model
    own_scale: Interactions  # in that of the effect's own measure, which is mostly the same one
    explained: np.ndarray  # the most of |z| that risk alone could give
    shift: np.ndarray  # what z most likely owes to it
    at_equal_risk: Scorer | None  # compares patients at equal cumulative hazard, if there are times and a risk score

    @property
    def tested(self) -> np.ndarray:
        return np.isfinite(self.found.z + self.own_scale.z)

    @property
    def unguarded(self) -> np.ndarray:
        return in_both(self.own_scale.z, self.found.z)

    @property
    def z(self) -> np.ndarray:
        beyond_risk = np.sign(self.found.z) * np.maximum(np.abs(self.found.z) - self.explained, 0)
        return in_both(self.own_scale.z, beyond_risk)


def guarded_statistics(contrasts: Contrasts, outcome: Outcome, chosen: np.ndarray | bool = True) -> Guarded:
    """Every contrast may enter the risk model, but only the `chosen` are tested."""
    strata, (first, *others) = pool_small(outcome.strata, SMALLEST_STRATUM), outcome.working_models()

    def on_one_scale(arms: Arms) -> tuple[Prognosis, Scorer, Interactions]:
        prognosis = fit_prognosis(arms, contrasts, strata)
        scorer = Scorer(prognosis.model, strata)
        return prognosis, scorer, scorer.test(contrasts.values, contrasts.present, contrasts.testable & chosen)

    prognosis, scorer, found = on_one_scale(first)
    own_scale = on_one_scale(others[-1])[2] if others else found
    if not (risk := prognosis.linear).any():
        return Guarded(prognosis, found, own_scale, np.zeros(len(found.z)), np.zeros(len(found.z)), None)
    at_equal_risk = _at_equal_risk(first, risk, strata)
    explained, shift = np.nan_to_num(_owed_to_risk(found, risk, scorer, at_equal_risk))
    if at_equal_risk and (strength := np.nan_to_num(np.abs(found.z))).max() >= PLAIN_MODIFIER:
        modifier = contrasts.values[:, strength.argmax()]
        explained = np.fmax(explained, _owed_to_modifier(found, risk, modifier, scorer, strata))
    return Guarded(prognosis, found, own_scale, explained, shift, at_equal_risk)


def _at_equal_risk(arms: Arms, linear: np.ndarray, strata: np.ndarray) -> Scorer | None:
    aligned = arms.at_equal_risk(linear)
    return Scorer(aligned.model(0 * linear), strata) if aligned else None


def _owed_to_modifier(
    found: Interactions, risk: np.ndarray, modifier: np.ndarray, scorer: Scorer, strata: np.ndarray
) -> np.ndarray | float:
    """A true modifier bends the slope of the rest of the risk score, unless each arm has its own slope for it."""
    arms, rest = scorer.arms, risk - modifier * (modifier @ risk) / (modifier @ modifier)
    if rest.std() < ROUNDING:
        return 0.0
    design = np.column_stack([rest[arms.order], modifier[arms.order, None] * arms.sides.T])
    linear = (design @ refit(arms, design, np.array([1.0, 0, 0]))[0])[np.argsort(arms.order)]
    return _owed_to_risk(found, rest, scorer, _at_equal_risk(arms, linear, strata))[0]


def _owed_to_risk(found: Interactions, risk: np.ndarray, scorer: Scorer, at_equal_risk: Scorer | None) -> np.ndarray:
    """`Guarded.explained` and `Guarded.shift`."""
    of_risk = scorer.test_one(risk)
    z, correlation = np.append(found.z, of_risk.z), np.append(found.correlation(of_risk), 1)
    if at_equal_risk:
        explained = np.maximum(np.sign(z) * correlation * _excess(of_risk, at_equal_risk.test_one(risk)), 0)
    else:
        explained = _within_margin(z, correlation, scorer.model, risk)
    return np.array([explained, correlation * np.clip(of_risk.z, -explained[-1], explained[-1])])[:, :-1]


def _excess(by_time: Interactions, by_risk: Interactions) -> np.ndarray:
    """What the risk score's z loses when patients are compared at equal cumulative hazard, and not at equal time.

    Without unmeasured variation that is noise, which Breiman's garrote (Technometrics 1995) removes.
    """
    excess, variance = by_time.z - by_risk.z, 2 * (1 - by_time.correlation(by_risk))
    return excess * np.maximum(1 - divide(variance, excess**2, 1.0), 0)


def _within_margin(z: np.ndarray, correlation: np.ndarray, model: WorkingModel, risk: np.ndarray) -> np.ndarray:
    """Without times nothing shows the unmeasured variation, so the flatter arm's slope is let be that much steeper."""
    dispersion = model.variation().sum() / model.weights.sum()
    control, treated = model.scores(risk[model.arms.order, None])[1][:, 0] / dispersion
    common_slope = correlation * np.sqrt(control * treated / (control + treated))  # in standard errors, as z is
    steeper_share = np.where(common_slope * z > 0, treated, control) / (control + treated)
    return (STEEPER - 1) * np.maximum(np.abs(common_slope) - steeper_share * np.abs(z), 0)


def in_both(z: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The smaller of two statistics if they agree in sign, or else 0."""
    return np.nan_to_num(np.sign(z) * np.clip(other * np.sign(z), 0, np.abs(z)))
