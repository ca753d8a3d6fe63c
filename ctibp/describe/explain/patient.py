"""Why the model gives one patient their probability of membership."""

from typing import Any

import numpy as np
from scipy.special import expit

from ctibp.data.cohort import Cohort
from ctibp.data.types import ABOVE, BELOW, Measurements
from ctibp.features.types import Predictor
from ctibp.stats.rounding import as_text

PRIOR = "(share of members)"


def contributions(cohort: Cohort, model: Predictor, feature: str, patient: int) -> list[dict[str, Any]]:
    """The prior log-odds, then each column's term, largest first. `probability` is that of the running sum."""
    cells = cohort.measurements
    evidence = model.evidence(feature, cells, cohort.treated)
    order = np.argsort(-np.abs(evidence.terms[patient]), kind="stable")
    terms = np.append(evidence.prior, evidence.terms[patient, order]) + 0.0  # adding zero turns -0 into 0
    names = [(cells.columns[k].name, _as_recorded(cells, patient, k)) for k in evidence.columns[order]]
    return [
        {"patient": cohort.patients[patient], "feature": feature, "column": column, "value": value}
        | {"contribution": term, "probability": probability}
        for (column, value), term, probability in zip([(PRIOR, ""), *names], terms, expit(terms.cumsum()), strict=True)
    ]


def _as_recorded(cells: Measurements, patient: int, index: int) -> str:
    value, levels = cells.values[patient, index], cells.columns[index].levels
    if np.isnan(value):
        return ""
    sign = {BELOW: "<", ABOVE: ">"}.get(int(cells.bounds[patient, index]), "")
    return levels[int(value)] if levels else sign + as_text(value)
