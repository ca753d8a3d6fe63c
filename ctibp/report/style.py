"""How every figure looks, and how it becomes SVG.

Sizes are in points, and panels are placed by hand: a layout engine would double the time of a small run.

    @drawing
    def power(...) -> Figure:
        figure = sheet(WIDTH, 240)
        axes = panel(figure, left=50, top=10, width=400, height=190)
        ...
        return figure

`power(...)` then returns SVG text, for a file and for a page's `figure` macro alike.
"""

import functools
import io
import re
import unicodedata
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, ParamSpec

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.font_manager import get_font
from matplotlib.lines import Line2D
from matplotlib.patches import Polygon
from matplotlib.style import context
from matplotlib.text import Text

from ctibp.report.words import arm, brief, printable

# Okabe and Ito's palette for colour-blind readers. Line styles and marker shapes repeat what colour says.
BLUE, ORANGE, GREEN, PURPLE, VERMILION = "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00"
INK, GREY, RULE = "#1c2530", "#5f6b78", "#d5dae0"
CONTROL, TREATED = VERMILION, BLUE
MEMBERS, OTHERS = "#00795a", GREY

WIDTH = 690  # of the page's text
FONT_SIZE = 9

_STYLE: dict[str, Any] = {
    "font.size": FONT_SIZE,
    "text.color": INK,
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "ctibp",
    "axes.facecolor": "none",
    "axes.edgecolor": GREY,
    "axes.linewidth": 0.7,
    "axes.labelcolor": INK,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": FONT_SIZE + 1,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.titley": 1.0,  # or matplotlib measures everything to place it
    "axes.unicode_minus": False,
    "grid.color": RULE,
    "grid.linewidth": 0.5,
    "legend.frameon": False,
    "lines.linewidth": 1.5,
    **{f"{axis}tick.{key}": GREY for axis in "xy" for key in ("color", "labelcolor")},
    **{f"{axis}tick.major.size": 3 for axis in "xy"},
}
# Text is measured in matplotlib's own font, which is wider than any of these.
_SHOWN_IN = "font-family: Helvetica, Arial, 'Liberation Sans', sans-serif"

Arguments = ParamSpec("Arguments")


def drawing(draw: Callable[Arguments, Figure]) -> Callable[Arguments, str]:
    """Make a function that builds a figure return its SVG, whatever the user's matplotlibrc says."""

    @functools.wraps(draw)
    def to_svg(*args: Arguments.args, **kwargs: Arguments.kwargs) -> str:
        with context(["default", _STYLE]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # the reader's fonts draw the text
            text = io.StringIO()
            FigureCanvasSVG(draw(*args, **kwargs)).print_svg(
                text, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
            )
        return _compact(text.getvalue())

    return to_svg


def sheet(width: float, height: float) -> Figure:
    return Figure(figsize=(width / 72, height / 72), dpi=72)


def panel(figure: Figure, left: float, top: float, width: float, height: float) -> Axes:
    """Axes placed from the sheet's top left corner. Labels need 42 points to the left and 34 below."""
    across, down = figure.bbox.size
    axes = figure.add_axes((left / across, 1 - (top + height) / down, width / across, height / down))
    axes.xaxis.set_label_coords(0.5, -20 / height)
    axes.yaxis.set_label_coords(-31 / width, 0.5)
    return axes


def write(figure: Figure, left: float, top: float, text: str, **style: Any) -> Text:
    """Put a line of text, centred on the height `top`."""
    across, down = figure.bbox.size
    return figure.text(left / across, 1 - (top + 0.35 * FONT_SIZE) / down, text, **style)


def line(figure: Figure, left: float, width: float, top: float, **style: Any) -> None:
    """A level line, behind the panels."""
    across, down = figure.bbox.size
    ends = [left / across, (left + width) / across], [1 - top / down] * 2
    style.setdefault("linewidth", 0.6)
    figure.add_artist(Line2D(*ends, zorder=-1, **style))


def band(axes: Axes, x: np.ndarray, lower: np.ndarray, upper: np.ndarray, colour: str, alpha: float) -> None:
    """As `fill_between`, at a fraction of its cost, since it leaves the axes' limits alone."""
    outline = np.column_stack([np.append(x, x[::-1]), np.append(lower, upper[::-1])])
    axes.add_artist(Polygon(outline[np.isfinite(outline).all(axis=1)], color=colour, alpha=alpha, linewidth=0))


def measure(text: str, size: float = FONT_SIZE) -> float:
    return sum(map(_advance, text)) * size


def shorten(text: str, width: float, size: float = FONT_SIZE) -> str:
    """Fit users' text into `width` points. The cut is in the middle, since names often differ at the end."""
    text = printable(text)
    if measure(text, size) <= width:
        return text
    kept = min(len(text), int(width)) // 2
    while kept > 1 and measure(f"{text[:kept]}…{text[-kept:]}", size) > width:
        kept -= 1
    return f"{text[:kept]}…{text[-kept:]}"


def feature_title(name: str, label: str, width: float) -> str:
    return shorten(brief(f"{name}: {label}", width, measure), width)


def arm_titles(names: Sequence[str], width: float) -> list[str]:
    """The control and the treated arm. Half of an arm's name says less than its role does."""
    titles = [printable(arm(name, bool(treated))) for treated, name in enumerate(names)]
    return titles if max(map(measure, titles)) <= width else ["Control", "Treated"][-len(names) :]


def save(svg: str, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(svg, encoding="utf-8")


@functools.cache
def _advance(character: str) -> float:
    """A character's width, as a share of the font's size."""
    font = get_font(Path(mpl.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"))
    if unicodedata.east_asian_width(character) in "WF" or not font.get_char_index(ord(character)):
        return 1.1
    font.set_size(100, 72)
    return font.load_char(ord(character)).linearHoriAdvance / 65536 / 100


def _compact_path(path: re.Match[str]) -> str:
    """To a tenth of a point."""
    return re.sub(r"(\.\d)\d+", r"\1", path[0]).replace(" \nL ", " L").replace(" \n", " ")


def _compact(svg: str) -> str:
    """Drop what a page must not repeat or does not need. Users' text has no "<", so only tags match."""
    svg = svg[svg.index("<svg") :]
    svg = re.sub(r'<g id="[^"]*"', "<g", svg)
    svg = re.sub(r'(<text style="[^"]*?)font-family: [^;"]*(; )?', r"\1", svg)
    svg = re.sub(r' transform="rotate\(-0 [-\d. ]*\)">', ">", svg)
    svg = re.sub(r'(?<=<path d=")[^"]*', _compact_path, svg)
    return re.sub(r">\s+<", "><", svg).replace("<svg ", f'<svg style="{_SHOWN_IN}" ', 1)
