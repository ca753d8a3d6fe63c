"""A module is found among raw counts and named by its set, and random sets are not."""

import os
import re
from dataclasses import replace

import numpy as np
import pytest

from ctibp.commands.core import fit_study
from ctibp.data.load import load_cohort
from ctibp.describe.gene_sets import SetTest
from ctibp.settings.load import load_settings
from ctibp.stats.multiplicity import benjamini_hochberg
from tests.data.omics.sequencing import RNA, sequenced
from tests.evaluate.screen.rates import FIRST_SEED, seeds, tally

# Pipeline files, each with `gene_sets` on real expression data. None is shipped.
REAL = list(filter(None, os.environ.get("CTIBP_EXPRESSION", "").split(os.pathsep)))
FIRST_ROUND = {"max_draws": 200}  # the default budget takes several times as long
COMPONENTS, COLLECTIONS = 10, 100
# Parts of the names of Hallmark sets, by their process categories (Liberzon et al., 2015).
PROCESSES = ("ALLOGRAFT|INTERFERON|INFLAMMATORY|COMPLEMENT|IL6_JAK", "E2F|G2M|MYC_TARGETS|MITOTIC")

pytestmark = pytest.mark.table("omics")


def study_of(pipeline):
    settings = load_settings(pipeline)
    return fit_study(load_cohort(settings)[0], settings)


def strongest_correlation(feature, covariates):
    return max(abs(np.corrcoef(own, each)[0, 1]) for own in (feature.membership, feature.score) for each in covariates)


@pytest.mark.long
def test_a_module_is_found_and_named(figure, tmp_path):
    named, others, ties = [], 0, [0.0]
    for seed in seeds(100):
        trial = sequenced(seed, patients=180, genes=20_000, module=60, sets=50)
        study = study_of(trial.write(tmp_path, RNA | {"gene_sets": "sets.gmt"}, model=FIRST_ROUND))
        pairs = list(zip(study.fit.features, study.description.features.itertuples(), strict=True))
        labels = [row.label for feature, row in pairs if strongest_correlation(feature, [trial.members]) >= 0.8]
        named.append(any(label.startswith("MODULE ") for label in labels))
        others += len(pairs) - bool(labels)
        made = [np.log(trial.depth), *(trial.clinical["batch"] == name for name in "ABC")]
        ties += [strongest_correlation(feature, made) for feature, row in pairs if not row.technical]
    setting = "60 of 20,000 genes doubled in 35% of 180 patients; fivefold depth, three batches"
    figure(f"Module found and named by its set ({setting})", tally(named), "95%", np.mean(named) >= 0.95)
    check = "Greatest correlation of their features with depth or a batch"
    figure(check, f"{max(ties):.2f}", "at most 0.3", max(ties) <= 0.3)
    figure("Other features reported in those trials", others)
    assert np.mean(named) >= 0.95
    assert max(ties) <= 0.3


@pytest.mark.parametrize("pipeline", REAL or [pytest.param("", marks=pytest.mark.skip("CTIBP_EXPRESSION is not set"))])
def test_real_counts(figure, pipeline):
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
    check = f"Real counts: features with any significant random set ({shape})"
    figure(check, measured, "at most 5%", false.mean() <= 0.05)
    converged, stability = study.fit.diagnostics.converged, min(feature.stability for feature in study.fit.features)
    measured = f"{'yes' if converged else 'no'}; the lowest stability of a reported feature is {stability:.2f}"
    figure("Real counts: the fit converges", measured, "yes", converged, known=True)
    names = "; ".join(re.findall(r"HALLMARK_(\w+)", " ".join(study.description.features["label"])))
    are_named = all(re.search(process, names) for process in PROCESSES)
    figure("Real counts: sets that name features", names.replace("_", " "), "immune and proliferation", are_named)
    assert false.mean() <= 0.05 + 2 * error and are_named
