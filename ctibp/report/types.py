"""Everything that a run found for one question, as the report takes it."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from ctibp.data.cohort import Cohort, Question
from ctibp.data.types import Audit, Exclusion, Trial
from ctibp.describe.labels import Labels
from ctibp.evaluate.study import Study
from ctibp.evaluate.types import Analysis, JointAnalysis
from ctibp.features.types import Fit
from ctibp.report.terms import Terms

DESCRIPTIVE = (
    "The joint fit is descriptive. It saw the endpoint, so its groups differ in the endpoint by "
    "construction, and nothing in it is evidence of a prognostic or a predictive effect. Its features are "
    "its own: they need not be the main analysis's features of the same names."
)


@dataclass(frozen=True)
class Results:
    study: Study
    audit: Audit
    # JSON-ready: version, seed, settings, inputs [{path, sha256}] and libraries {name: version}
    provenance: dict[str, Any]
    question: Question
    analysis: Analysis | None  # None if the question has an obstacle
    joint: JointAnalysis | None = None
    joint_fit: Fit | None = None
    overview: pd.DataFrame | None = None  # questions.csv, which the first question's results carry

    @property
    def cohort(self) -> Cohort:
        return self.study.cohort

    @property
    def fit(self) -> Fit:
        return self.study.fit

    @cached_property
    def labels(self) -> Labels:
        return Labels(self.cohort)

    @cached_property
    def terms(self) -> Terms:
        return Terms(self.labels, self.analysis.summary if self.analysis else {})

    def name_of(self, name: str) -> str:
        """A feature with what marks it, a column's label, or a subgroup's own name."""
        features = self.study.description.features
        marks = features["label"][features["feature"] == name]
        return f"{name} ({marks.iat[0]})" if len(marks) else self.labels.column(name)

    @cached_property
    def trial(self) -> Trial:
        return self.cohort.trial(self.question)

    @cached_property
    def exclusions(self) -> list[Exclusion]:
        return self.cohort.left_out(self.question, self.audit)

    @property
    def flow(self) -> dict[str, Any]:
        """Who was in the export, and how many were left out for each reason."""
        reasons = Counter(exclusion.reason for exclusion in self.exclusions)
        return {
            "exported": int(self.question.rows.sum()) + reasons.total(),
            "fitted": len(self.cohort.patients),
            "excluded": reasons.total(),
            "reasons": dict(sorted(reasons.items(), key=lambda item: (-item[1], item[0]))),
        }

    @property
    def warnings(self) -> list[str]:
        joint = self.joint_fit.diagnostics.warnings if self.joint_fit else ()
        return [*self.fit.diagnostics.warnings, *(f"Joint fit: {warning}" for warning in joint)]
