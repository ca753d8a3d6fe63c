"""One question in its readers' words: the arms, the endpoint, and which way is better."""

from dataclasses import dataclass
from typing import Any

from ctibp.data.types import Trial
from ctibp.describe.labels import Labels
from ctibp.evaluate.subgroups.effects import ARMS
from ctibp.outcomes.measures import MEASURES, Measure
from ctibp.report import words
from ctibp.report.words import Format, Row

LEVEL = 0.05  # to match the 95% intervals


@dataclass(frozen=True)
class Terms:
    labels: Labels
    summary: Row  # the question's summary.json

    @classmethod
    def of(cls, labels: Labels, trial: Trial) -> "Terms":
        """For a trial that has no summary, and so neither a horizon nor a level."""
        arms = {role: {"name": name} for role, name in zip(ARMS, trial.arm_names, strict=True) if name}
        return cls(labels, {"endpoint": trial.endpoint.about, "arms": arms})

    @property
    def measure(self) -> Measure:
        return MEASURES[self.summary["endpoint"]["kind"]]

    @property
    def endpoint(self) -> str:
        return self.labels.endpoint(self.summary["endpoint"]["name"])

    @property
    def unit(self) -> str:
        return self.summary["endpoint"]["unit"]

    @property
    def timed(self) -> bool:
        return self.summary["endpoint"]["kind"] == "survival"

    @property
    def controlled(self) -> bool:
        return "control" in self.summary["arms"]

    @property
    def control(self) -> str:
        return self.labels.arm(self.summary["arms"]["control"]["name"], False) if self.controlled else ""

    @property
    def treated(self) -> str:
        return self.labels.arm(self.summary["arms"]["treated"]["name"], True)

    @property
    def fdr(self) -> float:
        return self.summary["fdr"]

    @property
    def good(self) -> int:
        return good_direction(self.summary["endpoint"])

    @property
    def sooner_is_better(self) -> bool:
        return self.timed and self.good > 0

    @property
    def changes_over_time(self) -> bool:
        """Whether the overall hazards are not proportional."""
        p = self.summary["overall"].get("proportional_hazards_p")
        return words.is_number(p) and p <= LEVEL

    @property
    def times_gained(self) -> str:
        """Treated less control, which is no gain where sooner is better."""
        return "Differences in time" if self.sooner_is_better else "Times gained"

    @property
    def effect(self) -> Format:
        return words.format_of(self.measure.key)

    @property
    def gain(self) -> str:
        """The key of the effect in time, in rates or in the endpoint's own unit."""
        return self.measure.gain or self.measure.key

    @property
    def typical(self) -> str:
        """The key of what best describes one group's outcomes."""
        return self.measure.summaries[-1]

    @property
    def horizon(self) -> str:
        return f"{words.measured(self.summary['horizon'])} {self.unit or 'units of time'}"

    def with_unit(self, number: str) -> str:
        return f"{number} {self.unit}".strip()

    def p_value(self, value: Any) -> str:
        return words.p_value(value, self.fdr)

    def test(self, name: str, value: Any) -> str:
        return words.equals(name, self.p_value(value))


def good_direction(endpoint: Row) -> int:
    """1 if the drug helps by raising the effect measure, and -1 if by lowering it."""
    wanted = -1 if endpoint.get("better") == "lower" else 1
    return -wanted if endpoint["kind"] == "survival" else wanted  # a longer time is a lower hazard
