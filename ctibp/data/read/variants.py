"""A file with a row for each variant, as a table with a column for each gene and one for the burden."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np
import pyarrow as pa

from ctibp.data.limits import check_shape
from ctibp.data.read.codes import is_missing
from ctibp.data.read.formats import EXCEL, PARQUET, SAS, extension_of
from ctibp.data.read.ledger import Ledger
from ctibp.data.read.needs import Needs, final_names
from ctibp.data.read.samples import SAMPLE_NAMES, Owners
from ctibp.data.read.sheet import Sheet
from ctibp.data.read.side_files import side_table, side_text, texts_of
from ctibp.data.read.table import Table
from ctibp.errors import InputError
from ctibp.settings.files import VARIANT_CALLS, VARIANT_CLASSES, Long, Sequenced, Variants
from ctibp.text import counted, fold, quoted, shorten

# What leaves the protein as it is: MAF's classes, the Sequence Ontology's terms for them, and ANNOVAR's.
_SILENT = re.compile(
    r"silent|intron|igr|rna|lincrna|[35]'(utr|flank)|splice_region|synonymous([ _]snv)?|intergenic_region"
    r"|(synonymous|(start|stop)_retained|intron|intergenic|[35]_prime_utr|(up|down)stream_gene|mature_mirna"
    r"|splice_(region|donor_region|donor_5th_base|polypyrimidine_tract)|non_coding_transcript(_exon)?"
    r"|nmd_transcript|regulatory_region|tf_binding_site)_variant"
)
_NONE_FOUND = re.compile(r"wild[ _-]?type|wt|negative|not[ _](detected|mutated)|no[ _](mutation|variant)( detected)?")
GENE_COLUMN = re.compile(r"hugo_symbol|(gene|hgnc)([_ .]?(name|symbol|id))?|symbol")
VARIANT_COLUMN = re.compile(r"variant.*|hgvs.*|mutation.*|alteration.*|consequence|(t(umou?r)?_)?v?af|.*_change")
_VARIANT = re.compile(
    r".*(mut|missense|nonsense|synonymous|stop_?gain|frame_?shift|splice|truncat).*|[pc]\..+|[a-z]\d+([a-z*]|fs.*)"
)
_WILD_TYPE = re.compile(r".*(wild|not? |non[- ]?mut|unmut|neg|absent).*|wt|no?|0|false|none|normal|ref")
CASE_LIST = re.compile(r"^case_list_ids:(.*)$", re.MULTILINE)  # cBioPortal's cases_sequenced.txt
_NO, _YES = 0, 1  # places among the cells' texts, which the burdens follow
_SPARSE = 0.5  # share of a long file's grid that is filled


def by_gene(
    table: Table, samples: list[str], owners: Owners, needs: Needs, ledger: Ledger
) -> tuple[Table, list[str], np.ndarray | None]:
    """The table, its patients, and the cells of any other patient if all were sequenced."""
    source, options = owners.source, owners.source.variants
    assert options and options.sequenced
    patients, rows = _sequenced_patients(table, samples, options.sequenced, owners, ledger)
    genes = _genes(table, options)
    harmless = _silent(table, owners, ledger) | _none_found(table, owners, ledger)
    counted_rows = (rows >= 0) & (genes != "") & ~harmless
    names = np.array(final_names(source, genes.tolist()), object)
    carried = set(zip(names[counted_rows].tolist(), rows[counted_rows].tolist(), strict=True))
    known = ledger.genes.get(source.prefix, [])
    kept = _kept(carried, set(names[genes != ""]), owners.counts(patients), options, needs, known)
    ledger.genes[source.prefix] = kept
    check_shape(table.label, len(patients), len(kept))
    burden = np.bincount(rows[counted_rows], minlength=len(patients))
    cells = np.vstack([_grid(carried, kept, len(patients)), _YES + 1 + burden]).astype(np.int32)
    text = f"{table.label}: {counted(len(kept), 'gene')} got a column; others have under {options.least} carriers."
    ledger.remark("variants", "", text)
    everyone = options.sequenced.keyword == "all" and not owners.listed
    absent = np.r_[np.full(len(kept), _NO), _YES + 1] if everyone else None
    return Table((_sheet(table, burden),), [*kept, options.burden], cells), patients, absent


def _sequenced_patients(
    table: Table, samples: list[str], sequenced: Sequenced, owners: Owners, ledger: Ledger
) -> tuple[list[str], np.ndarray]:
    """And each row's place among them, or -1."""
    if sequenced.keyword:
        listed = [*samples, *(owners.listed if sequenced.keyword == "all" else ())]
    else:
        listed = _list_of(sequenced, owners)
        _check_list(table.label, samples, listed, sequenced, ledger)
    owner = dict(zip(map(fold, listed), owners.of(listed), strict=True))
    patients = {fold(patient): patient for patient in owner.values() if patient}
    places = {key: place for place, key in enumerate(patients)}
    rows = {sample: places.get(fold(owner.get(fold(sample), "")), -1) for sample in set(samples)}
    return list(patients.values()), np.array([rows[sample] for sample in samples])


