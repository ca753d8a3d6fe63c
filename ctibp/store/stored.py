"""A finished run, read back from its folder."""

import json
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ctibp import FORMAT_VERSION
from ctibp.errors import BusyError, InputError
from ctibp.settings.pipeline import Settings
from ctibp.store.folder import Folder
from ctibp.store.formats import upgrade_summary
from ctibp.store.switch import digest

if TYPE_CHECKING:
    import pandas as pd

    from ctibp.data.cohort import Cohort, Question
    from ctibp.data.types import Trial
    from ctibp.features.groups import Group
    from ctibp.features.ibp.predict import Model
    from ctibp.outcomes.outcome import Outcome

JOB = "run"

log = logging.getLogger(__name__)


def open_run(folder: str | os.PathLike[str]) -> "StoredRun":
    if not (Path(folder) / "summary.json").is_file():
        raise InputError(f"{folder} holds no run (no summary.json). Give the --out folder of `ctibp run`.")
    run = StoredRun(Path(folder))
    for warning in run.warnings:  # whatever is made from a doubtful fit is doubtful too
        log.warning("%s: %s", folder, warning)
    return run


class StoredRun:
    """Each part is read, and its libraries imported, on first use. Reading needs no lock or write access."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        self._written = Folder(folder).files(JOB)  # empty in a copy made without the hidden folder
        with self._reading("summary.json"):
            self.summary: dict[str, Any] = json.loads((folder / "summary.json").read_bytes())
            if (found := self.summary["format_version"]) > FORMAT_VERSION:
                raise InputError(
                    f"{folder}: the run is in format {found}, newer than format {FORMAT_VERSION} that this "
                    "version of ctibp reads. Upgrade ctibp."
                )
            self.summary = upgrade_summary(self.summary)

    @property
    def converged(self) -> bool:
        joint = self.summary["joint"]
        return self.summary["diagnostics"]["converged"] and (not joint or joint["diagnostics"]["converged"])

    @property
    def warnings(self) -> list[str]:
        fits = filter(None, (self.summary, self.summary["joint"]))
        return [warning for fit in fits for warning in fit["diagnostics"]["warnings"]]

    @property
    def unanswered(self) -> list[str]:
        """A sentence for each question that could not be analysed."""
        return [f"{name} was not analysed: {why}" for name, why in self.summary["unanswered"].items()]

    @cached_property
    def settings(self) -> Settings:
        with self._reading("summary.json"):
            return Settings.model_validate(self.summary["provenance"]["settings"])

    @cached_property
    def cohort(self) -> "Cohort":
        from ctibp.data.read.labels import titles_of
        from ctibp.store.cohort import FOLDER, read_cohort

        with self._reading(f"{FOLDER}/"):
            cohort = read_cohort(self.folder / FOLDER, self.summary["format_version"])
        return replace(cohort, titles=titles_of(self.settings))

    @cached_property
    def trial(self) -> "Trial":
        """The first question's patients."""
        return self.cohort.trial(self.cohort.questions[0])

    def answer(self, question: "Question") -> "Answer":
        if question.folder == ".":
            return Answer(self, question, self.summary)
        with self._reading(file := f"{question.folder}/summary.json"):
            return Answer(self, question, json.loads((self.folder / file).read_bytes()))

    def answers(self, name: str | None = None) -> list["Answer"]:
        """Of the named question, or of all that could be analysed."""
        questions = [self.cohort.question(name)] if name else self.cohort.questions
        return [self.answer(question) for question in questions if not question.obstacle]

    @cached_property
    def feature_table(self) -> "pd.DataFrame":
        """By name, for what is the same in every question, such as the labels."""
        return self.answer(self.cohort.question()).table("features").set_index("feature")

    @cached_property
    def features(self) -> list["Group"]:
        from ctibp.features.groups import MEMBERS, Group

        memberships = self.table("patients")
        return [
            Group(name, kind, MEMBERS, membership=memberships[name].to_numpy(float))
            for name, kind in self.feature_table["kind"].items()
        ]

    @cached_property
    def model(self) -> "Model":
        from ctibp.features.ibp.store import load

        with self._reading("model/"):
            return load(self.folder / "model")

    def table(self, name: str) -> "pd.DataFrame":
        """One of the run's CSV files, such as "biomarkers" or "questions/os/features"."""
        from ctibp.report.tables import read_csv

        file = f"{name.removesuffix('.csv')}.csv"
        with self._reading(file):
            return read_csv(self.folder / file)

    @contextmanager
    def _reading(self, part: str) -> Iterator[None]:
        """What was read must be what the run wrote, and not a later run's."""
        try:
            yield
            for name, written in self._written.items():
                if name.startswith(part) and digest(self.folder / name) != written:
                    raise ValueError("it has changed since the run wrote it")
        except Exception as error:  # a damaged archive can raise almost anything
            if Folder(self.folder).files(JOB) != self._written:
                raise BusyError(f"A new run replaced {self.folder} while it was read. Try again.") from None
            if isinstance(error, InputError | PermissionError | MemoryError):
                raise
            raise InputError(
                f"{self.folder / part} is missing or damaged ({error}). Restore it from a copy, "
                "or make it again with `ctibp run`."
            ) from None


@dataclass(frozen=True)
class Answer:
    """What a run found for one question."""

    run: StoredRun
    question: "Question"
    summary: dict[str, Any]
    _tables: dict[str, "pd.DataFrame"] = field(default_factory=dict)

    def table(self, name: str) -> "pd.DataFrame":
        """Read once, and shared by all who ask."""
        if name not in self._tables:
            self._tables[name] = self.run.table(Path(self.question.folder, name).as_posix())
        return self._tables[name]

    @cached_property
    def outcome(self) -> "Outcome":
        from ctibp.outcomes.kinds import outcome_of

        return outcome_of(self.run.cohort.trial(self.question), self.summary.get("horizon"))
