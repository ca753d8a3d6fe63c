"""The genes that a glob's columns stand for, and the sets that hold them."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ctibp.data.omics.types import GeneSets
from ctibp.data.read.codes import is_missing
from ctibp.data.read.labels import told_apart
from ctibp.data.read.side_files import side_table, side_text, texts_of
from ctibp.data.types import Column, Measurements
from ctibp.errors import InputError
from ctibp.settings.files import Annotation, Files, SideFile
from ctibp.text import fold, quoted, shorten, tidy

SMALLEST_SET, MOST_SETS = 5, 50_000
SYMBOL_NAMES = (
    "Gene Symbol",
    "gene_symbol",
    "symbol",
    "Hugo_Symbol",
    "hgnc_symbol",
    "gene_name",
    "Assay",
    "Description",
)
_VERSIONED = re.compile(r"ens[a-z]*\d+\.\d+")  # ENSG00000141510.17
_REPEAT = re.compile(r" \(\d+\)$")  # TP53 (2)


def gene_ids(glob: str, names: Sequence[str]) -> list[str]:
    """Folded, and without the glob's own text at either end."""
    start, *_, end = re.split(r"[*?]", fold(glob))
    return [_bare(_REPEAT.sub("", fold(name)).removeprefix(start).removesuffix(end)) for name in names]


def read_symbols(files: Files, file: Annotation, glob: str, names: Sequence[str]) -> dict[str, list[str]]:
    """By column, its genes: a probe may have several."""
    table = side_table(files, file, [file.symbol] if file.symbol else SYMBOL_NAMES)
    ids = texts_of(table, file.id, table.names[:1], "annotation.id")
    symbols = texts_of(table, file.symbol, SYMBOL_NAMES, "annotation.symbol")
    known = {
        _bare(fold(id_)): [part.strip() for part in symbol.split("///")]
        for id_, symbol, absent in zip(ids, symbols, is_missing(symbols, ["---"]), strict=True)
        if not absent
    }
    own = zip(names, gene_ids(glob, names), strict=True)
    if found := {name: genes for name, id_ in own if (genes := known.get(id_) or known.get(_bare(fold(name))))}:
        return found
    raise InputError(
        f"{file.path} has the ids {quoted(ids, 3)}, but '{glob}' has {quoted(names, 3)}. Give `annotation` the `id` "
        "column that matches them, without the glob's prefix."
    )


def labelled(columns: Sequence[Column], symbols: dict[str, list[str]]) -> tuple[Column, ...]:
    return told_apart(
        [replace(each, label=symbols[each.name][0]) if each.name in symbols else each for each in columns]
    )


def read_gene_sets(
    files: Files, gmt: Sequence[SideFile], glob: str, cells: Measurements, symbols: dict[str, list[str]]
) -> GeneSets:
    sets = {name: genes for file in gmt for name, genes in _read_gmt(files, file).items()}
    if len(sets) > MOST_SETS:
        raise InputError(f"`gene_sets` of '{glob}' has more than the limit of {MOST_SETS:,} sets. Keep fewer.")
    known = np.isfinite(cells.values).sum(axis=0).clip(1)
    centres = np.nansum(cells.values, axis=0) / known
    spreads = np.sqrt(np.nansum((cells.values - centres) ** 2, axis=0) / known)
    names = cells.names
    standing = _standing_for(glob, names, symbols, np.where(spreads > 1e-9, centres, np.nan))
    chosen = sorted(set(standing.values()))
    places = {gene: place for gene, place in zip(standing, np.searchsorted(chosen, [*standing.values()]), strict=True)}
    members = {name: np.unique([places[gene] for gene in genes if gene in places]) for name, genes in sets.items()}
    members = {name: genes for name, genes in members.items() if SMALLEST_SET <= len(genes) <= len(chosen) / 2}
    if not members:
        theirs, ours = next(iter(sets.values())), [symbols.get(name, [name])[0] for name in names]
        raise InputError(
            f"No set in {gmt[0].path} has {SMALLEST_SET} or more of the genes of '{glob}', and at most half. The sets "
            f"have {quoted(theirs, 3)}, and the columns {quoted(ours, 3)}. Give the glob an `annotation` from ids to "
            "symbols."
        )
    return GeneSets(glob, tuple(names[index] for index in chosen), members, centres[chosen], spreads[chosen])


def _standing_for(glob: str, names: list[str], symbols: dict[str, list[str]], means: np.ndarray) -> dict[str, int]:
    """By symbol or id, its column. Of a gene's several probes, the one with the highest mean stands for it."""
    ids, standing = gene_ids(glob, names), dict[str, int]()
    for index in np.argsort(-means, kind="stable")[: np.isfinite(means).sum()].tolist():
        genes = [fold(symbol) for symbol in symbols.get(names[index], ())] or [ids[index]]
        if fresh := [gene for gene in genes if gene not in standing]:
            standing.update(
                {key: index for key in (*fresh, ids[index], _bare(fold(names[index]))) if key not in standing}
            )
    return standing


def _read_gmt(files: Files, file: SideFile) -> dict[str, list[str]]:
    """A line is a name, a description and the genes, between tabs."""
    sets: dict[str, list[str]] = {}
    for number, line in enumerate(side_text(files, file).splitlines(), 1):
        name, *rest = (cell.strip('"') for cell in line.split("\t"))
        if not line.strip() or line.startswith("#"):
            continue
        if not tidy(name) or not rest:
            raise InputError(
                f"{file.path}, line {number}: '{shorten(line)}' is no gene set. A GMT file has a name, a description "
                "and the genes on each line, between tabs."
            )
        sets.setdefault(tidy(name), []).extend(_bare(fold(gene)) for gene in rest[1:] if gene.strip())
    if not sets:
        raise InputError(f"{file.path} has no gene sets. Give `gene_sets` a GMT file.")
    return sets


def _bare(folded: str) -> str:
    return folded.partition(".")[0] if _VERSIONED.fullmatch(folded) else folded