def _list_of(file: Sequenced, owners: Owners) -> list[str]:
    if not file.where and not file.column and extension_of(owners.files.locate(file)) not in (*EXCEL, *PARQUET, *SAS):
        text = side_text(owners.files, file)
        if found := CASE_LIST.search(text):
            return found[1].split()
        if not re.search(r"[,;\t]", text):  # bare ids, perhaps under a heading
            ids = [line.strip('" ') for line in text.splitlines() if line.strip()]
            return [each for each in ids if fold(each) not in map(fold, _id_names(owners))]
    table = side_table(owners.files, file, [file.column] if file.column else _id_names(owners))
    return list(filter(None, texts_of(table, file.column, _id_names(owners), "sequenced.column")))


def _id_names(owners: Owners) -> list[str]:
    own = [owners.source.patient or owners.patient]
    return [*own, *SAMPLE_NAMES, owners.patient] if owners.source.samples else [*own, owners.patient, *SAMPLE_NAMES]


def _check_list(label: str, samples: list[str], listed: list[str], file: Sequenced, ledger: Ledger) -> None:
    unlisted = set(map(fold, samples)) - set(map(fold, listed))
    if len(unlisted) == len(set(map(fold, samples))):
        raise InputError(
            f"{file.path} lists {quoted(listed, 3)} as sequenced, but the variants of {label} are of "
            f"{quoted(dict.fromkeys(samples), 3)}. Give `sequenced` the `column` with the same ids."
        )
    bare = {fold(each).lstrip("0"): each for each in listed}
    if twin := next((each for each in sorted(unlisted) if each.lstrip("0") in bare), None):
        raise InputError(
            f"{label} has the sample '{shorten(twin)}' where {file.path} has '{shorten(bare[twin.lstrip('0')])}'. "
            "Ids are text: restore the leading zeros, which spreadsheets drop."
        )
    if unlisted:
        text = f"{label} has variants of {counted(len(unlisted), 'sample')} not listed as sequenced, left unused."
        ledger.remark("variants", "", text)


def _genes(table: Table, options: Variants) -> np.ndarray:
    """Each row's gene in one spelling. A row without one only says that its sample was sequenced."""
    codes, texts = table.labels(table.column(options.gene, "variants.gene"))
    spelled = {fold(text): text for text in sorted(texts, reverse=True)}
    genes = np.array([spelled[fold(text)] for text in texts], object)
    return np.where(is_missing(texts, ["Unknown"]), "", genes)[codes]


