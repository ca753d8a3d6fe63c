"""New patients' files, each read as the run read the file that it stands for."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PureWindowsPath

import numpy as np

from ctibp.data.read.formats import EXCEL, TRANSPORT, extension_of, sheet_names
from ctibp.data.read.join import Joined, join_files, open_file, read_file, shaped
from ctibp.data.read.ledger import Ledger
from ctibp.data.read.needs import Needs, final_names
from ctibp.data.read.reading import PatientTable, Reading
from ctibp.data.read.samples import sample_pattern
from ctibp.data.read.sheet import Sheet
from ctibp.data.types import InputFile
from ctibp.settings.files import Files, Samples, Sequenced, Source, Variants
from ctibp.settings.load import load_files
from ctibp.settings.pipeline import Settings
from ctibp.text import fold


def read_as_the_run_did(
    path: Path, settings: Settings, marks: Sequence[str], ledger: Ledger
) -> tuple[Joined, list[str]]:
    """The joined files and the codes for a missing value. `marks` are the decimal marks of the run's files."""
    files = load_files(path) if path.suffix.lower() in (".yaml", ".yml") else Files(data=[Source(path=str(path))])
    missing = [*settings.missing, *files.missing]
    reading = Reading(files, files.patient or settings.patient, missing, Needs.of(settings), new_patients=True)
    return join_files(reading, ledger, _NewFileReader(files, settings, marks, ledger).read), missing


@dataclass(frozen=True)
class _NewFileReader:
    files: Files
    settings: Settings
    marks: Sequence[str]
    ledger: Ledger

    def read(self, source: Source, reading: Reading) -> tuple[PatientTable, InputFile]:
        if (order := self._model_of(source)) is None:
            return read_file(source, reading, self.ledger)
        model = self.settings.data[order]
        mark = model.decimal or "".join(self.marks[order : order + 1])
        inherited = {"encoding": model.encoding, "sheet": self._sheet(source, model)}
        source = source.model_copy(update={key: value for key, value in inherited.items() if not getattr(source, key)})
        reading = replace(
            reading,
            expected_mark=mark if mark in (".", ",") else "",
            repeats=any(endpoint.where for endpoint in self.settings.endpoints),
        )
        sheet, file = open_file(source, reading, model)
        return shaped(sheet, _shaped_like(source, model, sheet, reading), reading, self.ledger), file

    def _model_of(self, source: Source) -> int | None:
        """The run's file of the same name, or else of the same place in the list."""
        theirs, place = self.settings.data, [each is source for each in self.files.data].index(True)
        alike = [order for order, each in enumerate(theirs) if _stem(each) == _stem(source)]
        if alike and place not in alike:
            return alike[0]
        return place if alike or not place or len(self.files.data) == len(theirs) else None

    def _sheet(self, source: Source, model: Source) -> str | None:
        path = self.files.locate(source)
        if model.sheet and extension_of(path) in (*EXCEL, TRANSPORT):
            return next((name for name in sheet_names(path) if fold(name) == fold(model.sheet)), None)
        return None


def _shaped_like(source: Source, model: Source, sheet: Sheet, reading: Reading) -> Source:
    """With those of the model's options that it does not set itself, and that its header calls for."""
    header, update = set(map(fold, sheet.names)), dict[str, object]()

    def has(names: Iterable[str]) -> bool:
        return header >= set(map(fold, names))

    own_keys, keys = reading.key_names(source), reading.key_names(model)
    if not (source.patient or source.transpose or any(has([key]) for key in own_keys)):
        found = next((key for key in keys if has([key])), None)
        update |= {"transpose": model.transpose} if model.transpose else {"patient": found}
    if model.long and not source.long and has([*model.long.name, *model.long.value]):
        update |= {"long": model.long, "where": model.where | source.where}
    if model.summaries and not source.summaries and has(filter(None, model.named_columns)):
        update |= {"summaries": model.summaries, "where": model.where | source.where}
    if model.variants and not source.variants and has([model.variants.gene]):
        update |= {"variants": _for_new_patients(model.variants, model.samples), "where": model.where | source.where}
    if model.samples and not source.samples and _names_samples(sheet, model.samples):
        update["samples"] = model.samples
    if not source.rename and not source.prefix:
        if any(update.get(shape) or getattr(source, shape) for shape in ("long", "transpose", "summaries", "variants")):
            update |= {"rename": model.rename, "prefix": model.prefix}
        else:
            update["rename"] = _renaming(sheet.names, model, [*own_keys, *keys], reading.needs)
    return source.model_copy(update=update)


def _for_new_patients(variants: Variants, samples: Samples | None) -> Variants:
    """The trial's list of who was sequenced, or of its samples, says nothing of them."""
    keyword = variants.sequenced.keyword if variants.sequenced and not (samples and samples.path) else ""
    return variants.model_copy(update={"sequenced": Sequenced(path=keyword or "listed")})


def _names_samples(sheet: Sheet, samples: Samples) -> bool:
    """Whether the trial's pattern fits anything in the file, which may have the patients' own ids."""
    if not samples.match:
        return False
    first_rows = np.arange(len(sheet.names))[:, None] * len(sheet.rows) + np.arange(min(len(sheet.rows), 20))
    return any(map(sample_pattern(samples.match).fullmatch, [*sheet.names, *sheet.labels(first_rows.ravel())[1]]))


def _renaming(names: list[str], model: Source, keys: list[str], needs: Needs) -> dict[str, str]:
    """For the columns that still have their names from the export, and not the trial's."""
    kept = set(map(fold, names)) - set(map(fold, model.rename)) | set(map(fold, keys))
    prefixed = bool(model.prefix) and any(fold(name).startswith(fold(model.prefix)) for name in names)
    return {
        old: new
        for old, new in zip(names, final_names(model, names), strict=True)
        if fold(new) not in kept and new in needs.read and not prefixed and fold(old) not in map(fold, keys)
    }


def _stem(source: Source) -> str:
    return fold(PureWindowsPath(source.path).name.partition(".")[0])
