"""The tables under trajectories/, which all questions share."""

import numpy as np
import pandas as pd

from ctibp.evaluate.study import Study
from ctibp.features.trajectories.types import Trajectory
from ctibp.report.schemas import SCHEMAS
from ctibp.stats.estimates import named


def trajectory_tables(study: Study) -> dict[str, pd.DataFrame]:
    parts = {
        "patients": [_patients(trajectory, study.cohort.patients) for trajectory in study.trajectories],
        "clusters": [_clusters(trajectory) for trajectory in study.trajectories],
        "curves": [_curves(trajectory) for trajectory in study.trajectories],
        "markers": list(study.foretelling.values()),
    }
    return {f"trajectories/{name}": _stacked(name, tables) for name, tables in parts.items() if tables}


def _stacked(name: str, tables: list[pd.DataFrame]) -> pd.DataFrame:
    filled = [table for table in tables if len(table)]
    return pd.concat(filled) if filled else pd.DataFrame(columns=list(SCHEMAS[f"trajectories/{name}"].columns))


def _patients(trajectory: Trajectory, patients: tuple[str, ...]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "patient": patients,
            "trajectory": trajectory.name,
            "cluster": trajectory.clusters + 1,
            "probability": trajectory.probability,
            "shape": np.array([*trajectory.shapes, ""], object)[np.nan_to_num(trajectory.clusters, nan=-1).astype(int)],
            "fitted_change": trajectory.final_change,
        }
    )


def _clusters(trajectory: Trajectory) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "trajectory": trajectory.name,
            "cluster": np.arange(len(trajectory.shapes)) + 1,
            "shape": trajectory.shapes,
            "patients": trajectory.sizes,
            "scale": trajectory.scale,
            **named("change", *trajectory.curves[:, :, -1]),
            "agreement": trajectory.agreement,
        }
    )


def _curves(trajectory: Trajectory) -> pd.DataFrame:
    clusters, times = np.meshgrid(np.arange(len(trajectory.shapes)) + 1, trajectory.times, indexing="ij")
    about = {"trajectory": trajectory.name, "cluster": clusters.ravel(), "time": times.ravel()}
    return pd.DataFrame(about | named("change", *trajectory.curves.reshape(3, -1)))
