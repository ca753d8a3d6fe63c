"""What the first trial claims of one group, and what to expect of it in the next."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ctibp.data.cohort import Question
from ctibp.describe.explain.assays import StoredTool
from ctibp.evaluate.subgroups.shrinkage import shrink
from ctibp.features.groups import Group
from ctibp.outcomes.confirmatory import Claim, Contrast, contrast, finite
from ctibp.outcomes.outcome import Outcome
from ctibp.stats.estimates import Estimate, divide


@dataclass(frozen=True)
class Finding:
    question: Question
    outcome: Outcome  # the first trial's
    claim: Claim
    group: Group  # of the first trial's cohort
    assay: StoredTool | None  # its definition, if that is a panel or a rule
    titles: tuple[str, str]  # of the inside and the outside
    description: str
    first: Contrast
    forecast: Contrast  # shrunken, with posterior standard deviations
    leads: bool  # or else it restates another finding
    parent: "Finding | None" = None  # that a panel or a rule stands for

    @property
    def name(self) -> str:
        return self.group.name

    @property
    def kind(self) -> str:
        if self.assay:
            return "panel" if "weights" in self.assay.stored else "rule"
        return "feature" if self.group.is_feature else self.group.kind

    @property
    def asked(self) -> Group:
        """Among the question's patients."""
        return self.group.of_patients(self.question.rows)

    @cached_property
    def direction(self) -> float:
        """The sign of the difference that is claimed; NaN if the first trial could not tell."""
        if self.parent:
            return self.parent.direction
        return float(np.sign(estimable(self.outcome, self.asked, self.claim, self.first).difference))

    @property
    def expected(self) -> float:
        """The forecast of the difference, in the direction that is claimed."""
        return max(self.direction * self.forecast.difference, 0.0)

    @property
    def better_inside(self) -> bool:
        return self.direction * self.outcome.benefit > 0


def estimable(outcome: Outcome, group: Group, claim: Claim, found: Contrast | None = None) -> Contrast:
    found = found or contrast(outcome, group, claim)
    return found if np.isfinite(found.difference) else finite(outcome, group, claim)


def shrunken_among(own: Contrast, peers: np.ndarray, scale: float) -> Contrast:
    """`peers` are the z-values of the other groups from which it was picked."""
    differences = np.append(own.difference, peers * own.error)
    errors, nothing = np.full(len(differences), own.error), np.zeros(len(differences))
    kept = shrink(Estimate(differences, errors), Estimate(nothing, nothing), scale).interaction
    return _pulled(own, divide(abs(kept.estimate[0]), abs(own.difference), 0.0), kept.error[0] / own.error)


def shrunken_like(own: Contrast, parent: Finding) -> Contrast:
    """A panel or a rule inherits the luck and the direction of the group that it stands for."""
    raw = estimable(parent.outcome, parent.asked, parent.claim, parent.first)
    kept = divide(parent.expected, abs(raw.difference), 0.0)
    return _pulled(own, min(kept, 1.0) * (own.difference * parent.direction > 0), parent.forecast.error / raw.error)


def _pulled(own: Contrast, kept: float, error_kept: float) -> Contrast:
    """The less certain side gives way more. The sides' precision-weighted mean stays, and so does its error."""
    gives = np.array([own.inside_error, own.outside_error]) ** 2 / own.error**2
    excess, error = (1 - kept) * own.difference * gives, own.error * error_kept
    errors = np.hypot(own.inside_error * own.outside_error / own.error, error * gives)
    return Contrast(own.inside - excess[0], errors[0], own.outside + excess[1], errors[1], error)
