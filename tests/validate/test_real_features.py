"""On real cohorts default fits converge, and their features survive small changes and come back from halves."""

import os
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from ctibp.data.load import load_cohort
from ctibp.features.ibp.fit import fit
from ctibp.features.types import Options
from ctibp.settings.load import load_settings
from tests.features.ibp import real

SAMPLES = [Path(__file__).parents[2] / f"pipelines/{name}.yaml" for name in ("gbsg2", "prostate")]
# Further pipeline files, for cohorts that cannot be shipped.
SAMPLES += map(Path, filter(None, os.environ.get("CTIBP_VALIDATE_PIPELINES", "").split(os.pathsep)))
SEED = 1001


def measure(cells):
    """Whether two fits converged; then for each reported feature how it came back, and the figures of halves."""
    changed, kept = real.perturbed(cells, np.random.default_rng(SEED))
    with threadpool_limits(1):
        first, again = (
            fit(each, np.ones(len(each.values), dtype=bool), Options(seed=seed))
            for seed, each in enumerate((cells, changed), SEED)
        )
        halves = real.between_halves(cells, first, SEED) if first.features else ([], [])
    return [first.diagnostics.converged, again.diagnostics.converged], real.come_back(first, again, kept), *halves


def in_words(converged, back, ours, components):
    return (
        f"{sum(converged)} of {len(converged)} converged; {(back > 0.9).sum()} of {len(back)} came back; "
        f"halves {np.mean(ours):.2f}, varimax {np.mean(components):.2f}"
    )


def test_features_hold_up(figure):
    results = []
    for pipeline in SAMPLES:
        cells = load_cohort(load_settings(pipeline))[0].measurements.baseline()
        results.append(measure(cells))
        figure(f"{pipeline.stem}, {len(cells.values):,} x {len(cells.columns):,}", in_words(*results[-1]))
    converged, back, ours, components = map(np.concatenate, zip(*results, strict=True))
    met = converged.mean() >= 0.9 and (back > 0.9).mean() >= 0.9 and ours.mean() > components.mean()
    figure("All of these cohorts", in_words(converged, back, ours, components), "90%; 90%; above varimax", met)
    assert met
