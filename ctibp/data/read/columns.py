"""From declared columns to typed measurements."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np

from ctibp.data.limits import MOST_LEVELS, check_size
from ctibp.data.read.codes import UNMATCHED, is_missing, meaning
from ctibp.data.read.declared import ColumnGroup
from ctibp.data.read.labels import level_labels, refuse_stray_labels, told_apart
from ctibp.data.read.ledger import Ledger
from ctibp.data.read.needs import NUMERIC
from ctibp.data.read.negatives import evident_negatives
from ctibp.data.read.numerals import as_number, as_text
from ctibp.data.read.sentinels import among_values, refuse_sentinels, refuse_spreadsheet_errors
from ctibp.data.read.table import Table
from ctibp.data.types import BELOW, EXACT, Column, ColumnType, Measurements
from ctibp.settings.columns import ColumnSettings
from ctibp.text import counted, quoted, shorten
from ctibp.work import chunks

NO_YES = ("no", "yes")


@dataclass
class ColumnReader:
    table: Table
    missing: Sequence[str]
    ledger: Ledger
    # For new patients: an undeclared level is noted here and becomes missing.
    unseen: dict[str, tuple[str, ...]] | None = None

    def read(self, groups: Sequence[ColumnGroup]) -> Measurements:
        patients, width = self.table.cells.shape[1], sum(len(group.names) for group in groups)
        check_size("The trial", columns=width, cells=patients * width)
        values, bounds = np.empty((patients, width)), np.zeros((patients, width), np.int8)
        columns: list[Column] = []
        for group in groups:
            for chunk in chunks(len(group.names), patients):
                into = slice(len(columns), len(columns) + len(group.names[chunk]))
                own, values.T[into], bounds.T[into] = self._read_chunk(group, chunk)
                columns += own
        return Measurements(told_apart(columns), values, bounds)

    def _read_chunk(self, group: ColumnGroup, chunk: slice) -> tuple[list[Column], np.ndarray, np.ndarray | int]:
        spec, names = group.settings, group.names[chunk]
        kind = cast(ColumnType, spec.type or "categorical")
        indexes = group.indexes if spec.any_of else group.indexes[chunk]
        cells = self.table.sound(self.table.cells[indexes], self.ledger)
        if spec.levels is None and kind not in NUMERIC and (grades := self.table.grades(cells)):
            spec = spec.model_copy(update={"levels": list(grades)})
        levels = [NO_YES if spec.any_of else tuple(spec.levels or ())] * len(names)
        bounds: np.ndarray | int = EXACT
        if kind in NUMERIC:
            values, bounds = self._numbers(cells, spec)
            self._check_codes(cells, values, group, names)
        elif spec.any_of:
            values = self._any_of(cells, spec, names[0])
        elif spec.levels is not None:
            values = self._declared_levels(cells, spec, names)
        else:
            values, levels = self._found_levels(cells, group, names)
        ends = np.maximum(self.table.known_at(cells.reshape(len(names), -1)), spec.measured_at or 0).tolist()
        columns = [
            Column(name, kind, own, end or None, group.glob, spec.label, spec.unit, level_labels(spec, own))
            for name, own, end in zip(names, levels, ends, strict=True)
        ]
        if self.unseen is None:
            refuse_stray_labels(group, columns[0], self.ledger)
        return columns, values, bounds

    def _missing(self, spec: ColumnSettings) -> list[str]:
        return [*self.missing, *spec.missing]

    def _numbers(self, cells: np.ndarray, spec: ColumnSettings) -> tuple[np.ndarray, np.ndarray]:
        values, bounds = self.table.checked_numbers(cells, self._missing(spec), self.ledger)
        if spec.type != "real":
            negative = (values < 0) | ((values == 0) & (bounds == BELOW))
            remedy = "Correct it, list it under `missing:`, or declare the column `real`."
            self.table.refuse(cells, negative, f"is below zero in a {spec.type} column. {remedy}", self.ledger)
        if spec.type == "count" and spec.normalise != "library_size":  # salmon and RSEM estimate their counts
            remedy = "Correct it, or declare the column `positive`."
            self.table.refuse(cells, values > np.floor(values), f"is not a whole count. {remedy}", self.ledger)
        return values, bounds

    def _check_codes(self, cells: np.ndarray, values: np.ndarray, group: ColumnGroup, names: list[str]) -> None:
        """Undeclared codes for a missing value, and declared ones that may have hit true values."""
        refuse_sentinels(self.table, cells, values, group.settings.not_missing, self.ledger, bool(group.glob))
        if not group.glob and any(as_number(code) is not None for code in self.missing):
            written = self.table.numbers(cells[0], group.settings.missing)[0]
            if hit := among_values(written, np.isnan(values[0])).sum():
                text = f"`missing` removed {counted(hit, 'value')} from within the range of {names[0]}"
                self.ledger.remark("reading", names[0], f"{text}; a column can have a `missing` of its own.")

    def _any_of(self, cells: np.ndarray, spec: ColumnSettings, name: str) -> np.ndarray:
        wanted, missing = spec.is_ or [], self._missing(spec)
        negatives = spec.not_ or self.ledger.negatives.get(name)
        if negatives is None:
            negatives = self.ledger.negatives[name] = evident_negatives(self.table, cells, wanted, missing)
            if negatives:
                self.ledger.remark("reading", name, f"In {name}, {quoted(negatives)} counted as no.")
        matches = self.table.match(cells, [*wanted, *negatives], missing)
        yes, strange = (matches >= 0) & (matches < len(wanted)), matches == UNMATCHED
        if self.unseen is not None:
            self.unseen |= {name: tuple(sorted(set(self.table.texts(cells[strange]))))} if strange.any() else {}
        elif not yes.any() and not spec.not_:
            self.ledger.refuse(
                f"{self.table.label}: no column under `any_of` of '{name}' holds {quoted(wanted)}. "
                f"Choose from {quoted(self.table.labels(cells)[1][1:])}."
            )
        else:
            remedy = f"Add it to `is` or `missing` of '{name}', or list all that mean no under its `not`."
            self.table.refuse(cells, strange, f"could mean yes, no or unknown. {remedy}", self.ledger)
        return np.where(yes.any(axis=0), 1, np.where((matches < 0).any(axis=0), np.nan, 0))

    def _declared_levels(self, cells: np.ndarray, spec: ColumnSettings, names: list[str]) -> np.ndarray:
        levels = spec.levels or []
        if len(levels) > MOST_LEVELS:
            self.ledger.refuse(f"'{names[0]}' has more than the limit of {MOST_LEVELS} levels. Pool them.")
        matches = self.table.match(cells, levels, self._missing(spec) + ["None"] * _all_numbers(levels))
        strange = matches == UNMATCHED
        if self.unseen is None:
            remedy = "Correct it, add it to `levels`, or list it under `missing:`."
            self.table.refuse(cells, strange, f"is not among the levels {quoted(levels)}. {remedy}", self.ledger)
        else:
            for column in np.flatnonzero(strange.any(axis=1)):
                self.unseen[names[column]] = tuple(sorted(set(self.table.texts(cells[column, strange[column]]))))
        return np.where(matches >= 0, matches, np.nan)

    def _found_levels(
        self, cells: np.ndarray, group: ColumnGroup, names: list[str]
    ) -> tuple[np.ndarray, list[tuple[str, ...]]]:
        """Each column's own levels. Python sees each pair of a column and a text once, not each cell."""
        spec = group.settings
        codes, texts = self.table.labels(cells)
        absent = is_missing(texts, self._missing(spec) + ["None"] * (spec.type == "ordinal"))
        refuse_spreadsheet_errors(self.table, cells, self._missing(spec), self.ledger)
        if spec.type == "ordinal":
            numbers = self.table.numbers(cells, self._missing(spec))[0]
            refuse_sentinels(self.table, cells, numbers, spec.not_missing, self.ledger, bool(group.glob))
        offsets = len(texts) * np.arange(len(cells) + 1)
        pairs, inverse, counts = np.unique(codes + offsets[:-1, None], return_inverse=True, return_counts=True)
        own, starts = (pairs % len(texts)).tolist(), np.searchsorted(pairs, offsets).tolist()
        coded, levels = [], []
        for name, start, end in zip(names, starts, starts[1:], strict=False):
            seen = {texts[own[pair]]: counts[pair] for pair in range(start, end) if not absent[own[pair]]}
            levels.append(found := levels_of(seen))
            index = {meaning(level): order for order, level in enumerate(found)}
            coded += [np.nan if absent[code] else index[meaning(texts[code])] for code in own[start:end]]
            if fault := _fault_in_levels(found, seen, spec):
                self.ledger.refuse(f"{self.table.label}, column '{shorten(name)}' {fault}.")
            elif not _all_numbers(found):
                has_na = any(texts[code] == "NA" for code in own[start:end])
                self._remark_on_levels(group.glob or name, has_na, respelt=len(seen) > len(found))
        return np.array(coded, float)[inverse.reshape(cells.shape)], levels

    def _remark_on_levels(self, name: str, has_na: bool, respelt: bool) -> None:
        if has_na:
            text = f"NA in {name} was read as missing; list its `levels` if NA is one."
            self.ledger.remark("reading", name, text)
        if respelt:
            text = f"Spellings in {name} that differ only in case were merged; `levels` can keep them apart."
            self.ledger.remark("reading", name, text)


