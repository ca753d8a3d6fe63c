"""Trials to report on, taken through the real fit and analysis."""

from dataclasses import replace

from ctibp.commands.core import answers, fit_study
from ctibp.data.audit.balance import balance, remarks_on
from ctibp.data.cohort import Cohort
from ctibp.data.types import Audit, InputFile
from ctibp.report.write import write_report, write_tables
from ctibp.settings.pipeline import Settings


def results_of(trial, exclusions=(), **model):
    """Of a trial, or of a cohort's first question."""
    cohort = trial if isinstance(trial, Cohort) else Cohort.of(trial)
    missing, imbalance = balance(cohort.measurements, cohort.treated)
    remarks = tuple(remarks_on(cohort, missing, imbalance))
    audit = Audit((InputFile("trial.csv", "ab" * 32),), exclusions, remarks, missing, imbalance)
    settings = {
        "data": "trial.csv",
        "patient": "id",
        "arm": {"column": "arm", "control": "0", "treated": "1"},
        "endpoint": {"name": "PFS", "time": "time", "status": "status", "event": "1", "censored": "0"},
        "columns": {"*": "real"},
        "model": {"draws": 100, "max_draws": 100} | model,
    }
    settings = Settings.model_validate(settings)
    return list(answers(fit_study(cohort, settings), audit, settings))[-1]


def with_diagnostics(results, diagnostics):
    return replace(results, study=replace(results.study, fit=replace(results.fit, diagnostics=diagnostics)))


def write(results, folder):
    write_tables(results, folder)
    write_report(results, folder, {})
    return folder


def renamed(trial, rename):
    """Every text that a user supplies, changed by `rename`."""
    columns = tuple(
        replace(column, name=rename(column.name), levels=tuple(map(rename, column.levels)))
        for column in trial.measurements.columns
    )
    return replace(
        trial,
        patients=tuple(map(rename, trial.patients)),
        arm_names=tuple(map(rename, trial.arm_names)),
        endpoint=replace(trial.endpoint, name=rename(trial.endpoint.name), unit=rename(trial.endpoint.unit)),
        measurements=replace(trial.measurements, columns=columns),
    )


def hostile(text):
    """Long, and a formula, HTML, mathtext, a template, rich's markup and a terminal's code all at once."""
    return f'=<img src="//x" onerror=f()>$\\oops{{{{7*7}}}}$[/red]\x1b[2J 腫瘍 & WIDE WORDS AT SCREENING {text}'
