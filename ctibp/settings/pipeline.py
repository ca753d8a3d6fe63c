"""A whole pipeline file."""

import re
from collections import Counter
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from ctibp.settings.columns import ColumnSettings
from ctibp.settings.files import ROW_NUMBER, Condition, Files, SideFile, Source, Trajectory
from ctibp.settings.model import ModelSettings
from ctibp.settings.questions import MOST_QUESTIONS, Arm, EndpointSettings
from ctibp.settings.repeated import Repeated
from ctibp.settings.section import Code, Name, Names, Time, as_list
from ctibp.settings.units import days_in, unit_named
from ctibp.text import fold, quoted

MOST_SUBGROUPS = 50
MOST_TRAJECTORIES = 50
FEATURE_NAME = re.compile(r"[FT][1-9]\d*", re.IGNORECASE)  # names of this form are kept for features


class Settings(Files):
    title: Code = ""  # the trial's name, on every page
    patient: Name
    arm: Arm | None = None
    endpoint: EndpointSettings | None = None
    several_endpoints: Annotated[list[EndpointSettings], BeforeValidator(as_list)] | None = Field(
        default=None, alias="endpoints", min_length=1
    )
    strata: Names = []
    columns: dict[Name, ColumnSettings] = Field(min_length=1)
    subgroups: dict[Name, Annotated[dict[Name, Condition], Field(min_length=1)]] = {}
    trajectories: Annotated[list[Trajectory], BeforeValidator(as_list)] = Field([], max_length=MOST_TRAJECTORIES)
    model: ModelSettings = ModelSettings()
    subpopulations: Names | None = Field(default=None, min_length=1, max_length=6)
    fdr: float = Field(default=0.05, gt=0, lt=1)
    horizon: Time | None = None

    @property
    def endpoints(self) -> list[EndpointSettings]:
        return [self.endpoint] if self.endpoint else self.several_endpoints or []

    @property
    def sources(self) -> list[Source]:
        return [*self.data, *self.trajectories]

    @property
    def side_files(self) -> list[SideFile]:
        of_genes = [file for spec in self.columns.values() for file in (spec.annotation, *spec.gene_sets) if file]
        return super().side_files + of_genes

    @property
    def time_unit(self) -> str:
        """Of the endpoints that are times, and so of `measured_at`."""
        return next(iter(self._time_units), "")

    @property
    def _time_units(self) -> list[str]:
        """Those that are given, or that a column's name shows."""
        units = (each.unit or unit_named(each.time) for each in self.endpoints if each.time)
        return list(filter(None, units))

    @property
    def on_treatment_series(self) -> list[Repeated]:
        return [each for source in self.sources for each in source.series if each.on_treatment]

    def horizon_of(self, endpoint: str) -> float | None:
        return next((each.horizon for each in self.endpoints if each.name == endpoint), None) or self.horizon

    @property
    def reserved(self) -> list[str]:
        """The columns that can be no marker: the ids, the arm and the outcomes."""
        outcomes = [name for endpoint in self.endpoints for name in endpoint.columns]
        return [self.patient, *([self.arm.column] if self.arm else []), *outcomes]

    @model_validator(mode="after")
    def _asks_questions(self) -> Self:
        if bool(self.endpoint) == bool(self.several_endpoints):
            raise ValueError("give either `endpoint`, or a list under `endpoints`")
        _refuse_repeats("endpoints", [endpoint.name for endpoint in self.endpoints])
        questions = len(self.endpoints) * (len(self.arm.pools) - 1 if self.arm else 1)
        if questions > MOST_QUESTIONS:
            raise ValueError(
                f"its endpoints and treated arms make {questions:,} questions, and the limit is {MOST_QUESTIONS}. "
                "Keep fewer, or split them between pipeline files"
            )
        return self

    @model_validator(mode="after")
    def _adjusts_blindly(self) -> Self:
        batches = [name for spec in self.columns.values() for name in spec.adjust_for]
        if seeing := [name for name in batches if fold(name) in map(fold, self.reserved)]:
            raise ValueError(f"`adjust_for` names {quoted(seeing[:1])}, the patient, the arm or an endpoint. Remove it")
        return self

    @model_validator(mode="after")
    def _subgroups_are_distinct(self) -> Self:
        if len(self.subgroups) > MOST_SUBGROUPS:
            raise ValueError(f"`subgroups` has more than the limit of {MOST_SUBGROUPS}. Keep those of the protocol")
        _refuse_repeats("subgroups", list(self.subgroups))
        if taken := [name for name in self.subgroups if FEATURE_NAME.fullmatch(name)]:
            raise ValueError(f"the subgroup {quoted(taken)} would be taken for a feature. Give it another name")
        return self

    @model_validator(mode="after")
    def _repeated_rows_fit(self) -> Self:
        _refuse_repeats("trajectories", [trajectory.name for trajectory in self.trajectories])
        if self.trajectories and self.patient == ROW_NUMBER:
            raise ValueError(f"visits cannot be joined on `{ROW_NUMBER}`; name a column of patient ids")
        timed, later = any(each.time for each in self.endpoints), self.on_treatment_series
        if timed and any(each.unit or each.origin for each in later) and not days_in(self.time_unit):
            raise ValueError(
                "dates, and times with a `unit`, are converted to the endpoint's, so give that a `unit` too: hours, "
                "days, weeks, months or years"
            )
        if later and len({days_in(unit) or fold(unit) for unit in self._time_units}) > 1:
            raise ValueError(
                "`summaries` and `trajectories` need one unit of time, but the endpoints have several; export one"
            )
        return self


def _refuse_repeats(setting: str, names: list[str]) -> None:
    counts = Counter(map(fold, names))
    if repeated := [name for name in names if counts[fold(name)] > 1]:
        raise ValueError(f"several `{setting}` are named {quoted(repeated[:1])}. Give each a name of its own")
