"""The main job without its folder: one fit, then each question's results, and from those to files."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from ctibp import __version__
from ctibp.commands.check import check_requests, horizon_for
from ctibp.commands.trajectories import audit_of_all_columns, fit_trajectories, with_their_columns, with_trajectories
from ctibp.data.cohort import Cohort
from ctibp.data.types import Audit
from ctibp.evaluate.analyse import analyse
from ctibp.evaluate.joint import describe_joint, with_endpoint
from ctibp.evaluate.study import Study, make_study
from ctibp.features.ibp import store
from ctibp.features.ibp.fit import fit, fit_joint
from ctibp.features.types import Options
from ctibp.memory import return_freed_memory
from ctibp.outcomes.kinds import outcome_of
from ctibp.report.summary import overview_row
from ctibp.report.types import Results
from ctibp.report.write import write_report, write_tables
from ctibp.settings.pipeline import Settings
from ctibp.store.build import libraries
from ctibp.store.cohort import FOLDER, save_cohort
from ctibp.work import SERIAL, Executor, Progress, no_progress

log = logging.getLogger(__name__)


def model_options(settings: Settings) -> Options:
    return Options(**settings.model.model_dump(exclude={"joint"}))


def fit_study(
    cohort: Cohort, settings: Settings, executor: Executor = SERIAL, progress: Progress = no_progress
) -> Study:
    check_requests(cohort, settings)  # now, and not after the fit
    trajectories = fit_trajectories(cohort, settings.model.seed, executor, progress)
    cohort = with_their_columns(cohort, trajectories)
    return_freed_memory()
    fitted = fit(cohort.measurements, cohort.treated, model_options(settings), executor, progress)
    log.info("Fitted; features: %s.", ", ".join(feature.name for feature in fitted.features) or "none")
    return_freed_memory()
    study = make_study(cohort, fitted, settings.fdr)
    fitted.model.forget_patients()
    return with_trajectories(study, trajectories, settings.fdr)


def answers(
    study: Study, audit: Audit, settings: Settings, executor: Executor = SERIAL, progress: Progress = no_progress
) -> Iterator[Results]:
    """One question at a time, since each may hold large tables. The first comes last, with the overview of all."""
    audit = audit_of_all_columns(audit, study.cohort)
    questions, provenance = study.cohort.questions, _provenance(settings, audit)
    rows, first = [], None
    for done, question in enumerate(questions):
        progress("Answering questions", done, len(questions))
        results = _answer(Results(study, audit, provenance, question, None), settings, executor)
        rows.append(overview_row(results))
        if first is None:
            first = _with_joint_fit(results, settings, executor, progress)
        else:
            yield results
    progress("Answering questions", len(questions), len(questions))
    if first:
        yield replace(first, overview=pd.DataFrame(rows))


def write_results(found: Iterator[Results], folder: Path, report: bool, progress: Progress = no_progress) -> Results:
    """Returns the first question's."""
    drawn: dict[str, Any] = {}
    for results in found:
        write_tables(results, folder / results.question.folder)
        if report:
            write_report(results, folder / results.question.folder, drawn)
    progress("Writing results", 0, 1)
    store.save(results.fit.model, folder / "model")  # type: ignore[arg-type]  # `fit` gives a Model
    save_cohort(results.cohort, folder / FOLDER)
    progress("Writing results", 1, 1)
    return results


def _answer(results: Results, settings: Settings, executor: Executor) -> Results:
    question = results.question
    if question.obstacle:
        return results
    analysis = analyse(
        results.study,
        question,
        fdr=settings.fdr,
        seed=settings.model.seed,
        subpopulations=settings.subpopulations,
        horizon=horizon_for(results.cohort, question, settings),
        executor=executor,
    )
    log.info("Analysed.")
    return replace(results, analysis=analysis)


def _with_joint_fit(results: Results, settings: Settings, executor: Executor, progress: Progress) -> Results:
    if not settings.model.joint:
        return results
    if not results.analysis:
        log.warning("There is no joint fit, since it takes the first question. List another endpoint first.")
        return results
    outcome = outcome_of(results.trial, horizon_for(results.cohort, results.question, settings))
    measurements = with_endpoint(outcome)
    fitted = fit_joint(measurements, outcome.treated, model_options(settings), executor, progress)
    joint = describe_joint(outcome, fitted, measurements, fdr=settings.fdr, seed=settings.model.seed)
    log.info("Made the joint fit.")
    return replace(results, joint=joint, joint_fit=fitted)


def _provenance(settings: Settings, audit: Audit) -> dict:
    return {
        "version": __version__,
        "seed": settings.model.seed,
        "settings": settings.model_dump(mode="json", by_alias=True, exclude_none=True),
        "inputs": [{"path": each.path, "sha256": each.sha256} for each in audit.inputs],
        "inferred": audit.inferred,
        "libraries": libraries(),
    }
