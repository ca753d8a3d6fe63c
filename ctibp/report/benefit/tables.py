"""One question's findings as tables. docs/benefit.md says what the columns mean."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ctibp.data.cohort import Cohort, Question
from ctibp.data.types import Column
from ctibp.evaluate.benefit.assays import AssayChoice
from ctibp.evaluate.benefit.check import group_table, targeting
from ctibp.evaluate.benefit.curves.summary import likely_ranges
from ctibp.evaluate.benefit.estimate import Benefit
from ctibp.features.groups import RANKED
from ctibp.report.tables import write_csv
from ctibp.stats.estimates import json_ready, named

HIGHEST_R_HAT = 1.1
NEGLIGIBLE = 0.05  # of the typical benefit: chains that differ by less agree well enough
RULES = ["rule", "condition", "patients", "benefit", "fidelity"]


class Along(NamedTuple):
    """A marker to draw curves along."""

    name: str
    kind: str  # "feature", "subgroup" or "column"
    values: np.ndarray  # (patients,) of the cohort
    levels: tuple[str, ...]  # what the values 0, 1, ... stand for, unless they are numbers
    curve: pd.DataFrame = pd.DataFrame()

    @property
    def shown(self) -> pd.DataFrame:
        """The curve. A feature's score has no unit and bunches at its ends, so it goes by its percentiles."""
        if self.kind != "feature":
            return self.curve
        shares = 100 * self.curve["patients"] / self.curve["patients"].sum()
        highest = shares.cumsum()
        return self.curve.assign(value=highest - shares / 2, lowest=highest - shares, highest=highest)


class Assays(NamedTuple):
    column: Column
    lacking: int  # patients
    choice: AssayChoice


@dataclass(frozen=True)
class Findings:
    cohort: Cohort
    question: Question
    answer: dict[str, Any]  # the run's summary of this question
    place: str  # of its files, within the benefit folder
    benefit: Benefit
    curves: list[Along]
    curves_were_named: bool
    assays: Assays | None
    feature_labels: dict[str, str]

    @property
    def horizon(self) -> float | None:
        return self.answer.get("horizon")

    @cached_property
    def summary(self) -> dict[str, Any]:
        from arviz_stats.base import array_stats  # slow to import, and `assign` never gets here

        benefit, endpoint = self.benefit, self.question.endpoint
        facts = {"question": self.question.name, "endpoint": endpoint.about, "horizon": self.horizon}
        for name, draws in (("average_benefit", benefit.averages), ("spread_of_benefit", benefit.spreads)):
            facts |= named(name, draws.mean(), *np.quantile(draws, [0.025, 0.975]))
        return facts | {
            "heterogeneity_p": self.answer["heterogeneity_p"],
            "targeting": targeting(benefit.held_out),
            "rule_fidelity": benefit.mimic.fidelity if benefit.mimic else None,
            "r_hat": max(array_stats.rhat(draws) for draws in (benefit.averages, benefit.spreads) if np.ptp(draws) > 0),
        }

    @property
    def doubt(self) -> str:
        """In a huge trial, chains can differ by more than their own tiny spread and still give the same answer."""
        means = np.array([self.benefit.averages, self.benefit.spreads]).mean(axis=2)
        if self.summary["r_hat"] <= HIGHEST_R_HAT or np.ptp(means, axis=1).max() < NEGLIGIBLE * np.abs(means).max():
            return ""
        return (
            f"The forest's chains disagree (R-hat {self.summary['r_hat']:.2f}), so its intervals may be too narrow. "
            "The held-out check does not rely on them."
        )

    @cached_property
    def patients(self) -> pd.DataFrame:
        cohort, held_out = self.cohort, np.full(len(self.cohort.patients), np.nan)
        held_out[self.question.rows] = self.benefit.held_out.predicted
        table = {"patient": cohort.patients, "arm": np.array(cohort.arm_names)[cohort.arms]}
        more = {"held_out_benefit": held_out, "horizon": self.horizon or np.nan}
        return pd.DataFrame(table | self.benefit.prediction._asdict() | more)

    @cached_property
    def check(self) -> pd.DataFrame:
        return group_table(self.benefit.held_out)

    @cached_property
    def inputs(self) -> pd.DataFrame:
        levels = {column.name: column.levels for column in self.cohort.measurements.columns}
        rows = [
            (name, kind, levels[name][level] if level != RANKED else "", share)
            for (name, kind, level), share in zip(self.benefit.forest.binning.inputs, self.benefit.shares, strict=True)
        ]
        table = pd.DataFrame(rows, columns=["input", "kind", "level", "share"])
        return table.sort_values("share", ascending=False, kind="stable")

    @cached_property
    def rules(self) -> pd.DataFrame:
        if not (mimic := self.benefit.mimic):
            return pd.DataFrame(columns=RULES)
        conditions = mimic.rule_list.words(self.cohort.measurements.baseline())
        decided = [(k + 1, each, mimic.deciding == k) for k, each in enumerate(conditions)]
        rows = [
            (number, condition, inside.sum(), self.benefit.prediction.benefit[inside].mean(), mimic.fidelity)
            for number, condition, inside in [*decided, (np.nan, "cannot tell", np.isnan(mimic.deciding))]
            if inside.any()
        ]
        return pd.DataFrame(rows, columns=RULES)


def write_tables(findings: Findings, folder: Path) -> None:
    tables = {name: getattr(findings, name) for name in ("patients", "check", "inputs", "rules")}
    if curves := findings.curves:
        tables["curves"] = pd.concat(_named(along, along.curve) for along in curves)
        tables["ranges"] = pd.concat(_named(along, likely_ranges(along.curve)) for along in curves)
    if findings.assays and findings.place == ".":
        tables["next_assay"] = assay_table(findings.cohort, findings.assays)
    for name, table in tables.items():
        write_csv(table, folder / f"{name}.csv")
    summary = json.dumps(json_ready(findings.summary), indent=2)
    (folder / "summary.json").write_text(summary + "\n", encoding="utf-8", newline="\n")


def assay_table(cohort: Cohort, assays: Assays) -> pd.DataFrame:
    choice, is_ordered = assays.choice, not assays.column.levels
    return pd.DataFrame(
        {
            "rank": np.arange(1, len(choice.patients) + 1),
            "patient": [cohort.patients[row] for row in choice.patients.tolist()],
            "column": assays.column.name,
            "expected_value": choice.expected if is_ordered else np.nan,
            "variance_left": choice.variance_left,
        }
    )


def _named(along: Along, table: pd.DataFrame) -> pd.DataFrame:
    ends = zip(table["lowest"], table["highest"], strict=True)
    levels = ["; ".join(along.levels[int(low) : int(high) + 1]) if along.levels else "" for low, high in ends]
    return table.assign(marker=along.name, levels=levels)[["marker", "levels", *table]]
