"""Each patient's chance of having been given the drug, which may differ between strata."""

import numpy as np

from ctibp.outcomes.outcome import Outcome
from ctibp.stats.groups import Groups, pool_small

SMALLEST_STRATUM = 20


def allocation(outcome: Outcome) -> np.ndarray:
    """(patients,) the share of each one's stratum who were treated; the trial's, if that is none or all."""
    strata = Groups(pool_small(outcome.strata, SMALLEST_STRATUM))
    share = strata.totals(1.0 * outcome.treated) / strata.totals(np.ones(len(outcome.treated)))
    return np.where((share > 0) & (share < 1), share, outcome.treated.mean())
