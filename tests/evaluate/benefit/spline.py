"""The curves' rival: a Cox model with a penalised spline (Eilers and Marx, 1996) for prognosis and one for the effect.

Both penalties maximise the marginal likelihood, by the update of Wood and Fasiolo (2017).
"""

import numpy as np
from scipy.interpolate import BSpline
from scipy.linalg import block_diag
from scipy.stats import rankdata

SIZE = 20


def spline_effect(outcome, values):
    """Each patient's log hazard ratio, from cubic B-splines in the marker's ranks."""
    knots = np.arange(-3, SIZE + 1) / (SIZE - 3)
    basis = BSpline.design_matrix((rankdata(values) - 0.5) / len(values), knots, 3).toarray()
    order = np.argsort(-outcome.time)
    design, event = np.hstack([basis, basis * (outcome.treated - 0.5)[:, None]])[order], outcome.event[order]
    bends = np.diff(np.eye(SIZE), 2, axis=0)
    coefficients, penalties = np.zeros(2 * SIZE), np.array([30.0, 30.0])
    for _ in range(30):
        score, information = _cox(design, event, coefficients)
        penalty = block_diag(*(each * bends.T @ bends for each in penalties)) + 1e-6 * np.eye(2 * SIZE)
        covariance = np.linalg.inv(information + penalty)
        coefficients += covariance @ (score - penalty @ coefficients)
        for k, own in enumerate((slice(SIZE), slice(SIZE, None))):
            freedom = SIZE - 2 - penalties[k] * np.trace(bends @ covariance[own, own] @ bends.T)
            penalties[k] = np.clip(freedom / np.sum((bends @ coefficients[own]) ** 2), 1e-2, 1e6)
    return basis @ coefficients[SIZE:]


def _cox(design, event, coefficients):
    """Patients are in order of falling time."""
    risk = np.exp(design @ coefficients)
    means = (np.cumsum(risk[:, None] * design, axis=0) / np.cumsum(risk)[:, None])[event]
    expected = risk * np.cumsum((event / np.cumsum(risk))[::-1])[::-1]
    return (event - expected) @ design, design.T @ (expected[:, None] * design) - means.T @ means
