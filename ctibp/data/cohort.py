"""Everyone in the listed arms, with all their endpoints, and the questions that can be asked of them."""

import re
import unicodedata
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ctibp.data.endpoints import Endpoint, TimeToEvent
from ctibp.data.limits import LEAST_PER_ARM
from ctibp.data.omics.types import Omics
from ctibp.data.types import Audit, Exclusion, Measurements, Trial
from ctibp.data.visits import Visits
from ctibp.errors import InputError
from ctibp.text import counted, fold, shorten, suggestion

EVERYONE = "All patients"
SINGLE_ARM = ("", EVERYONE)  # the arms' names where there is no control
FOLDERS = "questions/"
LONGEST_FOLDER = 60
_WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|com\d|lpt\d")


@dataclass(frozen=True)
class Question:
    """One endpoint, in one treated arm and the control if there is one."""

    name: str  # "OS", or "OS: High dose" if there are several treated arms
    folder: str  # of its results, within the run's: "." or "questions/os-high-dose"
    endpoint: Endpoint  # of the whole cohort
    arm: int  # the treated one
    rows: np.ndarray  # (patients,) bool: in those arms, and with the endpoint
    obstacle: str  # why it cannot be analysed; empty if it can


@dataclass(frozen=True)
class Titles:
    """For display alone: what the pipeline file calls the trial and, by their names, its arms and endpoints."""

    trial: str = ""
    arms: dict[str, str] = field(default_factory=dict)
    endpoints: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Cohort:
    patients: tuple[str, ...]  # sorted
    arms: np.ndarray  # (patients,) indexes into `arm_names`
    arm_names: tuple[str, ...]  # the control, then each treated arm; pooled arms are joined by " + "
    strata: np.ndarray  # (patients,) int64 codes from 0; all 0 without strata
    measurements: Measurements  # every declared column, constant and empty ones too
    endpoints: tuple[Endpoint, ...]
    # Declared in advance, by name: (patients,) 1 inside, 0 outside, NaN if it cannot be told.
    subgroups: dict[str, np.ndarray] = field(default_factory=dict)
    titles: Titles = field(default_factory=Titles)
    visits: tuple[Visits, ...] = ()  # of each trajectory
    omics: Omics = field(default_factory=Omics)  # how blocks of `measurements` were made from what was read

    @classmethod
    def of(cls, trial: Trial) -> "Cohort":
        arms = trial.treated.astype(np.int64)
        return cls(trial.patients, arms, trial.arm_names, trial.strata, trial.measurements, (trial.endpoint,))

    @property
    def treated(self) -> np.ndarray:
        return self.arms > 0

    @property
    def controlled(self) -> bool:
        return self.arm_names != SINGLE_ARM

    @property
    def start(self) -> str:
        """In words, what a baseline column is known before."""
        return "randomization" if self.controlled else "follow-up began"

    @property
    def times(self) -> list[np.ndarray]:
        """Of each endpoint that is a time to an event."""
        return [endpoint.time for endpoint in self.endpoints if isinstance(endpoint, TimeToEvent)]

    @property
    def last_time(self) -> float:
        """The end of all follow-up; infinite without any times."""
        return max((np.nanmax(time, initial=0) for time in self.times), default=0) or np.inf

    @property
    def first_ends(self) -> np.ndarray:
        """(patients,) the least of each one's times to an event or to censoring; infinite without any."""
        return np.fmin.reduce([np.full(len(self.patients), np.inf), *self.times])

    def as_read(self) -> "Cohort":
        """With the files' own values in the place of normalised and adjusted ones."""
        return replace(self, measurements=self.omics.as_read(self.measurements), omics=Omics())

    @cached_property
    def questions(self) -> tuple[Question, ...]:
        """Every treated arm for the first endpoint, then for the next."""
        questions: list[Question] = []
        for endpoint in self.endpoints:
            for arm, arm_name in enumerate(self.arm_names[1:], 1):
                name = f"{endpoint.name}: {arm_name}" if len(self.arm_names) > 2 else endpoint.name
                folder = _unused_folder(name, {each.folder for each in questions}) if questions else "."
                rows = np.isin(self.arms, (0, arm)) & endpoint.known
                questions.append(Question(name, folder, endpoint, arm, rows, self._obstacle(endpoint, arm, rows)))
        return tuple(questions)

    def question(self, name: str | None = None) -> Question:
        """The one of this name or folder; without a name, the first that can be analysed."""
        if name is None:
            return next(question for question in self.questions if not question.obstacle)
        # Names prevail, since "CD4 %" may have taken the folder that "CD4" would have had.
        spellings = {_stem(self.questions[0].name): self.questions[0]}
        spellings |= {each.folder.removeprefix(FOLDERS): each for each in self.questions}
        spellings |= {each.folder: each for each in self.questions}
        by_name = {fold(each.name): each for each in self.questions}
        if not (question := by_name.get(fold(name)) or spellings.get(fold(name).rstrip("/"))):
            known = [each.name for each in self.questions]
            raise InputError(f"--question: there is no question '{shorten(name)}'. {suggestion(name, known)}")
        if question.obstacle:
            raise InputError(f"--question: {question.name} cannot be analysed: {question.obstacle}")
        return question

    def trial(self, question: Question) -> Trial:
        rows = question.rows
        return Trial(
            patients=tuple(self.patients[row] for row in np.flatnonzero(rows).tolist()),
            treated=self.treated[rows],
            arm_names=(self.arm_names[0], self.arm_names[question.arm]),
            endpoint=question.endpoint.of_patients(rows),
            strata=np.unique(self.strata[rows], return_inverse=True)[1],
            measurements=self.measurements.of_patients(rows),
        )

    def left_out(self, question: Question, audit: Audit) -> list[Exclusion]:
        """Everyone in the first file who has no part in this question, though some helped to form the features."""
        exclusions = list(audit.exclusions)
        for row in np.flatnonzero(~question.rows).tolist():
            reason = f"arm not compared: {self.arm_names[self.arms[row]]}"
            if self.arms[row] in (0, question.arm):
                reason = audit.lacking[question.endpoint.name][row]
            exclusions.append(Exclusion(self.patients[row], reason))
        return sorted(exclusions, key=lambda exclusion: exclusion.patient)

    def _obstacle(self, endpoint: Endpoint, arm: int, rows: np.ndarray) -> str:
        for role, index in (("control", 0), ("treated", arm))[not self.controlled :]:
            if (size := int((self.arms[rows] == index).sum())) < LEAST_PER_ARM:
                return (
                    f"the {role} arm has {counted(size, 'patient')} with an endpoint, and needs at least "
                    f"{LEAST_PER_ARM}. Check `arm`, `where` and the endpoint's columns."
                )
        return endpoint.of_patients(rows).shortage()


def _stem(name: str) -> str:
    """A name that needs no quoting in a shell or a Makefile, on any system."""
    letters = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode().lower()
    stem = re.sub(r"[^a-z0-9]+", "-", letters)[:LONGEST_FOLDER].strip("-")
    if not stem or _WINDOWS_DEVICE.fullmatch(stem):
        return f"question-{stem}".strip("-")
    return stem


def _unused_folder(name: str, taken: set[str]) -> str:
    folder, number = FOLDERS + _stem(name), 1
    while folder in taken:
        number += 1
        folder = f"{FOLDERS}{_stem(name)}-{number}"
    return folder
