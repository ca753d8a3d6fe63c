"""What a draft adds to its wide blocks: normalising, batches, annotations and gene sets."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from ctibp.data.draft.doubts import Randomized
from ctibp.data.draft.entry import Entry
from ctibp.data.draft.layout import Layout
from ctibp.data.draft.proposals import Proposal
from ctibp.data.omics.batches import confounding, named_like_batches, read_batches, shifts
from ctibp.data.omics.counts import SAMPLED_GENES, depth_ratio, depths_if_raw
from ctibp.data.omics.genes import SYMBOL_NAMES, read_gene_sets, read_symbols
from ctibp.data.omics.types import Batches
from ctibp.data.read.needs import NUMERIC
from ctibp.data.types import Column, Measurements
from ctibp.errors import InputError
from ctibp.settings.files import Annotation, SideFile, Variants
from ctibp.settings.section import UNDECIDED
from ctibp.text import counted, fold

_MOST_PATIENTS = 1000  # in whom a batch's effect is looked for


def with_omics(layout: Layout, trial: Randomized, proposals: list[Proposal]) -> list[Proposal]:
    for entry in (each for each in layout.entries if each.usable and "variants" in each.options):
        proposals = _with_variants(layout, entry, proposals)
    blocks = [each for each in proposals if each.is_block and each.settings["type"] in NUMERIC]
    batches = read_batches(layout.table, named_like_batches(layout.table) if blocks else [], ())
    for block in blocks:
        sampled = block.indexes[:: max(1, len(block.indexes) // SAMPLED_GENES)]
        values = _normalised(block, layout.table.numbers(layout.table.cells[sampled])[0].T)
        _adjust(block, values, {name: batches[name] for name in _batches_of(layout, block, list(batches))}, trial)
        _find_genes(layout, block)
    for proposal in (each for each in proposals if each.name in batches):
        proposal.doubt = "describes the assay, not the patient"
    return proposals


def _with_variants(layout: Layout, entry: Entry, proposals: list[Proposal]) -> list[Proposal]:
    prefix, names, burden = entry.options["prefix"], layout.table.names, Variants.model_fields["burden"].default
    genes = [index for index, name in enumerate(names) if name.startswith(prefix) and name != burden]
    note = f"{counted(len(genes), 'gene')} with enough carriers"
    own = [Proposal(f"{prefix}*", genes, {"type": "categorical"}, note, is_block=True)] if genes else []
    own.append(Proposal(burden, layout.table.find(burden), {"type": "count"}))
    return [each for each in proposals if not each.name.startswith(prefix) and each.name != burden] + own


def _normalised(block: Proposal, values: np.ndarray) -> np.ndarray:
    """Declares raw counts as such, and returns the values without their depth."""
    if (sizes := depths_if_raw(values)) is None:
        return values
    block.settings |= {"type": "count", "normalise": "library_size"}
    block.note += f"; raw counts, whose depth varies {depth_ratio(sizes):.1f}-fold"
    return values / np.exp(sizes)[:, None]


def _batches_of(layout: Layout, block: Proposal, names: list[str]) -> list[str]:
    """A batch in a file of measurements is of those alone."""
    assays = {entry.sheet.label for entry in layout.entries if "long" in entry.options}
    files = {name: _file_of(layout, layout.table.find(name)[0]) for name in names}
    own = [name for name, file in files.items() if file == _file_of(layout, block.indexes[0])]
    return own or [name for name, file in files.items() if file not in assays]


def _adjust(block: Proposal, values: np.ndarray, batches: Batches, trial: Randomized) -> None:
    """A name is not enough. Adjusting for what follows the arm could hide samples that were taken on treatment."""
    chosen = []
    for name, labels in batches.items():
        if not shifts(values[:_MOST_PATIENTS], labels[:_MOST_PATIENTS]):
            block.note += f"; not adjusted for {name}, by which it does not plainly differ"
        elif fault := confounding(labels[trial.rows], trial.arms, trial.endpoints):
            block.note += f"; it differs by {name}, which {fault}: adjust only if that is an assay's batch"
            chosen.append(UNDECIDED)
        else:
            block.note += f"; it differs by {name}: check that this is an assay's batch"
            chosen.append(name)
    if chosen:
        block.settings["adjust_for"] = chosen if len(chosen) > 1 else chosen[0]


def _find_genes(layout: Layout, block: Proposal) -> None:
    names, symbols = [layout.table.names[index] for index in block.indexes], dict[str, list[str]]()
    for options in _annotations(layout, block):
        with suppress(InputError):
            symbols = read_symbols(layout.reading.files, Annotation(**options), block.name, names)
            block.settings["annotation"] = options
            _note_use(layout, options["path"], f"the annotation of {block.name}")
            break
    if layout.gene_sets:
        try:
            gmt = [SideFile(path=path) for path in layout.gene_sets]
            read_gene_sets(layout.reading.files, gmt, block.name, _varying(names), symbols)
            block.settings["gene_sets"] = layout.gene_sets if len(gmt) > 1 else layout.gene_sets[0]
        except InputError as error:
            block.note += f"; {error.problems[0]}"


def _note_use(layout: Layout, path: str, use: str) -> None:
    for entry in layout.entries:
        if not entry.usable and entry.options["path"] == path:
            entry.notes[:] = [use]


def _annotations(layout: Layout, block: Proposal) -> list[dict[str, Any]]:
    """Tables that join no patients, and then the block's own file."""
    spare = [(entry, entry.sheet.names[0]) for entry in layout.entries if not entry.usable]
    own = [
        (entry, entry.options.get("transpose") or entry.options.get("long", {}).get("name"))
        for entry in layout.entries
        if entry.sheet.label == _file_of(layout, block.indexes[0])
    ]
    return [
        {key: entry.options[key] for key in ("path", "sheet") if key in entry.options} | {"id": ids, "symbol": symbol}
        for entry, ids in (*spare, *own)
        if isinstance(ids, str) and (symbol := _symbol_column(entry, ids))
    ]


def _symbol_column(entry: Entry, ids: str) -> str | None:
    """A GCT's Description may be a symbol, a sentence, "na" or the id again."""
    for name in entry.named(list(map(fold, SYMBOL_NAMES))):
        texts = entry.values(name).keys()
        if len(texts - entry.values(ids).keys()) > 10 and np.mean([" " in text for text in texts]) < 0.5:
            return name
    return None


def _file_of(layout: Layout, column: int) -> str:
    cell = int(layout.table.cells[column].max())
    return layout.table.origin(cell)[0].label if cell >= 0 else ""


def _varying(names: Sequence[str]) -> Measurements:
    """Stand-ins, since only their names matter."""
    values = np.repeat([[0.0], [1.0]], len(names), axis=1)
    return Measurements(tuple(Column(name, "real") for name in names), values, np.zeros(values.shape, np.int8))
