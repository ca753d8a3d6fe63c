"""A change, and the two runs between which it is sought."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import pandas as pd

from ctibp.data.cohort import Cohort, Question
from ctibp.data.endpoints import Endpoint
from ctibp.store.stored import StoredRun

Named = TypeVar("Named", bound=Question | Endpoint)


@dataclass(frozen=True, slots=True)
class Change:
    subject: str  # "setting", "question", "patient", "column", "feature" or "flag"
    change: str
    name: str
    old: str = ""
    new: str = ""
    question: str = ""  # or the endpoint, in a run that has several

    @property
    def is_loss(self) -> bool:
        """Whether its subject may be in the old run alone."""
        return self.change.endswith(("removed", "lost"))


@dataclass(frozen=True)
class Match:
    old: str
    new: str
    correlation: float  # negative if the one's members are the other's non-members
    label: str


@dataclass(frozen=True)
class DataCut:
    """One run's tables, and the rows of the patients that it shares with the other."""

    run: StoredRun
    cohort: Cohort  # as it was read, since one more patient moves everyone's normalised values a little
    rows: np.ndarray
    patients: pd.DataFrame  # those rows of patients.csv
    features: pd.DataFrame

    @classmethod
    def of(cls, run: StoredRun, shared: list[str]) -> "DataCut":
        rows = pd.Index(run.cohort.patients).get_indexer(shared)
        patients = run.table("patients").set_index("patient").loc[shared]
        return cls(run, run.cohort.as_read(), rows, patients, run.feature_table)

    @property
    def treated(self) -> np.ndarray:
        return self.cohort.treated[self.rows]


def paired(old: Sequence[Named], new: Sequence[Named], kind: Callable[[Named], str]) -> list[tuple[Named, Named]]:
    """By name, and within a kind of endpoint; but one on each side is the same one, whatever it is called."""
    by_name = {each.name: each for each in old}
    pairs = [(by_name[each.name], each) for each in new if each.name in by_name]
    if len(old) == len(new) == 1:
        pairs = [(old[0], new[0])]
    return [(was, now) for was, now in pairs if kind(was) == kind(now)]
