"""Starting points for a wide block's broad axes, all at once: its principal components, rotated to simple structure."""

import numpy as np

MOST_PATIENTS = 600  # are enough to find the axes
VARIMAX_STEPS = 25


def component_scores(unit: np.ndarray, most: int, rng: np.random.Generator) -> np.ndarray:
    """(up to `most`, patients) of unit variance. `unit` is (columns, patients), standardised."""
    sample = unit if unit.shape[1] <= MOST_PATIENTS else unit[:, rng.permutation(unit.shape[1])[:MOST_PATIENTS]]
    values, vectors = (each[..., ::-1] for each in np.linalg.eigh(sample.T @ sample))
    count = min(most, _above_the_bulk(values[:-1]))
    if count == 0:
        return np.empty((0, unit.shape[1]), dtype=np.float32)
    loadings = vectors[:, :count].T @ sample.T
    scores = _varimax(loadings, rng) @ (loadings @ unit / values[:count, None])
    return scores / scores.std(axis=1, keepdims=True)


def _above_the_bulk(eigenvalues: np.ndarray) -> int:
    """How many of the first lie beyond the edge of a Marchenko-Pastur law with the mean and spread of the rest."""
    for count in range(len(eigenvalues)):
        rest = eigenvalues[count:]
        if rest[0] <= rest.mean() + 2 * rest.std() + rest.var() / (rest.mean() + 1e-9):
            return count
    return 0


def _varimax(loadings: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The rotation of these (components, columns), by Kaiser's (1958) criterion and from a random one."""
    gradient = rng.standard_normal((len(loadings), len(loadings)), dtype=np.float32)
    for _ in range(VARIMAX_STEPS):
        left, _, right = np.linalg.svd(gradient)
        turned = left @ right @ loadings
        squares = turned * turned
        gradient = (turned * (squares - squares.mean(axis=1, keepdims=True))) @ loadings.T
    return left @ right
