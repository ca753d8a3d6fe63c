"""The trajectories' part of a run. Each is fitted first, and then is one more column measured on treatment."""

from dataclasses import replace

import numpy as np

from ctibp.data.audit.balance import balance
from ctibp.data.cohort import Cohort
from ctibp.data.types import Audit
from ctibp.evaluate.study import Study
from ctibp.evaluate.trajectories import foretelling_markers
from ctibp.features.trajectories.types import Trajectory
from ctibp.work import Executor, Progress

LEAST_AGREEMENT = 0.85


def fit_trajectories(cohort: Cohort, seed: int, executor: Executor, progress: Progress) -> tuple[Trajectory, ...]:
    if not cohort.visits:
        return ()
    from ctibp.features.trajectories.fit import fit_trajectory  # most runs need not load its sampler

    found: list[Trajectory] = []
    for visits in cohort.visits:
        progress("Fitting trajectories", len(found), len(cohort.visits))
        found.append(fit_trajectory(visits, len(cohort.patients), seed, executor))
        progress("Fitting trajectories", len(found), len(cohort.visits))
    return tuple(found)


def with_their_columns(cohort: Cohort, trajectories: tuple[Trajectory, ...]) -> Cohort:
    if not trajectories:
        return cohort
    columns = (trajectory.as_column() for trajectory in trajectories)
    return replace(cohort, measurements=cohort.measurements.beside(*columns))


def with_trajectories(study: Study, trajectories: tuple[Trajectory, ...], fdr: float) -> Study:
    doubts = tuple(_doubt(each) for each in trajectories if each.agreement < LEAST_AGREEMENT)
    diagnostics = replace(study.fit.diagnostics, warnings=study.fit.diagnostics.warnings + doubts)
    foretelling = {each.name: foretelling_markers(study.cohort, study.markers, each, fdr) for each in trajectories}
    fit = replace(study.fit, diagnostics=diagnostics)
    return replace(study, fit=fit, trajectories=trajectories, foretelling=foretelling)


def audit_of_all_columns(audit: Audit, cohort: Cohort) -> Audit:
    added = np.arange(len(audit.imbalance), len(cohort.measurements.columns))
    if not added.size:
        return audit
    missing, imbalance = balance(cohort.measurements.select(added), cohort.treated)
    return replace(audit, missing=np.hstack([audit.missing, missing]), imbalance=np.r_[audit.imbalance, imbalance])


def _doubt(trajectory: Trajectory) -> str:
    return (
        f"The clusters of the trajectory {trajectory.name} are uncertain: one chain puts only "
        f"{trajectory.agreement:.0%} of the patients where all together do. The tests stay valid. "
        "A later `until`, with more visits, tells shapes apart better."
    )
