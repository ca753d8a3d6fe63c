"""Size factors of sequencing libraries, by the median of ratios (Anders and Huber, 2010), and who has raw counts."""

import re
import warnings

import numpy as np

EXPRESSED, SHARE_EXPRESSING, FEWEST_EXPRESSING = 10, 0.05, 3  # a normalised count, and the patients who reach it
FAILED = 0.01  # a library this much smaller than the usual one measured nothing
FEWEST_GENES = 50  # for a glob to be suspected of being raw counts
_REFERENCE_SHARE = 0.1  # of the genes, at least
SAMPLED_GENES = 2000
_VARYING_DEPTH = 1.25  # ninth decile of the size factors over the first
_UNASSIGNED = re.compile(  # HTSeq's and STAR's rows for the reads that went to no gene, and a spreadsheet's sum
    r"(__(no_feature|ambiguous|too_low_aQual|not_aligned|alignment_not_unique)"
    r"|N_(unmapped|multimapping|noFeature|ambiguous)|(?<![^\W_])(?i:total|sum))$"
)


def reference_of(counts: np.ndarray) -> np.ndarray:
    """Each gene's mean log count if nobody has a zero in it, else NaN. Where such genes are few, the next best join."""
    totals = np.nansum(counts, axis=1)
    counts = counts[totals > FAILED * _median(totals[totals > 0])]
    positive = counts > 0
    lacking = (~positive).sum(axis=0)
    seen = positive.any(axis=0)
    if not seen.any():
        return np.full(counts.shape[1], np.nan)
    chosen = seen & (lacking <= np.quantile(lacking[seen], _REFERENCE_SHARE))
    return np.where(chosen, np.log(np.where(positive, counts, 1)).sum(axis=0) / positive.sum(axis=0).clip(1), np.nan)


def log_size_factors(counts: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Each from that patient's counts alone. NaN without a library, or with one that failed."""
    genes = np.isfinite(reference)
    with np.errstate(divide="ignore"):
        sizes = _median(np.log(counts[:, genes]) - reference[genes], axis=1)
    return np.where(sizes > np.log(FAILED), sizes, np.nan)


def expressed(counts: np.ndarray, log_sizes: np.ndarray) -> np.ndarray:
    patients = (counts >= EXPRESSED * np.exp(log_sizes)[:, None]).sum(axis=0)
    return patients >= max(FEWEST_EXPRESSING, SHARE_EXPRESSING * np.isfinite(log_sizes).sum())


def are_genes(names: list[str]) -> np.ndarray:
    return np.array([not _UNASSIGNED.search(name) for name in names])


def look_transformed(counts: np.ndarray, reference: np.ndarray) -> bool:
    """Whether genes differ far less than the reference's do, as they would in logarithms."""
    genes = np.isfinite(reference) & (counts > 0).any(axis=0)
    own = _median(np.log(np.where(counts[:, genes] > 0, counts[:, genes], np.nan)), axis=0)
    return genes.sum() >= FEWEST_GENES and own.std() < 0.4 * reference[genes].std()


def depths_if_raw(values: np.ndarray) -> np.ndarray | None:
    """The log size factors of what look like reads, or estimates of them, from libraries of varying depth."""
    values = values[:, :: max(1, values.shape[1] // SAMPLED_GENES)]
    positive = values[values > 0]
    if values.shape[1] < FEWEST_GENES or (values < 0).any() or not positive.size or (positive % 1 == 0).mean() < 0.25:
        return None
    reference = reference_of(values)
    usual, high = np.exp(np.nanquantile(reference, [0.1, 0.9]))
    if high < 2 * EXPRESSED or high < 2 * usual:  # genotypes, scores, or assays on one scale
        return None
    sizes = log_size_factors(values, reference)
    halves = np.array([log_size_factors(values[:, start::2], reference[start::2]) for start in (0, 1)])
    halves = halves[:, np.isfinite(halves).all(axis=0)]
    shared = halves.size and np.var(halves[0] - halves[1]) < 0.2 * np.var(halves[0] + halves[1])
    return sizes if shared and depth_ratio(sizes) > _VARYING_DEPTH else None


def depth_ratio(log_sizes: np.ndarray) -> float:
    return float(np.exp(np.ptp(np.nanquantile(log_sizes, [0.1, 0.9]))))


def _median(values: np.ndarray, axis: int | None = None) -> np.ndarray:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # of nothing it is NaN, as it should be
        return np.nanmedian(values, axis=axis)
