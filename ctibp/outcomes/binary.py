"""Success or failure: odds ratios from logistic regression, and differences in rate."""

import numpy as np
from scipy.special import expit, logit

from ctibp.data.endpoints import Binary
from ctibp.data.types import Column, Measurements, Trial
from ctibp.outcomes.measures import MEASURES
from ctibp.outcomes.outcome import Outcome
from ctibp.outcomes.types import FEWEST_PATIENTS, TOO_FEW, Series
from ctibp.outcomes.working import Arms, InterceptModel
from ctibp.stats.estimates import Estimate, divide, effective_size, two_sided, wilson
from ctibp.stats.groups import Groups, pool_small
from ctibp.stats.newton import Maximum, maximise, maximise_each

SMALLEST_STRATUM = 20  # an intercept for every few patients would inflate the odds ratio
INTERCEPT_STEPS = 20


class BinaryOutcome(Outcome):
    measure = MEASURES["binary"]
    benefit = 1
    why_unknown = "too few responders or non-responders"

    def __init__(self, trial: Trial, endpoint: Binary) -> None:
        super().__init__(trial)
        self.success, self._strata = endpoint.values, Groups(self.strata)

    def working_models(self) -> tuple[Arms, ...]:
        return (LogisticArms(self.success, self.treated),)

    def drug_effects(self, subgroups: np.ndarray) -> Estimate:
        return self._group_ratios(self.treated, subgroups)

    def slopes(self, scores: np.ndarray, arm: bool | None = None) -> Estimate:
        rows = slice(None) if arm is None else self.treated == arm
        present = np.isfinite(scores[rows]).astype(float)
        successes = present * self.success[rows, None]
        return _slopes(Groups(self.treated[rows]), np.nan_to_num(scores[rows]), successes, present)

    def regression(self, rows: np.ndarray, design: np.ndarray) -> Maximum:
        strata, success = Groups(pool_small(self.strata[rows], SMALLEST_STRATUM)), self.success[rows, None]

        def derivatives(coefficients: np.ndarray, _: object) -> tuple[np.ndarray, np.ndarray]:
            chance = _chances(strata, design @ coefficients.T, success, np.ones_like(success))
            weights = chance * (1 - chance)
            centred = strata.centred(design, weights)
            return (success - chance).T @ centred, (centred.T @ (weights * centred))[None]

        return maximise(derivatives, np.zeros((1, design.shape[1])))

    def compare(self, rows: np.ndarray, group: np.ndarray) -> tuple[Estimate, float]:
        return self._group_ratios(group, rows[:, None]), self._mantel_haenszel(rows, group)

    def gain(self, subgroup: np.ndarray) -> tuple[float, float, float]:
        """The difference in rates, with the interval that Newcombe (1998) builds from Wilson's."""
        control, treated = (self.series("", arm, 1.0 * (subgroup & (self.treated == arm))) for arm in (False, True))
        difference = treated.typical - control.typical
        below = np.hypot(treated.typical - treated.typical_lower, control.typical_upper - control.typical)
        above = np.hypot(treated.typical_upper - treated.typical, control.typical - control.typical_lower)
        return difference, difference - below, difference + above

    def series(self, label: str, treated: bool, weights: np.ndarray) -> Series:
        size, successes = float(weights.sum()), float(weights @ self.success)
        if size < FEWEST_PATIENTS:
            return Series(label, treated, size, successes, np.nan, np.nan, np.nan, TOO_FEW)
        rate = min(successes / size, 1.0)
        return Series(label, treated, size, successes, rate, *wilson(rate, effective_size(weights)), "")

    def as_column(self, name: str) -> Measurements:
        return Measurements.of_column(Column(name, "categorical", ("failure", "success"), np.inf), self.success)

    def _group_ratios(self, group: np.ndarray, included: np.ndarray) -> Estimate:
        """Patients are first counted by stratum and side, since a side has only two values."""
        trials, successes = (self._by_side(group, counted) for counted in (included, included * self.success[:, None]))
        small = trials.sum(axis=0) < SMALLEST_STRATUM
        trials, successes = (np.vstack([_pooled(side, small) for side in counts]) for counts in (trials, successes))
        sides, strata = np.divmod(np.arange(len(trials)), len(small) + 1)
        return _slopes(Groups(strata), np.broadcast_to(sides[:, None] - 0.5, trials.shape), successes, trials)

    def _by_side(self, group: np.ndarray, counted: np.ndarray) -> np.ndarray:
        """(2, strata, models) sums outside the group and inside it."""
        return np.array([self._strata.sums(1.0 * counted * side[:, None]) for side in (~group, group)])

    def _mantel_haenszel(self, rows: np.ndarray, group: np.ndarray) -> float:
        """Without a continuity correction."""
        counts = np.column_stack([np.ones(len(group)), group, self.success, group * self.success])
        size, inside, successes, both = Groups(self.strata[rows]).sums(counts[rows]).T
        variance = divide(inside * (size - inside) * successes * (size - successes), size**2 * (size - 1), 0.0)
        return float(two_sided(divide((both - inside * successes / size).sum(), np.sqrt(variance.sum()))))


