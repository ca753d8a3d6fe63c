"""From the tables of tests to the groups that deserve curves, a place in the forest plot, or subpopulations."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ctibp.evaluate.screen.contrasts import MIDDLE, SHAPES
from ctibp.evaluate.study import Study
from ctibp.evaluate.subgroups.choice import first_findings
from ctibp.evaluate.subgroups.forest import Entry
from ctibp.evaluate.types import FLAGS
from ctibp.features.groups import Group

MOST_FLAGGED, MOST_LEADING = 6, 5  # columns with curves, and other columns in the forest plot
MOST_CARRIERS, LEAST_CARRIED = 8, 0.2  # of the joint test; and of the largest share
MOST_LEADS = 3
JOINT = ["predictive", "withheld", "heterogeneity_share"]


def lead_names(heterogeneity: dict[str, Any]) -> list[str]:
    """The markers that carry the joint test, where it finds something and flags nothing."""
    return heterogeneity["carriers"][:MOST_LEADS] if heterogeneity["joint_only"] else []


@dataclass(frozen=True)
class Highlights:
    """Groups are the whole cohort's. The tables have a row for each subgroup, feature and baseline column."""

    study: Study
    subgroups: pd.DataFrame
    features: pd.DataFrame
    columns: pd.DataFrame
    fdr: float

    def default_groups(self) -> list[Group]:
        """What is predictive; failing that, what is prognostic; failing that, the features that came closest."""
        closest = self.features[["prognostic_p", "predictive_p"]].min(axis=1).dropna().sort_values(kind="stable")
        on_treatment = self.features["landmark_p"].fillna(1)[self.features["kind"] == "treatment"]
        features = self.study.features
        tiers = (self._flagged("predictive"), self._flagged("prognostic"), [features[row] for row in closest.index])
        chosen = first_findings(tiers, [features[row] for row in on_treatment.sort_values(kind="stable").index])
        places = {feature.name: place for place, feature in enumerate(features, 1)}
        return sorted(chosen, key=lambda group: places[group.name] if group.is_feature else 0)

    def drawn_columns(self, chosen: Sequence[Group], heterogeneity_p: float) -> list[Group]:
        """Those that are directly flagged as predictive, that are leads, or that define the subpopulations."""
        leads = self.columns[self.columns["column"].isin(lead_names(self._heterogeneity(heterogeneity_p <= self.fdr)))]
        groups = [
            *self._flagged_columns("predictive"),
            *map(self._split, leads.sort_values("heterogeneity_share", ascending=False).to_dict("records")),
            *(group for group in chosen if group.kind == "column"),
        ]
        return list({group.name: group for group in groups}.values())

    def forest_entries(self, drawn: Sequence[Group]) -> list[Entry]:
        declared = zip(self.study.subgroups, self.subgroups["interaction_p"], self.subgroups["predictive"], strict=True)
        features = zip(self.study.markers.groups, self.features.to_dict("records"), strict=False)
        tested = self.columns.dropna(subset="predictive_p")
        leading = [*tested.nsmallest(MOST_LEADING, "predictive_p")["column"], *(group.name for group in drawn)]
        columns = self.columns[self.columns["column"].isin(leading)].sort_values("predictive_p", kind="stable")
        return [
            *(Entry(*each) for each in declared),
            *(self._entry(group, row) for group, row in features),
            *(self._entry(self._split(row), row) for row in columns.to_dict("records")),
        ]

    def summary(self, heterogeneity_p: float) -> dict[str, Any]:
        flagged = {
            flag: {
                "subgroups": list(self.subgroups["subgroup"][self.subgroups[flag]]),
                "features": list(self.features["feature"][self.features[flag]]),
                "direct": (self.columns[f"{flag}_q"] <= self.fdr).sum(),
                "columns": self.columns[flag].sum(),
            }
            for flag in FLAGS
        }
        tests = {
            "subgroups": self.subgroups["interaction_p"].count(),
            "features": self.features["predictive_p"].count(),
            "columns": self.columns["predictive_p"].count(),
        }
        joint = {"heterogeneity_p": heterogeneity_p, "heterogeneity": self._heterogeneity(heterogeneity_p <= self.fdr)}
        return {"fdr": self.fdr, "tests": tests, "flagged": flagged} | joint

    def _heterogeneity(self, found: bool) -> dict[str, Any]:
        """Which markers carry the joint test, and which flags the guards withheld."""
        explored = pd.concat([self.features.set_index("feature")[JOINT], self.columns.set_index("column")[JOINT]])
        shares = explored["heterogeneity_share"].nlargest(MOST_CARRIERS)
        reasons = pd.concat([self.subgroups.set_index("subgroup")["withheld"], explored["withheld"]])
        return {
            "joint_only": found and not explored["predictive"].any(),
            "carriers": list(shares.index[shares >= LEAST_CARRIED * shares.max()]) * found,
            "withheld": reasons[reasons != ""].to_dict(),
        }

    def _flagged(self, flag: str) -> list[Group]:
        subgroups = [
            group for group, flagged in zip(self.study.subgroups, self.subgroups[flag], strict=True) if flagged
        ]
        features = self.features[self.features[flag]].sort_values(f"{flag}_p", kind="stable").index
        # A column that a flagged feature carries would only split the patients the same way again.
        return [*subgroups, *(self.study.features[row] for row in features), *self._flagged_columns(flag, alone=True)]

    def _flagged_columns(self, flag: str, alone: bool = False) -> list[Group]:
        evidence = self.columns[f"{flag}_evidence"]
        rows = self.columns[evidence.eq("direct") if alone else self.columns[f"{flag}_q"] <= self.fdr]
        leading = rows.nsmallest(MOST_FLAGGED, [f"{flag}_q", f"{flag}_p"])
        return [self._split(row) for row in leading.to_dict("records")]

    def _split(self, row: dict[str, Any]) -> Group:
        markers = self.study.markers
        return (markers.middle if row["predictive_shape"] == SHAPES[MIDDLE] else markers.group)(row["marker"])

    def _entry(self, group: Group, row: dict[str, Any]) -> Entry:
        shrunken = row["shrunken_inside"], row["shrunken_outside"]
        return Entry(group, row["predictive_p"], row["predictive_q"] <= self.fdr, shrunken)
