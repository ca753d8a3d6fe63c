"""Trials with known truth."""

from dataclasses import dataclass, field
from typing import Any, cast

import numpy as np

from ctibp.data.endpoints import TimeToEvent
from ctibp.data.types import Column, Measurements, Trial
from ctibp.simulation import blocks, clinic
from ctibp.simulation.designs import Design, design_of
from ctibp.simulation.outcomes import draw_endpoint, randomize

PREVALENCE = (0.30, 0.45)
EXPOSURE_HAZARD_RATIO = 0.6  # members of the treatment feature against other treated patients
ON_TREATMENT_SHIFT = 1.4  # times the design's shift, since fewer columns and patients carry that feature
MUTATION = "tp53"
STRATUM = "region"
WIDE_BLOCK = "gene_*"


@dataclass(frozen=True)
class Simulated:
    trial: Trial
    design: Design
    truth: dict[str, np.ndarray]  # each planted feature's members, (patients,) bool
    carriers: dict[str, tuple[str, ...]]  # the columns that each planted feature shifts
    subgroup: np.ndarray  # (patients,) bool: where the drug's hazard ratio is `design.effect`
    predictive_columns: tuple[str, ...]  # those that go with the drug's effect
    prognostic_columns: tuple[str, ...]  # those that go with the controls' hazard
    risk: np.ndarray  # (patients,) log hazard without the drug
    drug: np.ndarray  # (patients,) its log hazard ratio, in those who respond

    @property
    def endpoint(self) -> TimeToEvent:
        return cast(TimeToEvent, self.trial.endpoint)


@dataclass
class _Patients:
    """Patients before randomization."""

    measurements: Measurements
    subgroup: np.ndarray  # or how far along a sum each is
    risk: np.ndarray
    predictive: tuple[str, ...]
    prognostic: tuple[str, ...]
    truth: dict[str, np.ndarray] = field(default_factory=dict)
    carriers: dict[str, tuple[str, ...]] = field(default_factory=dict)


def simulate(scenario: str = "reference", *, seed: int = 1, **changes: Any) -> Simulated:
    """Draw a trial. `changes` are fields of `Design`; one that is None keeps the scenario's value."""
    design = design_of(scenario, **changes)
    rng = np.random.default_rng([seed, *b"simulate"])
    cohort = COHORTS.get(design.subgroup, _block_cohort)(design, rng)
    strata = np.zeros(design.patients, dtype=np.int64)
    if design.stratified:
        strata += _column(cohort.measurements, STRATUM).astype(np.int64)
    treated = randomize(strata, design.allocation, rng)
    uniform = design.elsewhere in (None, design.effect)
    elsewhere, subgroup = design.elsewhere or design.effect, cohort.subgroup > 0
    drug = np.log(elsewhere) + np.log(design.effect / elsewhere) * cohort.subgroup
    risk = cohort.risk + np.log(design.untreated) * subgroup
    if design.on_treatment or design.treatment_feature:
        drug += _add_on_treatment(cohort, design, treated, rng)
    _lose_cells(cohort.measurements, design.missing, rng)
    endpoint = draw_endpoint(design, risk, drug, cohort.measurements.values[:, 0], treated, rng)
    patients = tuple(f"SIM-{number:06d}" for number in range(1, design.patients + 1))
    trial = Trial(patients, treated, ("Placebo", "Drug"), endpoint, strata, cohort.measurements)
    predictive = () if uniform else cohort.predictive
    return Simulated(trial, design, cohort.truth, cohort.carriers, subgroup, predictive, cohort.prognostic, risk, drug)


def _clinical_cohort(design: Design, rng: np.random.Generator) -> _Patients:
    names = ["predictive", "prognostic", *(f"neutral_{k}" for k in range(1, design.features))]
    truth = {name: _members(design.patients, rng) for name in names[: design.features]}
    columns = (*(assay.column for assay in clinic.BASELINE), *_wide_columns(design))
    values = rng.standard_normal((design.patients, len(columns)))
    carriers = {}
    for (name, members), (indexes, signs) in zip(truth.items(), _loadings(design, rng), strict=True):
        values[:, indexes] += design.shift * np.outer(members - members.mean(), signs)
        carriers[name] = tuple(columns[index].name for index in indexes)
    for index, assay in enumerate(clinic.BASELINE):
        values[:, index] = assay.measure(values[:, index], rng)
    measurements = _exact(columns, np.round(values, 4, out=values))
    nobody = np.zeros(design.patients, dtype=bool)
    subgroup, predictive = truth.get("predictive", nobody), carriers.get("predictive", ())
    if design.subgroup == "mutation":
        subgroup, predictive = _column(measurements, MUTATION) == 0, (MUTATION,)
    risk = np.log(design.prognosis) * truth.get("prognostic", nobody)
    prognostic = carriers.get("prognostic", ()) if design.prognosis != 1 else ()
    return _Patients(measurements, subgroup, risk, predictive, prognostic, truth, carriers)


