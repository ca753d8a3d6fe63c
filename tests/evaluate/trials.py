"""Small trials and fits with known answers."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.special import expit, ndtr

from ctibp.data.cohort import Cohort
from ctibp.data.endpoints import TimeToEvent
from ctibp.data.load import load_cohort
from ctibp.data.types import Column, Measurements, Trial
from ctibp.evaluate.analyse import analyse
from ctibp.evaluate.study import make_study
from ctibp.features.groups import MEMBERS, Group
from ctibp.features.markers import Markers
from ctibp.features.types import Diagnostics, Evidence, Feature, Fit
from ctibp.settings.load import load_settings
from ctibp.simulation.outcomes import draw_endpoint, randomize

ROOT = Path(__file__).parents[2]


def load_trial(settings):
    """The first question's patients, and an audit that lists everyone else."""
    cohort, audit = load_cohort(settings)
    question = cohort.questions[0]
    return cohort.trial(question), replace(audit, exclusions=tuple(cohort.left_out(question, audit)))


def analyse_trial(trial, fit, fdr=0.05, seed=1, **options):
    study = make_study(Cohort.of(trial), fit, fdr)
    return analyse(study, study.cohort.questions[0], fdr=fdr, seed=seed, **options)


def redrawn(simulated, rng):
    """The same patients with new arms and outcomes. For designs with no column on treatment."""
    trial, design = simulated.trial, simulated.design
    treated, x = randomize(trial.strata, design.allocation, rng), trial.measurements.values[:, 0]
    return replace(
        trial, treated=treated, endpoint=draw_endpoint(design, simulated.risk, simulated.drug, x, treated, rng)
    )


def groups_of(memberships):
    return [Group(name, "global", MEMBERS, membership=each) for name, each in memberships.items()]


def markers_of(trial, memberships):
    return Markers(trial.measurements.baseline()).with_groups(groups_of(memberships))


def sample_trial(name):
    return load_trial(load_settings(ROOT / "pipelines" / f"{name}.yaml"))[0]


def make_trial(time, event, treated, columns=None, strata=None):
    """`columns` maps a Column, or the name of a real one, to its values."""
    size, columns = len(time), columns or {}
    values = np.array(list(columns.values()), dtype=float).reshape(-1, size).T
    declared = tuple(Column(column, "real") if isinstance(column, str) else column for column in columns)
    return Trial(
        patients=tuple(f"P{number:06d}" for number in range(size)),
        treated=np.asarray(treated, dtype=bool),
        arm_names=("Placebo", "Drug"),
        endpoint=TimeToEvent("PFS", "months", np.asarray(time, dtype=float), np.asarray(event, dtype=bool)),
        strata=np.unique(np.zeros(size) if strata is None else strata, return_inverse=True)[1],
        measurements=Measurements(declared, values, np.zeros(values.shape, dtype=np.int8)),
    )


def outcomes(rng, log_hazard, follow_up=40.0):
    time = rng.exponential(8 * np.exp(-log_hazard))
    end = rng.uniform(follow_up / 2, follow_up, len(time))
    return np.minimum(time, end), time <= end


@dataclass
class ShiftModel:
    """The exact model of unit normal columns that a feature's members have `shift` higher."""

    carriers: dict
    shift: float

    def kind(self, feature):
        return "global" if feature.startswith("F") else "treatment"

    def evidence(self, feature, measurements, treated):
        columns = np.array(
            [k for k, name in enumerate(measurements.names) if name in self.carriers[feature]], dtype=int
        )
        terms = np.nan_to_num(self.shift * (measurements.values[:, columns] - self.shift / 2))
        terms *= treated[:, None] | feature.startswith("F")
        return Evidence(0.0, columns, terms, expit(terms.sum(axis=1, keepdims=True) - terms))

    def fitted_cdf(self, feature, column, values):
        return ndtr(values - self.shift * (column in self.carriers[feature])), ndtr(values)


def exact_fit(trial, carriers, shift=2.0):
    model, features = ShiftModel(carriers, shift), []
    for name in carriers:
        score = model.evidence(name, trial.measurements, trial.treated).log_odds
        membership = expit(score)
        kind, possible = ("global", 1) if name.startswith("F") else ("treatment", trial.treated)
        features.append(Feature(name, kind, membership * possible, 1.0, "distinct group", score))
    return Fit(tuple(features), model, Diagnostics(True, (), {}, np.zeros(len(trial.measurements.columns))))
