"""A file of any supported format, as a Sheet."""

from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from ctibp.data.read.delimited import read_delimited
from ctibp.data.read.files import damaged, read_bytes
from ctibp.data.read.parquet import read_parquet
from ctibp.data.read.sas import read_sas, transport_members
from ctibp.data.read.sheet import Sheet
from ctibp.data.read.workbook import filled_sheets, read_workbook
from ctibp.errors import InputError
from ctibp.settings.files import Source

PARQUET = (".parquet", ".pq")
TRANSPORT = ".xpt"
SAS = (TRANSPORT, ".sas7bdat")
EXCEL = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_FOREIGN = (".rds", ".rda", ".rdata", ".sav", ".dta", ".json", ".zip", ".pkl", ".feather", ".pdf", ".docx")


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
        if extension in PARQUET:
            sheet = read_parquet(data, label, needed)
        elif extension in SAS:
            sheet = read_sas(data, source, extension == TRANSPORT, needed)
        elif extension in EXCEL:
            sheet = read_workbook(data, label, source.sheet, keys)
        else:
            sheet = read_delimited(data, label, keys, source.encoding)
    except (pa.ArrowException, OSError) as error:
        raise damaged(label, error) from None
    return replace(sheet, mark=source.decimal or ""), digest


def extension_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def is_text(path: Path) -> bool:
    return extension_of(path) not in (*EXCEL, *PARQUET, *SAS)


def sheet_names(path: Path) -> list[str]:
    """A workbook's sheets that hold rows of data, or a transport file's data sets if it has several."""
    label, extension = str(path), extension_of(path)
    if extension == TRANSPORT:
        members = list(transport_members(read_bytes(path, label)[0], label))
        return members if len(members) > 1 else []
    return filled_sheets(read_bytes(path, label)[0], label) if extension in EXCEL else []
