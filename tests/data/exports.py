"""A small trial, and ways to write it and read it back."""

import numpy as np
import pandas as pd
import pytest
import yaml

from ctibp.errors import InputError
from ctibp.settings.load import load_settings
from tests.evaluate.trials import load_trial

PIPELINE = {
    "data": "trial.csv",
    "patient": "id",
    "arm": {"column": "arm", "control": "Placebo", "treated": "Drug"},
    "endpoint": {"time": "pfs", "unit": "months", "status": "status", "event": 1, "censored": 0},
    "columns": {
        "age": "real",
        "afp": "positive",
        "lesions": "count",
        "sex": "categorical",
        "ecog": {"type": "ordinal", "levels": [0, 1, 2]},
    },
}


def small_trial(patients=40, seed=1):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "id": [f"{number:03d}" for number in range(1, patients + 1)],
            "arm": np.resize(["Placebo", "Drug"], patients),
            "pfs": random.exponential(6, patients).round(2),
            "status": np.resize([1, 1, 0], patients),
            "age": random.integers(40, 85, patients),
            "afp": random.lognormal(2, 1, patients).round(2),
            "lesions": random.poisson(2, patients),
            "sex": random.choice(["Female", "Male"], patients),
            "ecog": random.integers(0, 3, patients),
        }
    ).astype(object)


def write_pipeline(folder, files=None, **changes):
    """`files` maps names to frames, texts or bytes; a lone frame is trial.csv."""
    files = small_trial() if files is None else files
    for name, content in (files if isinstance(files, dict) else {"trial.csv": files}).items():
        content = content.to_csv(index=False) if isinstance(content, pd.DataFrame) else content
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    path = folder / "trial.yaml"
    path.write_text(yaml.safe_dump(PIPELINE | changes, sort_keys=False))
    return path


def load(folder, files=None, **changes):
    return load_trial(load_settings(write_pipeline(folder, files, **changes)))


def refusal(folder, files=None, **changes):
    with pytest.raises(InputError) as caught:
        load(folder, files, **changes)
    return str(caught.value)


def column(trial, name):
    """A column's numbers or levels, with None where missing."""
    index = trial.measurements.names.index(name)
    levels = trial.measurements.columns[index].levels
    values = trial.measurements.values[:, index].tolist()
    return [None if np.isnan(value) else levels[int(value)] if levels else value for value in values]


def with_cells(frame, name, *values):
    frame = frame.astype(object)
    frame.loc[: len(values) - 1, name] = values
    return frame


def assert_same(one, other):
    assert (one.patients, one.measurements.columns) == (other.patients, other.measurements.columns)
    for part in (
        lambda trial: trial.treated,
        lambda trial: trial.strata,
        lambda trial: trial.endpoint.time,
        lambda trial: trial.endpoint.event,
        lambda trial: trial.measurements.values,
        lambda trial: trial.measurements.bounds,
    ):
        np.testing.assert_array_equal(part(one), part(other))
