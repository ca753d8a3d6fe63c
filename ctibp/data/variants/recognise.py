"""Whether a file lists carriers alone."""

import re

from ctibp.data.read.ledger import Ledger
from ctibp.data.read.table import Table
from ctibp.data.variants.calls import ABOUT_THE_VARIANT, Says, verdict_of
from ctibp.settings.files import Long
from ctibp.text import fold

GENE_COLUMN = re.compile(
    r"(hugo|hgnc)?[_ .]?(gene)?[_ .]?symbol|hgnc(_id)?|gene([_ .]?(name|id|affected|refgene\w*|ensgene))?"
)
_VARIANT = re.compile(r"(?!un|no).*mut.*|.*truncat.*|[pc]\..+|[a-z]\d+([a-z*]|fs.*)")
_NORMAL = re.compile(r"(.* )?(wild.*|not? .*|neg.*|absent)|normal|ref")
_SPARSE = 0.5  # share of a long file's grid that is filled


def lists_variants(table: Table, ids: list[str], name: str, value: str) -> bool:
    """Whether rows stand for carriers alone, so that a patient without one may well be wild type."""
    if not GENE_COLUMN.fullmatch(fold(name)) and not any(ABOUT_THE_VARIANT.fullmatch(fold(x)) for x in (name, value)):
        return False
    values = list(map(fold, table.labels(table.column(value, "long.value"))[1][1:]))
    if any(verdict_of(text) in (Says.WILD_TYPE, Says.NO) or _NORMAL.fullmatch(text) for text in values):
        return False
    if len(values) == 1 or sum(map(_is_variant, values)) > len(values) / 2:
        return True
    genes = table.texts(table.column(name, "long.name"))
    filled = len(set(zip(ids, genes, strict=True))) / (len(set(ids)) * len(set(genes)))
    return filled < _SPARSE and any(map(ABOUT_THE_VARIANT.fullmatch, table.folded))


def _is_variant(text: str) -> bool:
    return verdict_of(text) in (Says.ALTERING, Says.SILENT) or bool(_VARIANT.fullmatch(text))


def refuse_variant_list(table: Table, ids: list[str], long: Long, ledger: Ledger) -> None:
    if not long.absent and lists_variants(table, ids, long.name[0], long.value[0]):
        ledger.refuse(
            f"{table.label} lists variants, so `long` would make wild type missing and test carriers alone. In its "
            f"place give `variants: {{gene: {long.name[0]}, sequenced: ...}}`, with a list of who was sequenced, `all` "
            "or `listed`. If a patient without a row truly is unknown, give `long` the `absent: missing`."
        )
