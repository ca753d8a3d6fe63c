"""How every figure looks, and how it becomes SVG.

Sizes are in points, and panels are placed by hand: a layout engine would double the time of a small run.

    @drawing
    def power(...) -> Figure:
        figure = sheet(WIDTH, 200, "Power by the size of the effect")
        axes = panel(figure, left=44, top=10, width=220, height=150)
        ...
        return figure

`power(...)` then returns SVG text, for a file and for a page's `figure` macro alike. A drawing is no wider than a
phone. A figure of several is a list of them, which a page sets side by side as far as there is room.
"""

import functools
import io
import re
import threading
import unicodedata
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, ParamSpec, cast

import matplotlib as mpl
import numpy as np
from markupsafe import escape
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.font_manager import get_font
from matplotlib.lines import Line2D
from matplotlib.patches import Polygon
from matplotlib.style import context
from matplotlib.text import Text

from ctibp.report.page import points_wide, with_own_ids
from ctibp.text import printable

# Okabe and Ito's palette for colour-blind readers. Line styles and marker shapes repeat what colour says.
BLUE, ORANGE, GREEN, PURPLE, VERMILION = "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00"
INK, GREY, RULE = "#1c2530", "#5f6b78", "#d5dae0"
CONTROL, TREATED = VERMILION, BLUE
MEMBERS, OTHERS = "#00795a", GREY

WIDTH, NARROW = 270, 182  # two or three to a row, on a screen or on paper
FONT_SIZE, LINE = 9, 11
GAP = 12  # between a file's drawings

