"""A stored panel or rule in one line, for a table that compares several."""

from ctibp.describe.explain.assays import StoredTool
from ctibp.describe.explain.panels import MarkerPanel
from ctibp.describe.explain.points import Score
from ctibp.describe.explain.tables import direction
from ctibp.describe.explain.types import with_direction
from ctibp.describe.labels import side_in_words


def assay_in_words(assay: StoredTool) -> str:
    """Whom it selects."""
    tool, markers, cells = assay.tool, assay.markers, assay.markers.measurements
    if isinstance(tool, MarkerPanel):
        sides = [direction(markers, *each) for each in zip(tool.markers, tool.weights[1:] > 0, strict=True)]
        return ", ".join(
            with_direction(column.title, side_in_words(column, side))
            for column, side in zip(cells.columns, sides, strict=True)
        )
    enough = tool.chances > 0.5
    if not enough.any():
        return "nobody"
    if isinstance(tool, Score):
        terms = (f"{points} if {each.words(cells)}" for each, points in zip(tool.conditions, tool.points, strict=True))
        least = next(total for total in tool.possible_totals() if enough[total])
        return f"a total of at least {least}, counting {'; '.join(terms)}"
    return "everyone" if enough.all() else "; or ".join(tool.words(cells)[: enough.sum()])
