"""The columns of an invented liver cancer trial, and how each turns a standard normal into its own units."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, pdtr

from ctibp.data.types import Column

MAX_COUNT = 200
WEEK_THREE = 0.7  # months


@dataclass(frozen=True)
class Assay:
    column: Column
    centre: float = 0.0  # the mean, or the median of a positive column
    spread: float = 1.0  # the standard deviation, or that of a positive column's logarithm
    shares: tuple[float, ...] = ()  # of the levels
    treated_only: bool = False

    def measure(self, latent: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        if self.column.type == "real":
            return np.round(self.centre + self.spread * latent, 2 - int(np.floor(np.log10(self.spread))))
        if self.column.type == "positive":
            return np.round(self.centre * np.exp(self.spread * latent), 3 - int(np.log10(self.centre)))
        if self.column.type == "count":
            return _cut(latent, pdtr(np.arange(MAX_COUNT), self.centre))
        if self.column.type == "ordinal" or len(self.shares) == 2:
            return _cut(latent, np.cumsum(self.shares[:-1]))
        # Unordered levels: the latent value decides for or against the last one, and chance among the rest.
        others = np.array(self.shares[:-1])
        chosen = rng.choice(len(others), len(latent), p=others / others.sum())
        return np.where(latent > ndtri(others.sum()), len(others), chosen).astype(float)


def _cut(latent: np.ndarray, cumulative_shares: np.ndarray) -> np.ndarray:
    return np.searchsorted(ndtri(cumulative_shares), latent).astype(float)


def _graded(name: str, kind: str, **shares: float) -> Assay:
    levels = tuple(level.removeprefix("_") for level in shares)
    column = Column(name, "ordinal" if kind == "ordinal" else "categorical", levels)
    return Assay(column, shares=tuple(shares.values()))


# fmt: off
_REAL = {
    "age": (62, 10), "bmi": (25, 3.5), "systolic_bp": (128, 15), "diastolic_bp": (78, 9),
    "heart_rate": (76, 11), "albumin": (38, 4.5), "total_protein": (72, 6), "haemoglobin": (130, 16),
    "haematocrit": (40, 4.5), "mcv": (92, 6), "sodium": (139, 3), "potassium": (4.3, 0.4),
    "chloride": (103, 3.5), "calcium": (2.3, 0.12), "magnesium": (0.85, 0.08), "phosphate": (1.1, 0.17),
    "cholesterol": (4.5, 0.8), "egfr": (88, 16), "qtc": (420, 20), "lvef": (62, 5),
    "quality_of_life": (60, 8), "cd16_expression": (8, 1.2), "nkp46_expression": (6, 1),
    "ifng_signature": (0, 1), "cytolytic_score": (0, 1), "gpc3_expression": (9, 1.5),
    "proliferation_score": (0, 1), "hypoxia_score": (0, 1), "wnt_score": (0, 1), "stromal_score": (0, 1),
}
_POSITIVE = {
    "afp": (120, 1.8), "pivka_ii": (300, 1.5), "alt": (42, 0.55), "ast": (55, 0.55), "alp": (125, 0.45),
    "ggt": (110, 0.8), "bilirubin": (14, 0.45), "ldh": (230, 0.35), "crp": (8, 1.1), "il6": (6, 0.9),
    "ferritin": (210, 0.8), "creatinine": (76, 0.22), "glucose": (5.9, 0.22), "platelets": (170, 0.42),
    "neutrophils": (3.6, 0.42), "lymphocytes": (1.3, 0.4), "monocytes": (0.48, 0.38),
    "nk_cells": (190, 0.6), "cd8_t_cells": (360, 0.55), "cd4_t_cells": (560, 0.45), "b_cells": (130, 0.65),
    "soluble_gpc3": (90, 1.2), "tumour_burden": (85, 0.65), "months_since_diagnosis": (14, 0.9),
}
_COUNT = {
    "target_lesions": 3, "metastatic_sites": 1.5, "prior_therapies": 1.4, "prior_embolisations": 2,
    "comorbidities": 2.2, "medications": 5, "circulating_tumour_cells": 4, "lymphoid_aggregates": 2.5,
}
_GRADED = (
    _graded("ecog", "ordinal", _0=0.55, _1=0.35, _2=0.1),
    _graded("child_pugh_score", "ordinal", _5=0.55, _6=0.3, _7=0.15),
    _graded("bclc_stage", "ordinal", A=0.15, B=0.35, C=0.5),
    _graded("tumour_grade", "ordinal", well=0.25, moderate=0.5, poor=0.25),
    _graded("gpc3_staining", "ordinal", _0=0.15, _1=0.25, _2=0.3, _3=0.3),
    _graded("immune_infiltrate", "ordinal", low=0.4, medium=0.35, high=0.25),
    _graded("fibrosis_stage", "ordinal", _1=0.15, _2=0.2, _3=0.25, _4=0.4),
    _graded("fatigue_grade", "ordinal", _0=0.5, _1=0.35, _2=0.15),
    _graded("sex", "categorical", female=0.25, male=0.75),
    _graded("region", "categorical", Americas=0.25, Asia=0.45, Europe=0.3),
    _graded("aetiology", "categorical", alcohol=0.2, hepatitis_b=0.4, hepatitis_c=0.25, other=0.15),
    _graded("smoking", "categorical", current=0.2, former=0.35, never=0.45),
    _graded("fcgr3a_genotype", "categorical", FF=0.42, FV=0.45, VV=0.13),
    _graded("vascular_invasion", "categorical", absent=0.65, present=0.35),
    _graded("extrahepatic_spread", "categorical", absent=0.4, present=0.6),
    _graded("diabetes", "categorical", absent=0.72, present=0.28),
    _graded("tp53", "categorical", mutant=0.3, wild_type=0.7),
    _graded("ctnnb1", "categorical", mutant=0.27, wild_type=0.73),
)

# Columns that mark the reference trial's two global features, and the direction in which members differ.
IMMUNE = {
    "cd16_expression": 1, "nk_cells": 1, "nkp46_expression": 1, "cd8_t_cells": 1, "ifng_signature": 1,
    "cytolytic_score": 1, "lymphoid_aggregates": 1, "immune_infiltrate": 1,
}
ADVANCED_DISEASE = {
    "afp": 1, "albumin": -1, "alp": 1, "crp": 1, "tumour_burden": 1, "target_lesions": 1, "ecog": 1,
    "vascular_invasion": 1,
}
# fmt: on

BASELINE = (
    *(Assay(Column(name, "real"), *scale) for name, scale in _REAL.items()),
    *(Assay(Column(name, "positive"), *scale) for name, scale in _POSITIVE.items()),
    *(Assay(Column(name, "count"), mean) for name, mean in _COUNT.items()),
    *_GRADED,
)

ON_TREATMENT = (
    Assay(Column("drug_trough", "positive", measured_at=WEEK_THREE), 180, 0.4, treated_only=True),
    Assay(Column("drug_peak", "positive", measured_at=WEEK_THREE), 620, 0.3, treated_only=True),
    Assay(Column("target_occupancy", "real", measured_at=WEEK_THREE), 60, 8, treated_only=True),
    Assay(Column("nk_cells_change", "real", measured_at=WEEK_THREE), 0, 15),
    Assay(Column("cd16_change", "real", measured_at=WEEK_THREE), 0, 12),
    Assay(Column("soluble_gpc3_ratio", "positive", measured_at=WEEK_THREE), 1, 0.4),
)
HIGH_EXPOSURE = np.array([1, 1, 1, -1, -1, 1])  # the direction of each on-treatment column in its members
