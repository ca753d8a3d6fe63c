"""Drafts of variant lists."""

from collections.abc import Sequence

from ctibp.data.draft.entry import Entry, texts_in
from ctibp.data.variants.calls import ABOUT_THE_VARIANT, MAF_CLASS
from ctibp.data.variants.recognise import GENE_COLUMN, lists_variants
from ctibp.settings.section import UNDECIDED


def as_variants(entry: Entry, key: str, case_lists: Sequence[str]) -> bool:
    """Whether it is such a list. Only a case list says who was sequenced."""
    gene = entry.first_named(["hugo_symbol", GENE_COLUMN.pattern])
    described = entry.named([MAF_CLASS, ABOUT_THE_VARIANT.pattern, "result|value|status"])
    if not gene or not lists_variants(entry.table, texts_in(entry.table, key), gene, next(iter(described), gene)):
        return False
    entry.options |= {"variants": {"gene": gene, "sequenced": next(iter(case_lists), "listed")}}
    entry.options["prefix"] = entry.prefix_for([])
    if len(case_lists) != 1:
        entry.open["variants"] = {"gene": gene, "sequenced": UNDECIDED}
        entry.notes.append("only the sequenced can be wild type: give a file of their ids, `all`, or `listed` here")
    return True
