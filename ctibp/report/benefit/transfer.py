"""A saved forest in a second trial, for the files and the page of `ctibp confirm`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ctibp.data.cohort import Question
from ctibp.describe.labels import Labels
from ctibp.evaluate.benefit.check import HeldOut, group_table, targeting
from ctibp.evaluate.benefit.forest.model import Prediction
from ctibp.report.benefit import figures
from ctibp.report.benefit.page import check_table
from ctibp.report.benefit.wording import Amounts
from ctibp.report.tables import write_csv
from ctibp.stats.estimates import json_ready


class Transfer(NamedTuple):
    question: Question  # the first trial's
    horizon: float | None
    prediction: Prediction  # for the second trial's whole cohort
    held_out: HeldOut | None
    obstacle: str  # why the predictions could not be checked

    @property
    def record(self) -> dict[str, Any]:
        value = json_ready(targeting(self.held_out)) if self.held_out else None
        return {"question": self.question.name, "horizon": self.horizon, "targeting": value, "note": self.obstacle}

    def sentence(self, labels: Labels) -> str:
        say = self._amounts(labels)
        verdict = say.value_of(targeting(self.held_out)) if self.held_out else f"It was not checked. {self.obstacle}"
        return f"The saved forest for {labels.question(self.question)}: {verdict}"

    def section(self, labels: Labels) -> dict[str, Any]:
        say = self._amounts(labels)
        found: dict[str, Any] = {"sentence": self.sentence(labels), "meaning": say.meaning, "check": None}
        if self.held_out:
            groups = group_table(self.held_out)
            found["check"] = figures.check(groups, say.factor, say.axis), check_table(say, groups)
        return found

    def _amounts(self, labels: Labels) -> Amounts:
        return Amounts(labels, self.question, self.horizon, self.prediction)


def write_transfers(transfers: Sequence[Transfer], patients: pd.DataFrame, folder: Path) -> None:
    """`patients` has the second trial's ids and arms."""
    rows = [
        patients.assign(question=each.question.name, **each.prediction._asdict(), horizon=each.horizon or np.nan)
        for each in transfers
    ]
    groups = [group_table(each.held_out).assign(question=each.question.name) for each in transfers if each.held_out]
    for name, tables in {"confirmation_benefit": rows, "confirmation_benefit_check": groups}.items():
        if tables:
            write_csv(pd.concat(tables), folder / f"{name}.csv")
