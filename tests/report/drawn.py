"""Reads values off a line drawing by its own ticks, as a reader with a ruler would."""

import re

import numpy as np

_TICK = r'x="([\d.]+)" y="([\d.]+)"[^>]*/></g></g><g><text[^>]*text-anchor: {}[^>]*>(-?[\d.,]+)<'
_INK = "#1c2530"


def drawings_of(page, figure):
    return re.findall(
        r"<svg.*?</svg>", page.source.partition(f'id="figure-{figure}"')[2].partition("</figure>")[0], re.S
    )


def _in_units(svg, spots, axis, scale):
    ticks = re.findall(_TICK.format(("middle", "end")[axis]), svg)
    values = [scale(float(tick[2].replace(",", ""))) for tick in ticks]
    return np.polyval(np.polyfit([float(tick[axis]) for tick in ticks], values, 1), spots)


def _paths(svg, style):
    found = re.findall(rf'<path d="([^"]*)" clip-path="[^"]*" style="{style}', svg)
    return [np.array(re.findall(r"-?[\d.]+", path), dtype=float).reshape(-1, 2) for path in found]


def dots(svg, scale):
    """(dots, 3) each one's height and the two ends of its bar, on `scale`."""
    heights = re.findall(rf'<use [^>]* y="([\d.]+)" style="fill: {_INK}', svg)
    bars = [bar[:, 1] for bar in _paths(svg, f"fill: none; stroke: {_INK}")]
    return _in_units(svg, np.column_stack([np.array(heights, dtype=float), bars]), 1, scale)


def line(svg, scale):
    """Its points' places along the axis, and their heights on `scale`."""
    (points,) = _paths(svg, f"fill: none; stroke: {_INK}")
    return _in_units(svg, points[:, 0], 0, float), _in_units(svg, points[:, 1], 1, scale)
