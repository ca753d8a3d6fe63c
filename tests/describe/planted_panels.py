"""150 patients and 2,000 columns, among which three panels of three each tell the same group apart."""

import numpy as np

PATIENTS, COLUMNS, SHARE, NOISE = 150, 2000, 0.35, 0.25


def plant(design, seed):
    """Returns the columns, the members and the three planted sets of column indexes.

    "separate": each panel's weighted sum measures one hidden signal, and no two of its markers will do.
    "shared": the signal is the sum of three hidden quantities, and each panel measures all three.
    """
    rng = np.random.default_rng([seed, *design.encode()])
    values = rng.standard_normal((PATIENTS, COLUMNS))
    panels = rng.choice(COLUMNS, (3, 3), replace=False)
    hidden = rng.standard_normal((PATIENTS, 3))
    signal = hidden.sum(axis=1) / np.sqrt(3)
    for panel in panels:
        markers = hidden
        if design == "separate":
            weights = rng.uniform(1, 1.5, 3)
            weights /= np.linalg.norm(weights)
            markers = rng.standard_normal((PATIENTS, 3))
            markers += np.outer(signal - markers @ weights, weights)
        values[:, panel] = (markers + NOISE * values[:, panel]) * rng.choice([-1, 1], 3)
    return values, signal > np.quantile(signal, 1 - SHARE), panels


def all_come_back(design, planted, found):
    """Each planted panel exactly. Where markers can be swapped: three complete panels that use all nine."""
    found = [frozenset(map(int, panel)) for panel in found]
    if design == "separate":
        return all(frozenset(panel.tolist()) in found for panel in planted)
    complete = [panel for panel in found if all(len(panel & set(twins)) == 1 for twins in planted.T.tolist())]
    return len(complete) >= 3 and set().union(*complete) == set(planted.ravel().tolist())
