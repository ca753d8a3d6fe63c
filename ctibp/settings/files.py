"""Where the data are, and how each file is shaped."""

import codecs
import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PrivateAttr, field_validator, model_validator

from ctibp.settings.repeated import Repeated, Summary
from ctibp.settings.section import KEYWORD, Code, Codes, Name, Names, Section, as_list

ROW_NUMBER = "row_number"  # as `patient`, for a file without ids
PATIENT_MARK = "{patient}"  # in a pattern of samples' names


class Condition(Section):
    is_: Codes | None = Field(default=None, alias="is", min_length=1)
    not_: Codes | None = Field(default=None, alias="not", min_length=1)
    min: float | None = None
    max: float | None = None

    @classmethod
    def expand(cls, value: Any) -> Any:
        return {"is": as_list(value)}

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not self.lists and not self.has_range:
            raise ValueError('give a value, a list, `not`, `min` or `max`; an empty cell is [""]')
        return self

    @property
    def lists(self) -> list[tuple[list[str], bool]]:
        """Each list of codes, and whether a value must be on it."""
        return [(codes, wanted) for codes, wanted in ((self.is_, True), (self.not_, False)) if codes]

    @property
    def codes(self) -> list[str]:
        return [*(self.is_ or ()), *(self.not_ or ())]

    @property
    def has_range(self) -> bool:
        return self.min is not None or self.max is not None

    @property
    def range(self) -> tuple[float, float]:
        return (-math.inf if self.min is None else self.min), (math.inf if self.max is None else self.max)


class Long(Section):
    name: Names = Field(min_length=1)  # several are joined by "_"
    value: Names = Field(min_length=1)  # the first that is not missing counts
    last_by: Name | None = None
    pool: Names = []  # columns of units, specimens or readers whose differences do not matter
    absent: Literal["missing"] | None = None  # vouches that a file is no list of variants


class SideFile(Section):
    """One that says what the data mean, and is not joined to them."""

    path: Name
    sheet: Name | None = None
    encoding: str | None = None
    where: dict[Name, Condition] = {}

    @classmethod
    def expand(cls, value: Any) -> Any:
        return {"path": value}


class Annotation(SideFile):
    id: Name | None = None
    symbol: Name | None = None


class Samples(SideFile):
    """Whose each sample is: by a table, or by its name."""

    path: Code = ""
    sample: Name | None = None
    patient: Name | None = None
    match: Code = ""

    @classmethod
    def expand(cls, value: Any) -> Any:
        return {"match" if PATIENT_MARK in str(value) else "path": value}

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if bool(self.path) == bool(self.match) or (self.match and self.match.count(PATIENT_MARK) != 1):
            raise ValueError(f'give the `path` of a table of samples, or a pattern such as "{PATIENT_MARK}_Pre_*"')
        return self


class Sequenced(SideFile):
    column: Name | None = None

    @property
    def keyword(self) -> str:
        return self.path.lower() if self.path.lower() in ("all", "listed") else ""


class Variants(Section):
    gene: Name = "Hugo_Symbol"
    sequenced: Sequenced | None = None
    least: int = Field(default=5, ge=1)  # carriers, for a gene to get a column
    burden: Name = "variant_burden"
    result: Names | None = None  # the columns that say whether a variant was found; by default, known by their names
    pool: Names = []  # columns of samples or visits whose variants count together

    @model_validator(mode="after")
    def _knows_who_was_sequenced(self) -> Self:
        if not self.sequenced:
            raise ValueError(
                "say who was `sequenced`, since only they can be wild type: the path of a list of them, `all`, "
                "or `listed` for those with a row in this file"
            )
        return self


