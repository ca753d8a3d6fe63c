"""Sorts columns into the groups in which features are sought, so that no kind of column drowns another."""

from collections import Counter

import numpy as np
from scipy.special import ndtri

from ctibp.data.types import Measurements
from ctibp.features.ibp.links import NO_LEVEL, Links

WIDE_BLOCK = 500  # a glob of this many columns is a block of its own
RARE, FEWEST_RARE = 0.1, 15  # so are this many two-level columns with a level in under this share of patients
LEAST_LACKING, FEWEST_IN_SUB_STUDY, SAME_PATIENTS = 0.2, 4, 0.8  # the last is a correlation of missing cells
ORDINARY = 0


def group_columns(measurements: Measurements, links: Links, patients: slice) -> tuple[np.ndarray, np.ndarray]:
    """Each latent column's group, and whether that is a wide one. Missing cells count among these `patients`.

    Ordinary columns come first, then sub-studies, rare alterations and wide blocks.
    """
    wide = _wide_block_numbers(measurements)
    narrow = np.intersect1d(np.flatnonzero(wide == 0), links.source)
    groups = np.full(len(wide), ORDINARY)
    groups[narrow] = _sub_study_numbers(np.isnan(measurements.values[patients, narrow]))
    rare = np.intersect1d(narrow, links.source[_is_rare(links)])
    if len(rare) >= FEWEST_RARE:
        groups[rare] = groups.max() + 1
    groups = np.where(wide > 0, groups.max() + wide, groups)
    return groups[links.source], wide[links.source] > 0


def _wide_block_numbers(measurements: Measurements) -> np.ndarray:
    """From 1 for the wide blocks; all other columns share 0."""
    sizes = Counter(column.block for column in measurements.columns if column.block)
    numbers = {block: number for number, (block, size) in enumerate(sizes.items(), 1) if size >= WIDE_BLOCK}
    return np.array([numbers.get(column.block, 0) for column in measurements.columns], dtype=int)


def _is_rare(links: Links) -> np.ndarray:
    return links.is_binary & (links.level == NO_LEVEL) & (np.abs(links.high[:, 0]) > -ndtri(RARE))


def _sub_study_numbers(missing: np.ndarray) -> np.ndarray:
    """From 1 for each set of columns that much the same patients lack; `missing` is (patients, columns)."""
    numbers, share = np.zeros(missing.shape[1], dtype=int), missing.mean(axis=0)
    left = np.flatnonzero((share > LEAST_LACKING) & (share < 1))
    left = left[np.argsort(share[left], kind="stable")]
    unit = (missing[:, left] - share[left]) / np.sqrt(len(missing) * share[left] * (1 - share[left]))
    while len(left) >= FEWEST_IN_SUB_STUDY:
        together = unit[:, 0] @ unit > SAME_PATIENTS
        if together.sum() >= FEWEST_IN_SUB_STUDY:
            numbers[left[together]] = numbers.max() + 1
        left, unit = left[~together], unit[:, ~together]
    return numbers
