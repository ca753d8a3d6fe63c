"""On real cohorts default fits converge, and their features survive small changes and come back from halves."""

import os
from pathlib import Path

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from ctibp.data.load import load_cohort
from ctibp.features.ibp.fit import fit
from ctibp.features.types import Options
from ctibp.settings.load import load_settings
from tests.evaluate.screen.rates import tally
from tests.features.ibp import real

SAMPLES = [Path(__file__).parents[2] / f"pipelines/{name}.yaml" for name in ("gbsg2", "prostate")]
# Further pipeline files, for cohorts that cannot be shipped.
SAMPLES += map(Path, filter(None, os.environ.get("CTIBP_VALIDATE_PIPELINES", "").split(os.pathsep)))
SEED = 1001
# By the names of their pipeline files. Any further cohort counts as held back.
TUNED_ON = {"gbsg2", "prostate", "colon", "actg175", "nki70", "chop"}
HELD_BACK = {"burn", "d.oropha.rec", "zinc", "TRACE", "dataDIVAT3", "flchain", "smarto", "rhc", "support2", "DLBCL"}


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
    if not len(back):
        return [tally(converged), "none reported", "", ""]
    return [tally(converged), tally(back > 0.9), f"{np.mean(ours):.2f}", f"{np.mean(components):.2f}"]


@pytest.mark.long
@pytest.mark.table("cohorts", "Cohort", "Fits converged", "Features came back", "Halves", "Varimax")
@pytest.mark.parametrize("group", ["seen in tuning", "held back"])
def test_features_hold_up(group, figure, lacks):
    is_tuned_on, results = group == "seen in tuning", []
    pipelines = [each for each in SAMPLES if (each.stem in TUNED_ON) == is_tuned_on]
    for name in sorted((TUNED_ON if is_tuned_on else HELD_BACK) - {each.stem for each in pipelines}):
        lacks(f"{name} in CTIBP_VALIDATE_PIPELINES")
    for pipeline in pipelines:
        cells = load_cohort(load_settings(pipeline))[0].measurements.baseline()
        results.append(measure(cells))
        figure(f"{pipeline.stem}, {len(cells.values):,} x {len(cells.columns):,}", in_words(*results[-1]))
    if results:
        converged, back, ours, components = pooled = [*map(np.concatenate, zip(*results, strict=True))]
        met, known = (
            converged.mean() >= fits and (back > 0.9).mean() >= features and ours.mean() > components.mean()
            for fits, features in ((0.9, 0.9), (0.5, 0.75))
        )
        assert figure(f"**These {len(results)}, {group}**", in_words(*pooled), "90%; 90%; above varimax", met, known)
