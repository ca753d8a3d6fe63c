"""A file of any supported format, as a Sheet."""

from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from ctibp.data.read.delimited import read_delimited
from ctibp.data.read.files import damaged, read_bytes, returning_memory
from ctibp.data.read.sheet import Sheet
from ctibp.errors import InputError
from ctibp.settings.files import Source

PARQUET = (".parquet", ".pq")
TRANSPORT = ".xpt"
SAS = (TRANSPORT, ".sas7bdat")
EXCEL = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_FOREIGN = (".rds", ".rda", ".rdata", ".sav", ".dta", ".json", ".zip", ".pkl", ".feather", ".pdf", ".docx")


@returning_memory()
def read_sheet(
    path: Path, source: Source, keys: Collection[str], needed: Callable[[str], bool] | None = None
) -> tuple[Sheet, str]:
    """The cells and the file's SHA-256.

    `keys` are names of which the header should hold one. A column that is not `needed` may be left empty.
    """
    label, extension = source.path, extension_of(path)
    if source.sheet and extension not in (*EXCEL, TRANSPORT):
        raise InputError(f"{label} is not a workbook. Remove its `sheet:`.")
    if extension in _FOREIGN:
        raise InputError(f"{label}: {extension} files are not read. Save it as CSV, Parquet, SAS or Excel.")
    data, digest = read_bytes(path, label)
    try:
        sheet = _parsed(data, extension, source, keys, needed)
    except (pa.ArrowException, OSError) as error:
        raise damaged(label, error) from None
    return replace(sheet, mark=source.decimal or ""), digest


def _parsed(
    data: bytes, extension: str, source: Source, keys: Collection[str], needed: Callable[[str], bool] | None
) -> Sheet:
    if extension in PARQUET:
        from ctibp.data.read.parquet import read_parquet

        return read_parquet(data, source.path, needed)
    if extension in SAS:
        from ctibp.data.read.sas import read_sas

        return read_sas(data, source, extension == TRANSPORT, needed)
    if extension in EXCEL:
        from ctibp.data.read.workbook import read_workbook

        return read_workbook(data, source.path, source.sheet, keys)
    return read_delimited(data, source.path, keys, source.encoding)


def extension_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def is_text(path: Path) -> bool:
    return extension_of(path) not in (*EXCEL, *PARQUET, *SAS)


def sheet_names(path: Path) -> list[str]:
    """A workbook's sheets that hold rows of data, or a transport file's data sets if it has several."""
    from ctibp.data.read.sas import transport_members
    from ctibp.data.read.workbook import filled_sheets

    label, extension = str(path), extension_of(path)
    if extension == TRANSPORT:
        members = list(transport_members(read_bytes(path, label)[0], label))
        return members if len(members) > 1 else []
    return filled_sheets(read_bytes(path, label)[0], label) if extension in EXCEL else []
