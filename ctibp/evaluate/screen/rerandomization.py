"""The null distribution of the evidence, from arms that are randomized anew within strata."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ctibp.evaluate.screen.evidence import Diffuse, Singles
from ctibp.work import chunks

BATCH, BATCH_CELLS, CHUNK_CELLS = 200, 1 << 23, 1 << 16
FIRST_CONTRASTS = 200
DRAWS, DRAWS_IF_LARGE, LARGE_CELLS = 19_999, 1999, 500_000


class Effort(NamedTuple):
    draws: int
    # For those who only ask what is flagged: drawing stops once the joint p-value is sure to exceed this.
    level: float = 1.0

    @classmethod
    def for_cells(cls, cells: int) -> "Effort":
        return cls(DRAWS if cells <= LARGE_CELLS else DRAWS_IF_LARGE)


class Reference(NamedTuple):
    """Both are (draws,) and sorted."""

    total: np.ndarray  # of all the evidence
    largest: np.ndarray  # that of any one contrast


def tail(reference: np.ndarray, evidence: np.ndarray | float) -> np.ndarray:
    """The p-value. Past the last draw Markov's inequality serves, as the evidence has a null mean of about one."""
    beyond = len(reference) - np.searchsorted(reference, evidence)
    p = (beyond + 1) / (len(reference) + 1)
    return np.where(beyond > 0, p, np.minimum(p, 1 / np.maximum(evidence, 1)))


def places_in_line(terms: np.ndarray, numbers: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """The draws are fixed, and are dealt to the patients in an order that their first contrasts' terms give."""
    return np.argsort(np.lexsort((terms[:, : np.searchsorted(numbers, FIRST_CONTRASTS)].sum(axis=1), strata)))


class Rerandomizer(NamedTuple):
    treated: np.ndarray
    strata: np.ndarray
    places: np.ndarray  # (patients,) in each draw
    singles: Singles
    terms: np.ndarray  # (patients, contrasts)
    diffuse: Diffuse
    diffuse_terms: np.ndarray  # (patients, components)

    def reference(self, observed: float, effort: Effort) -> Reference:
        arms = tuple(np.bincount(2 * self.strata + self.treated, minlength=2 * self.strata.max() + 2).tolist())
        size, found = max(1, min(BATCH, BATCH_CELLS // len(self.places))), np.empty((2, effort.draws))
        for number, batch in enumerate(chunks(effort.draws, 1, size)):
            draws = batch.stop - batch.start
            treated = np.unpackbits(_allocations(arms, number, draws)[self.places], axis=1, count=draws)
            found[:, batch] = self._evidence(treated.astype(np.float32))
            if (found[0, : batch.stop] >= observed).sum() > effort.level * effort.draws:
                break
        return Reference(*np.sort(found[:, : batch.stop]))

    def _evidence(self, treated: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`treated` is (patients, draws). With the draws along memory, sums over the contrasts vectorise."""
        total = self.diffuse.of(treated.T @ self.diffuse_terms)
        largest = np.zeros(len(total))
        for some in chunks(self.terms.shape[1], len(total), CHUNK_CELLS):
            evidence = self.singles.of((self.terms[:, some].T @ treated).T, some)
            total, largest = total + evidence.sum(axis=1), np.maximum(largest, evidence.max(axis=1))
        return total, largest


@lru_cache(maxsize=64)
def _allocations(arms: tuple[int, ...], batch: int, draws: int) -> np.ndarray:
    """(patients, draws) as bits, stratum by stratum; `arms` has each one's controls, then its treated."""
    rng = np.random.default_rng([batch, *b"arms"])
    strata = (np.tile(np.repeat([False, True], sizes), (draws, 1)) for sizes in np.reshape(arms, (-1, 2)))
    return np.packbits(np.hstack([rng.permuted(each, axis=1) for each in strata]).T.copy(), axis=1)
