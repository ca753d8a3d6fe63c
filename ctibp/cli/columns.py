"""A page's table as aligned lines of text."""

from collections.abc import Iterator

from rich.cells import cell_len

from ctibp.report.page import Cell, Table
from ctibp.report.words import printable


def aligned(table: Table) -> Iterator[str]:
    """Words are set left and numbers right. A row that heads others has its line to itself."""
    rows = [[printable(_text(cell)) for cell in row] for row in (table.headings, *table.rows)]
    full = [row for row in rows if len(row) == len(table.headings)]
    widths = [max(map(cell_len, column)) for column in zip(*full, strict=True)]
    for row in rows:
        gaps = [" " * (width - cell_len(text)) for text, width in zip(row, widths, strict=False)]
        cells = (
            text + gap if place < table.text else gap + text
            for place, (text, gap) in enumerate(zip(row, gaps, strict=True))
        )
        yield "  ".join(cells).rstrip()


def _text(cell: str | Cell) -> str:
    return cell if isinstance(cell, str) else f"{cell.text} {cell.aside}".strip()
