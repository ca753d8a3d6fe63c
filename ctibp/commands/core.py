"""The main job without its folder: from a typed trial to results, and from results to files."""

import logging
from pathlib import Path

import numpy as np

from ctibp import __version__
from ctibp.data.types import ABOVE, EXACT, Audit, Column, Measurements, Trial
from ctibp.evaluate.analyse import analyse, describe_joint
from ctibp.features.ibp import store
from ctibp.features.ibp.fit import fit, fit_joint
from ctibp.features.types import Options
from ctibp.outcomes.survival.curves import choose_horizon
from ctibp.report.types import Results
from ctibp.report.write import write_report, write_tables
from ctibp.settings.pipeline import Settings
from ctibp.store.build import libraries
from ctibp.store.table_file import unused_name
from ctibp.store.trial_store import save_trial
from ctibp.work import SERIAL, Executor, Progress, no_progress

log = logging.getLogger(__name__)


def model_options(settings: Settings) -> Options:
    return Options(**settings.model.model_dump(exclude={"joint"}))


def fit_and_analyse(
    trial: Trial, audit: Audit, settings: Settings, executor: Executor = SERIAL, progress: Progress = no_progress
) -> Results:
    choose_horizon(trial, settings.horizon)  # refuses one past follow-up now, not after the fit
    options = model_options(settings)
    fitted = fit(trial.measurements, trial.treated, options, executor, progress)
    log.info("Fitted; features: %s.", ", ".join(feature.name for feature in fitted.features) or "none")
    analysis = analyse(
        trial,
        fitted,
        fdr=settings.fdr,
        seed=options.seed,
        subpopulations=settings.subpopulations,
        horizon=settings.horizon,
        executor=executor,
        progress=progress,
    )
    log.info("Analysed.")
    joint = joint_fit = None
    if settings.model.joint:
        measurements = _with_endpoint(trial)
        joint_fit = fit_joint(measurements, trial.treated, options, executor, progress)
        joint = describe_joint(
            trial, joint_fit, measurements, fdr=settings.fdr, seed=options.seed, horizon=settings.horizon
        )
        log.info("Made the joint fit.")
    return Results(trial, audit, fitted, analysis, joint, joint_fit, _provenance(settings, audit))


def write_results(results: Results, folder: Path, report: bool, progress: Progress = no_progress) -> None:
    progress("Writing results", 0, 2)
    write_tables(results, folder)
    store.save(results.fit.model, folder / "model")  # type: ignore[arg-type]  # `fit` gives a Model
    save_trial(results.trial, folder / "trial")
    progress("Writing results", 1, 2)
    if report:
        write_report(results, folder)
    progress("Writing results", 2, 2)


def _with_endpoint(trial: Trial) -> Measurements:
    """The endpoint as the last column, in which a censored time is a lower limit."""
    measurements, endpoint = trial.measurements, trial.endpoint
    name = unused_name(endpoint.name, measurements.names)
    return Measurements(
        (*measurements.columns, Column(name, "positive", measured_at=float(endpoint.time.max()))),
        np.column_stack([measurements.values, endpoint.time]),
        np.column_stack([measurements.bounds, np.where(endpoint.event, EXACT, ABOVE).astype(np.int8)]),
    )


def _provenance(settings: Settings, audit: Audit) -> dict:
    return {
        "version": __version__,
        "seed": settings.model.seed,
        "settings": settings.model_dump(mode="json", by_alias=True, exclude_none=True),
        "inputs": [{"path": each.path, "sha256": each.sha256} for each in audit.inputs],
        "libraries": libraries(),
    }
