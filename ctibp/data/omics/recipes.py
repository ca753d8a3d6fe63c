"""Makes a block's recipe from a trial's patients, and applies it to others. Nothing here sees an arm or an outcome."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ctibp.data.omics import counts
from ctibp.data.omics.effects import Scale, fit_effects
from ctibp.data.omics.types import Batches, Block, Recipe
from ctibp.data.read.codes import match_codes
from ctibp.data.types import Measurements
from ctibp.errors import InputError

SMALLEST_BATCH = 3  # centring fewer would erase what sets them apart
_ENOUGH_REFERENCE = 1000  # genes, or half of them all, for a new patient's size factor


def fit_block(name: str, cells: Measurements, scale: Scale, batches: Batches) -> Block:
    width = len(cells.columns)
    reference = counts.reference_of(cells.values) if scale == "reads" else np.full(width, np.nan)
    sizes = _log_sizes(cells.values, reference, scale)
    kept = np.ones(width, bool)
    if scale == "reads":
        kept = counts.expressed(cells.values, sizes) & counts.are_genes(cells.names)
    if not kept.any():
        raise InputError(
            f"`normalise` finds no column of '{name}' with {counts.EXPRESSED} reads in a few patients. Give it raw "
            "counts, or remove it."
        )
    measured = _measured(cells.values, sizes)
    named, shares = _batches_of(batches, measured)
    own = sizes[measured] if measured.any() else np.zeros(1)
    depths, unfitted = np.array([own.min(), own.mean(), own.max()]), np.empty(0)
    recipe = Recipe(name, scale, cells.columns, named, shares, kept, reference, depths, unfitted, unfitted)
    design = _design(recipe, sizes, batches)
    effects, centres = fit_effects(cells.values[measured][:, kept], sizes[measured, None], design[measured], scale)
    return Block(replace(recipe, effects=effects, centres=centres), cells.values, cells.bounds, sizes, design)


def applied(recipe: Recipe, cells: Measurements, batches: Batches) -> Block:
    """To each patient by themselves. One of a batch that the trial did not have counts as of its mean batch."""
    if recipe.scale == "reads":
        _check_reads(recipe, cells.values)
    sizes = _log_sizes(cells.values, recipe.reference, recipe.scale)
    return Block(recipe, cells.values, cells.bounds, sizes, _design(recipe, sizes, batches))


def applied_to_trial(recipe: Recipe, cells: Measurements, batches: Batches) -> Block:
    """Another trial's batches are its own, whatever their names. Each is centred where the first trial's were."""
    block = applied(recipe, cells, {})
    if not recipe.batches:
        return block
    measured = _measured(cells.values, block.log_sizes)
    design = np.column_stack([np.ones(len(measured)), _indicators(*_batches_of(batches, measured), batches, measured)])
    values = cells.values[measured][:, recipe.kept]
    effects, _ = fit_effects(values, block.shift[measured], design[measured], recipe.scale, recipe.centres)
    own = replace(recipe, effects=np.vstack([recipe.effects[:1], effects]))
    return replace(block, recipe=own, design=np.column_stack([block.design[:, 0], design]))


def unadjusted(block: Block) -> int:
    """How many measured patients are in no known batch."""
    factors, terms = np.array([factor for factor, _ in block.recipe.batches]), block.design[:, 1:]
    shared = [factor for factor in block.recipe.factors if (factors == factor).sum() > 1]
    placed = np.all([terms[:, factors == factor].any(axis=1) for factor in shared], axis=0)
    return int((_measured(block.values, block.log_sizes) & ~placed).sum())


def _log_sizes(values: np.ndarray, reference: np.ndarray, scale: Scale) -> np.ndarray:
    return counts.log_size_factors(values, reference) if scale == "reads" else np.zeros(len(values))


def _measured(values: np.ndarray, log_sizes: np.ndarray) -> np.ndarray:
    return np.isfinite(log_sizes) & ~np.isnan(values).all(axis=1)


def _batches_of(batches: Batches, measured: np.ndarray) -> tuple[tuple[tuple[str, str], ...], np.ndarray]:
    named, shares = [], []
    for factor, labels in batches.items():
        sizes = {
            name: size for name, size in Counter(labels[measured].tolist()).items() if name and size >= SMALLEST_BATCH
        }
        named += [(factor, name) for name in sorted(sizes)]
        shares += [sizes[name] / sum(sizes.values()) for name in sorted(sizes)]
    return tuple(named), np.array(shares)


def _design(recipe: Recipe, log_sizes: np.ndarray, batches: Batches) -> np.ndarray:
    """Depth has a term beside the size factor, since the logarithm of a small count is biased by it."""
    least, mean, greatest = recipe.depths
    depth = np.nan_to_num(log_sizes.clip(least, greatest) - mean)
    return np.column_stack([depth, _indicators(recipe.batches, recipe.shares, batches, log_sizes)])


def _indicators(named: Sequence[tuple[str, str]], shares: np.ndarray, batches: Batches, like: np.ndarray) -> np.ndarray:
    indicators = np.zeros((len(like), len(named)))
    for factor, labels in batches.items():
        terms = [term for term, (own, _) in enumerate(named) if own == factor]
        texts, codes = np.unique(labels, return_inverse=True)
        places = match_codes(texts.tolist(), [named[term][1] for term in terms])[codes, None]
        indicators[:, terms] = np.where(places >= 0, (places == np.arange(len(terms))) - shares[terms], 0)
    return indicators


def _check_reads(recipe: Recipe, values: np.ndarray) -> None:
    genes = np.isfinite(recipe.reference)
    given = np.isfinite(values[:, genes]).sum(axis=1)[np.isfinite(values).any(axis=1)]
    if given.size and given.min() < (needed := min(_ENOUGH_REFERENCE, genes.sum() // 2)):
        raise InputError(
            f"A patient has {given.min():,} of the genes of '{recipe.name}' that size factors rest on, and needs "
            f"{needed:,}. Give the counts of all genes, as the trial had them."
        )
    if (values < 0).any() or counts.look_transformed(values, recipe.reference):
        raise InputError(f"The values of '{recipe.name}' look like logarithms. Give raw counts, as the trial had.")
