"""What each row says: a variant that counts, a silent one, wild type, or a test without a result.

Laboratories and annotators name their columns freely, so a class is known by its terms, in whichever column.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np

from ctibp.data.read.codes import NOT_KNOWN, is_missing
from ctibp.data.read.ledger import Ledger
from ctibp.data.read.numerals import MISSING
from ctibp.data.read.table import Table
from ctibp.text import fold, listing, shorten

# Columns, by their folded names.
MAF_CLASS, _MAF_STATUS = "variant_classification", "mutation_status"
_RESULT = re.compile(
    r"((mut(ation)?|variant|alteration|gene|test|assay)[_ .]?)?(result|call|detected|present|found)"
    r"|(mut(ation)?|variant|alteration|gene)[_ .]?status|mutation|mutated|variant|alteration|..orres|..stresc|avalc"
)
ABOUT_THE_VARIANT = re.compile(
    r"(variant|hgvs|mutation|alteration|(exonic)?func\.|validation_status).*|.*(consequence|effect|change)(_type)?"
    r"|(t(umou?r)?_)?v?af|filter|impact"
)
_NAMES_THE_VARIANT = re.compile(  # unlike its zygosity, or whether a database or the germline has it
    r"(variant|mutation|alteration)[_ .]?(type|class.*|name|desc.*|status)|hgvs.*|validation_status"
    r"|.*(consequence|effect|change)(_type)?"
)
_PERHAPS_A_RESULT = re.compile("status|value|flag")
_MOST_TERMS = 1000  # distinct texts; a column with more, and no telling name, holds positions or the like

# Terms, with spaces for underscores: MAF's classes, the Sequence Ontology's as VEP and SnpEff write them, ANNOVAR's.
_ENDING = r"( ?(variant|mutation|snv|coding))?"
_SILENT = re.compile(
    r"(silent|synonymous|(start|stop) retained|intron(ic)?|igr|int(er|ra)genic( region)?|lincrna|ncrna( .*)?"
    r"|[35](' ?| prime )(utr|flank).*|utr ?[35]( prime)?|(up|down)stream( gene)?|mature mirna|exon variant"
    r"|splice (region|donor region|donor 5th base|polypyrimidine tract)|non ?coding( transcript)?( exon)?"
    rf"|nmd transcript|regulatory region|tf binding site){_ENDING}"
    r"|p\.\(?([a-z]*\d*=|(?P<residue>[a-z]+)\d+(?P=residue))\)?"
)
_ALTERING = re.compile(
    r"(missense|nonsense|nonstop|non ?synonymous|(non)?frame ?shift( .*)?|.*in ?frame( .*)?|protein altering"
    rf"|splic(e|ing)( (site|donor|acceptor).*)?|(stop|start) ?(gain(ed)?|los[st])|translation start site){_ENDING}"
)
_WILD_TYPE = re.compile(
    r"(\S+ ){0,3}(wild ?type|no(t|ne) (detected|found|identified|present))( \S+){0,3}|neg(ative)?( \S+){0,3}"
    r"|no( \S+){0,2} (mutation|variant|alteration)s?( \S+){0,2}|(un|no[nt] ?)(detected|mutated|mutant)"
    r"|wt(/wt)?|loh|redacted"
)
_NO = re.compile(r"no?|0(\.0+)?|f(alse)?|none|absent|normal|ref(erence)?|0/0")
_DENIAL = re.compile(
    r"\b(not?|non ?amplified|neg(ative)?|wt|wild\w*|absent|undetect\w+|unamplified|below|coverage"
    r"|fail\w*|cancel\w*|reject\w*|unable|insufficient)\b|^\./\.$"
)


class Says(IntEnum):
    OTHER, BLANK, SILENT, ALTERING, WILD_TYPE, NO, UNKNOWN, DENIAL = range(8)


def verdict_of(text: str) -> Says:
    """A cell may list several terms, as in `splice_region_variant&intron_variant`."""
    if (text := fold(text)) in MISSING:
        return Says.BLANK
    if NOT_KNOWN.fullmatch(text):
        return Says.UNKNOWN
    terms = re.split(r" ?[,;&+] ?", re.sub("[_-]", " ", text))
    for verdict, pattern in ((Says.SILENT, _SILENT), (Says.WILD_TYPE, _WILD_TYPE), (Says.NO, _NO)):
        if all(map(pattern.fullmatch, terms)):
            return verdict
    if any(_ALTERING.fullmatch(term) and not _SILENT.fullmatch(term) for term in terms):
        return Says.ALTERING
    return Says.DENIAL if any(map(_DENIAL.search, terms)) else Says.OTHER


@dataclass(frozen=True)
class Calls:
    """Masks are over the table's rows, and by the column that says so."""

    table: Table
    results: list[str] | None  # the columns that the pipeline file names as such
    spared: Collection[int]  # the columns of ids and genes
    missing: Sequence[str]

    def describes_the_variant(self, name: str) -> bool:
        """And not the sample."""
        return self._is_result(name) or bool(ABOUT_THE_VARIANT.fullmatch(fold(name))) or self.is_class(name)

    def is_class(self, name: str) -> bool:
        own = [verdicts for column, verdicts in self._verdicts.items() if fold(column) == fold(name)]
        return fold(name) == MAF_CLASS or bool(np.isin(own, (Says.SILENT, Says.ALTERING)).any())

    def silent(self) -> dict[str, np.ndarray]:
        """A MAF's own class decides. Elsewhere, one column's missense outranks another's intron."""
        undecided = ~self._altering
        found = {name: (verdicts == Says.SILENT) & undecided for name, verdicts in self._verdicts.items()}
        for name in (name for name in found if fold(name) == MAF_CLASS):
            own = self._verdicts[name]
            found = {other: rows & (own == Says.BLANK) for other, rows in found.items()}
            found[name] = (own == Says.SILENT) | (self.table.match(self.table.column(name, ""), ["RNA"]) == 0)
        return found

    def wild_type(self) -> dict[str, np.ndarray]:
        return {
            name: (verdicts == Says.WILD_TYPE) | ((verdicts == Says.NO) & self._is_result(name))
            for name, verdicts in self._verdicts.items()
            if self._is_result(name)
            or _NAMES_THE_VARIANT.fullmatch(fold(name))
            or (fold(name) == "status" and self.results is None)
        }

    def unknown(self, of_a_gene: np.ndarray) -> dict[str, np.ndarray]:
        """In a MAF, `Mutation_Status` only says whether a variant is known to be somatic."""
        found = {}
        for name in filter(self._is_result, self._verdicts):
            is_status = fold(name) == _MAF_STATUS
            if not (is_status and MAF_CLASS in self.table.folded):
                blank = (self._verdicts[name] == Says.BLANK) & of_a_gene & ~self._altering & (not is_status)
                found[name] = blank | (self._verdicts[name] == Says.UNKNOWN)
        return found

    def refuse_unclear(self, counted: np.ndarray, ledger: Ledger) -> None:
        """`Negative` may be the result of this gene's test, or the patient's receptor status."""
        others = listing([shorten(name) for name in self._verdicts if self._is_result(name)])
        for name, verdicts in self._verdicts.items() if self.results is None else ():
            perhaps = (verdicts == Says.NO) & bool(_PERHAPS_A_RESULT.fullmatch(fold(name)))
            complaint = (
                f"may mean that no variant was found. If so, give `variants` the `result: {shorten(name)}`; "
                f"if it is about something else, `result: [{others}]`."
            )
            unclear = counted & (perhaps | (verdicts == Says.WILD_TYPE))
            self.table.refuse(self._cells(name), unclear, complaint, ledger)

    def refuse_denials(self, counted: np.ndarray, vouched: Collection[str], ledger: Ledger) -> None:
        """A result such as `Not amplified` or `QC fail`, unless `where` lists those that count in its column."""
        for name in filter(self._is_result, self._verdicts):
            complaint = (
                "does not look like a variant. If it is wild type, leave it out with `where: "
                f"{{{shorten(name)}: {{not: [...]}}}}`; if the test gave no result, list it under `missing:`; "
                "if it is a variant, list the results that count under `where`."
            )
            if fold(name) not in map(fold, vouched):
                self.table.refuse(self._cells(name), counted & (self._verdicts[name] == Says.DENIAL), complaint, ledger)

    def _cells(self, name: str) -> np.ndarray:
        return self.table.cells[self.table.find(name)[-1]]

    def _is_result(self, name: str) -> bool:
        if self.results is None:
            return bool(_RESULT.fullmatch(fold(name)))
        return fold(name) in map(fold, self.results)

    @cached_property
    def _altering(self) -> np.ndarray:
        return np.any([verdicts == Says.ALTERING for verdicts in self._verdicts.values()], axis=0)

    @cached_property
    def _verdicts(self) -> dict[str, np.ndarray]:
        found = {}
        for index, name in enumerate(self.table.names):
            cells = self.table.cells[index]
            telling = self._is_result(name) or ABOUT_THE_VARIANT.fullmatch(fold(name))
            if index not in self.spared and (telling or self.table.sheets[0].distinct(cells) <= _MOST_TERMS):
                codes, texts = self.table.labels(cells)
                verdicts = np.array(list(map(verdict_of, texts)), np.int8)
                verdicts[np.isin(verdicts, (Says.OTHER, Says.DENIAL)) & is_missing(texts, self.missing)] = Says.UNKNOWN
                found[name] = verdicts[codes]
        return found
