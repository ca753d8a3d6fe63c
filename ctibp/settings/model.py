"""The sampler's settings."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from ctibp.settings.section import KEYWORD, Section


class ModelSettings(Section):
    seed: int = Field(default=1, ge=0, lt=2**63)
    chains: int = Field(default=4, ge=1, le=64)
    loadings: Annotated[Literal["sparse", "gaussian"], KEYWORD] = "sparse"
    joint: bool = False
    max_features: int = Field(default=30, ge=1, le=200)
    draws: int | None = Field(default=None, ge=10, le=1_000_000)
    max_draws: int | None = Field(default=None, ge=10, le=1_000_000)

    @model_validator(mode="after")
    def _within_budget(self) -> Self:
        if self.draws and self.max_draws and self.draws > self.max_draws:
            raise ValueError("`draws` is above `max_draws`; lower the one or raise the other")
        return self
