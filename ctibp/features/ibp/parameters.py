"""A stage's fitted parameters: what is saved, and all that new patients' memberships need."""

from dataclasses import dataclass

import numpy as np

from ctibp.features.ibp.chain import Average
from ctibp.features.ibp.kernels.state import COVARIATE
from ctibp.features.ibp.links import Links
from ctibp.features.ibp.problem import Stage

FAINTEST_LOADING = 0.1  # a loading with less posterior probability is dropped


@dataclass(frozen=True)
class Parameters:
    """Rows are the intercept, the arm if there are two layers, other covariates, then the features."""

    links: Links
    name: np.ndarray  # (rows,) a reported feature's; empty for the others
    layer: np.ndarray  # (rows,) COVARIATE; 0 for a feature of all patients; 1 for one of the treated
    share: np.ndarray  # (rows,) the row's mean among the patients who may have it
    loadings: np.ndarray  # (rows, columns) float32
    variance: np.ndarray  # (columns,) float32
    treated_only: np.ndarray  # (columns,) bool: controls lack it

    @property
    def covariates(self) -> int:
        return int((self.layer == COVARIATE).sum())

    def row(self, feature: str) -> int | None:
        rows = np.flatnonzero(self.name == feature)
        return int(rows[0]) if len(rows) else None

    def prior_design(self, covariates: np.ndarray) -> np.ndarray:
        """(rows, patients): the covariates, then each feature's probability before any cell is seen."""
        design = np.repeat(self.share[:, None].astype(np.float32), covariates.shape[1], axis=1)
        design[: len(covariates)] = covariates
        if (self.layer == 1).any():
            design[self.layer == 1] *= covariates[1]
        return design


def parameters_of(average: Average, stage: Stage, covariate_names: list[str]) -> Parameters:
    """Intercept and arm are solved for last, so that the means of y hold whichever features were kept."""
    eligible, covariates = stage.problem.eligible, len(stage.covariates)
    design = np.vstack([stage.covariates, average.membership])
    loadings = np.vstack([average.covariate_loadings, average.loadings * (average.included > FAINTEST_LOADING)])
    layers = len(eligible)
    gram = design[:layers].astype(float) @ design.T
    loadings[:layers] = np.linalg.lstsq(gram[:, :layers], average.sums - gram[:, layers:] @ loadings[layers:])[0]
    layer = np.concatenate([np.full(covariates, COVARIATE), average.layer])
    return Parameters(
        links=stage.links,
        name=np.array(covariate_names + [""] * len(average.layer), dtype="U8"),
        layer=layer,
        share=gram[0] / eligible[np.maximum(layer, 0)],
        loadings=loadings,
        variance=average.variance,
        treated_only=stage.by_column(stage.treated_only),
    )
