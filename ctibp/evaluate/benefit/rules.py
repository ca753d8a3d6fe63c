"""What the forest's predictions go with, and a short rule list that mimics them."""

from dataclasses import dataclass

import numpy as np

from ctibp.describe.explain.conditions import conditions_about
from ctibp.describe.explain.rule_list import RuleList, find_rule_list
from ctibp.describe.explain.training import prepare
from ctibp.features.markers import Markers
from ctibp.stats.estimates import divide
from ctibp.stats.groups import Groups

MOST_PATIENTS = 2000  # to learn from; a few rules are settled long before
LEADING = 4  # of the forest's own columns, and of those that correlate most with its predictions
MOST_RULES, SLICES = 4, 8


@dataclass(frozen=True)
class Mimic:
    rule_list: RuleList
    deciding: np.ndarray  # (patients,) the first rule that holds; NaN if it cannot be told
    fidelity: float  # the share of the predictions' variance that it gives, in patients whom it was not learned from


def shares_explained(bins: np.ndarray, benefit: np.ndarray) -> np.ndarray:
    """(inputs,) the share of the predictions' variance that goes with each input alone, whatever the shape."""
    centred, shares = benefit - benefit.mean(), np.zeros(len(bins))
    for k, own in enumerate(bins.astype(int)):
        slices = -(-own * SLICES // max(own.max(), SLICES))  # the missing keep a slice of their own
        sizes = np.bincount(slices)
        between = divide(np.bincount(slices, centred) ** 2, sizes, 0.0).sum()
        left = divide(centred @ centred - between, centred @ centred, 1.0)
        shares[k] = 1 - left * (len(own) - 1) / max(len(own) - np.count_nonzero(sizes), 1)
    return shares.clip(0, 1)


def mimic(markers: Markers, benefit: np.ndarray, leading: list[int], seed: int) -> Mimic | None:
    """`leading` are the forest's columns, the most telling first.

    The list may fall or rise: a benefit in the middle of a range takes a rule for each end.
    """
    if not np.ptp(benefit) or not markers.varies.any():
        return None
    shuffled = np.random.default_rng([seed, *b"rules"]).permutation(len(benefit))
    rows, held = np.split(shuffled, [min(len(benefit) * 3 // 4, MOST_PATIENTS)])
    scaled = 0.01 + 0.98 * (benefit[rows] - benefit.min()) / np.ptp(benefit)
    found = []
    for target in (scaled, 1 - scaled):
        training = prepare(markers, rows, target)
        chosen = dict.fromkeys([*leading[:LEADING], *training.pool[:LEADING].tolist()])
        conditions = [each for k in chosen for high in (True, False) for each in conditions_about(training, k, high)]
        if rule_list := find_rule_list(training, conditions, MOST_RULES):
            deciding = rule_list.deciding_rule(markers)
            cells = Groups(np.nan_to_num(deciding, nan=-1))
            learned = np.isin(np.arange(len(benefit)), rows)
            errors = benefit - divide(cells.totals(benefit * learned), cells.totals(1.0 * learned), benefit.mean())
            fidelity = 1 - divide(np.mean(errors[held] ** 2), benefit[held].var())
            found.append((errors[rows] @ errors[rows], Mimic(rule_list, deciding, float(fidelity))))
    return min(found, key=lambda each: each[0])[1] if found else None
