"""The floor under each column's noise variance.

Without a high one, ever finer features slice up any close correlation, and each seed does it in its own way.
But under a high one, strong features that share columns blur into each other. A pilot search tells which holds.
"""

from dataclasses import replace

import numpy as np

from ctibp.features.ibp.problem import LOW_FLOOR, WIDE, Stage
from ctibp.features.ibp.search import pilot_search

HIGH_FLOOR = 0.6  # of a column's variance within an arm
COARSE_FLOOR = 0.8  # for a second try, when chains could not agree on the detail
MOST_DOUBT = 0.12  # a crisp feature's variance is not more than this due to doubt about its members
FEWEST_MARKERS = 5  # a crisp feature explains a noticeable share of this many columns
NOTICEABLE = 0.04
PATIENTS_A_FEATURE = 20  # with fewer, features are crisp by overfitting


def with_noise_floor(stage: Stage, max_features: int) -> Stage:
    """Raise the floor, except in columns that several crisp features share in data that such features dominate."""
    problem = stage.problem
    shared = np.zeros(len(stage.links), dtype=bool)
    if stage.columns_of(stage.groups[0]).stop < WIDE:  # with that many columns, any cut is crisp
        pilot = pilot_search(stage, max_features)
        q, patients = pilot.membership, problem.eligible[pilot.layer]
        spread = q.sum(axis=1) / patients * (1 - q.sum(axis=1) / patients)
        explained = spread[:, None] * pilot.loadings**2
        marks = explained > NOTICEABLE * (pilot.variance + explained.sum(axis=0))
        crisp = ((q * (1 - q)).sum(axis=1) / patients < MOST_DOUBT * spread) & (marks.sum(axis=1) >= FEWEST_MARKERS)
        if explained[crisp].sum() > 0.75 * explained.sum() and problem.patients >= PATIENTS_A_FEATURE * len(q):
            shared = marks[crisp].sum(axis=0) > 1
    floor = problem.least_noise * np.where(shared, np.float32(1), np.float32(HIGH_FLOOR / LOW_FLOOR))
    return replace(stage, problem=problem._replace(least_noise=floor))


def coarsened(stage: Stage) -> Stage:
    floor = stage.problem.least_noise * np.float32(COARSE_FLOOR / HIGH_FLOOR)
    return replace(stage, problem=stage.problem._replace(least_noise=floor))
