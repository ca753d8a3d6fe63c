"""Self-contained pages. A template extends base.html, and everything that it is given is escaped."""

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
from markupsafe import Markup

from ctibp import __version__
from ctibp.report import words
from ctibp.text import listing

TEMPLATES = Path(__file__).parent / "templates"


@dataclass(frozen=True)
class Cell:
    """A table's cell, for when plain text is not enough."""

    text: str
    aside: str = ""  # smaller and grey: an interval, a level
    order: float | None = None  # what a sortable table sorts by, if not the text
    flagged: bool = False
    below: str = ""  # as `aside`, on a line of its own
    link: str = ""  # an address on this page, such as #feature-F1, or on another of the run's


class Table(NamedTuple):
    """The first arguments of the `table` macro."""

    headings: Sequence[str | Cell]
    rows: Sequence[Sequence[str | Cell]]
    text: int = 1


def write_page(template: str, path: Path, **context: Any) -> None:
    path.write_text(_environment().get_template(template).render(context), encoding="utf-8")


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    formats = ("number", "measured", "fixed", "count", "percent", "ratio", "p_value", "plural", "arm")
    environment.filters.update({name: getattr(words, name) for name in formats}, inline=_inline, listing=listing)
    environment.globals.update(version=__version__, asset=_asset, Cell=Cell)
    return environment


def _asset(name: str) -> Markup:
    return Markup((TEMPLATES / name).read_text(encoding="utf-8"))


def _inline(svg: str, name: str) -> Markup:
    """A drawing's SVG, with its ids made its own. matplotlib has escaped its text."""
    prefix = re.sub(r"\W", "-", name)

    def rename(tag: re.Match[str]) -> str:
        return re.sub(r'( id="|href="#|url\(#)', rf"\g<1>{prefix}-", tag[0])

    return Markup(re.sub(r'<[^<>]*(?: id="|href="#|url\(#)[^<>]*>', rename, svg))
