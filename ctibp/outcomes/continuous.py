"""A measured value: differences in means, from least squares with errors that allow unequal variances."""

import numpy as np
from scipy.special import stdtr, stdtrit

from ctibp.data.endpoints import Continuous
from ctibp.data.types import Column, Measurements, Trial
from ctibp.outcomes.measures import MEASURES
from ctibp.outcomes.outcome import Outcome
from ctibp.outcomes.types import FEWEST_PATIENTS, TOO_FEW, Series
from ctibp.outcomes.working import Arms, InterceptModel
from ctibp.stats.estimates import Estimate, Z, divide, effective_size
from ctibp.stats.groups import Groups
from ctibp.stats.newton import Maximum
from ctibp.stats.ranks import normal_scores


class ContinuousOutcome(Outcome):
    measure = MEASURES["continuous"]
    why_unknown = "too few patients"

    def __init__(self, trial: Trial, endpoint: Continuous) -> None:
        super().__init__(trial)
        self.values, self.benefit = endpoint.values, 1 if endpoint.better == "higher" else -1

    @property
    def scale(self) -> float:
        """The standard deviation within arms."""
        return float(Groups(self.treated).centred(self.values, np.ones(len(self.values))).std()) or 1.0

    def working_models(self) -> tuple[Arms, ...]:
        """The outcome's ranks within each arm, and then its own values.

        A drug that multiplies everyone's value makes prognostic markers interact in the values. One that
        adds noise makes them interact in the ranks. Neither marks anyone who gains more.
        """
        ranks = np.empty(len(self.values))
        for arm in (~self.treated, self.treated):
            scores = normal_scores(self.values[arm, None])[:, 0]
            # Ties narrow the scores. The pooled trend is independent of the interaction only if the arms are as noisy.
            ranks[arm] = scores / (scores.std() or 1) if arm.any() else scores
        return LinearArms(ranks, self.treated), LinearArms(self.values / self.scale, self.treated)

    def drug_effects(self, subgroups: np.ndarray) -> Estimate:
        return self._slopes(self.strata, 1.0 * self.treated[:, None], subgroups)[0]

    def slopes(self, scores: np.ndarray, arm: bool | None = None) -> Estimate:
        present = np.isfinite(scores) & (arm is None or (self.treated == arm)[:, None])
        return self._slopes(self.treated, np.nan_to_num(scores), present)[0]

    def regression(self, rows: np.ndarray, design: np.ndarray) -> Maximum:
        strata, ones = Groups(self.strata[rows]), np.ones((len(design), 1))
        x, y = strata.centred(design, ones), strata.centred(self.values[rows, None], ones)
        if np.linalg.matrix_rank(x) < x.shape[1]:
            return Maximum(np.zeros((1, x.shape[1])), np.full((1, x.shape[1], x.shape[1]), np.nan))
        solver = np.linalg.pinv(x)
        leverage = (x * solver.T).sum(axis=1) + 1 / strata.totals(ones)[:, 0]
        influence = solver * (y - x @ solver @ y)[:, 0] / np.sqrt(np.maximum(1 - leverage, 1e-9))
        return Maximum((solver @ y).T, (influence @ influence.T)[None])

    def compare(self, rows: np.ndarray, group: np.ndarray) -> tuple[Estimate, float]:
        effect, p = self._slopes(self.strata, 1.0 * group[:, None], rows[:, None])
        return effect, float(p[0])

    def series(self, label: str, treated: bool, weights: np.ndarray) -> Series:
        if (size := float(weights.sum())) < FEWEST_PATIENTS:
            return Series(label, treated, size, np.nan, np.nan, np.nan, np.nan, TOO_FEW)
        mean, patients = float(weights @ self.values / size), effective_size(weights)
        error = np.linalg.norm(weights * (self.values - mean)) / size * np.sqrt(patients / (patients - 1))
        margin = float(stdtrit(patients - 1, 0.975) * error)
        return Series(label, treated, size, np.nan, mean, mean - margin, mean + margin, "")

    def as_column(self, name: str) -> Measurements:
        return Measurements.of_column(Column(name, "real", measured_at=np.inf), self.values)

    def _slopes(self, labels: np.ndarray, x: np.ndarray, included: np.ndarray) -> tuple[Estimate, np.ndarray]:
        """One model for each column, with an intercept for each label, and its p-value.

        Errors are HC2 (MacKinnon and White, 1985), which for two groups is Welch's. They are stretched from
        Student's t to the normal curve, so that an interval needs no degrees of freedom beside it.
        """
        groups, weights = Groups(labels), 1.0 * included
        x, y = (groups.centred(each, weights) * weights for each in (x, self.values[:, None]))
        squares, sizes = (x * x).sum(axis=0), groups.sums(weights)
        squares = np.where(squares > 1e-9, squares, np.nan)
        slope = (x * y).sum(axis=0) / squares
        left = 1 - x * x / squares - weights / np.maximum(sizes, 1).take(groups.index, axis=0)
        variance = (x * x * (y - x * slope) ** 2 / np.maximum(left, 1e-9)).sum(axis=0) / squares**2
        freedom = np.minimum(sizes.sum(axis=0) - (sizes > 0).sum(axis=0) - 1, _freedom(x, left))
        # A patient who is alone on one side fixes the slope, and leaves no residual to judge it by.
        known = (freedom > 0) & (variance > 0) & ~((left < 1e-6) & (x * x > 1e-12)).any(axis=0)
        slope, error, freedom = np.where(known, [slope, np.sqrt(variance), freedom], np.nan)
        stretch = stdtrit(freedom, 0.975) / Z
        return Estimate(slope, error * stretch), 2 * stdtr(freedom, -np.abs(divide(slope, error)))


def _freedom(x: np.ndarray, left: np.ndarray) -> np.ndarray:
    """Of an HC2 error, which rests on the smaller side. For two groups it is Bell and McCaffrey's (2002)."""
    squares = x * x
    return divide(squares.sum(axis=0) ** 2, (squares * squares / np.maximum(left, 1e-9)).sum(axis=0))


class LinearArms(Arms):
    def __init__(self, values: np.ndarray, treated: np.ndarray) -> None:
        """`values` have about unit variance within the arms."""
        super().__init__(np.argsort(treated, kind="stable"), treated)
        self.values, self._uncommon = values[self.order, None], np.ones((len(values), 1))
        for arm in filter(np.any, (~self.treated, self.treated)):
            distinct, counts = np.unique(self.values[arm], return_counts=True)
            self._uncommon[arm] = (self.values[arm] != distinct[counts.argmax()]) | (counts.max() == 1)

    def cases(self, present: np.ndarray) -> np.ndarray:
        """Patients who differ from their arm's commonest value, which may be a floor."""
        return self.totals(present * self._uncommon)

    def model(self, linear: np.ndarray) -> "Linear":
        return Linear(self, linear[:, None], np.ones((len(linear), 1)))


class Linear(InterceptModel):
    arms: LinearArms

    def __init__(self, arms: LinearArms, linear: np.ndarray, present: np.ndarray) -> None:
        self.arms, self.linear, self.present, self.weights = arms, linear, present, present
        self.residuals = self._centred(arms.values - linear) * present

    def among(self, present: np.ndarray, shift: np.ndarray | float = 0.0) -> "Linear":
        return Linear(self.arms, self.linear + shift, present)

    def variation(self) -> np.ndarray:
        return self.arms.totals(self.residuals**2)
