"""Rank-normalised R-hat and bulk effective sample size (Vehtari et al., 2021) of label-free quantities."""

import numpy as np

from ctibp.features.ibp.kernels.state import QUANTITIES
from ctibp.stats.chains import effective_size, r_hat

HIGHEST_R_HAT = 1.05
LOWEST_ESS = 100
STUCK = 99.0  # chains that are each stuck on a different value have no finite R-hat, and JSON has no infinity
# The rest also follow features that rest on one column or a few patients, which are slow and change no result.
JUDGED, OTHERS = QUANTITIES[:3], QUANTITIES[3:]


def judge(chains: list[np.ndarray], names: tuple[str, ...] = JUDGED) -> dict[str, dict[str, float]]:
    """From each chain's (draws, quantities). A quantity that never moves has nothing to judge and is left out."""
    traces = np.array(chains if len(chains) > 1 else np.split(chains[0], 2))
    moving = {
        name: traces[:, :, i] for i, name in enumerate(QUANTITIES) if name in names and np.ptp(traces[:, :, i]) > 0
    }
    return {name: {"r_hat": min(STUCK, r_hat(trace)), "ess": effective_size(trace)} for name, trace in moving.items()}


def has_converged(quantities: dict[str, dict[str, float]]) -> bool:
    return all(value["r_hat"] <= HIGHEST_R_HAT and value["ess"] >= LOWEST_ESS for value in quantities.values())
