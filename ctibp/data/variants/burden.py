"""How many distinct variants each patient has. Annotators list one again for each transcript or gene that it is in."""

import re

import numpy as np
import pandas as pd

from ctibp.data.read.codes import is_missing
from ctibp.data.read.table import Table

_CHROMOSOME = re.compile(r"#?chr(om(osome)?)?([_ .]?name)?|contig|seqnames?")
_POSITION = re.compile(r"(chromosome|genomic)?[_ .]?(start|pos(ition)?)([_ .]?pos(ition)?)?")
_ALLELE = re.compile(r"alt|(alt(ernate)?|variant|mutated_to)?[_ .]?allele|tumor_seq_allele2")
_VARIANT_ID = re.compile(r"uploaded_variation|(icgc_)?(variant|mutation)[_ .]?id|hgvsg|genom(e|ic)[_ .]?change")
_TRANSCRIPT = re.compile(r".*transcript.*|feature(_?id)?|refseq|isoform")
_CHANGE = re.compile(r"hgvs.*|.*change|(aa|cds)[_ .]?mutation")


def burdens(table: Table, patients: np.ndarray, genes: np.ndarray, size: int) -> np.ndarray:
    """`patients` and `genes` are codes for each of the table's rows."""
    rows = pd.DataFrame({"patient": patients, "gene": genes, "locus": _loci(table)})
    located = rows[rows["locus"] >= 0].drop_duplicates(["patient", "locus"])
    rows = rows.assign(transcript=_codes(table, _TRANSCRIPT), change=_codes(table, _CHANGE))[rows["locus"] < 0]
    rows = rows[(rows["change"] < 0) | ~rows.duplicated()]
    # Without a locus, a gene has as many variants as the transcript that lists the most.
    rows = rows.assign(order=rows.groupby(["patient", "gene", "transcript"]).cumcount())
    others = rows.drop_duplicates(["patient", "gene", "order"])
    return np.bincount(np.concatenate([located["patient"], others["patient"]]), minlength=size)


def _loci(table: Table) -> np.ndarray:
    chromosome, position = _codes(table, _CHROMOSOME), _codes(table, _POSITION)
    located = (chromosome >= 0) & (position >= 0)
    if not located.any():
        return _codes(table, _VARIANT_ID)
    return np.where(located, _combined([chromosome, position, _codes(table, _ALLELE)]), -1)


def _codes(table: Table, pattern: re.Pattern[str]) -> np.ndarray:
    """One for each distinct row of the columns that are named so; -1 where they are all missing."""
    columns = [np.full(table.cells.shape[1], -1)]
    for index in (index for index, name in enumerate(table.folded) if pattern.fullmatch(name)):
        codes, texts = table.labels(table.cells[index])
        columns.append(np.where(is_missing(texts, ["-"])[codes], -1, codes))
    return np.where(np.max(columns, axis=0) >= 0, _combined(columns), -1)


def _combined(columns: list[np.ndarray]) -> np.ndarray:
    return pd.DataFrame(np.transpose(columns)).groupby(list(range(len(columns)))).ngroup().to_numpy()
