"""Rank-normalised R-hat and bulk effective sample size (Vehtari et al., 2021) of label-free quantities."""

import numpy as np
from arviz_stats.base import array_stats

from ctibp.features.ibp.kernels.state import QUANTITIES

HIGHEST_R_HAT = 1.05
LOWEST_ESS = 100
# The rest also follow features that rest on one column or a few patients, which are slow and change no result.
JUDGED, OTHERS = QUANTITIES[:3], QUANTITIES[3:]


def judge(chains: list[np.ndarray], names: tuple[str, ...] = JUDGED) -> dict[str, dict[str, float]]:
    """From each chain's (draws, quantities). A quantity that never moves has nothing to judge and is left out."""
    traces = np.array(chains if len(chains) > 1 else np.split(chains[0], 2))
    moving = {
        name: traces[:, :, i] for i, name in enumerate(QUANTITIES) if name in names and np.ptp(traces[:, :, i]) > 0
    }
    with np.errstate(all="ignore"):
        return {name: {"r_hat": _r_hat(trace), "ess": float(array_stats.ess(trace))} for name, trace in moving.items()}


def _r_hat(trace: np.ndarray) -> float:
    """Chains that are each stuck on a different value have no finite R-hat, and JSON has no infinity."""
    return float(np.fmin(np.fmax(array_stats.rhat(trace), array_stats.rhat(trace, method="z_scale")), 99))


def has_converged(quantities: dict[str, dict[str, float]]) -> bool:
    return all(value["r_hat"] <= HIGHEST_R_HAT and value["ess"] >= LOWEST_ESS for value in quantities.values())
