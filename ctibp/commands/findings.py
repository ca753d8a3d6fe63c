"""The findings of a finished run, frozen as it showed them."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ctibp.commands.targets import column_group, named_targets, parted
from ctibp.describe.explain.assays import StoredTool
from ctibp.describe.explain.wording import assay_in_words
from ctibp.describe.labels import Labels
from ctibp.errors import InputError
from ctibp.evaluate.confirm.findings import Finding, estimable, shrunken_among, shrunken_like
from ctibp.features.groups import INSIDE, Group
from ctibp.outcomes.confirmatory import Claim, Contrast, contrast
from ctibp.stats.estimates import divide
from ctibp.store.explained import read_assays
from ctibp.store.stored import Answer, StoredRun
from ctibp.text import fold

MOST_COLUMNS = 20  # of each question's flagged ones, by default
SAME_FINDING = 0.3  # a correlation between two splits, from which the weaker is taken to restate the stronger


def freeze(run: StoredRun, answers: Sequence[Answer], markers: Sequence[str], claim: Claim) -> list[Finding]:
    """The named groups for each question, or else those that it flagged; and behind each, its panels and rules."""
    assays = read_assays(run)
    findings = []
    for answer in answers:
        frozen = Freezer(answer, claim, assays)
        own = list(frozen.named(markers) if markers else frozen.flagged())
        names = {finding.name for finding in own}
        # The first rules of a list are there to be named.
        behind = [each for each in assays if each.target in names and each.name not in names and not each.is_part]
        findings += [*own, *(frozen.of_assay(assay, leads=False) for assay in behind)]
    return findings


class Freezer:
    """Of one question's findings."""

    def __init__(self, answer: Answer, claim: Claim, assays: Sequence[StoredTool] = ()) -> None:
        self.answer, self.run, self.claim = answer, answer.run, claim
        self.assays = {fold(assay.name): assay for assay in assays}
        self.labels = Labels(answer.run.cohort)
        self._targets: dict[str, tuple[Group, Finding | None]] = {}

    def flagged(self) -> Iterator[Finding]:
        """A column that goes with a finding of stronger evidence only restates it."""
        flagged, columns = self.answer.summary["flagged"][self.claim], self._tables["column"]
        order = [f"{self.claim}_q", f"{self.claim}_p"]
        names = columns[columns[self.claim]].sort_values(order, kind="stable").index[:MOST_COLUMNS]
        groups = [Group.of_subgroup(name, self.run.cohort.subgroups[name]) for name in flagged["subgroups"]]
        groups += [feature for feature in self.run.features if feature.name in flagged["features"]]
        leaders = list(groups)
        yield from (self.of_group(group) for group in groups)
        for group in (column_group(self.run, [self.answer], name, self.claim) for name in names):
            stronger = [each for each in leaders if self._q(each) <= self._q(group)]
            if leads := not any(_correlation(group, each) >= SAME_FINDING for each in stronger):
                leaders.append(group)
            yield self.of_group(group, leads)

    def named(self, markers: Sequence[str]) -> Iterator[Finding]:
        cohort = self.run.cohort
        known = {*self.assays, *map(fold, [*cohort.subgroups, *cohort.measurements.names])}
        names = parted(markers, lambda each: fold(each) in known)
        for key, name in {fold(name): name for name in names}.items():
            if key in self.assays:
                yield self.of_assay(self.assays[key])
            elif (group := self._group(name)).kind == "treatment":
                raise InputError(
                    f"--marker: {group.name} is formed on treatment, so it cannot be told at baseline. Name one of "
                    f'its rules, such as "{group.name} rule list", after `ctibp explain --feature {group.name}`.'
                )
            else:
                yield self.of_group(group)

    def of_group(self, group: Group, leads: bool = True) -> Finding:
        first, table = self._contrast(group), self._tables.get(group.kind)
        row = {} if table is None else table.loc[group.name].to_dict()
        same_side = row.get("subgroup", group.sides[0]) == group.sides[0]  # another question may show another level
        forecast = (same_side and self._shown_forecast(row, first)) or self._forecast(group, first, group)
        description = row.get("label", "fixed in advance" if group.kind == "subgroup" else "")
        return self._finding(group, None, self.labels.sides(group), description, first, forecast, leads)

    def of_assay(self, assay: StoredTool, leads: bool = True) -> Finding:
        group, (target, parent) = assay.applied(self.run.cohort.measurements, {}), self._target(assay.target)
        first = self._contrast(group)
        if parent:
            forecast = shrunken_like(estimable(self.answer.outcome, self._asked(group), self.claim, first), parent)
        else:
            forecast = self._forecast(group, first, target)
        titles = f"Selected by {assay.name}", f"Not selected by {assay.name}"
        return self._finding(group, assay, titles, assay_in_words(assay), first, forecast, leads, parent)

    def _target(self, name: str) -> tuple[Group, Finding | None]:
        """A treatment feature has no effect of the drug, and so is no finding."""
        if name not in self._targets:
            group = self._group(name)
            self._targets[name] = group, None if group.kind == "treatment" else self.of_group(group)
        return self._targets[name]

    def _finding(self, *about: Any) -> Finding:
        return Finding(self.answer.question, self.answer.outcome, self.claim, *about)

    @cached_property
    def _tables(self) -> dict[str, pd.DataFrame]:
        features, columns = self.answer.table("features"), self.answer.table("biomarkers")
        return {"global": features.set_index("feature"), "column": columns.set_index("column")}

    def _group(self, name: str) -> Group:
        others = [assay.name for assay in self.assays.values()]
        return named_targets(self.run, [self.answer], [name], "--marker", others, self.claim)[0].group

    def _asked(self, group: Group) -> Group:
        return group.of_patients(self.answer.question.rows)

    def _q(self, group: Group) -> float:
        return 0.0 if group.kind == "subgroup" else self._tables[group.kind].loc[group.name, f"{self.claim}_q"]

    def _contrast(self, group: Group) -> Contrast:
        return contrast(self.answer.outcome, self._asked(group), self.claim)

    def _shown_forecast(self, row: dict[str, Any], first: Contrast) -> Contrast | None:
        """Format 1 has no posterior errors, so the estimates' own stand in."""
        effects = np.array([row.get(f"shrunken_{side}", np.nan) for side in INSIDE], dtype=float)
        if self.claim != "predictive" or not np.isfinite([*effects, first.error]).all():
            return None
        inside, outside = np.log(effects) if self.answer.outcome.measure.is_ratio else effects
        own = {"inside": first.inside_error, "outside": first.outside_error, "interaction": first.error}
        errors = [row.get(f"shrunken_{name}_error", error) for name, error in own.items()]
        return Contrast(inside, errors[0], outside, *errors[1:])

    def _forecast(self, group: Group, first: Contrast, picked_as: Group) -> Contrast:
        """Where the run's tables have none."""
        outcome = self.answer.outcome
        if picked_as.kind == "subgroup":
            others = (Group.of_subgroup(*each) for each in self.run.cohort.subgroups.items() if each[0] != group.name)
            peers = np.array([divide(each.difference, each.error) for each in map(self._contrast, others)])
        else:
            table = self._tables["column" if picked_as.kind == "column" else "global"]
            peers = ndtri(table[f"{self.claim}_p"].drop(picked_as.name).to_numpy(float).clip(1e-300) / 2)
        return shrunken_among(estimable(outcome, self._asked(group), self.claim, first), peers, outcome.scale)


def _correlation(one: Group, other: Group) -> float:
    return abs(pd.Series(one.membership).corr(pd.Series(other.membership)))
