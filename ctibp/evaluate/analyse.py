"""From a study and one question to every number that is reported of it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ctibp.data.cohort import EVERYONE, Question
from ctibp.evaluate.baseline import baseline_table
from ctibp.evaluate.biomarkers import biomarker_table, column_table
from ctibp.evaluate.features import feature_results
from ctibp.evaluate.highlights import Highlights
from ctibp.evaluate.on_treatment import on_treatment_facts, on_treatment_table
from ctibp.evaluate.screen.screen import screen
from ctibp.evaluate.study import Study
from ctibp.evaluate.subgroups.along import effects_along
from ctibp.evaluate.subgroups.choice import requested_groups
from ctibp.evaluate.subgroups.declared import subgroup_table
from ctibp.evaluate.subgroups.effects import ARMS, overall_effect
from ctibp.evaluate.subgroups.forest import forest_table, shown_patients
from ctibp.evaluate.subgroups.subpopulations import definition, patient_table, subpopulation_panels, subpopulation_table
from ctibp.evaluate.trajectories import cluster_panels
from ctibp.evaluate.types import Analysis, Shown
from ctibp.features.groups import Group
from ctibp.outcomes.kinds import outcome_of
from ctibp.outcomes.outcome import Outcome
from ctibp.outcomes.types import Panel
from ctibp.stats.estimates import json_ready
from ctibp.work import SERIAL, Executor


def analyse(
    study: Study,
    question: Question,
    *,
    fdr: float,
    seed: int,
    subpopulations: Sequence[str] | None = None,
    horizon: float | None = None,
    executor: Executor = SERIAL,
) -> Analysis:
    def asked(groups: Sequence[Group]) -> list[Group]:
        return [group.of_patients(question.rows) for group in groups]

    outcome, markers = outcome_of(study.cohort.trial(question), horizon), study.markers.of_patients(question.rows)
    tests, described = screen(markers, outcome, fdr=fdr, seed=seed), study.description
    first_ends = study.cohort.first_ends[question.rows]
    features = described.features.join(feature_results(outcome, asked(study.features), tests.features, fdr, first_ends))
    columns = column_table(outcome, markers, tests.columns, features, described.signatures, fdr, executor)
    found = Highlights(study, subgroup_table(outcome, asked(study.subgroups), fdr), features, columns, fdr)

    groups = [*study.subgroups, *study.features]
    treated = question.rows & study.cohort.treated  # one arm may lack the columns of another's treatment feature
    chosen = [group for group in found.default_groups() if np.isfinite(group.membership[treated]).any()]
    if subpopulations:
        chosen = requested_groups(subpopulations, study.cohort, groups, study.markers)
    drawn = found.drawn_columns(chosen, tests.heterogeneity_p)
    entries = [each._replace(group=each.group.of_patients(question.rows)) for each in found.forest_entries(drawn)]

    overall, on_treatment = outcome.panel(EVERYONE), (features["kind"] == "treatment").any()
    summary = _trial_facts(outcome, overall) | found.summary(tests.heterogeneity_p) | definition(chosen)
    later = on_treatment_table(outcome, fdr, first_ends)
    summary |= {
        "landmark": outcome.landmark_facts() if on_treatment else None,
        "on_treatment": on_treatment_facts(later),
    }
    return Analysis(
        measure=outcome.measure,
        summary=json_ready(summary),
        patients=patient_table(study.cohort, study.features, chosen),
        subpopulations=subpopulation_table(outcome, asked(chosen), seed),
        subgroups=found.subgroups,
        features=features,
        biomarkers=biomarker_table(outcome.trial.measurements, columns),
        forest=forest_table(outcome, entries),
        baseline=baseline_table(outcome.trial),
        more_tables=outcome.more_tables(shown_patients(outcome, entries)),
        overall=overall,
        subpopulation_panels=subpopulation_panels(outcome, asked(chosen)),
        shown=tuple(_shown(outcome, group) for group in asked([*groups, *drawn])),
        marker_effects=effects_along(outcome, markers, columns, seed),
        on_treatment=later,
        cluster_panels={each.name: cluster_panels(outcome, each, question.rows) for each in study.trajectories},
    )


def _shown(outcome: Outcome, group: Group) -> Shown:
    if group.kind == "treatment":
        return Shown(group, (outcome.landmark_panel(group.name, group.membership),))
    return Shown(group, tuple(map(outcome.panel, group.titles, group.weights)))


def _trial_facts(outcome: Outcome, overall: Panel) -> dict[str, Any]:
    def counts(rows: np.ndarray) -> dict[str, int]:
        return {name: int(count[0]) for name, count in outcome.counts(rows[:, None]).items()}

    arms = {
        ARMS[arm.treated]: {"name": arm.label} | counts(outcome.treated == arm.treated) | outcome.arm_summary(arm)
        for arm in overall.series
    }
    return {
        **counts(outcome.everyone[:, 0]),
        "strata": len(np.unique(outcome.strata)),
        "endpoint": outcome.trial.endpoint.about,
        **outcome.facts(),
        "arms": arms,
        "overall": overall_effect(outcome),
    }