_STYLE: dict[str, Any] = {
    "font.family": "DejaVu Sans",  # for measuring; a generic family is looked up anew for every text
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
FONTS = "font-family: Helvetica, Arial, 'Liberation Sans', sans-serif"

_ONE_AT_A_TIME = threading.Lock()  # a process's threads share matplotlib's settings, and the stencils

Arguments = ParamSpec("Arguments")


def drawing(draw: Callable[Arguments, Figure]) -> Callable[Arguments, str]:
    """Make a function that builds a figure return its SVG, whatever the user's matplotlibrc says."""

    @functools.wraps(draw)
    def to_svg(*args: Arguments.args, **kwargs: Arguments.kwargs) -> str:
        with _ONE_AT_A_TIME, context(["default", _STYLE]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # the reader's fonts draw the text
            text, figure = io.StringIO(), draw(*args, **kwargs)
            FigureCanvasSVG(figure).print_svg(text, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
            name = str(figure.get_label())
        title = f"<title>{escape(printable(name))}</title>" if name else ""
        return _compact(text.getvalue()).replace(">", f">{title}", 1)

    return to_svg


def sheet(width: float, height: float, name: str = "") -> Figure:
    """`name` says what it shows, to a reader who cannot see it."""
    return Figure(figsize=(width / 72, height / 72), dpi=72, label=name)


def panel(figure: Figure, left: float, top: float, width: float, height: float) -> Axes:
    """Axes placed from the sheet's top left corner. Labels need 42 points to the left and 34 below."""
    return _placed(figure.add_axes((0, 0, 1, 1)), left, top, width, height)


class Stencil:
    """One sheet and panel for all drawings of a kind, since making axes and ticks takes longer than drawing them.

    Texts, lines and patches are wiped. Limits, ticks and labels stay, so each drawing of the kind must set its own.
    """

    @functools.cached_property
    def _axes(self) -> Axes:
        return panel(sheet(1, 1), 0, 0, 1, 1)

    def sheet(self, width: float, height: float, name: str) -> Figure:
        figure = cast(Figure, self._axes.figure)
        for artist in (*figure.texts, *figure.artists, *self._axes.lines, *self._axes.patches):
            artist.remove()
        for tick in self._axes.xaxis.majorTicks:
            tick.label1.set(rotation=0, ha="center", rotation_mode="default")
        figure.set_size_inches(width / 72, height / 72)
        figure.set_label(name)
        return figure

    def panel(self, left: float, top: float, width: float, height: float) -> Axes:
        return _placed(self._axes, left, top, width, height)


def _placed(axes: Axes, left: float, top: float, width: float, height: float) -> Axes:
    across, down = axes.figure.bbox.size
    axes.set_position((left / across, 1 - (top + height) / down, width / across, height / down))
    axes.xaxis.set_label_coords(0.5, -20 / height)
    axes.yaxis.set_label_coords(-31 / width, 0.5)
    return axes


def write(figure: Figure, left: float, top: float, text: str, **style: Any) -> Text:
    """Put a line of text, centred on the height `top`."""
    across, down = figure.bbox.size
    return figure.text(left / across, 1 - (top + 0.35 * FONT_SIZE) / down, text, **style)


def write_lines(figure: Figure, left: float, top: float, lines: Sequence[str], **style: Any) -> None:
    for number, text in enumerate(lines):
        write(figure, left, top + number * LINE, text, **style)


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


def text_width(text: str) -> float:
    return sum(map(_advance, text)) * FONT_SIZE


def abridge(text: str, width: float) -> str:
    """Fit users' text into `width` points. The cut is in the middle, since names often differ at the end."""
    shortened = text = printable(text)
    kept = min(len(text), int(width)) // 2
    while kept > 0 and text_width(shortened) > width:
        shortened, kept = _ends(text, kept), kept - 1
    return shortened


def wrap(text: str, width: float, most: int = 3) -> list[str]:
    """Lines that fit `width` points. Only text that needs more than `most` of them is shortened."""
    lines: list[str] = []
    for word in printable(text).split():
        if lines and (len(lines) == most or text_width(f"{lines[-1]} {word}") <= width):
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return [abridge(each, width) for each in lines]


def save(svg: str | Sequence[str], path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(svg if isinstance(svg, str) else _together(svg), encoding="utf-8")


def _together(drawings: Sequence[str]) -> str:
    """One file of several drawings that are equally wide, in rows as on paper."""
    width = points_wide(drawings[0])
    height = max(float(svg.partition(' height="')[2].partition("pt")[0]) for svg in drawings)
    across = min(len(drawings), 3 if width <= NARROW else 2)
    placed = (
        re.sub(r'pt"', '"', svg, count=2).replace(
            "<svg ", f'<svg x="{place % across * (width + GAP):g}" y="{place // across * (height + GAP):g}" ', 1
        )
        for place, svg in enumerate(with_own_ids(svg, str(place)) for place, svg in enumerate(drawings))
    )
    right, bottom = across * (width + GAP) - GAP, -(-len(drawings) // across) * (height + GAP) - GAP
    size = f'width="{right:g}pt" height="{bottom:g}pt" viewBox="0 0 {right:g} {bottom:g}"'
    return f'<svg xmlns="http://www.w3.org/2000/svg" {size}>{"".join(placed)}</svg>'


def _ends(text: str, kept: int) -> str:
    """Part of a number would read as another dose, so a number goes whole or not at all."""
    head, tail = kept, len(text) - kept
    for number in re.finditer(r"[\d.,]*\d", text):
        head = number.start() if number.start() < head < number.end() else head
        tail = number.end() if number.start() < tail < number.end() else tail
    return f"{text[:head]}…{text[tail:]}"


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
    return re.sub(r"(?<=\.\d)\d+", "", path[0]).replace(" \nL ", " L").replace(" \n", " ")


def _compact(svg: str) -> str:
    """Drop what a page must not repeat or does not need. Users' text has no "<", so only tags match."""
    svg = svg[svg.index("<svg") :]
    svg = re.sub(r'<g id="[^"]*"', "<g", svg)
    svg = re.sub(r'(<text style="[^"]*?)font-family: [^;"]*(; )?', r"\1", svg)
    svg = re.sub(r' transform="rotate\(-0 [-\d. ]*\)">', ">", svg)
    svg = re.sub(r'(?<=<path d=")[^"]*', _compact_path, svg)
    return re.sub(r">\s+<", "><", svg).replace("<svg ", f'<svg style="{FONTS}" ', 1)
