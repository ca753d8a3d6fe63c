"""A list of variants as a table with a column for each gene, and one for the burden."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from ctibp.data.limits import check_shape
from ctibp.data.read.codes import is_missing
from ctibp.data.read.identify import Rows
from ctibp.data.read.ids import in_one_case
from ctibp.data.read.ledger import Ledger
from ctibp.data.read.needs import final_names
from ctibp.data.read.reading import PatientTable, Reading
from ctibp.data.read.samples import Owners
from ctibp.data.read.sheet import Sheet
from ctibp.data.read.table import NO_CELL, Table
from ctibp.data.variants.burden import burdens
from ctibp.data.variants.calls import Calls
from ctibp.data.variants.sequenced import Sequencing, meeting, refuse_pooled_samples, who_was_sequenced
from ctibp.settings.files import Source
from ctibp.text import counted, fold, listing

_NO, _YES, _FIRST_BURDEN = range(3)  # places among the cells' texts


def by_gene(rows: Rows, source: Source, reading: Reading, ledger: Ledger) -> PatientTable:
    table, options, owners = rows.table, source.variants, Owners(source, reading)
    assert options
    gene = table.index(options.gene, "variants.gene")
    for name in options.result or ():
        table.index(name, "variants.result")
    calls = Calls(table, options.result, spared=(rows.key, gene), missing=reading.missing)
    examined = meeting(rows, owners, lambda name: table.find(name) != [gene] and not calls.describes_the_variant(name))
    sequencing = who_was_sequenced(rows, examined, options, owners, ledger)
    used = examined & np.append(reading.are_patients(sequencing.patients), False)[sequencing.places]
    places = np.where(used, sequencing.places, -1)
    refuse_pooled_samples(rows, places, sequencing.patients, [*source.where, *options.pool])
    codes, texts = table.labels(table.cells[gene])
    genes = _genes_of(texts, source)
    carried, unknown = _verdicts(calls, used & rows.passing, np.isin(codes, genes["code"]), source, ledger)
    found = pd.DataFrame({"code": codes, "patient": places, "carried": carried, "unknown": unknown})[used]
    kept = _kept(genes, found, source, reading, ledger)
    burden = burdens(table.of_rows(np.flatnonzero(carried)), places[carried], codes[carried], len(sequencing.patients))
    cells = _cells(kept, genes, found, burden)
    return _with_the_others(Table((_sheet(table, burden),), [*kept, options.burden], cells), sequencing, ledger)


def _verdicts(
    calls: Calls, chosen: np.ndarray, of_a_gene: np.ndarray, source: Source, ledger: Ledger
) -> tuple[np.ndarray, np.ndarray]:
    """Which of the chosen rows make a carrier, and which of all are of a test without a result."""
    carried, unknown = chosen & of_a_gene, calls.unknown(of_a_gene)
    silent = {} if any(map(calls.is_class, source.where)) else calls.silent()
    reasons = {"wild-type row": calls.wild_type(), "unknown result": unknown, "silent or non-coding row": silent}
    for noun, by_column in reasons.items():
        if telling := [name for name, rows in by_column.items() if (rows & carried).any()]:
            dropped = carried & np.any(list(by_column.values()), axis=0)
            text = f"{counted(dropped.sum(), noun)} did not count, by {listing(telling, 3)}"
            ledger.remark("variants", "", f"{calls.table.label}: {text}.")
            carried &= ~dropped
    calls.refuse_unclear(carried, ledger)
    calls.refuse_denials(carried, [name for name, condition in source.where.items() if condition.is_], ledger)
    return carried, np.any([np.zeros_like(carried), *unknown.values()], axis=0)


def _genes_of(texts: list[str], source: Source) -> pd.DataFrame:
    """A row for each text's `code` and each gene's `name` in it, since a variant may lie in several."""
    pairs = [(code, gene) for code, text in enumerate(texts) for gene in re.split(" ?[,;] ?", text)]
    genes = in_one_case([gene for _, gene in pairs])
    found = pd.DataFrame({"code": [code for code, _ in pairs], "name": final_names(source, genes)})
    return found[~is_missing(genes, ["Unknown", "None", "-"])]


def _kept(genes: pd.DataFrame, found: pd.DataFrame, source: Source, reading: Reading, ledger: Ledger) -> list[str]:
    """The genes with enough carriers, those that the pipeline file names, and those that a finished run had."""
    assert source.variants
    carriers, least = genes.merge(found[found["carried"]]).groupby("name")["patient"].nunique(), source.variants.least
    wanted = [
        *carriers.index[carriers >= least],
        *(name for name in genes["name"] if reading.needs.read.exact.get(fold(name))),
    ]
    kept = sorted({fold(name): name for name in (*wanted, *ledger.genes.get(source.prefix, ()))}.values())
    ledger.genes[source.prefix] = kept
    text = f"{source.path}: {counted(len(kept), 'gene')} got a column; others have under {least} carriers."
    ledger.remark("variants", "", text)
    return kept


def _cells(kept: list[str], genes: pd.DataFrame, found: pd.DataFrame, burden: np.ndarray) -> np.ndarray:
    """A patient none of whose rows has a result was not sequenced after all."""
    check_shape("The list of variants", len(burden), len(kept))
    cells = np.full((len(kept) + 1, len(burden)), _NO, np.int32)
    cells[-1] = _FIRST_BURDEN + burden
    genes = genes.assign(column=pd.Index(map(fold, kept)).get_indexer(genes["name"].map(fold)))
    pairs = genes[genes["column"] >= 0].merge(found)
    for verdict, cell in (("unknown", NO_CELL), ("carried", _YES)):
        own = pairs[pairs[verdict]]
        cells[own["column"], own["patient"]] = cell
    failed = found.groupby("patient")["unknown"].all()
    cells[:, failed.index[failed]] = NO_CELL
    return cells


def _with_the_others(table: Table, sequencing: Sequencing, ledger: Ledger) -> PatientTable:
    """If all were sequenced, a patient without a row is wild type, unless theirs were of another sample."""
    if not sequencing.everyone:
        return PatientTable(table, sequencing.patients)
    if passed_over := sequencing.passed_over:
        text = f"{table.label} has no chosen sample, but others, for {counted(len(passed_over), 'patient')}"
        ledger.remark("variants", "", f"{text}, taken as not sequenced.")
    cells = np.pad(table.cells, ((0, 0), (0, len(passed_over))), constant_values=NO_CELL)
    absent = np.append(np.full(len(cells) - 1, _NO), _FIRST_BURDEN)
    return PatientTable(replace(table, cells=cells), [*sequencing.patients, *passed_over], absent=absent)


def _sheet(table: Table, burden: np.ndarray) -> Sheet:
    texts = ["no", "yes", *map(str, range(burden.max(initial=0) + 1))]
    rows = np.arange(1, len(texts) + 1)
    return replace(table.sheets[0], header=["variants"], rows=rows, texts=pa.array(texts), stored=None, comments=())
