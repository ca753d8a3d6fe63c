"""A page's table as aligned lines of text."""

from collections.abc import Iterator

from rich.cells import cell_len

from ctibp.report.page import Cell, PageTable
from ctibp.text import printable


def aligned(table: PageTable) -> Iterator[str]:
    """Words are set left and numbers right. A row that heads others has its line to itself."""
    rows = [[printable(_text(cell)) for cell in row] for row in (*_heading_lines(table), *table.rows)]
    full = [row for row in rows if len(row) == len(table.headings)]
    widths = [max(map(cell_len, column)) for column in zip(*full, strict=True)]
    for row in rows:
        gaps = [" " * (width - cell_len(text)) for text, width in zip(row, widths, strict=False)]
        cells = (
            text + gap if place < table.text else gap + text
            for place, (text, gap) in enumerate(zip(row, gaps, strict=True))
        )
        yield "  ".join(cells).rstrip()


def _heading_lines(table: PageTable) -> list[list[str]]:
    cells = [Cell(heading) if isinstance(heading, str) else heading for heading in table.headings]
    lines = [[cell.text for cell in cells], [cell.aside for cell in cells]]
    return [line for line in lines if any(line)]


def _text(cell: str | Cell) -> str:
    return cell if isinstance(cell, str) else f"{cell.text} {cell.aside}".strip()
