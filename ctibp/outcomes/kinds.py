"""The outcome that goes with each kind of endpoint."""

from ctibp.data.endpoints import Binary, TimeToEvent
from ctibp.data.types import Trial
from ctibp.outcomes.binary import BinaryOutcome
from ctibp.outcomes.continuous import ContinuousOutcome
from ctibp.outcomes.outcome import Outcome
from ctibp.outcomes.survival.outcome import SurvivalOutcome


def outcome_of(trial: Trial, horizon: float | None = None) -> Outcome:
    """`horizon` ends the restricted means of a time to an event; one past follow-up is refused."""
    if isinstance(trial.endpoint, TimeToEvent):
        return SurvivalOutcome(trial, trial.endpoint, horizon)
    if isinstance(trial.endpoint, Binary):
        return BinaryOutcome(trial, trial.endpoint)
    return ContinuousOutcome(trial, trial.endpoint)
