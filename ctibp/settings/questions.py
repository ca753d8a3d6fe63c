"""The arms and the endpoints."""

from typing import Self

from pydantic import (
    Field,
    model_validator,
)

from ctibp.settings.section import Code, Codes, Name, Names, Section, refuse_overlap
from ctibp.text import fold


class Arm(Section):
    column: Name
    control: Names = Field(min_length=1)
    treated: Names = Field(min_length=1)

    @model_validator(mode="after")
    def _apart(self) -> Self:
        refuse_overlap(control=self.control, treated=self.treated)
        return self


class EndpointSettings(Section):
    name: Name = "PFS"
    time: Name
    unit: Code = ""
    status: Name
    event: Codes = Field(min_length=1)
    censored: Codes

    @model_validator(mode="after")
    def _apart(self) -> Self:
        refuse_overlap(event=self.event, censored=self.censored)
        if fold(self.time) == fold(self.status):
            raise ValueError("`time` and `status` name the same column; each needs its own")
        return self
