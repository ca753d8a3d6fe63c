"""Held-out error of `impute` on the real samples, beside column medians and scikit-learn's IterativeImputer."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import sem
from sklearn.exceptions import ConvergenceWarning
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer

from ctibp.commands.executors import open_executor
from ctibp.features.ibp.fit import fit
from ctibp.features.types import Options
from ctibp.settings.load import load_settings
from tests.commands.support import ROOT
from tests.evaluate.screen.rates import seeds
from tests.evaluate.trials import load_trial

HIDDEN, SEEDS = 0.1, seeds(20, 101)
MEASURES = ("root mean squared error of numbers, in SDs", "share of levels wrong")


def by_model(cells, treated):
    with open_executor(1):
        return fit(cells, treated, Options()).model.impute(cells, treated)[0]


def by_medians(cells, treated):
    """The commonest level stands for an unordered column's median."""
    frame = pd.DataFrame(cells.values)
    nominal = [column.type == "categorical" for column in cells.columns]
    return frame.fillna(frame.median().mask(nominal, frame.mode().iloc[0])).to_numpy()


def by_iterative_imputer(cells, treated):
    """Default settings, given its best chance: standardised, one-hot, within range, and levels made whole."""
    blocks = [
        np.where(np.isnan(x)[:, None], np.nan, x[:, None] == np.arange(len(column.levels)))
        if column.type == "categorical" and len(column.levels) > 2
        else x[:, None]
        for column, x in zip(cells.columns, cells.values.T, strict=True)
    ]
    table = np.hstack(blocks)
    centre, scale = np.nanmean(table, axis=0), np.maximum(np.nanstd(table, axis=0), 1e-9)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        filled = IterativeImputer(random_state=0).fit_transform((table - centre) / scale) * scale + centre
    filled = filled.clip(np.nanmin(table, axis=0), np.nanmax(table, axis=0))
    parts = np.split(filled, np.cumsum([block.shape[1] for block in blocks])[:-1], axis=1)
    guesses = np.column_stack([x.argmax(axis=1) if x.shape[1] > 1 else x[:, 0] for x in parts])
    return np.where([c.type in ("real", "positive") for c in cells.columns], guesses, np.rint(guesses))


def errors(method, trial):
    """For each hiding, each column's error averaged over the columns of its kind."""
    truth, rows = trial.measurements.values, []
    levels = np.array([bool(column.levels) for column in trial.measurements.columns])
    for seed in SEEDS:
        hidden = np.random.default_rng(seed).random(truth.shape) < HIDDEN
        filled = method(replace(trial.measurements, values=np.where(hidden, np.nan, truth)), trial.treated)
        assert not np.isnan(filled).any()
        miss = np.abs(np.where(hidden, filled - truth, np.nan))
        scaled, wrong = (miss / np.nanstd(truth, axis=0))[:, ~levels], np.sign(miss[:, levels])
        rows.append([np.sqrt(np.nanmean(scaled**2, axis=0)).mean(), np.nanmean(wrong, axis=0).mean()])
    return dict(zip(MEASURES, np.transpose(rows), strict=True))


@pytest.mark.table("commands")
@pytest.mark.parametrize("sample", ["gbsg2", "prostate"])
def test_held_out_error(sample, figure):
    """It must beat medians. IterativeImputer is a yardstick, win or lose."""
    trial, _ = load_trial(load_settings(ROOT / f"pipelines/{sample}.yaml"))
    ours, medians, iterative = (errors(m, trial) for m in (by_model, by_medians, by_iterative_imputer))
    met = {name: ours[name].mean() < medians[name].mean() for name in MEASURES}
    for name in MEASURES:
        gap = ours[name] - iterative[name]
        figure(
            f"`impute`, {sample}, {HIDDEN:.0%} of cells hidden {len(SEEDS)} times: {name}",
            f"{ours[name].mean():.3f}; minus IterativeImputer's, {gap.mean():+.3f} ± {sem(gap):.3f}",
            f"below medians ({medians[name].mean():.3f})",
            met[name],
        )
    assert all(met.values())
