"""What every part of a pipeline file shares: how keys, names and codes may be typed."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from ctibp.text import fold, quoted, tidy

UNDECIDED = "CHOOSE"  # what `ctibp init` writes where only the user knows


def as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _decided(text: str) -> str:
    if text == UNDECIDED:
        raise ValueError(f"replace {UNDECIDED} with your choice; the comment beside it shows the options")
    return tidy(text)


Code = Annotated[str, AfterValidator(_decided)]
Name = Annotated[Code, Field(min_length=1)]
Codes = Annotated[list[Code], BeforeValidator(as_list)]
Names = Annotated[list[Name], BeforeValidator(as_list)]
Number = Annotated[float, BeforeValidator(lambda value: _decided(str(value)))]
Time = Annotated[float, Field(gt=0), BeforeValidator(lambda value: _decided(str(value)))]
KEYWORD = BeforeValidator(lambda word: re.sub("imum$", "", fold(str(word))).replace(" ", "_"))  # "Minimum" is min


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        populate_by_name=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        defer_build=True,
    )

    @classmethod
    def expand(cls, value: Any) -> Any:
        """The full form of a section's shorthand."""
        return value

    @model_validator(mode="before")
    @classmethod
    def _as_typed(cls, value: Any) -> Any:
        """Keys in any letter case; a key left empty takes its default."""
        if not isinstance(value, dict):
            return value if isinstance(value, cls) else cls.expand(value)
        spelled = {fold(str(key)): item for key, item in value.items()}
        if len(spelled) < len(value):
            raise ValueError("a key is given twice, in different letter cases; keep one")
        return {key: item for key, item in spelled.items() if item not in (None, "", "~", "null")}


def refuse_overlap(**lists: list[str]) -> None:
    first, second = lists.values()
    if both := sorted(set(first) & set(second)):
        raise ValueError(f"{quoted(both)} is under both `{'` and `'.join(lists)}`; keep it under one")