def _fault_in_levels(levels: tuple[str, ...], seen: dict[str, int], spec: ColumnSettings) -> str:
    if len(levels) > MOST_LEVELS:
        return f"has more than the limit of {MOST_LEVELS} levels. Pool them, or declare it `real`"
    if spec.type == "categorical" and len(levels) > max(20, sum(seen.values()) / 2):
        return "has nearly a level for each patient, like an id. Remove it, or declare it `real`"
    if spec.type == "ordinal" and not _all_numbers(levels):
        return f"is ordinal, but {quoted(levels)} have no known order. List them in order under `levels`"
    if len(levels) == 1 < len(seen) and not _all_numbers(levels):  # the genotypes AA, Aa and aa, perhaps
        return f"holds {quoted(sorted(seen))}, which differ only in case. List its `levels`, one or several"
    return ""


def _all_numbers(texts: Collection[str]) -> bool:
    return all(isinstance(meaning(text), float) for text in texts)


def levels_of(counts: dict[str, int]) -> tuple[str, ...]:
    """Numbers in their order, then texts in theirs, each in its commonest spelling."""
    spelled = {meaning(text): text for text in sorted(counts, key=lambda text: (counts[text], text))}
    ordered = sorted(spelled, key=lambda key: (isinstance(key, str), key))
    return tuple(spelled[key] if isinstance(key, str) or spelled[key].isdigit() else as_text(key) for key in ordered)
