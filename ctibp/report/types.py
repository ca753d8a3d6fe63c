"""Everything that a run found, as the report takes it."""

from dataclasses import dataclass
from typing import Any

from ctibp.data.types import Audit, Trial
from ctibp.evaluate.types import Analysis, JointAnalysis
from ctibp.features.types import Fit


@dataclass(frozen=True)
class Results:
    trial: Trial
    audit: Audit
    fit: Fit
    analysis: Analysis
    joint: JointAnalysis | None
    joint_fit: Fit | None
    # JSON-ready: version, seed, settings, inputs [{path, sha256}] and libraries {name: version}
    provenance: dict[str, Any]

    @property
    def warnings(self) -> list[str]:
        joint = self.joint_fit.diagnostics.warnings if self.joint_fit else ()
        return [*self.fit.diagnostics.warnings, *(f"Joint fit: {warning}" for warning in joint)]
