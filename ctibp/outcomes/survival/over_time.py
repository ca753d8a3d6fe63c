"""The drug's effect when one hazard ratio does not describe it: early and late, and at milestones."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ctibp.data.endpoints import TimeToEvent
from ctibp.data.types import Trial
from ctibp.outcomes.measures import MEASURES
from ctibp.outcomes.survival import cox
from ctibp.outcomes.survival.kaplan_meier import KaplanMeier
from ctibp.outcomes.types import FEWEST_PATIENTS
from ctibp.stats.estimates import named, wald
from ctibp.stats.rounding import round_down

MOST_MILESTONES = 3


def drift_p(trial: Trial, endpoint: TimeToEvent, rows: np.ndarray) -> float:
    """The test of proportional hazards among these patients."""
    time, event, treated = endpoint.time[rows], endpoint.event[rows], trial.treated[rows]
    if not event.any():
        return np.nan
    sets = cox.RiskSets(time, event, trial.strata[rows])
    (log_ratio,), _ = cox.group_ratios(sets, treated, np.ones((len(time), 1), dtype=bool))
    return cox.proportional_hazards(sets, treated, log_ratio, KaplanMeier(time, event))


def period_table(trial: Trial, endpoint: TimeToEvent, subgroups: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """Time is split where about half of all events have happened: a choice that is blind to the arms."""
    time, event, masks = endpoint.time, endpoint.event, np.array(list(subgroups.values())).T
    split = round_down(float(np.median(time[event])))
    table: dict[str, Any] = {"group": list(subgroups), "split": split}
    table["proportional_hazards_p"] = [drift_p(trial, endpoint, rows) for rows in subgroups.values()]
    for period, events in (("early", event & (time <= split)), ("late", event & (time > split))):
        ratios = cox.group_ratios(cox.RiskSets(time, events, trial.strata), trial.treated, masks)
        table[f"{period}_events"] = masks[events].sum(axis=0)
        table |= MEASURES["survival"].interval(f"{period}_{{}}", *ratios)
    return pd.DataFrame(table)


def milestones(ticks: np.ndarray, horizon: float) -> np.ndarray:
    """A few of the curves' ticks, spread up to the horizon."""
    within = ticks[(ticks > 0) & (ticks <= horizon)]
    if len(within) < 2:
        return np.array([round_down(horizon / 2), horizon])
    return within[np.unique(np.linspace(0, len(within) - 1, MOST_MILESTONES).round().astype(int))]


def milestone_table(
    trial: Trial, endpoint: TimeToEvent, subgroups: Mapping[str, np.ndarray], times: np.ndarray
) -> pd.DataFrame:
    tables = []
    for name, rows in subgroups.items():
        control, treated = (_event_free(endpoint, rows & (trial.treated == arm), times) for arm in (False, True))
        error = np.hypot(control[3], treated[3])
        difference = wald("difference", treated[0] - control[0], np.where(error > 0, error, np.nan))
        rates = named("control_rate", *control[:3]) | named("treated_rate", *treated[:3])
        tables.append(pd.DataFrame({"group": name, "time": times} | rates | difference))
    return pd.concat(tables, ignore_index=True)


def _event_free(endpoint: TimeToEvent, rows: np.ndarray, times: np.ndarray) -> np.ndarray:
    if rows.sum() < FEWEST_PATIENTS:
        return np.full((4, len(times)), np.nan)
    return KaplanMeier(endpoint.time[rows], endpoint.event[rows]).at(times)
