"""A table written to a file of the user's choice."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from ctibp.errors import InputError
from ctibp.report.tables import write_csv
from ctibp.store.folder import publish_file

OTHER_FORMATS = (".xlsx", ".xls", ".tsv", ".gz", ".zip", ".xpt", ".sas7bdat", ".json")


@contextmanager
def publish_table(path: Path, *, inputs: Iterable[Path]) -> Iterator[Path]:
    """As `publish_file`, for a name that `write_table` can live up to."""
    if path.suffix.lower() in OTHER_FORMATS:
        raise InputError(f"{path}: tables are written as CSV or Parquet. End the name in .csv or .parquet.")
    with publish_file(path, inputs=inputs) as staging:
        yield staging


def write_table(table: pd.DataFrame, path: Path) -> None:
    if path.suffix.lower() == ".parquet":
        table.to_parquet(path, index=False)
    else:
        write_csv(table, path)