def _silent(table: Table, owners: Owners, ledger: Ledger) -> np.ndarray:
    """A `where` on the class takes the place of this rule."""
    classes = list(filter(table.find, VARIANT_CLASSES))
    if not classes or set(map(fold, classes)) & set(map(fold, owners.source.where)):
        return np.zeros(table.cells.shape[1], bool)
    silent = _says_only(table, classes[0], _SILENT)
    if silent.any():
        text = f"{table.label}: {counted(silent.sum(), 'silent or non-coding variant')} did not count."
        ledger.remark("variants", "", text)
    return silent


def _none_found(table: Table, owners: Owners, ledger: Ledger) -> np.ndarray:
    """Some laboratories give a row to each gene that they tested."""
    wild = np.zeros(table.cells.shape[1], bool)
    for name in filter(table.find, (*VARIANT_CLASSES, *VARIANT_CALLS)):
        if fold(name) not in map(fold, owners.source.where):
            wild |= _says_only(table, name, _NONE_FOUND)
    if wild.any():
        ledger.remark("variants", "", f"{table.label}: {counted(wild.sum(), 'row')} of wild type did not count.")
    return wild


def _says_only(table: Table, name: str, terms: re.Pattern[str]) -> np.ndarray:
    """A cell may list several terms, as in `splice_region_variant&intron_variant`."""
    codes, texts = table.labels(table.column(name, "variants"))
    return np.array([all(map(terms.fullmatch, re.split(r" ?[,;&] ?", fold(text)))) for text in texts])[codes]


def _kept(
    carried: set[tuple[str, int]], seen: set[str], counts: np.ndarray, options: Variants, needs: Needs, known: list[str]
) -> list[str]:
    """The genes with enough carriers, those that the pipeline file names, and those that a finished run had."""
    carriers = Counter(name for name, row in carried if counts[row])
    wanted = [name for name in seen if carriers[name] >= options.least or needs.read.names(name)]
    return sorted({fold(name): name for name in (*wanted, *known)}.values())


def _grid(carried: set[tuple[str, int]], kept: list[str], patients: int) -> np.ndarray:
    places, grid = {fold(name): place for place, name in enumerate(kept)}, np.full((len(kept), patients), _NO)
    for name, row in carried:
        if (place := places.get(fold(name))) is not None:
            grid[place, row] = _YES
    return grid


def _sheet(table: Table, burden: np.ndarray) -> Sheet:
    texts = ["no", "yes", *map(str, range(burden.max(initial=0) + 1))]
    rows = np.arange(1, len(texts) + 1)
    return replace(table.sheets[0], header=["variants"], rows=rows, texts=pa.array(texts), stored=None, comments=())


def lists_variants(table: Table, ids: list[str], name: str, value: str) -> bool:
    """Whether rows stand for carriers alone, so that a patient without one may well be wild type."""
    genes = table.texts(table.column(name, "long.name"))
    values = list(map(fold, table.labels(table.column(value, "long.value"))[1][1:]))
    of_genes = bool(GENE_COLUMN.fullmatch(fold(name)))
    if not of_genes and not any(map(VARIANT_COLUMN.fullmatch, map(fold, (name, value)))):
        return False
    if values and np.mean([bool(_VARIANT.fullmatch(text)) for text in values]) > 0.5:
        return not any(map(_WILD_TYPE.fullmatch, values))
    sparse = len(set(zip(ids, genes, strict=True))) < _SPARSE * len(set(ids)) * len(set(genes))
    described = any(map(VARIANT_COLUMN.fullmatch, table.folded)) or len(values) == 1
    return (sparse or len(values) == 1) and described and not any(map(_WILD_TYPE.fullmatch, values))


def refuse_variant_list(table: Table, ids: list[str], long: Long, ledger: Ledger) -> None:
    if not long.absent and lists_variants(table, ids, long.name[0], long.value[0]):
        ledger.refuse(
            f"{table.label} lists variants, so `long` would make wild type missing and test carriers alone. In its "
            f"place give `variants: {{gene: {long.name[0]}, sequenced: ...}}`, with a list of who was sequenced, `all` "
            "or `listed`. If a patient without a row truly is unknown, give `long` the `absent: missing`."
        )
