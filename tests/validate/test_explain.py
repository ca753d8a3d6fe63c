"""Whether `explain` brings back planted panels, and how its rules do in patients that it never saw."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, lars_path
from sklearn.metrics import roc_auc_score

from ctibp.describe.explain.agreement import Validated, learn
from ctibp.describe.explain.types import RULE_LIST, SCORE
from ctibp.features.ibp.fit import fit
from ctibp.features.markers import Markers
from ctibp.features.types import Options
from ctibp.simulation.scenarios import simulate
from tests.describe.planted_panels import PATIENTS, all_come_back, plant
from tests.evaluate.screen.rates import mean, seeds, share
from tests.evaluate.trials import make_trial

FIRST_SEED, PLANTED_TRIALS, LATENT_TRIALS, NEW_PATIENTS = 1000, 200, 50, 2000

pytestmark = pytest.mark.table("commands")


def lasso_panels(values, members):
    """The lasso gives one set. For more, take its first three columns away and run it again."""
    left, panels = np.arange(values.shape[1]), []
    values = (values - values.mean(axis=0)) / values.std(axis=0)
    for _ in range(5):
        _, active, _ = lars_path(values[:, left], members - members.mean(), method="lasso", max_iter=3)
        panels.append(left[active])
        left = np.delete(left, active)
    return panels


@pytest.mark.parametrize("design", ["separate", "shared"])
def test_three_planted_panels_come_back(design, figure):
    ours, lasso = [], []
    for seed in seeds(PLANTED_TRIALS, FIRST_SEED):
        values, members, planted = plant(design, seed)
        columns = {f"m{k}": column for k, column in enumerate(values.T)}
        markers = Markers(make_trial(*np.ones((3, PATIENTS)), columns).measurements)
        panels = learn(markers, np.arange(PATIENTS), members.astype(float), 3).panels
        ours.append(all_come_back(design, planted, [panel.markers for panel in panels]))
        lasso.append(all_come_back(design, planted, lasso_panels(values, members)))
    check = f"`explain`, 150 x 2,000, {design} panels: all three come back ({len(ours)} trials)"
    figure(check, f"{share(ours)}; repeated lasso {share(lasso)}", "at least 80%", np.mean(ours) >= 0.8)
    assert np.mean(ours) >= 0.8


def explained_trial(seed):
    """Fit and explain 180 patients. The AUCs are for the planted group, in further patients."""
    simulated = simulate("latent", seed=seed, patients=180 + NEW_PATIENTS)
    cells, truth = simulated.trial.measurements, simulated.truth["predictive"]
    seen = np.arange(len(truth)) < 180
    features = fit(cells.of_patients(seen), simulated.trial.treated[seen], Options()).features
    correlations = [np.corrcoef(feature.membership, truth[seen])[0, 1] for feature in features]
    best = np.abs(correlations).argmax()
    membership, truth = np.resize(features[best].membership, len(truth)), truth == (correlations[best] > 0)
    markers = Markers(cells)
    found = Validated(markers, seen, membership, 3, seed)
    is_true = np.isin(np.array(cells.names)[markers.column], simulated.carriers["predictive"])
    oracle = LogisticRegression().fit(markers.values[seen][:, is_true], truth[seen])
    share = membership[seen].mean()  # for those whom a rule cannot tell
    chances = {
        name: np.nan_to_num(tool.probability(markers), nan=share) for name, tool in found.tools.by_name().items()
    }
    chances["oracle"] = oracle.decision_function(markers.values[:, is_true])
    return {
        "panels": len(found.tools.panels),
        "true": np.concatenate([is_true[panel.markers] for panel in found.tools.panels]),
        "auc": {name: roc_auc_score(truth[~seen], chance[~seen]) for name, chance in chances.items()},
        "agreement": found.agreement(SCORE)["agreement"],
    }


def test_panels_and_rules_in_the_latent_scenario(figure):
    latent = [explained_trial(seed) for seed in seeds(LATENT_TRIALS, FIRST_SEED)]
    three = [trial["panels"] >= 3 for trial in latent]
    true = np.concatenate([trial["true"] for trial in latent])
    check = f"`explain`, latent scenario ({len(latent)} trials): three distinct panels; members that are true markers"
    figure(check, f"{share(three)}; {share(true)}", "at least 90%", min(np.mean(three), true.mean()) >= 0.9)
    kept = {name: [trial["auc"][name] / trial["auc"]["oracle"] for trial in latent] for name in (SCORE, RULE_LIST)}
    measured = "; ".join(f"{name} {mean(ratios, '.3f')}" for name, ratios in kept.items())
    check = "In those trials, held-out AUC over that of a logistic model on the true markers"
    figure(check, measured, "at least 0.9", min(map(np.mean, kept.values())) >= 0.9)
    excess = [trial["agreement"] - trial["auc"][SCORE] for trial in latent]
    figure("The score's stated agreement less its AUC for the true group in new patients", mean(excess, ".3f"))
    assert np.mean(three) >= 0.9
    assert true.mean() >= 0.9
    assert min(map(np.mean, kept.values())) >= 0.9
