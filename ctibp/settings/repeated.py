"""What is made of a file's repeated rows."""

import math
import re
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, model_validator

from ctibp.settings.section import Code, Codes, Name, Names, Number, Section
from ctibp.settings.units import days_in, unit_named
from ctibp.text import fold

CHANGES = ("change", "percent_change")
COUNTING = ("count", "any")
KEYWORD = BeforeValidator(lambda word: re.sub("imum$", "", fold(str(word))).replace(" ", "_"))  # "Minimum" is min


class Repeated(Section):
    """Times count from randomization."""

    value: Name | None = None
    time: Name | None = None
    until: Number
    baseline: Number = 0  # the last time that is before treatment
    unit: Code = ""  # of the times, if it may not be the endpoint's
    same_time: Annotated[Literal["mean", "sum"], KEYWORD] | None = None  # of a patient's several values at one time
    pool: Names = []  # as in `long`
    not_missing: Codes = []

    @model_validator(mode="after")
    def _times_are_sound(self) -> Self:
        if self.unit and not days_in(self.unit):
            raise ValueError("`unit` is that of the times: hours, days, weeks, months or years")
        if self.baseline < 0:
            raise ValueError("`baseline` is the last time before treatment, counted from randomization: 0 or more")
        return self

    @property
    def on_treatment(self) -> bool:
        return self.until > self.baseline

    @property
    def time_unit(self) -> str:
        return self.unit or unit_named(self.time or "")

    def in_unit(self, unit: str) -> float:
        """The factor that turns its times into the endpoint's unit."""
        own, wanted = days_in(self.time_unit), days_in(unit)
        return own / wanted if own and wanted else 1.0

    def landmark(self, unit: str) -> float:
        return self.until * self.in_unit(unit)


class Summary(Repeated):
    take: Annotated[Literal["first", "last", "min", "max", "mean", "change", "percent_change", "count", "any"], KEYWORD]
    of: Annotated[Literal["value", "change", "percent_change"], KEYWORD] = "value"
    name: Name | None = None
    by: Name | None = None  # a column of the file; each of its values gets a summary
    after: Number | None = None
    absent: Number | None = None  # for a patient without a value in the window

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if not self.value and self.take not in COUNTING:
            raise ValueError(f"`take: {self.take}` needs the `value` column")
        if not self.time and (self.take in ("first", "last") or self.quantity in CHANGES or self.after is not None):
            raise ValueError("it needs the `time` column, such as the study day")
        if not (self.name or self.by or self.value):
            raise ValueError("give it a `name`, as in {name: rash, take: any}")
        return self

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.quantity in CHANGES and not self.on_treatment:
            raise ValueError("a change needs an `until` that is after `baseline`")
        if self.start >= self.until:
            raise ValueError("`after` must be before `until`")
        if self.of != "value" and self.take in (*CHANGES, *COUNTING):
            raise ValueError("`of` goes with first, last, min, max or mean; remove it")
        if self.absent is not None and self.take in COUNTING:
            raise ValueError("a patient without a row counts as 0 or as no already; remove `absent`")
        return self

    @property
    def quantity(self) -> str:
        return self.take if self.take in CHANGES else self.of

    @property
    def start(self) -> float:
        """Of the window, which leaves this time out."""
        if self.after is not None:
            return self.after
        return self.baseline if self.on_treatment else -math.inf

    def column_name(self, kind: str) -> str:
        """`kind` is a value of `by`."""
        ending = self.take if self.of == "value" else f"{self.take}_{self.of}"
        return f"{kind}_{self.name or ending}" if self.by else self.name or f"{self.value}_{ending}"