def _independent_cohort(design: Design, rng: np.random.Generator) -> _Patients:
    columns = (*(Column(f"x{number:02d}", "real") for number in range(1, 21)), *_wide_columns(design))
    values = np.round(rng.standard_normal((design.patients, len(columns))), 4)
    names = tuple(column.name for column in columns[:20])
    risk = values[:, :5].sum(axis=1) - values[:, 5:10].sum(axis=1)
    return _Patients(_exact(columns, values), values[:, 16:20].min(axis=1) >= -1, risk, names[16:], names[:10])


def _block_cohort(design: Design, rng: np.random.Generator) -> _Patients:
    latent = blocks.draw(design.patients, rng)
    genes = rng.standard_normal((design.patients, design.wide_columns))
    measurements = _exact(
        (*blocks.COLUMNS, *_wide_columns(design)), np.hstack([blocks.measure(latent), genes]).round(4)
    )
    benefit, predictive = blocks.benefit(design.subgroup, latent)
    risk, prognostic = blocks.risk(design.slopes, latent)
    return _Patients(measurements, benefit, risk, predictive, prognostic + predictive * (design.untreated != 1))


COHORTS = {"feature": _clinical_cohort, "mutation": _clinical_cohort, "corner": _independent_cohort}


def _members(patients: int, rng: np.random.Generator) -> np.ndarray:
    return rng.permutation(patients) < round(rng.uniform(*PREVALENCE) * patients)


def _wide_columns(design: Design) -> list[Column]:
    return [Column(f"gene_{k:05d}", "real", block=WIDE_BLOCK) for k in range(1, design.wide_columns + 1)]


def _loadings(design: Design, rng: np.random.Generator) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each feature's columns and directions. Features share columns only when there are too few."""
    names = [assay.column.name for assay in clinic.BASELINE]
    stories = [clinic.IMMUNE, clinic.ADVANCED_DISEASE] if design.clinical_story else []
    taken = {name for story in stories for name in story} | ({MUTATION} if design.subgroup == "mutation" else set())
    free = rng.permutation([index for index, name in enumerate(names) if name not in taken])
    clinical = np.resize(free, (design.features, design.carriers))
    wide = len(names) + rng.permutation(design.wide_columns)
    loadings = []
    for k in range(design.features):
        indexes = clinical[k]
        if k < design.wide_features:
            indexes = wide[k * design.wide_carriers : (k + 1) * design.wide_carriers]
        elif k < len(stories):
            loadings.append((np.array([*map(names.index, stories[k])]), np.array([*stories[k].values()])))
            continue
        loadings.append((np.sort(indexes), rng.choice([-1, 1], len(indexes))))
    return loadings


def _add_on_treatment(cohort: _Patients, design: Design, treated: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Append the columns, and return what exposure adds to each treated patient's log hazard."""
    exposed = np.zeros(design.patients)
    columns = tuple(assay.column for assay in clinic.ON_TREATMENT)
    if design.treatment_feature:
        exposed[treated] = _members(int(treated.sum()), rng)
        cohort.truth["treatment"] = exposed > 0
        cohort.carriers["treatment"] = tuple(column.name for column in columns)
    # The drug moves these columns in all who take it, and further in the highly exposed.
    response = 0.5 * treated + ON_TREATMENT_SHIFT * design.shift * exposed
    latent = rng.standard_normal((design.patients, len(columns))) + np.outer(response, clinic.HIGH_EXPOSURE)
    latent[:, 0] += 0.6 * cohort.subgroup  # a global feature's mark, which must not pass for a new feature
    values = np.column_stack([a.measure(y, rng) for a, y in zip(clinic.ON_TREATMENT, latent.T, strict=True)])
    values[np.outer(~treated, [assay.treated_only for assay in clinic.ON_TREATMENT])] = np.nan
    before = cohort.measurements
    cohort.measurements = _exact(before.columns + columns, np.hstack([before.values, values]))
    return np.log(EXPOSURE_HAZARD_RATIO) * (exposed - exposed[treated].mean())


def _lose_cells(measurements: Measurements, share: float, rng: np.random.Generator) -> None:
    for index, column in enumerate(measurements.columns):
        if share and not column.block and column.name not in (STRATUM, "age", "sex"):
            measurements.values[rng.random(len(measurements.values)) < share, index] = np.nan


def _exact(columns: tuple[Column, ...], values: np.ndarray) -> Measurements:
    return Measurements(columns, values, np.zeros(values.shape, dtype=np.int8))


def _column(measurements: Measurements, name: str) -> np.ndarray:
    return measurements.values[:, measurements.names.index(name)]
