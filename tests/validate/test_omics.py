"""A module is found among raw counts and named by its set, and random sets are not."""

import os
from dataclasses import replace

import numpy as np
import pytest

from ctibp.commands.core import fit_study
from ctibp.data.load import load_cohort
from ctibp.describe.gene_sets import SetTest
from ctibp.settings.load import load_settings
from ctibp.stats.multiplicity import benjamini_hochberg
from tests.data.omics.sequencing import RNA, sequenced
from tests.evaluate.screen.rates import FIRST_SEED, scaled

# Pipeline files, each with `gene_sets` on real expression data. None is shipped.
REAL = list(filter(None, os.environ.get("CTIBP_EXPRESSION", "").split(os.pathsep)))
FIRST_ROUND = {"max_draws": 200}  # the default budget takes several times as long
COMPONENTS, COLLECTIONS = 10, 100


def study_of(pipeline):
    settings = load_settings(pipeline)
    return fit_study(load_cohort(settings)[0], settings)


def strongest_correlation(feature, covariates):
    return max(abs(np.corrcoef(own, each)[0, 1]) for own in (feature.membership, feature.score) for each in covariates)


def test_a_module_is_found_and_named(figure, tmp_path):
    named, others, ties = [], 0, [0.0]
    for seed in range(FIRST_SEED, FIRST_SEED + scaled(100)):
        trial = sequenced(seed, patients=180, genes=20_000, module=60, sets=50)
        study = study_of(trial.write(tmp_path, RNA | {"gene_sets": "sets.gmt"}, model=FIRST_ROUND))
        pairs = list(zip(study.fit.features, study.description.features.itertuples(), strict=True))
        labels = [row.label for feature, row in pairs if strongest_correlation(feature, [trial.members]) >= 0.8]
        named.append(any(label.startswith("MODULE ") for label in labels))
        others += len(pairs) - bool(labels)
        made = [np.log(trial.depth), *(trial.clinical["batch"] == name for name in "ABC")]
        ties += [strongest_correlation(feature, made) for feature, row in pairs if not row.technical]
    setting = "60 of 20,000 genes doubled in 35% of 180 patients; fivefold depth, three batches"
    figure(
        f"Module found and named by its set ({setting})", f"{sum(named)} of {len(named)}", "95%", np.mean(named) >= 0.95
    )
    figure("Greatest correlation of their features with depth or a batch", f"{max(ties):.2f}", "0.3", max(ties) <= 0.3)
    figure("Other features reported in those trials", others)
    assert np.mean(named) >= 0.95
    assert max(ties) <= 0.3


@pytest.mark.parametrize("pipeline", REAL)
def test_random_sets_name_few_features(figure, pipeline):
    """Leading principal components join the reported features, which are few."""
    study, random = study_of(pipeline), np.random.default_rng(FIRST_SEED)
    sets = study.cohort.omics.gene_sets[0]
    values = sets.cells(study.cohort.measurements)
    ranks = np.nan_to_num(SetTest(sets, values).scores)
    scores = [*(feature.score for feature in study.fit.features), *np.linalg.eigh(ranks @ ranks.T)[1].T[-COMPONENTS:]]
    sizes = list(map(len, sets.members.values())) * COLLECTIONS
    drawn = {str(number): random.choice(len(sets.genes), size, replace=False) for number, size in enumerate(sizes)}
    test = SetTest(replace(sets, members=drawn), values)
    p = np.array([test.table(score)["p"] for score in scores]).reshape(len(scores), COLLECTIONS, -1)
    false = np.apply_along_axis(benjamini_hochberg, 2, p).min(axis=2) <= 0.05
    # Features share their collections, so those are the independent trials.
    error = false.mean(axis=0).std(ddof=1) / np.sqrt(COLLECTIONS)
    shape = f"{len(values)} x {len(sets.genes):,}, {len(scores)} features, {COLLECTIONS} collections"
    measured = f"{false.mean():.1%} ± {error:.1%}"
    figure(f"Features with any significant random set ({shape})", measured, "at most 5%", false.mean() <= 0.05)
    labels = "; ".join(label.partition(":")[0] for label in study.description.features["label"])
    figure("Whether that fit converged, and its features", f"{study.fit.diagnostics.converged}: {labels}")
    assert false.mean() <= 0.05 + 2 * error
