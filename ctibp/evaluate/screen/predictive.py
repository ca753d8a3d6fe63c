"""One test of whether the drug's effect varies at all, and from it each marker's family-wise verdict."""

from functools import cached_property

import numpy as np
from scipy.special import owens_t

from ctibp.evaluate.screen.budget import Verdicts, leaders, of_leading
from ctibp.evaluate.screen.components import Components
from ctibp.evaluate.screen.contrasts import MIDDLE, Contrasts
from ctibp.evaluate.screen.evidence import Singles
from ctibp.evaluate.screen.guard import PROGNOSIS, RANKS, Guarded, guarded_statistics
from ctibp.evaluate.screen.rerandomization import Effort, Rerandomizer, places_in_line, tail
from ctibp.evaluate.screen.statistics import SMALLEST_STRATUM
from ctibp.outcomes.outcome import Outcome
from ctibp.stats.estimates import two_sided
from ctibp.stats.groups import pool_small

PLAIN_MIDDLE = 2.5  # a middle with a smaller |z| does not stand for its column
DRAWS_IN_THE_TAIL = 50  # of a simulated trial's re-randomizations, beyond the critical value


class Predictive:
    """Arrays are (contrasts,) unless they say otherwise."""

    def __init__(self, contrasts: Contrasts, outcome: Outcome, guarded: Guarded, effort: Effort) -> None:
        self.contrasts, self.guarded, self.z = contrasts, guarded, guarded.z
        share, family = contrasts.shares(guarded.tested), contrasts.markers.family[contrasts.marker]
        self.singles = Singles.weighted(share, guarded.prognosis.trend, family, float(outcome.treated.mean()))
        self.components = components = Components.along(contrasts.axes, guarded)

        self.evidence = self.singles.of(self.z)
        strata, terms = pool_small(outcome.strata, SMALLEST_STRATUM), guarded.found.terms
        places = places_in_line(terms, contrasts.number, strata)
        anew = Rerandomizer(
            outcome.treated, strata, places, self.singles, terms, components.alternative, components.terms
        )
        total = self.evidence.sum() + components.evidence
        self.reference = anew.reference(total, effort)
        self.heterogeneity_p = float(tail(self.reference.total, total))

    @cached_property
    def verdicts(self) -> Verdicts:
        """An owner's leading contrast is the one that comes closest to a flag, or among equals the furthest out."""
        contrasts, own_scale = self.contrasts, self.guarded.own_scale
        q = tail(self.reference.largest, self.evidence)
        can_lead = self.guarded.tested & ((contrasts.shape != MIDDLE) | (np.abs(own_scale.z) >= PLAIN_MIDDLE))
        rank = np.argsort(np.lexsort((np.abs(own_scale.z), -np.where(q < 0.5, q, 1))))
        leading = leaders(contrasts.markers, contrasts.owner, np.where(can_lead, rank, np.nan))
        z = np.full(len(leading), np.nan)
        z[leading >= 0] = own_scale.deviates(leading[leading >= 0])
        p = self._p_over_shapes(z)
        return Verdicts(leading, z, p, np.maximum(np.maximum(of_leading(q, leading), self.heterogeneity_p), p))

    def withheld(self, level: float) -> np.ndarray:
        """(owners,) why one that would be flagged without the guards is not, or ""."""
        guarded, apparent = self.guarded, (self.verdicts.q > level) & (self.verdicts.p <= level)
        by_risk = np.abs(self.z) < np.abs(guarded.unguarded)
        own = np.nan_to_num(guarded.own_scale.z)
        by_ranks = np.abs(guarded.unguarded) < np.abs(own)
        reasons = {
            PROGNOSIS: self._passes(guarded.unguarded, by_risk, level),
            RANKS: self._passes(own, by_ranks, level),
        }
        return np.select([apparent & each for each in reasons.values()], list(reasons), "").astype(object)

    @property
    def shares(self) -> np.ndarray:
        """(owners,) of the joint test's evidence."""
        evidence = self.evidence.copy()
        parts = self.components.parts(np.nan_to_num(self.guarded.found.z) - self.guarded.shift)
        evidence[: len(parts)] += self.components.evidence * parts
        shares = np.bincount(self.contrasts.owner, evidence / evidence.sum(), self.contrasts.markers.owners)
        return np.where(self.verdicts.leading >= 0, shares, np.nan)

    @property
    def weights(self) -> np.ndarray:
        """(owners,) the prior chance of being the modifier, given the trends in the pooled arms."""
        return np.bincount(self.contrasts.owner, self.singles.weights, self.contrasts.markers.owners)

    def _p_over_shapes(self, z: np.ndarray) -> np.ndarray:
        """Hunter's bound (1976) on the chance that any of an owner's contrasts is as far out as its `z`."""
        owner, angle = self.contrasts.owner[self.guarded.tested], self.contrasts.angle[self.guarded.tested]
        return np.clip(np.bincount(owner, 4 * owens_t(z[owner], np.tan(angle / 2)), len(z)), two_sided(z), 1)

    def _passes(self, z: np.ndarray, among: np.ndarray, level: float) -> np.ndarray:
        """(owners,) mask of those with a contrast `among` these that such statistics would flag."""
        evidence = self.singles.of(z)
        passes = among & (tail(self.reference.largest, evidence) <= level)
        passes &= tail(self.reference.total, evidence.sum() + self.components.evidence) <= level
        return np.bincount(self.contrasts.owner, passes, self.contrasts.markers.owners) > 0


def predictive_tests(contrasts: Contrasts, outcome: Outcome, effort: Effort | None = None) -> Predictive | None:
    """None if nothing can be tested."""
    if not outcome.trial.controlled or not (guarded := guarded_statistics(contrasts, outcome)).tested.any():
        return None
    return Predictive(contrasts, outcome, guarded, effort or Effort.for_cells(contrasts.values.size))


def quick_verdict(contrasts: Contrasts, outcome: Outcome, level: float) -> tuple[bool, np.ndarray]:
    """Whether the joint test fires, and the (owners,) flags. For simulated trials, which need fewer draws."""
    tests = predictive_tests(contrasts, outcome, Effort(round(DRAWS_IN_THE_TAIL / level) - 1, level))
    if tests is None or tests.heterogeneity_p > level:
        return False, np.zeros(contrasts.markers.owners, dtype=bool)
    return True, tests.verdicts.q <= level
