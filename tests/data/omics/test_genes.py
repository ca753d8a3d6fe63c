"""Annotations and GMT files."""

import pandas as pd
import pytest

from ctibp.data.load import load_cohort
from ctibp.errors import InputError
from ctibp.settings.load import load_settings
from tests.data.omics.sequencing import RNA, sequenced

SYMBOLS = ["CD2", "CD3E", "CD8A", "GZMB", "PRF1", "CD2"]


def load(folder, gmt, annotation=None):
    trial = sequenced()
    trial.counts.index = trial.counts.index.str.replace("G", "ENSG") + ".7"
    trial.counts.iloc[5] *= 100
    rna = RNA | {"gene_sets": "sets.gmt"} | ({"annotation": "genes.tsv"} if annotation is not None else {})
    settings = load_settings(trial.write(folder, rna))
    (folder / "sets.gmt").write_bytes(gmt.encode("utf-8-sig"))
    if annotation is not None:
        annotation.to_csv(folder / "genes.tsv", sep="\t", index=False)
    return load_cohort(settings)[0], settings


def test_sets_match_symbols_and_one_probe_stands_for_a_gene(tmp_path):
    annotation = pd.DataFrame({"Probe": [f"ENSG{number:05d}" for number in range(1, 7)], "Gene Symbol": SYMBOLS})
    annotation.loc[4, "Gene Symbol"] = "PRF1 /// OTHER"
    gmt = "T cells\t\tcd2\tCD3E\tCD8A\tGZMB\tOTHER\tABSENT\t\t\r\n\r\nToo small\tna\tCD2\r\n"
    cohort, settings = load(tmp_path, gmt, annotation)
    (sets,) = cohort.omics.gene_sets
    assert {name: [sets.genes[k][-3] for k in genes] for name, genes in sets.members.items()} == {"T cells": [*"23456"]}
    assert [column.title for column in cohort.measurements.columns[1:3]] == ["CD2 (rna_ENSG00001.7)", "CD3E"]
    assert {tmp_path / "sets.gmt", tmp_path / "genes.tsv"} < set(settings.input_paths())


def test_sets_match_ids_without_their_versions(tmp_path):
    cohort, _ = load(tmp_path, "Ids\tna\t" + "\t".join(f"ENSG{number:05d}" for number in range(1, 8)))
    assert cohort.measurements.names[-1] == "rna_set_Ids"


@pytest.mark.parametrize(
    ("gmt", "annotation", "problem"),
    [
        ("T\tna\t" + "\t".join(SYMBOLS), None, "`annotation` from ids to symbols"),
        ("T,na,CD2", None, "line 1"),
        ("", None, "no gene sets"),
        ("T\tna\tCD2", pd.DataFrame({"id": ["1", "2"], "symbol": "CD2"}), "the `id` column"),
    ],
)
def test_what_matches_nothing_is_refused(tmp_path, gmt, annotation, problem):
    with pytest.raises(InputError, match=problem):
        load(tmp_path, gmt, annotation)
