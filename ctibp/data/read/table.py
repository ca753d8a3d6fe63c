"""Tables as grids of references to files' cells.

Filtering, pivoting and joining move integers only, and a value can still name its file, column and row. Where they
find no one value for a cell, they leave a fault in it, which stops only a run that reads that cell.
"""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ctibp.data.read.codes import match_codes, meaning
from ctibp.data.read.ledger import MOST_PROBLEMS, Ledger
from ctibp.data.read.numerals import AMBIGUOUS, LARGEST, NOT_A_NUMBER, as_number, decimal_mark
from ctibp.data.read.sheet import Sheet
from ctibp.data.types import EXACT
from ctibp.errors import InputError
from ctibp.text import fold, listing, quoted, shorten, suggestion

NO_CELL = -1
_SAMPLE = 100_000  # cells
_MIDNIGHT = re.compile(r"[ T]00:00:00(\.0+)?$")  # one format's date is another's timestamp


@dataclass(frozen=True)
class Table:
    sheets: tuple[Sheet, ...]
    names: list[str]
    cells: np.ndarray  # (columns, rows) int32 positions in the sheets, taken end to end; NO_CELL; or, below it, a fault
    faults: tuple[Callable[[], str], ...] = ()  # each gives its message; the first is NO_CELL - 1

    @classmethod
    def of(cls, sheet: Sheet) -> "Table":
        cells = np.arange(len(sheet.texts), dtype=np.int32).reshape(len(sheet.names), len(sheet.rows))
        return cls((sheet,), sheet.names, cells)

    @property
    def label(self) -> str:
        return " + ".join(dict.fromkeys(sheet.label for sheet in self.sheets))

    @property
    def size(self) -> int:
        return sum(len(sheet.texts) for sheet in self.sheets)

    @cached_property
    def folded(self) -> list[str]:
        return list(map(fold, self.names))

    @cached_property
    def _by_fold(self) -> dict[str, int]:
        return dict(zip(self.folded, range(len(self.names)), strict=True))

    @cached_property
    def _earlier_twins(self) -> dict[str, list[int]]:
        twins: dict[str, list[int]] = {}
        for index, name in enumerate(self.folded if len(self._by_fold) < len(self.names) else ()):
            if self._by_fold[name] != index:
                twins.setdefault(name, []).append(index)
        return twins

    def find(self, name: str) -> list[int]:
        """The columns of exactly this name, or else those of this name in another case or spacing."""
        if (key := fold(name)) not in self._by_fold:
            return []
        alike = [*self._earlier_twins.get(key, ()), self._by_fold[key]]
        return [index for index in alike if self.names[index] == name] or alike

    def index(self, name: str, setting: str) -> int:
        found = self.find(name)
        if not found:
            raise InputError(
                f"{self.label} has no column '{shorten(name)}', which `{setting}` names. {suggestion(name, self.names)}"
            )
        if len(found) > 1:
            raise InputError(f"{self.label} has {len(found)} columns named '{shorten(name)}'. Keep one, or rename one.")
        return found[0]

    def column(self, name: str, setting: str) -> np.ndarray:
        return self.cells[self.index(name, setting)]

    def of_rows(self, rows: np.ndarray) -> "Table":
        if np.array_equal(rows, np.arange(self.cells.shape[1])):
            return self
        return replace(self, cells=self.cells.take(rows, axis=1))

    def of_columns(self, columns: np.ndarray) -> "Table":
        """Without a copy if they are adjacent, as they are when the ids come first. `columns` are sorted."""
        adjacent = columns.size and columns[-1] - columns[0] == columns.size - 1
        cells = self.cells[columns[0] : columns[-1] + 1] if adjacent else self.cells[columns]
        return replace(self, names=[self.names[index] for index in columns.tolist()], cells=cells)

    def without(self, column: int) -> "Table":
        return self.of_columns(np.delete(np.arange(len(self.names)), column))

    def with_mark(self, numeric: Sequence[int], expected: str = "") -> "Table":
        """A lone sheet's table, with the decimal mark that these columns show."""
        (sheet,), height = self.sheets, self.cells.shape[1]
        size = len(numeric) * height
        columns, rows = np.divmod(np.linspace(0, size - 1, min(size, _SAMPLE)).round().astype(int), max(height, 1))
        cells = self.cells[np.array(numeric, int)[columns], rows]
        mark = decimal_mark(sheet.texts.take(cells[cells >= 0]), columns[cells >= 0], sheet.delimiter, expected)
        return replace(self, sheets=(replace(sheet, mark=mark),))

    def faults_in(self, cells: np.ndarray) -> list[str]:
        found = np.unique(NO_CELL - 1 - cells[cells < NO_CELL])
        return [self.faults[index]() for index in found[:MOST_PROBLEMS]]

    def sound(self, cells: np.ndarray, ledger: Ledger) -> np.ndarray:
        """The cells, emptied of their faults, which are refused."""
        ledger.refuse(*self.faults_in(cells))
        return np.maximum(cells, NO_CELL)

    def holds_durations(self, cells: np.ndarray) -> np.ndarray:
        found = np.zeros(cells.shape, bool)
        for sheet, inside, positions in self._by_sheet(cells):
            found[inside] = np.isin(positions // len(sheet.rows), list(sheet.durations))
        return found

    def known_at(self, cells: np.ndarray) -> np.ndarray:
        """For each column of `cells`, when the last window that it summarises ends; 0 if none ends on treatment."""
        if not any(sheet.known_at for sheet in self.sheets):
            return np.zeros(len(cells))
        ends = np.zeros(cells.shape)
        for sheet, inside, positions in self._by_sheet(np.maximum(cells, NO_CELL)):
            ends[inside] = np.take(sheet.known_at, positions // len(sheet.rows)) if sheet.known_at else 0
        return ends.max(axis=1, initial=0)

    def grades(self, cells: np.ndarray) -> tuple[str, ...]:
        """The levels in order, if all these cells are summaries of grades on one scale."""
        if not any(any(sheet.grades) for sheet in self.sheets):
            return ()
        scales = {
            sheet.grades[column] if sheet.grades else ()
            for sheet, _, positions in self._by_sheet(cells)
            for column in np.unique(positions // len(sheet.rows)).tolist()
        }
        return scales.pop() if len(scales) == 1 else ()

    def _by_sheet(self, cells: np.ndarray) -> Iterator[tuple[Sheet, np.ndarray, np.ndarray]]:
        if self.faults and (problems := self.faults_in(cells)):
            raise InputError(*problems)
        start = 0
        for sheet in self.sheets:
            inside = (cells >= start) & (cells < start + len(sheet.texts))
            if inside.any():
                yield sheet, inside, cells[inside] - start
            start += len(sheet.texts)

    def labels(self, cells: np.ndarray) -> tuple[np.ndarray, list[str]]:
        """Each cell's index in a list of distinct texts, which starts with the empty one."""
        codes, known = np.zeros(cells.shape, np.intp), {"": 0}
        for sheet, inside, positions in self._by_sheet(cells):
            own, texts = sheet.labels(positions)
            codes[inside] = np.array([known.setdefault(text, len(known)) for text in texts])[own]
        return codes, list(known)

    def texts(self, cells: np.ndarray) -> list[str]:
        codes, texts = self.labels(cells)
        return [texts[code] for code in codes.ravel().tolist()]

    def match(self, cells: np.ndarray, declared: Sequence[str], missing: Sequence[str] = ()) -> np.ndarray:
        codes, texts = self.labels(cells)
        return match_codes(texts, declared, missing)[codes]

    def numbers(self, cells: np.ndarray, missing: Collection[str] = ()) -> tuple[np.ndarray, np.ndarray]:
        """Values, NaN where there is none, and the kinds of `numerals`."""
        values, kinds = np.full(cells.shape, np.nan), np.zeros(cells.shape, np.int8)
        for sheet, inside, positions in self._by_sheet(cells):
            values[inside], kinds[inside] = sheet.numbers(positions, missing)
        for code in {as_number(text) for text in missing}:
            if code is not None:  # -99.9 is a little off once it has been stored in four bytes
                tolerance = 1e-6 * abs(code) if code % 1 else 0
                values[(np.abs(values - code) <= tolerance) & (kinds == EXACT)] = np.nan
        if (endless := np.abs(values) > LARGEST).any():
            values[endless], kinds[endless] = np.nan, NOT_A_NUMBER
        return values, kinds

    def known(self, cells: np.ndarray, missing: Collection[str]) -> np.ndarray:
        """Which cells hold a number or a text that is not missing."""
        values, kinds = self.numbers(cells, missing)
        return ~np.isnan(values) | (kinds >= NOT_A_NUMBER)

    def differing(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Which pairs of cells disagree, as numbers (to the digits that exports keep) and as text."""
        (one, one_kind), (other, other_kind) = self.numbers(first), self.numbers(second)
        differ = ~(np.isclose(one, other, rtol=1e-6, atol=0) & (one_kind == other_kind))
        codes, texts = self.labels(np.stack([first[differ], second[differ]]))
        meanings = np.array([meaning(_MIDNIGHT.sub("", text)) for text in texts], object)
        differ[differ] = meanings[codes[0]] != meanings[codes[1]]
        return differ

    def checked_numbers(
        self, cells: np.ndarray, missing: Collection[str], ledger: Ledger
    ) -> tuple[np.ndarray, np.ndarray]:
        """Values and bounds."""
        values, kinds = self.numbers(cells, missing)
        if (wrong := kinds >= NOT_A_NUMBER).any():
            remedy = "Correct it, or list it under `missing:`."
            self.refuse(cells, kinds == NOT_A_NUMBER, f"is not a finite number. {remedy}", ledger)
            remedy = 'Give this file `decimal: "."` or `decimal: ","` under `data:`.'
            self.refuse(cells, kinds == AMBIGUOUS, f"could hold decimals or thousands. {remedy}", ledger)
            kinds[wrong] = EXACT
        return values, kinds

    def origin(self, cell: int) -> tuple[Sheet, str, int]:
        """The sheet, the column's name and the row's index there."""
        sheet, _, (position,) = next(self._by_sheet(np.array([cell])))
        column, row = divmod(int(position), len(sheet.rows))
        return sheet, sheet.names[column], row

    def place(self, cells: np.ndarray) -> str:
        """The files, columns and rows of some cells."""
        rows: dict[str, list[int]] = {}
        for sheet, _, positions in self._by_sheet(cells):
            for column, row in map(sheet.place, np.unique(positions).tolist()):
                rows.setdefault(column, []).append(row)
        places = [f"{column}, row{'s' * (len(at) > 1)} {listing(at, 5)}" for column, at in rows.items()]
        return ("; ".join(places[:2]) or self.label) + (" and elsewhere" if places[2:] else "")

    def refuse(self, cells: np.ndarray, wrong: np.ndarray, complaint: str, ledger: Ledger) -> None:
        """One problem for each column of `cells` that has wrong ones."""
        cells, wrong = np.atleast_2d(cells, wrong)
        for column in np.flatnonzero(wrong.any(axis=1)):
            if ledger.full:
                ledger.untold += 1
                continue
            found = np.sort(cells[column, wrong[column]])
            ledger.refuse(f"{self.place(found)}: {quoted(dict.fromkeys(self.texts(found)), 5)} {complaint}")
