"""The tests on the real samples: flags that hold across seeds, and false flags when arms are shuffled."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from ctibp.commands.replicates import make_bench
from ctibp.evaluate.study import with_features
from ctibp.features.ibp.align import match
from ctibp.features.ibp.fit import fit
from ctibp.features.markers import Markers
from ctibp.features.types import Options
from ctibp.settings.load import load_settings
from tests.evaluate.screen.rates import FDR, FIRST_SEED, scaled, share
from tests.evaluate.trials import analyse_trial, load_trial

SEEDS = range(201, 205)
KINDS = ("prognostic", "predictive")
AT_THE_THRESHOLD = 2  # a q-value within this factor of `fdr`


def memberships(fitted):
    return np.array([feature.membership for feature in fitted.features])


def q_values(first, fitted, analysis):
    """Of the columns, and of the features under the first seed's names. An absent feature has q = 1."""
    pairs = match(memberships(first), memberships(fitted))
    names = {fitted.features[b].name: first.features[a].name for a, b, alike in pairs if abs(alike) > 0.7}
    features = analysis.features.set_index("feature").rename(lambda name: names.get(name, f"other {name}"))
    table = pd.concat([features, analysis.biomarkers.set_index("column")])
    return table[[f"{kind}_q" for kind in KINDS]].stack()


@pytest.mark.table("real flags")
@pytest.mark.parametrize("sample", ["gbsg2", "prostate"])
def test_flags_on_a_real_sample(sample, figure):
    trial, _ = load_trial(load_settings(Path(__file__).parents[2] / f"pipelines/{sample}.yaml"))
    fits = [fit(trial.measurements, trial.treated, Options(seed=seed)) for seed in SEEDS]
    analyses = [analyse_trial(trial, each, fdr=FDR, seed=seed) for each, seed in zip(fits, SEEDS, strict=True)]
    q = pd.concat([q_values(fits[0], *pair) for pair in zip(fits, analyses, strict=True)], axis=1).fillna(1)
    changing = q[(q.min(axis=1) <= FDR) & (q.max(axis=1) > FDR)]
    hinging = changing[(np.abs(np.log(changing / FDR)) > np.log(AT_THE_THRESHOLD)).any(axis=1)]
    bench = make_bench(trial, with_features(Markers(trial.measurements), fits[0]), FDR)
    rng = np.random.default_rng(FIRST_SEED)
    false = [bench.rerandomized(rng)[0] for _ in range(scaled(2000))]
    check = f"{sample}: any predictive flag with arms randomized anew ({len(false):,} trials)"
    is_valid = figure(check, share(false), "at most 5%", np.mean(false) <= FDR)
    is_stable = figure(
        f"{sample}: flags that change over {len(SEEDS)} seeds, of {len(q)} tests",
        f"{len(changing)}, of which {len(hinging)} with a q outside 0.025 to 0.1",
        "none outside",
        hinging.empty,
    )
    assert is_valid and is_stable, hinging