class Source(Section):
    path: str = Field(min_length=1)
    sheet: Name | None = None
    patient: Name | None = None
    where: dict[Name, Condition] = {}
    long: Long | None = None
    transpose: Name | None = None
    variants: Variants | None = None
    samples: Samples | None = None
    summaries: Annotated[list[Summary], BeforeValidator(as_list)] = []
    rename: dict[Name, Name] = {}
    prefix: str = ""
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None

    @classmethod
    def expand(cls, value: Any) -> Any:
        return {"path": str(value) if isinstance(value, Path) else value}

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str) -> str:
        try:
            return codecs.lookup(name).name.removesuffix("-sig")
        except LookupError:
            raise ValueError(f"'{name}' is no encoding; try utf-8, cp1250 or shift_jis") from None

    @model_validator(mode="after")
    def _one_shape(self) -> Self:
        if self.long and self.transpose:
            raise ValueError("a file is `long` or to `transpose`, not both; keep one")
        if self.summaries and (self.long or self.transpose):
            raise ValueError("`summaries` cannot go with `long` or `transpose`; list the file a second time for them")
        if self.variants and (self.long or self.transpose or self.summaries):
            raise ValueError("`variants` makes the columns itself; remove `long`, `transpose` and `summaries`")
        return self

    @property
    def side_files(self) -> list[SideFile]:
        sequenced = self.variants.sequenced if self.variants else None
        files = [self.samples, None if sequenced and sequenced.keyword else sequenced]
        return [file for file in files if file and file.path]

    @property
    def series(self) -> Sequence[Repeated]:
        """What is read from its repeated rows."""
        return self.summaries

    @property
    def series_columns(self) -> list[str]:
        return [name for each in self.series for name in (each.time, each.value) if name]

    @property
    def named_columns(self) -> list[str]:
        """Those that its options consult."""
        long = self.long
        repeated = [*self.series_columns, *(summary.by or "" for summary in self.summaries)]
        return [*self.where, *repeated, *((*long.name, *long.value, long.last_by or "") if long else ())]


class Trajectory(Source, Repeated):
    name: Name
    value: Name
    time: Name
    label: Code = ""
    scale: Annotated[Literal["linear", "log"], KEYWORD] | None = None

    @model_validator(mode="after")
    def _follows_visits(self) -> Self:
        if self.long or self.transpose or self.summaries or self.variants or self.prefix or self.rename:
            raise ValueError(
                "a trajectory's file has a row for each visit, under its own names. Select rows with `where`, and "
                "remove `long`, `transpose`, `summaries`, `prefix` and `rename`"
            )
        if not self.on_treatment:
            raise ValueError("`until` must be after `baseline`")
        return self

    @property
    def series(self) -> Sequence[Repeated]:
        return [self]


class Files(Section):
    """The part of a pipeline file that says where the data are."""

    data: Annotated[list[Source], BeforeValidator(as_list)] = Field(min_length=1)
    patient: Name | None = None
    missing: Codes = []
    _folder: Path = PrivateAttr(Path())  # not dumped, so that results do not depend on where they were made

    def model_post_init(self, context: Any) -> None:
        if context:
            self._folder = context["folder"]

    @model_validator(mode="after")
    def _joined_on_ids(self) -> Self:
        if self.patient == ROW_NUMBER and len(self.data) > 1:
            raise ValueError(f"files cannot be joined on `{ROW_NUMBER}`; name a column of patient ids")
        return self

    def locate(self, source: Source | SideFile) -> Path:
        # Path.expanduser raises for a user without a home, and for a name such as ~old.csv.
        return (self._folder / os.path.expanduser(source.path.strip().replace("\\", "/"))).resolve()  # noqa: PTH111

    @property
    def sources(self) -> list[Source]:
        """Every entry that names a file, in the order of reading."""
        return self.data

    @property
    def side_files(self) -> list[SideFile]:
        return [file for source in self.sources for file in source.side_files]

    @property
    def located(self) -> list[Path]:
        """The path of every entry, in the order in which the audit lists them."""
        return [*map(self.locate, self.sources), *map(self.locate, self.side_files)]

    def input_paths(self) -> list[Path]:
        return list(dict.fromkeys(self.located))
