"""Rank-normalised R-hat and bulk effective sample size (Vehtari et al., 2021) of label-free quantities."""

import numpy as np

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
    return {name: _diagnose(trace) for name, trace in moving.items()}


def _diagnose(trace: np.ndarray) -> dict[str, float]:
    """Chains that are each stuck on a different value have no finite R-hat, and JSON has no infinity."""
    from arviz_stats.base import array_stats  # slow to import, and only a fit gets here

    with np.errstate(all="ignore"):
        r_hat = np.fmax(array_stats.rhat(trace), array_stats.rhat(trace, method="z_scale"))
        return {"r_hat": float(np.fmin(r_hat, 99)), "ess": float(array_stats.ess(trace))}


def has_converged(quantities: dict[str, dict[str, float]]) -> bool:
    return all(value["r_hat"] <= HIGHEST_R_HAT and value["ess"] >= LOWEST_ESS for value in quantities.values())
