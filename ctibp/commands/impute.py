"""`ctibp impute`: the trial's table with its missing cells filled in."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray
from threadpoolctl import threadpool_limits

from ctibp.data.cohort import Cohort
from ctibp.data.read.numerals import as_text
from ctibp.data.types import BELOW, Column, Measurements
from ctibp.describe.labels import Labels
from ctibp.errors import InputError
from ctibp.store.stored import StoredRun, open_run
from ctibp.store.table_file import publish_table, write_table
from ctibp.text import unused_name

MOST_CELLS = 300_000_000  # in all draws together


@dataclass(frozen=True)
class Imputed:
    filled: int  # cells, in each draw
    left: dict[str, int]  # by column, cells that it makes no sense to fill
    labels: Labels


def impute(folder: Path, out: Path, draws: int = 0, seed: int | None = None) -> Imputed:
    run = open_run(folder)
    with publish_table(out, inputs=[folder]) as staging:
        filled = _fill(run, draws, run.settings.model.seed if seed is None else seed)
        cohort = run.cohort.as_read()
        write_table(_table(cohort, filled, numbered=draws > 0), staging)
    measurements, left = cohort.measurements, np.isnan(filled[0]).sum(axis=0)
    return Imputed(
        filled=int(np.isnan(measurements.values).sum() - left.sum()),
        left={measurements.columns[index].name: int(left[index]) for index in np.flatnonzero(left)},
        labels=Labels(cohort),
    )


def _fill(run: StoredRun, draws: int, seed: int) -> np.ndarray:
    cohort = run.cohort
    if draws > (most := max(1, MOST_CELLS // cohort.measurements.values.size)):
        raise InputError(
            f"{draws:,} draws of this trial are over the limit of {MOST_CELLS:,} cells. Ask for at most "
            f"{most:,}, and for more with another --seed."
        )
    model = run.model
    with threadpool_limits(1):  # for the same bytes on any number of cores
        filled = model.impute(cohort.measurements, cohort.treated, draws, seed)
    if not cohort.omics:
        return filled
    return np.array([cohort.omics.filled_as_read(replace(cohort.measurements, values=each)) for each in filled])


def _table(cohort: Cohort, filled: np.ndarray, numbered: bool) -> pd.DataFrame:
    """The draws one below another, after each patient's id, arm and outcomes."""
    draws, patients, _ = filled.shape
    about = pd.DataFrame(
        {
            "draw": np.repeat(np.arange(1, draws + 1), patients),
            "patient": cohort.patients * draws,
            "arm": np.tile(np.array(cohort.arm_names)[cohort.arms], draws),
            **{name: pd.concat([values] * draws, ignore_index=True) for name, values in _outcomes(cohort).items()},
        }
    ).drop(columns=[] if numbered else "draw")
    about = about.rename(columns=lambda name: unused_name(name, cohort.measurements.names))
    return pd.concat([about, _in_own_types(cohort.measurements, filled)], axis=1)


def _outcomes(cohort: Cohort) -> dict[str, pd.Series]:
    """With several endpoints, each one's columns start with its name."""
    columns: dict[str, pd.Series] = {}
    for endpoint in cohort.endpoints:
        prefix = f"{endpoint.name}_" if len(cohort.endpoints) > 1 else ""
        for key, values in vars(endpoint).items():
            if isinstance(values, np.ndarray):
                series = pd.Series(values, dtype="boolean" if values.dtype == bool else float)
                columns[prefix + key] = series.where(endpoint.known)
    return columns


def _in_own_types(measurements: Measurements, filled: np.ndarray) -> pd.DataFrame:
    """Plain numbers stay one block, since there may be tens of thousands of such columns."""
    values, columns = filled.reshape(-1, filled.shape[2]), measurements.columns
    plain = np.array([c.type in ("real", "positive") for c in columns]) & ~measurements.bounds.any(axis=0)
    others = {
        index: _cells(columns[index], values[:, index], np.tile(measurements.bounds[:, index], len(filled)))
        for index in np.flatnonzero(~plain)
    }
    numbers = pd.DataFrame(values[:, plain], columns=np.flatnonzero(plain))
    table = pd.concat([numbers, pd.DataFrame(others)], axis=1).sort_index(axis=1)
    return table.set_axis(measurements.names, axis=1)


def _cells(column: Column, values: np.ndarray, bounds: np.ndarray) -> np.ndarray | ExtensionArray:
    missing = np.isnan(values)
    if column.type in ("ordinal", "categorical"):
        return np.array([*column.levels, None], dtype=object)[np.where(missing, -1, values).astype(int)]
    if not bounds.any() and (values[~missing] % 1).any():  # estimated counts
        return values
    if not bounds.any():
        return pd.arrays.IntegerArray(np.where(missing, 0, values).astype(np.int64), missing)
    texts = np.array([as_text(value) for value in values.tolist()], dtype=object)
    texts[bounds != 0] = np.where(bounds == BELOW, "<", ">").astype(object)[bounds != 0] + texts[bounds != 0]
    texts[missing] = None
    return texts
