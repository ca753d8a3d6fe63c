"""The arms and the endpoints, whose pairs are the questions."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from ctibp.settings.files import Condition
from ctibp.settings.section import KEYWORD, Code, Codes, Name, Names, Section, Time, refuse_overlap
from ctibp.text import fold, shorten, suggestion

MOST_QUESTIONS = 200

EndpointKind = Literal["survival", "binary", "continuous"]

# The keys that each kind of endpoint needs, and those that it may also have.
KEYS: dict[EndpointKind, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "survival": (("time", "status", "event", "censored"), ("unit", "horizon", "better")),
    "binary": (("column", "success", "failure"), ()),
    "continuous": (("column", "better"), ("unit",)),
}
FORMS = (
    "A time to an event has `time`, `status`, `event` and `censored`; a binary endpoint has `column`, `success` "
    "and `failure`; a continuous one has `column` and `better`"
)


class Arm(Section):
    column: Name
    control: Names = Field(min_length=1)
    treated: Names = Field(min_length=1)
    compare: Annotated[Literal["pooled", "each"], KEYWORD] = "pooled"
    labels: dict[Name, Name] = {}

    @model_validator(mode="after")
    def _apart(self) -> Self:
        refuse_overlap(control=self.control, treated=self.treated)
        return self

    @model_validator(mode="after")
    def _labels_tell_arms_apart(self) -> Self:
        listed = [*self.control, *self.treated]
        for code in self.labels:
            if code not in listed:
                raise ValueError(f"`labels` has '{shorten(code)}', which is no listed arm. {suggestion(code, listed)}")
        if len(set(self.titles)) < len(self.pools):
            raise ValueError("two arms have the same label; give each its own under `labels`")
        return self

    @property
    def titles(self) -> tuple[str, ...]:
        """Each of `pools` as readers see it."""
        return tuple(" or ".join(dict.fromkeys(self.labels.get(code, code) for code in pool)) for pool in self.pools)

    @property
    def pools(self) -> list[list[str]]:
        """The codes of each arm as it is analysed, the control first."""
        return [self.control, *([[code] for code in self.treated] if self.compare == "each" else [self.treated])]


class EndpointSettings(Section):
    name: Name
    label: Code = ""
    unit: Code = ""
    where: dict[Name, Condition] = {}  # the endpoint's rows, in a file that may have several for a patient
    missing: Codes = []
    not_missing: Codes = []
    time: Name | None = None
    status: Name | None = None
    event: Codes | None = Field(default=None, min_length=1)
    censored: Codes | None = None
    horizon: Time | None = None
    column: Name | None = None
    success: Codes | None = Field(default=None, min_length=1)
    failure: Codes | None = Field(default=None, min_length=1)
    better: Annotated[Literal["higher", "lower"], KEYWORD] | None = None

    @model_validator(mode="before")
    @classmethod
    def _named(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        given = {fold(str(key)): item for key, item in value.items() if item}
        unnamed = {key: item for key, item in value.items() if fold(str(key)) != "name"}
        return value if "name" in given else unnamed | {"name": given.get("column", "PFS")}

    @model_validator(mode="after")
    def _of_one_kind(self) -> Self:
        needed, optional = KEYS[self.kind]
        others = {key for keys in KEYS.values() for group in keys for key in group} - {*needed, *optional}
        if extra := sorted(key for key in others if getattr(self, key)):
            raise ValueError(f"{self.name} is {self.kind}, and takes no `{extra[0]}`. {FORMS}")
        if lacking := [key for key in needed if getattr(self, key) is None]:
            raise ValueError(f"{self.name} needs `{'` and `'.join(lacking)}`. {FORMS}")
        refuse_overlap(event=self.event or [], censored=self.censored or [])
        refuse_overlap(success=self.success or [], failure=self.failure or [])
        if self.time and self.status and fold(self.time) == fold(self.status):
            raise ValueError("`time` and `status` name the same column; each needs its own")
        return self

    @property
    def kind(self) -> EndpointKind:
        if self.success or self.failure:
            return "binary"
        return "continuous" if (self.better or self.column) and not self.time else "survival"

    @property
    def columns(self) -> list[str]:
        return [name for name in (self.time, self.status, self.column) if name]
