"""What a finding claims, as one number with its error: the two sides of a group, set against each other."""

from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from ctibp.data.endpoints import Binary, TimeToEvent
from ctibp.features.groups import Group, indicator
from ctibp.outcomes.kinds import outcome_of
from ctibp.outcomes.outcome import Outcome

Claim = Literal["predictive", "prognostic"]


class Contrast(NamedTuple):
    """The drug's effect on each side. For a prognostic claim, `inside` is the group's own effect and `outside` is 0."""

    inside: float
    inside_error: float
    outside: float
    outside_error: float
    error: float  # of the difference

    @classmethod
    def of(cls, inside: float, inside_error: float, outside: float = 0.0, outside_error: float = 0.0) -> "Contrast":
        return cls(inside, inside_error, outside, outside_error, float(np.hypot(inside_error, outside_error)))

    @property
    def difference(self) -> float:
        return self.inside - self.outside

    def side(self, inside: bool) -> tuple[float, float]:
        return (self.inside, self.inside_error) if inside else (self.outside, self.outside_error)


def contrast(outcome: Outcome, group: Group, claim: Claim) -> Contrast:
    """By the models of a run's tables."""
    inside, outside = group.masks
    if claim == "prognostic":
        return Contrast.of(*np.ravel(outcome.slopes(indicator(inside, outside)[:, None])))
    return Contrast.of(*np.ravel(outcome.drug_effects(np.column_stack([inside, outside])), order="F"))


def confirmatory(outcome: Outcome, group: Group, claim: Claim, start: Contrast) -> Contrast:
    """A Cox model is fitted again by lifelines, so that a verdict rests on software that its reviewers know."""
    endpoint, (inside, outside) = outcome.trial.endpoint, group.masks
    if not isinstance(endpoint, TimeToEvent) or np.isnan(start.difference):
        return start
    from lifelines import CoxPHFitter  # half a second

    if claim == "prognostic":
        terms, strata = {"inside": inside}, outcome.treated
    else:
        terms = {"inside": inside & outcome.treated, "outside": outside & outcome.treated}
        strata = 2 * outcome.strata + inside
    table = pd.DataFrame(terms | {"time": endpoint.time, "event": endpoint.event, "stratum": strata}).astype(float)
    table = table[inside | outside]
    # lifelines starts from standardised terms.
    initial = np.array([start.inside, start.outside][: len(terms)]) * table[list(terms)].std().to_numpy()
    model = CoxPHFitter().fit(table, "time", "event", strata="stratum", initial_point=initial)
    return Contrast.of(*np.column_stack([model.params_, model.standard_errors_]).ravel())


def finite(outcome: Outcome, group: Group, claim: Claim) -> Contrast:
    """For the test, where an arm on one side has no event or no responder, and so an infinite ratio.

    One of its patients is given the outcome that it lacks, which only weakens that ratio.
    """
    endpoint, arms = outcome.trial.endpoint, (outcome.treated, ~outcome.treated) if claim == "predictive" else (True,)
    cells = [rows for side in group.masks for arm in arms if len(rows := np.flatnonzero(side & arm)) > 1]
    if isinstance(endpoint, TimeToEvent):
        event = endpoint.event.copy()
        event[[rows[endpoint.time[rows].argmin()] for rows in cells if not event[rows].any()]] = True
        endpoint = replace(endpoint, event=event)
    elif isinstance(endpoint, Binary):
        values = endpoint.values.copy()
        alike = [rows[0] for rows in cells if not np.ptp(values[rows])]
        values[alike] = 1 - values[alike]
        endpoint = replace(endpoint, values=values)
    return contrast(outcome_of(replace(outcome.trial, endpoint=endpoint)), group, claim)
