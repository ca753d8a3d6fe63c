"""What later commands make of a run on raw counts."""

import shutil

import numpy as np
import pandas as pd
import pytest

import ctibp
from ctibp.commands.assign import assign
from ctibp.commands.check import check
from ctibp.commands.compare import compare
from ctibp.commands.confirm import confirm
from ctibp.commands.impute import impute
from ctibp.errors import InputError
from ctibp.settings.load import load_settings
from tests.commands.support import QUICK
from tests.data.omics.sequencing import RNA, sequenced
from tests.report.oracle import normal_scores
from tests.report.reading import Page, shows

WITH_SETS = RNA | {"gene_sets": "sets.gmt"}
EVERYONE = sequenced(patients=200)
FIRST, SECOND = EVERYONE.of_patients(slice(100)), EVERYONE.of_patients(slice(100, None))
FIRST.counts = FIRST.counts.drop(columns="P100")


def run_of(trial, folder, report=False):
    return ctibp.run(trial.write(folder, WITH_SETS, model=QUICK), folder / "out", report=report, jobs=1)


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    return run_of(FIRST, tmp_path_factory.mktemp("first"), report=True)


@pytest.mark.parametrize(
    ("declared", "shown"), [(RNA, "count, normalised"), (RNA | {"normalise": "none"}, "count, adjusted")]
)
def test_check_gives_the_declared_type_and_what_was_done(tmp_path, declared, shown):
    types = {each.name: each.type for each in check(load_settings(FIRST.write(tmp_path, declared))).declared}
    assert types["rna_*"] == shown


def test_the_module_is_named_by_its_set(first):
    assert first.table("features")["label"][0].startswith("MODULE high: rna_G000")
    sets = first.table("gene_sets")
    assert sets[sets["significant"]]["gene_set"].tolist() == ["MODULE"]


def test_the_sets_row_on_the_page(first):
    ((name, way, size, correlation, _),) = Page(first.folder).tables["F1-gene-sets"]
    cells, score = first.cohort.measurements, first.table("patients")["F1_score"]
    genes = pd.DataFrame(cells.values, columns=cells.names).filter([f"rna_{gene}" for gene in FIRST.sets["MODULE"]])
    assert (name.split()[0], way) == ("MODULE", "high")
    assert shows(f"{size} {correlation}", genes.shape[1], genes.apply(normal_scores).corrwith(score).mean())


def test_sets_are_markers_but_no_part_of_a_feature(first, tmp_path):
    assert first.table("biomarkers").set_index("column")["prognostic"]["rna_set_MODULE"]
    assert not first.table("signatures")["column"].str.contains("set_").any()
    without = ctibp.run(FIRST.write(tmp_path, RNA, model=QUICK), tmp_path / "out", report=False, jobs=1)
    assert without.table("patients")["F1"].equals(first.table("patients")["F1"])


def test_a_changed_gmt_file_is_run_again(first, tmp_path):
    folder = shutil.copytree(first.folder.parent, tmp_path / "copy")
    assert ctibp.run(folder / "trial.yaml", folder / "out", report=False, jobs=1).skipped
    (folder / "sets.gmt").write_text("".join((folder / "sets.gmt").read_text().splitlines(keepends=True)[1:]))
    assert (
        ctibp.run(folder / "trial.yaml", folder / "out", report=False, jobs=1).table("features")["label"][0][:3]
        == "rna"
    )


def test_one_patient_is_assigned_as_the_run_treated_them(first, tmp_path):
    assigned = assign(first.folder, FIRST.of_patients([7]).write(tmp_path), tmp_path / "out.csv")
    assert assigned.new.measurements.values[0] == pytest.approx(first.cohort.measurements.values[7], abs=1e-12)
    assert assigned.memberships["F1"][0] == pytest.approx(first.table("patients")["F1"][7], abs=0.05)


def test_assign_tells_of_a_new_batch_and_refuses_what_is_no_library(first, tmp_path, caplog):
    new = SECOND.of_patients([0])
    new.clinical = new.clinical.assign(batch="D")
    assign(first.folder, new.write(tmp_path), tmp_path / "out.csv")
    assert "1 patient is of no batch that the trial had" in caplog.text
    for counts, problem in ((np.log2(1 + new.counts), "look like logarithms"), (new.counts[:20], "all genes")):
        new.counts = counts
        with pytest.raises(InputError, match=problem):
            assign(first.folder, new.write(tmp_path), tmp_path / "out.csv")


def test_confirm_centres_another_trials_own_batches(first, tmp_path):
    """Its batches have the first trial's names, but are others, and shift the module."""
    second = SECOND.of_patients(slice(None))
    second.counts = second.counts.copy()
    second.counts.iloc[:20] *= np.where(second.clinical["batch"] == "A", 4, 2)
    found = confirm(first.folder, second.write(tmp_path), tmp_path / "out", ["F1", "rna_set_MODULE"]).memberships
    assert np.corrcoef(found["F1"], second.members)[0, 1] > 0.9
    assert np.corrcoef(found["rna_set_MODULE"], second.members)[0, 1] > 0.6


def test_impute_keeps_the_files_own_counts(first, tmp_path):
    assert impute(first.folder, tmp_path / "filled.csv").filled == 300
    filled = pd.read_csv(tmp_path / "filled.csv").filter(like="rna_")
    assert np.array_equal(filled[:99], FIRST.counts.T)
    assert np.median((filled.iloc[99] + 1) / (filled[:99].median() + 1)) == pytest.approx(1, abs=0.15)


def test_a_new_patient_revises_nobody_elses_values(first, tmp_path):
    later = run_of(EVERYONE.of_patients(slice(100)), tmp_path)
    changes = compare(first.folder, later.folder).changes
    assert [each.name for each in changes if each.change.startswith("values")] == ["P100"]
