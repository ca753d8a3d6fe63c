"""A stage's fitted parameters: what is saved, and all that new patients' memberships need."""

from dataclasses import dataclass, replace

import numpy as np

from ctibp.features.ibp.average import Average
from ctibp.features.ibp.kernels.state import COVARIATE
from ctibp.features.ibp.links import Links
from ctibp.features.ibp.problem import Stage

FAINTEST_LOADING = 1.0  # in standard errors; a smaller posterior mean is dropped


@dataclass(frozen=True)
class Parameters:
    """Rows are the intercept, the arm if there are two layers, other covariates, then the features.

    A feature's score is gap x membership + spread x Normal. A continuum has no gap, and its members score above 0.
    """

    links: Links
    name: np.ndarray  # (rows,) a reported feature's; empty for the others
    layer: np.ndarray  # (rows,) COVARIATE; 0 for a feature of all patients; 1 for one of the treated
    share: np.ndarray  # (rows,) of members among the patients who may be; a covariate's mean
    gap: np.ndarray  # (rows,) 1 for a covariate
    spread: np.ndarray  # (rows,) 0 for a covariate
    loadings: np.ndarray  # (rows, columns) float32
    variance: np.ndarray  # (columns,) float32
    treated_only: np.ndarray  # (columns,) bool: controls lack it

    @property
    def covariates(self) -> int:
        return int((self.layer == COVARIATE).sum())

    @property
    def score_variance(self) -> np.ndarray:
        """(rows,) before any cell is seen; 0 for a covariate."""
        return (self.layer != COVARIATE) * (self.gap**2 * self.share * (1 - self.share) + self.spread**2)

    def row(self, feature: str) -> int | None:
        rows = np.flatnonzero(self.name == feature)
        return int(rows[0]) if len(rows) else None

    def possible(self, covariates: np.ndarray) -> np.ndarray:
        """(rows, patients) false for a control in a feature of the treated."""
        possible = np.ones((len(self.layer), covariates.shape[1]), dtype=bool)
        if (self.layer == 1).any():
            possible[self.layer == 1] = covariates[1] > 0
        return possible

    def prior_design(self, covariates: np.ndarray) -> np.ndarray:
        """(rows, patients): the covariates, then each feature's mean score before any cell is seen."""
        design = (self.gap * self.share).astype(np.float32)[:, None] * self.possible(covariates)
        design[: len(covariates)] = covariates
        return design

    def loaded_part(self) -> "Parameters":
        """Without the measured columns on which no feature loads."""
        source = self.links.source
        kept = np.isin(source, source[self.loadings[self.covariates :].any(axis=0)])
        by_column = {"loadings": self.loadings[:, kept], "variance": self.variance[kept]}
        return replace(self, links=self.links[kept], treated_only=self.treated_only[kept], **by_column)


def is_group(average: Average) -> np.ndarray:
    """(features,) the more probable shape."""
    return average.grouped > 0.5


def parameters_of(average: Average, stage: Stage, covariate_names: list[str]) -> Parameters:
    covariates, group, chance = len(stage.covariates), is_group(average), np.maximum(average.grouped, 0.5)
    share = np.where(group, average.share / chance, 0.5)
    gap, spread = np.where(group, average.gap / chance, 0), np.where(group, average.spread / chance, 1)
    return Parameters(
        links=stage.links,
        name=np.array(covariate_names + [""] * len(average.layer), dtype="U8"),
        layer=np.concatenate([np.full(covariates, COVARIATE), average.layer]),
        share=np.concatenate([stage.covariates.mean(axis=1, dtype=float), share]),
        gap=np.concatenate([np.ones(covariates), gap]),
        spread=np.concatenate([np.zeros(covariates), spread]),
        loadings=_loadings(average, stage, gap * share),
        variance=average.variance,
        treated_only=stage.by_column(stage.treated_only),
    )


def _loadings(average: Average, stage: Stage, mean_scores: np.ndarray) -> np.ndarray:
    """Intercept and arm are solved for last, so that the means of y hold whichever features were kept."""
    eligible, layers = stage.problem.eligible[average.layer, None], len(stage.problem.eligible)
    clear = average.loadings**2 * eligible > FAINTEST_LOADING**2 * average.variance
    loadings = np.vstack([average.covariate_loadings, average.loadings * clear])
    scores = average.score + mean_scores[:, None] * (np.arange(stage.problem.patients) < eligible)
    design = np.vstack([stage.covariates, scores])
    gram = design[:layers] @ design.T
    loadings[:layers] = np.linalg.lstsq(gram[:, :layers], average.sums - gram[:, layers:] @ loadings[layers:])[0]
    return loadings
