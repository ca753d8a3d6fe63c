"""Could a contrast's interaction come from its prognostic strength alone?

Unmeasured variation flattens every prognostic slope, and not equally in the arms: some patients may respond and others
not, or one arm may be followed until only the cured are left. So the null hypothesis lets the ratio of the arms' slopes
differ from one, within bounds.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from ctibp.evaluate.screen.contrasts import Contrasts
from ctibp.evaluate.screen.prognosis import Prognosis, fit_prognosis
from ctibp.evaluate.screen.statistics import SMALLEST_STRATUM, Interactions, Scorer
from ctibp.outcomes.outcome import Outcome
from ctibp.outcomes.working import Arms
from ctibp.stats.estimates import divide
from ctibp.stats.groups import pool_small

MARGIN = -np.log(0.75)  # either way; a hazard ratio of 0.2 in a hidden 40% of patients gives a ratio of about 0.78
PROGNOSIS, RANKS = "prognosis", "ranks"  # why a flag is withheld


class Guarded(NamedTuple):
    """Arrays are (contrasts,), and 0 where there is no test."""

    prognosis: Prognosis
    found: Interactions  # in the first working model
    own_scale: Interactions  # in that of the effect's own measure, which is mostly the same one
    shift: np.ndarray  # what z owes to the risk score, at the likeliest ratio within the bounds
    bounds: np.ndarray  # (2,) of the log ratio
    fewest_cases: float  # such as events, in an arm

    @property
    def tested(self) -> np.ndarray:
        return np.isfinite(self.found.z + self.own_scale.z)

    @property
    def unguarded(self) -> np.ndarray:
        return _in_both(self.own_scale.z, self.found.z)

    @property
    def z(self) -> np.ndarray:
        """Less all that a contrast outside the risk model could borrow from it. Those within have an `allowance`."""
        borrowed = self._explained(self.found.through_risk * ~self.prognosis.in_model)
        return _in_both(self.own_scale.z, discounted(self.found.z, borrowed))

    @property
    def allowance(self) -> np.ndarray:
        """The most of z, in its own direction, that a ratio within the bounds could still explain."""
        return self._explained(self.found.through_risk * self.prognosis.in_model + self.found.through_own)

    @property
    def beyond_risk_p(self) -> np.ndarray:
        """One-sided, since the other test has chosen the side."""
        return ndtr(self.allowance - np.abs(self.z))

    def _explained(self, leverage: np.ndarray) -> np.ndarray:
        return np.max(np.outer(self.bounds, np.nan_to_num(leverage * np.sign(self.found.z))), axis=0)


def discounted(z: np.ndarray, by: np.ndarray) -> np.ndarray:
    return np.sign(z) * np.maximum(np.abs(z) - by, 0)


def guarded_statistics(contrasts: Contrasts, outcome: Outcome) -> Guarded:
    strata, (first, *others) = pool_small(outcome.strata, SMALLEST_STRATUM), outcome.working_models()
    prognosis, scorer, found = _on_one_scale(first, contrasts, strata)
    own_scale = _on_one_scale(others[-1], contrasts, strata)[2] if others else found
    risk = prognosis.linear[np.argsort(first.order), None]
    of_risk = scorer.test(risk / (risk.std() or 1), np.ones(risk.shape, dtype=bool), np.array([risk.any()]))
    ratio, fading = np.nan_to_num(divide(np.r_[of_risk.z, of_risk.fading], of_risk.through_risk))
    # Unequal follow-up may explain a ratio beyond the margin. Half of that is then left for the error in saying so.
    bounds = np.array([min(-MARGIN, fading - MARGIN / 2), max(MARGIN, fading + MARGIN / 2)])
    shift = np.clip(ratio, *bounds) * np.nan_to_num(found.through_risk)
    return Guarded(prognosis, found, own_scale, shift, bounds, first.cases(np.ones(risk.shape)).min())


def _on_one_scale(arms: Arms, contrasts: Contrasts, strata: np.ndarray) -> tuple[Prognosis, Scorer, Interactions]:
    prognosis = fit_prognosis(arms, contrasts, strata)
    scorer = Scorer(arms, prognosis.linear, strata)
    return prognosis, scorer, scorer.test(contrasts.values, contrasts.present, contrasts.testable)


def _in_both(z: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The smaller of two statistics if they agree in sign, or else 0."""
    return np.nan_to_num(np.sign(z) * np.clip(other * np.sign(z), 0, np.abs(z)))
