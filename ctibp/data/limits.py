"""The most and the least that a trial may hold. Each is checked before the memory for it is taken."""

from ctibp.errors import InputError

MOST = {
    "bytes": 2_000_000_000,  # of one file, unpacked; Arrow's text offsets have 31 bits
    "rows": 20_000_000,
    "patients": 2_000_000,
    "columns": 1_000_000,
    "cells": 200_000_000,
    "cells of a sheet": 12_000_000,  # empty ones too; each takes some 150 bytes while a workbook is read
    "bytes of long texts": 100_000_000,  # in a workbook or a Parquet file, which store a repeated text once
}
LONG_TEXT = 50  # bytes
MOST_LEVELS = 200
LEAST_EVENTS = 10
LEAST_PER_ARM = 5


def check_size(label: str, **sizes: int) -> None:
    for what, size in sizes.items():
        if size > MOST[what]:
            raise InputError(
                f"{label} has more than the limit of {MOST[what]:,} {what}. "
                "Export only the patients and columns to analyse."
            )


def check_shape(label: str, rows: int, columns: int) -> None:
    check_size(label, rows=rows, columns=columns, cells=rows * columns)
