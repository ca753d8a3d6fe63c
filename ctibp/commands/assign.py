"""`ctibp assign`: new patients' memberships under a stored run, and how they differ from its patients."""

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from ctibp.data.cohort import EVERYONE
from ctibp.data.read.arms import arm_codes
from ctibp.data.read.codes import match_codes
from ctibp.data.read.new_patients import load_new_patients
from ctibp.data.types import NewPatients
from ctibp.describe.labels import Labels
from ctibp.describe.shift import shift_table, unseen_notes
from ctibp.errors import InputError
from ctibp.evaluate.subgroups.subpopulations import name_subpopulations, score_column
from ctibp.features.groups import Split
from ctibp.settings.load import load_files
from ctibp.store.folder import PIPELINE_SUFFIXES
from ctibp.store.stored import StoredRun, open_run
from ctibp.store.table_file import publish_table, write_table
from ctibp.text import listing

SHIFT_WARNING = "The patients of %s differ from the trial's in %s, so their memberships may be wrong. See %s."

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Assigned:
    new: NewPatients
    memberships: dict[str, np.ndarray]  # of the global features
    columns: pd.DataFrame  # a row per baseline column: whether it moved, and why it is empty
    columns_path: Path
    labels: Labels
    feature_labels: dict[str, str]


def assign(folder: Path, data: Path, out: Path) -> Assigned:
    """The findings on columns go to a file beside `out`, so that they outlast a quiet run."""
    run, columns_path = open_run(folder), out.with_name(f"{out.stem}.shift{out.suffix}")
    model, trial = run.model, run.cohort.measurements.baseline()
    if not trial.columns:
        raise InputError(f"The run in {folder} has no baseline columns. Declare some, and run it again.")
    new = load_new_patients(
        data, run.settings, trial.columns, run.summary["provenance"].get("inferred"), run.cohort.omics
    )
    inputs = [folder, data, *(load_files(data).input_paths() if data.suffix.lower() in PIPELINE_SUFFIXES else ())]
    with (
        publish_table(out, inputs=inputs) as patients_staging,
        publish_table(columns_path, inputs=inputs) as columns_staging,
    ):
        with threadpool_limits(1):  # for the same bytes on any number of cores
            memberships, scores = model.memberships(new.measurements), model.scores(new.measurements)
            benefits = _benefits(run, new)
        columns = shift_table(trial, new.measurements).assign(note=_notes(new))
        write_table(_patient_table(run, new, memberships, scores).assign(**benefits), patients_staging)
        write_table(columns, columns_staging)
    labels = Labels(run.cohort)
    if moved := list(map(labels.column_and_name, columns["column"][columns["moved"]])):
        log.warning(SHIFT_WARNING, data, listing(moved), columns_path)
    return Assigned(new, memberships, columns, columns_path, labels, run.feature_table["label"].to_dict())


def _benefits(run: StoredRun, new: NewPatients) -> dict[str, np.ndarray]:
    if not (run.folder / "benefit").exists():  # spares the forest's imports
        return {}
    from ctibp.commands.forests import benefit_columns

    return benefit_columns(run, new.measurements, new.subgroups)


def _patient_table(
    run: StoredRun, new: NewPatients, memberships: dict[str, np.ndarray], scores: dict[str, np.ndarray]
) -> pd.DataFrame:
    """As patients.csv. A treatment-specific feature cannot be known at baseline, so it stays empty."""
    arms, splits = _trial_arms(run, new.arms), map(Split.from_json, run.summary["subpopulation_groups"])
    known = memberships | new.subgroups
    groups = [split.applied(new.measurements, known) for split in splits if split.kind != "treatment"]
    names = name_subpopulations(arms, np.zeros(len(arms), dtype=bool), groups)
    table = {"patient": new.patients, "arm": arms, "subpopulation": names}
    graded = {score_column(name): scores.get(name, np.nan) for name in run.model.feature_names}
    return pd.DataFrame(table | {name: memberships.get(name, np.nan) for name in run.model.feature_names} | graded)


def _trial_arms(run: StoredRun, arms: tuple[str, ...]) -> np.ndarray:
    """Under the names that the run gave its pooled arms. Any other arm stays as it was written."""
    if run.settings.arm is None:
        return np.full(len(arms), EVERYONE)
    codes, texts = pd.factorize(np.array(arms, dtype=object))
    listed, pools = arm_codes(run.settings.arm)
    matches = match_codes(list(texts), listed)
    return np.where(matches >= 0, np.array(run.cohort.arm_names)[pools[matches]], texts)[codes]


def _notes(new: NewPatients) -> list[str]:
    notes = unseen_notes(new.unseen) | dict.fromkeys(new.absent, "absent")
    return [notes.get(name, "") for name in new.measurements.names]
