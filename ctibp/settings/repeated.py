"""What is made of a file's repeated rows."""

import math
import re
from typing import Annotated, Literal, Self

from pydantic import model_validator

from ctibp.settings.section import KEYWORD, Code, Codes, Name, Names, Number, Section
from ctibp.settings.units import days_in, unit_named
from ctibp.text import fold

CHANGES = ("change", "percent_change")
COUNTING = ("count", "any")
EXTREMES = ("min", "max")
PICKING = ("first", "last", *EXTREMES)


class Repeated(Section):
    """Times count from randomization."""

    value: Name | None = None
    time: Name | None = None
    origin: Name | None = None  # the column with the date of randomization, if `time` holds dates
    until: Number
    baseline: Number = 0  # the last time that is before treatment
    unit: Code = ""  # of the times, if it may not be the endpoint's
    same_time: Annotated[Literal["mean", "sum", "min", "max"], KEYWORD] | None = None  # of values at one time
    pool: Names = []  # as in `long`
    not_missing: Codes = []

    @model_validator(mode="after")
    def _times_are_sound(self) -> Self:
        if self.unit and not days_in(self.unit):
            raise ValueError("`unit` is that of the times: hours, days, weeks, months or years")
        if self.origin and (not self.time or (days_in(self.time_unit) or 0) < 1):
            raise ValueError("`origin` goes with a `time` column of dates, and a `unit` of days or longer")
        if self.baseline < 0:
            raise ValueError("`baseline` is the last time before treatment, counted from randomization: 0 or more")
        return self

    @property
    def on_treatment(self) -> bool:
        return self.until > self.baseline

    @property
    def time_unit(self) -> str:
        return self.unit or ("days" if self.origin else unit_named(self.time or ""))

    @property
    def grades(self) -> tuple[str, ...]:
        """The values' texts in order, if they are no numbers."""
        return ()

    @property
    def at_one_time(self) -> str:
        """What is taken of a patient's several values."""
        return self.same_time or "mean"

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
    levels: Codes = []  # if the values are grades in words, from the lowest
    absent: Code = ""  # for a patient without a value in the window: a number, or with `levels` a grade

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
        if self.absent and self.take in COUNTING:
            raise ValueError("a patient without a row counts as 0 or as no already; remove `absent`")
        return self

    @model_validator(mode="after")
    def _grades_are_no_numbers(self) -> Self:
        if self.levels and (self.take not in PICKING or self.of != "value" or self.same_time in ("mean", "sum")):
            raise ValueError("`levels` have an order but no size: take their first, last, min or max")
        if len(set(map(fold, self.levels))) < len(self.levels):
            raise ValueError("`levels` has a grade twice; keep one")
        if self.absent and not self.levels and not re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", self.absent):
            raise ValueError("`absent` is a number, unless the values are grades under `levels`")
        return self

    @property
    def grades(self) -> tuple[str, ...]:
        """`absent` is the lowest, unless `levels` give it a place."""
        is_new = self.levels and self.absent and fold(self.absent) not in map(fold, self.levels)
        return (self.absent, *self.levels) if is_new else tuple(self.levels)

    @property
    def absent_value(self) -> float:
        if not self.absent:
            return math.nan
        return [*map(fold, self.grades)].index(fold(self.absent)) if self.levels else float(self.absent)

    @property
    def at_one_time(self) -> str:
        is_extreme = self.take in EXTREMES and self.of == "value"
        if self.same_time or not (self.levels or is_extreme):
            return super().at_one_time
        return "min" if self.take == "min" else "max"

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
