"""How a column is declared."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from ctibp.settings.files import Annotation, SideFile
from ctibp.settings.section import KEYWORD, Code, Codes, Name, Names, Section, Time, as_list, refuse_overlap
from ctibp.text import fold, shorten, suggestion

TYPES = ("real", "positive", "count", "ordinal", "categorical", "ignore")


class ColumnSettings(Section):
    type: str | None = None
    levels: Names | None = Field(default=None, min_length=1)
    measured_at: Time | None = None
    any_of: Names | None = Field(default=None, min_length=1)
    is_: Names | None = Field(default=None, alias="is", min_length=1)
    not_: Names | None = Field(default=None, alias="not", min_length=1)
    missing: Codes = []
    not_missing: Codes = []  # true values that look like codes for a missing one
    known_baseline: bool = False
    normalise: Annotated[Literal["library_size", "none"], KEYWORD] | None = None
    adjust_for: Names = []
    gene_sets: Annotated[list[SideFile], BeforeValidator(as_list)] = []
    annotation: Annotation | None = None
    label: Code = ""
    unit: Code = ""
    level_labels: dict[Name, Name] = {}

    @classmethod
    def expand(cls, value: Any) -> Any:
        return {"type": value} if value else {}

    @field_validator("type")
    @classmethod
    def _known_type(cls, name: str) -> str:
        if fold(name) not in TYPES:
            raise ValueError(f"'{shorten(name)}' is not a column type. {suggestion(name, TYPES)}")
        return fold(name)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if bool(self.any_of) != bool(self.is_):
            raise ValueError("`any_of` and `is` go together, as in {any_of: [kras, nras], is: Mutant}")
        if self.not_ and not self.any_of:
            raise ValueError("`not` lists the values that mean no in an `any_of` column; remove it")
        refuse_overlap(**{"is": self.is_ or [], "not": self.not_ or []})
        if self.any_of and (self.levels or self.type not in (None, "categorical")):
            raise ValueError("an `any_of` column is no or yes; remove its `type` and `levels`")
        if not self.any_of and not self.type:
            raise ValueError(f"give its type, one of {', '.join(TYPES)}")
        if self.levels and self.type not in ("ordinal", "categorical"):
            raise ValueError("only ordinal and categorical columns have `levels`; remove them")
        if self.levels and len(set(self.levels)) < len(self.levels):
            raise ValueError("a level is listed twice; list each once")
        return self

    @model_validator(mode="after")
    def _adjusts_numbers(self) -> Self:
        if self.normalise == "library_size" and self.type not in ("count", "positive"):
            raise ValueError("`normalise` is for raw counts; give it `type: count`")
        if (self.adjust_for or self.gene_sets) and self.type not in ("real", "positive", "count"):
            raise ValueError("only real, positive and count columns have `adjust_for` or `gene_sets`; remove it")
        return self

    @model_validator(mode="after")
    def _labels_its_levels(self) -> Self:
        if self.level_labels and self.type in ("real", "positive", "count"):
            raise ValueError("only ordinal and categorical columns have `level_labels`; remove them")
        if len(set(self.level_labels.values())) < len(self.level_labels):
            raise ValueError("two levels have the same label; give each its own under `level_labels`")
        return self
