"""One entry of `data:` as a table with a row for each patient."""

import re
from collections import Counter
from dataclasses import replace
from itertools import compress

import numpy as np

from ctibp.data.limits import check_size
from ctibp.data.read.endpoint_rows import collapsed, select, served_by
from ctibp.data.read.identify import Rows, identify
from ctibp.data.read.ids import in_one_case, without_point_zero
from ctibp.data.read.ledger import Ledger
from ctibp.data.read.long import pivoted
from ctibp.data.read.needs import final_names
from ctibp.data.read.reading import PatientTable, Reading
from ctibp.data.read.samples import Owners
from ctibp.data.read.sheet import UNNAMED, Sheet
from ctibp.data.read.summaries import summarised
from ctibp.data.read.table import Table
from ctibp.data.variants.genes import by_gene
from ctibp.data.variants.recognise import refuse_variant_list
from ctibp.errors import InputError
from ctibp.settings.files import Source
from ctibp.text import fold, quoted

# What featureCounts, salmon, GCT and cBioPortal put beside the samples.
_ABOUT_GENES = re.compile(
    r"chr(om(osome)?)?|start|end|strand|length|description|cytoband"
    r"|((entrez|ensembl|hugo|hgnc|gene|transcript|locus)[_ .]?)*(id|name|symbol|(bio)?type)"
)


def reshape(sheet: Sheet, source: Source, reading: Reading, ledger: Ledger) -> PatientTable:
    rows = identify(sheet, source, reading, ledger)
    if source.variants:
        return by_gene(rows, source, reading, ledger)
    shape = _summarised if source.summaries else _measured
    shaped = shape(rows.select(rows.passing), source, reading, ledger)
    check_size(sheet.label, patients=len(shaped.patients))
    table = _renamed(shaped.table, source, rows.table.names[rows.key], reading, ledger)
    if not source.decimal and not source.summaries:
        table = table.with_mark(reading.needs.numeric_among(table.names), reading.expected_mark)
    filtered = {} if source.transpose else _filtered(rows, list(source.where), set(shaped.patients))
    return replace(shaped, table=table, filtered=filtered)


def _summarised(rows: Rows, source: Source, reading: Reading, ledger: Ledger) -> PatientTable:
    return summarised(rows.table, rows.ids.tolist(), source.summaries, reading, ledger)


def _measured(rows: Rows, source: Source, reading: Reading, ledger: Ledger) -> PatientTable:
    table, ids = rows.table, rows.ids.tolist()
    named = replace(table, names=final_names(source, table.names))
    served = served_by(named.names, reading.endpoints)
    endpoint_rows = tuple(select(named, rows.key, ids, endpoint, reading.missing) for endpoint in served)
    if source.transpose:
        table, patients = _transposed(table.without(rows.key), ids, source, reading)
    elif source.long:
        refuse_variant_list(table, ids, source.long, ledger)
        table, patients = pivoted(table, ids, source, reading, ledger)
    else:
        if served or reading.repeats:
            table, ids = collapsed(table, ids, [reading.needs.reads(source, name) for name in table.names])
        table, patients = _one_row_each(table, rows.key, ids, reading, ledger)
    return PatientTable(table, patients, endpoint_rows=endpoint_rows)


def _filtered(rows: Rows, conditions: list[str], kept: set[str]) -> dict[str, str]:
    """Of a patient's rows, the one that came furthest gives the reason."""
    failures = zip(rows.failed[~rows.passing].tolist(), rows.ids[~rows.passing], strict=True)
    last = {patient: order for order, patient in sorted(set(failures)) if patient not in kept}
    return {patient: f"left out by `where` on {conditions[order]}" for patient, order in last.items()}


def _one_row_each(table: Table, key: int, ids: list[str], reading: Reading, ledger: Ledger) -> tuple[Table, list[str]]:
    rows = {patient: row for row, patient in enumerate(ids)}
    if len(rows) < len(ids):
        counts = Counter(ids)
        repeated = np.array([counts[patient] > 1 for patient in ids]) & reading.are_patients(ids)
        remedy = "Keep one row for each patient: select rows with `where`, or pivot them with `long`."
        table.refuse(table.cells[key], repeated, f"is a repeated patient. {remedy}", ledger)
    return table.of_rows(np.array(list(rows.values()))).without(key), list(rows)


def _transposed(table: Table, names: list[str], source: Source, reading: Reading) -> tuple[Table, list[str]]:
    check_size(table.label, columns=len(names))
    is_sample = [not name.startswith(UNNAMED) and not _ABOUT_GENES.fullmatch(name) for name in table.folded]
    if not any(is_sample):
        raise InputError(f"{table.label} has no patient ids in its header. Export it again, or remove `transpose`.")
    owners = Owners(source, reading).of(without_point_zero(list(compress(table.names, is_sample))))
    patients = in_one_case(list(filter(None, owners)))
    counts = Counter(compress(patients, reading.are_patients(patients)))
    if repeated := [patient for patient, count in counts.items() if count > 1]:
        raise InputError(f"{table.label}: the header repeats the patient {quoted(repeated)}. Keep one column each.")
    samples = table.of_columns(np.flatnonzero(is_sample)[np.array(owners) != ""])
    return Table(table.sheets, names, samples.cells.T), patients


def _renamed(table: Table, source: Source, key: str, reading: Reading, ledger: Ledger) -> Table:
    if not source.rename and not source.prefix:
        return table
    names = list(table.names)
    for old, new in source.rename.items():
        if fold(old) != fold(key) and (table.find(old) or not reading.new_patients):
            with ledger.gathering():
                names[table.index(old, "rename")] = new
    return replace(table, names=[name if name.startswith(UNNAMED) else source.prefix + name for name in names])
