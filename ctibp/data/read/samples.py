"""From samples to the patients who gave them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np

from ctibp.data.read.ids import around_an_id
from ctibp.data.read.reading import Reading
from ctibp.data.read.side_files import side_table, texts_of
from ctibp.errors import InputError
from ctibp.settings.files import PATIENT_MARK, Source
from ctibp.text import counted, fold, quoted, shorten

SAMPLE_NAMES = ("sample_id", "SampleID", "sample", "Tumor_Sample_Barcode", "geo_accession", "run")
PATIENT_NAMES = ("patient_id", "patient", "USUBJID", "subject_id", "subject")


def sample_pattern(match: str) -> re.Pattern[str]:
    """The id is as short as it can be, and so is what precedes it, but a folder is never part of it."""
    before, after = (re.escape(part).replace(r"\*", ".*?").replace(r"\?", ".") for part in match.split(PATIENT_MARK))
    return re.compile(rf"{before}([^/\\]+?){after}", re.IGNORECASE)


@dataclass(frozen=True)
class Owners:
    """Of one file's samples. Without `samples`, each is its own patient."""

    source: Source
    reading: Reading

    def of(self, samples: Sequence[str], used: np.ndarray | None = None) -> list[str]:
        """Empty for a sample that is nobody's, or not chosen. A patient may have one among those that are `used`."""
        if not self.source.samples:
            return list(samples)
        owners = {sample: self._owner(sample) for sample in dict.fromkeys(samples)}
        if not any(owners.values()):
            raise InputError(
                f"{self.source.path}: `samples` finds a patient for none of its samples, such as "
                f"{quoted(list(owners)[-3:])}. Correct it."
            )
        self._refuse_several({each: owners[each] for each in (samples if used is None else compress(samples, used))})
        return [owners[sample] for sample in samples]

    def named_in(self, sample: str) -> str:
        """The patient in the name of a sample that was not chosen: in `5_Week12`, the one where the pattern has it."""
        roster, pattern = self.reading.roster, self.source.samples.match if self.source.samples else ""
        return around_an_id(sample, roster.rows, pattern.find(PATIENT_MARK))[1] if roster else ""

    @cached_property
    def listed(self) -> dict[str, str]:
        """The patient of each sample in the table, by its folded name."""
        if not (file := self.source.samples) or not file.path:
            return {}
        table = side_table(self.reading.files, file, [file.sample] if file.sample else SAMPLE_NAMES)
        samples = texts_of(table, file.sample, SAMPLE_NAMES, "samples.sample")
        patients = texts_of(table, file.patient, (self.reading.patient, *PATIENT_NAMES), "samples.patient")
        owners: dict[str, str] = {}
        for sample, patient in zip(samples, patients, strict=True):
            if sample and patient and fold(owners.setdefault(fold(sample), patient)) != fold(patient):
                raise InputError(f"{table.label} gives the sample '{shorten(sample)}' to two patients. Correct it.")
        return owners

    @cached_property
    def _pattern(self) -> re.Pattern[str] | None:
        return sample_pattern(self.source.samples.match) if self.source.samples and self.source.samples.match else None

    def _owner(self, sample: str) -> str:
        if not self._pattern:
            return self.listed.get(fold(sample), "")
        return found[1] if (found := self._pattern.fullmatch(sample)) else ""

    def _refuse_several(self, owners: dict[str, str]) -> None:
        given: dict[str, dict[str, str]] = {}
        for sample, patient in compress(owners.items(), self.reading.are_patients(list(owners.values()))):
            given.setdefault(fold(patient), {})[fold(sample)] = sample
        if several := [list(samples.values()) for patient, samples in given.items() if patient and len(samples) > 1]:
            remedy = "Narrow the pattern under `samples`" if self._pattern else "Give `samples` a `where`"
            raise InputError(
                f"{self.source.path} has several samples for {counted(len(several), 'patient')}, such as "
                f"{quoted(several[0])}. {remedy}, to choose the one that was taken before treatment."
            )
