"""Who was sequenced, since only they can be wild type, and whose each row is."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ctibp.data.read.formats import is_text
from ctibp.data.read.identify import Rows
from ctibp.data.read.ids import numbered, refuse_lost_zeros, refuse_samples_of
from ctibp.data.read.ledger import Ledger
from ctibp.data.read.long_names import mixed_names
from ctibp.data.read.samples import SAMPLE_NAMES, Owners
from ctibp.data.read.side_files import side_table, side_text, texts_of
from ctibp.data.read.where import first_failed
from ctibp.errors import InputError
from ctibp.settings.files import Sequenced, Variants
from ctibp.text import counted, fold, quoted, shorten

CASE_LIST = re.compile(r"^case_list_ids:(.*)$", re.MULTILINE)  # cBioPortal's cases_sequenced.txt
_ABOUT_THE_SAMPLE = re.compile(
    r"((tumou?r|icgc)_)?(sample|specimen|biopsy|collection)([_ .]?(id|barcode|name|type|date|time.*))?|..refid|..spec"
    r"|a?visit(n|num)?|time[_ .]?point|cycle|week|(study[_ .]?)?day|ady|..dy|.?.blfl|tissue"
)


@dataclass(frozen=True)
class Sequencing:
    patients: list[str]
    places: np.ndarray  # (rows,) the patient's place among them; -1 for a row of a sample that is not used
    everyone: bool  # whether patients whom the file does not mention were sequenced too
    passed_over: list[str]  # but for these, whose only samples were not chosen


def who_was_sequenced(
    rows: Rows, examined: np.ndarray, options: Variants, owners: Owners, ledger: Ledger
) -> Sequencing:
    """`examined` marks the rows that meet every condition but those on the variant itself."""
    file = options.sequenced
    assert file
    chosen = examined if file.keyword == "listed" else meeting(rows, owners, lambda name: _is_sample(name, rows))
    codes, samples = numbered(rows.ids.tolist())
    own = [samples[code] for code in np.unique(codes[chosen])]
    everyone = file.keyword == "all" and not owners.listed
    listed = own if everyone or file.keyword == "listed" else _checked_list(file, own, owners, ledger)
    pooled = rows.table.folded[rows.key] in map(fold, options.pool)
    owner = dict(zip(map(fold, listed), owners.of(listed, np.full(len(listed), not pooled)), strict=True))
    patients = {fold(patient): patient for patient in owner.values() if patient}
    place_of = {key: place for place, key in enumerate(patients)}
    places = np.array([place_of.get(fold(owner.get(fold(sample), "")), -1) for sample in samples])
    unused = [samples[code] for code in np.flatnonzero(places < 0)] if everyone else []
    passed_over = set(map(fold, map(owners.named_in, unused))) - {"", *patients}
    return Sequencing(list(patients.values()), np.where(chosen, places[codes], -1), everyone, sorted(passed_over))


def meeting(rows: Rows, owners: Owners, applies: Callable[[str], bool]) -> np.ndarray:
    """The rows that meet the conditions on some of the columns. Any fault in them has been refused already."""
    where = {name: condition for name, condition in owners.source.where.items() if applies(name)}
    return first_failed(rows.table, where, owners.reading.missing, Ledger(), new_patients=True) < 0


def _is_sample(name: str, rows: Rows) -> bool:
    return bool(_ABOUT_THE_SAMPLE.fullmatch(fold(name))) or rows.table.find(name) == [rows.key]


def refuse_pooled_samples(rows: Rows, places: np.ndarray, patients: list[str], stated: list[str]) -> None:
    """A variant that arose on treatment would pass for a baseline one."""
    for name in rows.table.names:
        if _ABOUT_THE_SAMPLE.fullmatch(fold(name)) and fold(name) not in map(fold, stated):
            for place, cells in mixed_names(rows.table, name, places).items():
                raise InputError(
                    f"{rows.table.place(cells)}: patient '{shorten(patients[place])}' has variants of several samples "
                    f"({quoted(rows.table.texts(cells), 3)}). Choose the one that was taken before treatment with "
                    f"`where`, or give `variants` the `pool: [{shorten(name)}]` if all were."
                )


def _checked_list(file: Sequenced, samples: list[str], owners: Owners, ledger: Ledger) -> list[str]:
    """From the file of who was sequenced, or else from the table of samples."""
    label, table = owners.source.path, owners.source.samples
    path, listed = (table.path, list(owners.listed)) if table and file.keyword else (file.path, _list_of(file, owners))
    known, with_rows = set(map(fold, listed)), set(map(fold, samples))
    unlisted = [sample for sample in samples if fold(sample) not in known]
    if samples and unlisted == samples:
        raise InputError(
            f"{path} lists {quoted(listed, 3)} as sequenced, but the variants of {label} are of {quoted(samples, 3)}. "
            "Name its column with the same ids."
        )
    without_rows = [sample for sample in listed if fold(sample) not in with_rows]
    refuse_lost_zeros(label, unlisted, path, without_rows)
    refuse_samples_of(label, unlisted, without_rows)
    if unlisted:
        text = f"{label} has variants of {counted(len(unlisted), 'sample')} not listed as sequenced, left unused."
        ledger.remark("variants", "", text)
    return listed


def _list_of(file: Sequenced, owners: Owners) -> list[str]:
    files, names = owners.reading.files, _id_names(owners)
    if not file.where and not file.column and is_text(files.locate(file)):
        text = side_text(files, file)
        if found := CASE_LIST.search(text):
            return found[1].split()
        if not re.search(r"[,;\t]", text):  # bare ids, perhaps under a heading
            ids = [line.strip('" ') for line in text.splitlines() if line.strip()]
            return [each for each in ids if fold(each) not in map(fold, names)]
    table = side_table(files, file, [file.column] if file.column else names)
    return list(filter(None, texts_of(table, file.column, names, "sequenced.column")))


def _id_names(owners: Owners) -> list[str]:
    patient = owners.reading.patient
    others = [*SAMPLE_NAMES, patient] if owners.source.samples else [patient, *SAMPLE_NAMES]
    return [owners.source.patient or patient, *others]
