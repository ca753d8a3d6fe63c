"""Learns the panels and rules, and cross-validates the whole of that learning, selection included."""

import numpy as np

from ctibp.describe.explain.conditions import propose_conditions
from ctibp.describe.explain.panels import MarkerPanel, find_panels
from ctibp.describe.explain.points import Score, find_score
from ctibp.describe.explain.rule_list import find_rule_list
from ctibp.describe.explain.tools import Tools
from ctibp.describe.explain.training import Training, prepare
from ctibp.describe.explain.types import AGREEMENT
from ctibp.features.markers import Markers

FOLDS = 5
MOST_UNEVEN = 1 / 3  # between the shares of members and of others for whom a tool gives no answer
MOST_PATIENTS = 3000  # five conditions are settled long before this; the rest would only cost time


def learn(markers: Markers, rows: np.ndarray, membership: np.ndarray, size: int) -> Tools:
    training = prepare(markers, rows, membership[rows])
    panels = find_panels(training, size)
    conditions = propose_conditions(training, panels)
    score, rules = find_score(training, conditions), find_rule_list(training, conditions)
    panels = [panel for panel in panels if _answers_evenly(panel, training)]
    return Tools(panels, score if score and _answers_evenly(score, training) else None, rules)


def _answers_evenly(tool: MarkerPanel | Score, training: Training) -> bool:
    """Under reflex testing most members lack the later assays, and what holds in the rest fails in a full panel."""
    untold, membership = np.isnan(tool.probability(training.markers)[training.rows]), training.membership
    return abs(np.average(untold, weights=membership) - np.average(untold, weights=1 - membership)) < MOST_UNEVEN


def learning_rows(eligible: np.ndarray, members: np.ndarray, seed: int) -> np.ndarray:
    rows = np.random.default_rng([seed, *b"explain"]).permutation(np.flatnonzero(eligible))
    rows = rows[np.argsort(members[rows], kind="stable")]
    # Evenly along that order, so that the sample and every fold keep the share of members.
    most = max(MOST_PATIENTS, 100 * len(rows) // members[rows].sum())
    return rows[np.linspace(0, len(rows) - 1, min(len(rows), most)).round().astype(int)]


class Validated:
    """The tools learned from the `eligible` patients, and those learned without each fold of them."""

    def __init__(self, markers: Markers, eligible: np.ndarray, membership: np.ndarray, size: int, seed: int) -> None:
        self.markers, self.members = markers, membership > 0.5
        rows = learning_rows(eligible, self.members, seed)
        self.tools = learn(markers, np.sort(rows), membership, size)
        held_out = [rows[fold::FOLDS] for fold in range(FOLDS)] if self.tools.by_name() else []
        self.folds = [(held, learn(markers, np.setdiff1d(rows, held), membership, size)) for held in held_out]

    def agreement(self, name: str) -> dict[str, float]:
        """Means over the folds, among the patients who can be told. A fold without such a tool scores as chance."""
        found = []
        for held, tools in self.folds:
            tool, members = tools.counterpart(name), self.members[held]
            chance = tool.probability(self.markers)[held] if tool else np.zeros(len(held))
            told = ~np.isnan(chance)
            found.append(_agreement(chance[told], members[told]))
        return dict(zip(AGREEMENT, np.mean(found, axis=0).tolist(), strict=True))

    def recurrence(self, panel: MarkerPanel) -> float:
        """The share of folds that found this very panel."""
        wanted = set(panel.markers)
        return float(np.mean([any(set(p.markers) == wanted for p in tools.panels) for _, tools in self.folds]))


def _agreement(chance: np.ndarray, members: np.ndarray) -> tuple[float, float, float]:
    if members.all() or not members.any():
        return 0.5, 0.0, 1.0
    return auc(chance, members), np.mean(chance[members] > 0.5), np.mean(chance[~members] <= 0.5)


def auc(chance: np.ndarray, members: np.ndarray) -> float:
    """How often a member outranks a non-member; a tie counts half."""
    from scipy.stats import mannwhitneyu  # slow to import, and `plan` and `confirm` never get here

    wins = mannwhitneyu(chance[members], chance[~members], method="asymptotic").statistic
    return float(wins / members.sum() / (~members).sum())
