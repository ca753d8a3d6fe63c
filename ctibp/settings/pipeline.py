"""A whole pipeline file."""

import re

from pydantic import (
    Field,
    field_validator,
)

from ctibp.settings.columns import ColumnSettings
from ctibp.settings.files import Files
from ctibp.settings.model import ModelSettings
from ctibp.settings.questions import Arm, EndpointSettings
from ctibp.settings.section import Name, Names, Time
from ctibp.text import quoted


class Settings(Files):
    patient: Name
    arm: Arm
    endpoint: EndpointSettings
    strata: Names = []
    columns: dict[Name, ColumnSettings] = Field(min_length=1)
    model: ModelSettings = ModelSettings()
    subpopulations: Names | None = Field(default=None, min_length=1, max_length=6)
    fdr: float = Field(default=0.05, gt=0, lt=1)
    horizon: Time | None = None

    @field_validator("subpopulations")
    @classmethod
    def _feature_names(cls, names: list[str]) -> list[str]:
        if wrong := [name for name in names if not re.fullmatch(r"[FT][1-9]\d*", name.upper())]:
            raise ValueError(f"{quoted(wrong)} is not a feature's name, such as F1 or T2")
        return list(dict.fromkeys(name.upper() for name in names))