class LogisticArms(Arms):
    def __init__(self, success: np.ndarray, treated: np.ndarray) -> None:
        super().__init__(np.argsort(treated, kind="stable"), treated)
        self.success, self.groups = success[self.order, None], Groups(self.treated)

    def cases(self, present: np.ndarray) -> np.ndarray:
        successes = self.totals(present * self.success)
        return np.minimum(successes, self.totals(present) - successes)

    def model(self, linear: np.ndarray) -> "Logistic":
        return Logistic(self, linear[:, None], np.ones((len(linear), 1)))


class Logistic(InterceptModel):
    arms: LogisticArms

    def __init__(self, arms: LogisticArms, linear: np.ndarray, present: np.ndarray) -> None:
        self.arms, self.linear, self.present = arms, linear, present
        chance = _chances(arms.groups, linear, arms.success * present, present)
        self.residuals, self.weights = present * (arms.success - chance), present * chance * (1 - chance)

    def among(self, present: np.ndarray, shift: np.ndarray | float = 0.0) -> "Logistic":
        return Logistic(self.arms, self.linear + shift, present)

    def variation(self) -> np.ndarray:
        return self.arms.totals(self.weights)


def _pooled(counts: np.ndarray, small: np.ndarray) -> np.ndarray:
    """(strata + 1, models) with the strata that are small among a model's own patients as one, the last."""
    return np.vstack([counts * ~small, (counts * small).sum(axis=0)])


def _slopes(groups: Groups, x: np.ndarray, successes: np.ndarray, trials: np.ndarray) -> Estimate:
    """One model for each column, with an intercept for each group."""

    def derivatives(slope: np.ndarray, models: np.ndarray | slice) -> tuple[np.ndarray, np.ndarray]:
        own, hits, tries = x[:, models], successes[:, models], trials[:, models]
        chance = _chances(groups, own * slope, hits, tries)
        weights = tries * chance * (1 - chance)
        centred = groups.centred(own, weights)
        return ((hits - tries * chance) * centred).sum(axis=0), (weights * centred * centred).sum(axis=0)

    return maximise_each(derivatives, x.shape[1])


def _chances(groups: Groups, linear: np.ndarray, successes: np.ndarray, trials: np.ndarray) -> np.ndarray:
    """Under the intercepts that give each group as many successes as it had; 0 or 1 if it had none or all."""
    observed, tried = groups.sums(successes), np.maximum(groups.sums(trials), 1e-300)
    intercepts = logit(np.minimum(observed / tried, 1)) - groups.sums(trials * linear) / tried
    for _ in range(INTERCEPT_STEPS):
        chance = expit(linear + intercepts.take(groups.index, axis=0))
        expected = trials * chance
        excess, information = observed - groups.sums(expected), groups.sums(expected * (1 - chance))
        if (excess * excess <= 1e-10 * information + 1e-20).all():
            break
        intercepts = intercepts + np.clip(divide(excess, information, 0.0), -2, 2)
    return chance
