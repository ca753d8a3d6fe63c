"""Membership probabilities from all columns but one."""

import numpy as np
from scipy.special import expit

from ctibp.features.types import Evidence


class LeftOut:
    """One feature's memberships of some patients. Columns are places among the measurements that were fitted."""

    def __init__(self, evidence: Evidence, rows: np.ndarray, width: int) -> None:
        self.all_columns = expit(evidence.log_odds[rows].astype(float))
        self._without = evidence.without if rows.all() else evidence.without[rows]
        self._place = np.full(width, -1)
        self._place[evidence.columns] = np.arange(len(evidence.columns))
        self.gave_evidence = self._place >= 0

    def without(self, columns: np.ndarray) -> np.ndarray:
        """(patients, columns)."""
        place = self._place[columns]
        membership = np.tile(self.all_columns, (len(columns), 1)).T
        membership[:, place >= 0] = self._without[:, place[place >= 0]]
        return membership
