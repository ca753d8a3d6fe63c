"""From a trial and its fit to every number that is reported."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ctibp.data.types import Measurements, Trial
from ctibp.describe.baseline import ARMS, baseline_table
from ctibp.describe.cards import make_cards
from ctibp.describe.signatures import signature_table
from ctibp.evaluate.biomarkers import biomarker_table, marker_effects
from ctibp.evaluate.features import QUESTIONS, by_relevance, describe_features, feature_results
from ctibp.evaluate.screen.screen import screen
from ctibp.evaluate.subgroups.along import effects_along
from ctibp.evaluate.subgroups.effects import Comparison, arm_summary, follow_up, overall_effect
from ctibp.evaluate.subgroups.forest import forest_table
from ctibp.evaluate.subgroups.subpopulations import (
    choose_features,
    patient_table,
    subpopulation_panels,
    subpopulation_table,
)
from ctibp.evaluate.types import Analysis, JointAnalysis, Panel
from ctibp.features.markers import Markers
from ctibp.features.types import Fit
from ctibp.outcomes.survival import cox
from ctibp.outcomes.survival.curves import arms_panel, choose_horizon
from ctibp.outcomes.survival.landmark import find_landmark
from ctibp.stats.estimates import json_ready
from ctibp.work import SERIAL, Executor, Progress, no_progress

STAGE, STEPS = "analysis", 4


def analyse(
    trial: Trial,
    fit: Fit,
    *,
    fdr: float,
    seed: int,
    subpopulations: Sequence[str] | None = None,
    horizon: float | None = None,
    executor: Executor = SERIAL,
    progress: Progress = no_progress,
) -> Analysis:
    horizon = choose_horizon(trial, horizon)
    comparison, landmark = Comparison(trial), find_landmark(trial)
    randomized = [feature for feature in fit.features if feature.kind == "global"]
    progress(STAGE, 0, STEPS)
    tests = screen(trial, {feature.name: feature.membership for feature in randomized}, fdr=fdr, seed=seed)
    progress(STAGE, 1, STEPS)

    markers = Markers(trial.measurements.baseline())
    signatures = signature_table(trial, fit, trial.measurements, markers, fdr)
    features = describe_features(trial, fit.features, signatures).join(
        feature_results(comparison, fit.features, tests.features, landmark, horizon=horizon, fdr=fdr)
    )
    chosen = choose_features(fit.features, by_relevance(features), subpopulations)
    progress(STAGE, 2, STEPS)

    effects = marker_effects(comparison, markers, tests.columns[trial.measurements.at_baseline], executor)
    biomarkers = biomarker_table(trial, tests.columns, effects, features, signatures, fdr)
    at_baseline = biomarkers[trial.measurements.at_baseline].reset_index().join(effects[["marker", "rest"]])
    progress(STAGE, 3, STEPS)

    overall, effect = arms_panel(trial, "All patients"), overall_effect(comparison, horizon)
    summary = {
        **_trial_facts(trial, overall, horizon),
        "overall": effect,
        "heterogeneity_p": tests.heterogeneity_p,
        **_findings(features, biomarkers, fdr),
        "subpopulation_features": [feature.name for feature in chosen],
        "landmark": landmark.facts() if landmark and len(randomized) < len(fit.features) else None,
    }
    analysis = Analysis(
        patients=patient_table(trial, fit.features, chosen),
        subpopulations=subpopulation_table(trial, chosen, horizon, seed, landmark),
        features=features,
        signatures=signatures,
        biomarkers=biomarkers,
        summary=json_ready(summary),
        overall=overall,
        subpopulation_panels=subpopulation_panels(trial, chosen),
        forest=forest_table(comparison, effect, randomized, features, markers, at_baseline, fdr),
        baseline=baseline_table(trial),
        cards=make_cards(trial, fit, signatures, landmark),
        marker_effects=effects_along(trial, markers, at_baseline),
    )
    progress(STAGE, STEPS, STEPS)
    return analysis


def describe_joint(
    trial: Trial,
    joint_fit: Fit,
    joint_measurements: Measurements,
    *,
    seed: int,
    horizon: float | None = None,
    fdr: float = 0.05,
) -> JointAnalysis:
    """The published model's tables. Its groups were formed from the endpoint, so nothing is tested on it."""
    horizon, features = choose_horizon(trial, horizon), joint_fit.features
    signatures = signature_table(trial, joint_fit, joint_measurements, Markers(trial.measurements), fdr)
    memberships = np.reshape([feature.membership for feature in features], (-1, len(trial.treated))).T
    slope = cox.slopes(Comparison(trial).within_arms, memberships)
    # A group that the endpoint separates perfectly has no finite slope, and is the most relevant of all.
    order = np.argsort(-np.nan_to_num(np.abs(slope.estimate / slope.error), nan=np.inf), kind="stable")
    chosen = choose_features(features, [features[k].name for k in order])
    return JointAnalysis(
        patients=patient_table(trial, features, chosen),
        subpopulations=subpopulation_table(trial, chosen, horizon, seed),
        features=describe_features(trial, features, signatures),
        signatures=signatures,
        summary={"horizon": horizon, "subpopulation_features": [feature.name for feature in chosen]},
    )


def _trial_facts(trial: Trial, overall: Panel, horizon: float) -> dict[str, Any]:
    arms = zip(ARMS, overall.curves, strict=True)
    return {
        "patients": len(trial.patients),
        "events": trial.endpoint.event.sum(),
        "endpoint": {"name": trial.endpoint.name, "unit": trial.endpoint.unit},
        "strata": len(np.unique(trial.strata)),
        "horizon": horizon,
        "follow_up": follow_up(trial),
        "arms": {arm: arm_summary(trial, curve, horizon) for arm, curve in arms},
    }


def _findings(features: pd.DataFrame, biomarkers: pd.DataFrame, fdr: float) -> dict[str, Any]:
    flagged = {
        question: {
            "features": list(features["feature"][features[question]]),
            "direct": (biomarkers[f"{question}_q"] <= fdr).sum(),
            "columns": biomarkers[question].sum(),
        }
        for question in QUESTIONS
    }
    tests = {"features": features["predictive_p"].count(), "columns": biomarkers["predictive_p"].count()}
    return {"fdr": fdr, "tests": tests, "flagged": flagged}
