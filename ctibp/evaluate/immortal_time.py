"""The guard against immortal time by another endpoint.

Visits often stop at progression, so a patient who is alive at the landmark may have had less time for a rash. What
was measured on treatment is therefore related to an outcome twice: in all who were followed for it past the landmark,
and again in those who were followed that long for every endpoint.
"""

from typing import Any

import numpy as np


def fully_followed(first_ends: np.ndarray, landmarks: np.ndarray | float) -> np.ndarray:
    """(patients, landmarks). `first_ends` is when each one's first time to an event ends, of all the cohort's."""
    return first_ends[:, None] > landmarks


def guarded_p(p: Any, effect: Any, p_again: Any, effect_again: Any) -> Any:
    """The larger of the two p-values; 1 if the effects point opposite ways, and NaN without both tests."""
    return np.maximum(p, np.where(effect * effect_again < 0, 1.0, p_again))
