"""Scenarios on other people's baseline data, which cannot be shipped. docs/validation.md says where to get them."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import ndtr

from ctibp.data.endpoints import TimeToEvent
from ctibp.data.types import Column, Measurements, Trial
from ctibp.simulation.outcomes import event_times, follow_up, randomize
from ctibp.stats.ranks import normal_scores

FOLDER = Path(os.environ.get("CTIBP_VALIDATE_DATA", "validation_data"))
MODULES = {"nki70": 8, "chop": 25, "NSBCD": 15, "dataOvarian1": 8}  # genes in each matrix's module
EVENT_SHARE, STANDARD_ERRORS = 0.7, 4.0  # of the interaction with the module, to first order

# benchtm's survival scenarios at twice its reference interaction: the log hazard, and the drug's log hazard ratio.
BENCHTM = {
    "threshold": lambda x: (2.24 * (0.5 * (x.X1 == "Y") + x.X11), -0.7725 + 0.9986 * ndtr(20 * (x.X11 - 0.5))),
    "linear": lambda x: (1.2 * (x.X14 - (x.X8 == "N")), -2.938 + 5.446 * x.X14),
    "AND": lambda x: (1.45 * ((x.X1 == "N") - 0.5 * x.X17), -1.37 + 1.393 * ((x.X14 > 0.25) & (x.X1 == "N"))),
    "OR": lambda x: (2.83 * (x.X11 - x.X14), -2.002 + 1.878 * ((x.X14 > 0.3) | (x.X4 == "Y"))),
}


def measurements_of(table, block=""):
    texts = {name: pd.Categorical(table[name]) for name in table.select_dtypes(exclude="number")}
    columns = tuple(
        Column(name, "categorical", tuple(texts[name].categories))
        if name in texts
        else Column(name, "real", block=block)
        for name in table
    )
    values = table.assign(**{name: each.codes for name, each in texts.items()}).to_numpy(float)
    return Measurements(columns, values, np.zeros(values.shape, dtype=np.int8))


def genes(name):
    table = pd.read_csv(FOLDER / f"{name}.csv").filter(like="num_").drop(columns="num_Age", errors="ignore")
    return measurements_of(table.dropna(axis=1), "num_*")


def module_trials(name, measurements, rng):
    """Endless trials, each with its module: the drug's effect follows the mean of a gene and its closest neighbours."""
    scores = normal_scores(measurements.values)
    slope = 2 * STANDARD_ERRORS / np.sqrt(EVENT_SHARE * len(scores))
    while True:
        closest_first = np.argsort(-scores[:, rng.integers(scores.shape[1])] @ scores)
        module = scores[:, closest_first[: MODULES[name]]].mean(axis=1)
        module, treated = module / module.std(), _arms(len(scores), rng)
        yield (
            _trial(measurements, treated, follow_up(event_times(treated * slope * module, rng), EVENT_SHARE, rng)),
            module,
        )


def benchtm_cohorts(count):
    """Of 500 patients each. The first 5,000 rows served in development."""
    table = pd.read_csv(FOLDER / "benchtm.csv")
    return [table[5000 + 500 * number :][:500] for number in range(count)]


def benchtm_trial(measurements, risk, drug, rng):
    size = len(risk)
    treated = _arms(size, rng)
    time = rng.exponential(5000 * np.exp(-np.asarray(risk + treated * drug)))
    end = np.where(rng.random(size) < 0.05, rng.uniform(0, 1000, size), 1000 + 1000 * rng.beta(1, 1.5, size))
    return _trial(measurements, treated, TimeToEvent("Time", "days", np.minimum(time, end), time <= end))


def _arms(size, rng):
    return randomize(np.zeros(size, dtype=int), 1, rng)


def _trial(measurements, treated, endpoint):
    patients = tuple(map(str, range(len(treated))))
    return Trial(patients, treated, ("Placebo", "Drug"), endpoint, np.zeros(len(treated), dtype=int), measurements)
