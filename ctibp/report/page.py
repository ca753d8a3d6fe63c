"""Self-contained pages. A template extends base.html, and everything that it is given is escaped."""

import functools
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
from markupsafe import Markup

from ctibp import __version__
from ctibp.cache import cache_folder
from ctibp.report import words
from ctibp.text import counted, listing, printable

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
    wraps: bool = False  # words among numbers, which may take several lines


class PageTable(NamedTuple):
    """The first arguments of the `table` macro."""

    headings: Sequence[str | Cell]
    rows: Sequence[Sequence[str | Cell]]  # a row of one cell heads those that follow
    text: int = 1  # the first columns are words, and the others numbers
    groups: Sequence[tuple[str, int]] = ()  # headings above the headings, and the columns that each spans
    tags: Sequence[Sequence[str]] = ()  # of each row, for a reader to filter by


def write_page(template: str, path: Path, **context: Any) -> None:
    path.write_text(render(template, **context), encoding="utf-8")


def render(template: str, **context: Any) -> str:
    return _environment().get_template(template).render(context)


class _TemplateCache(jinja2.FileSystemBytecodeCache):
    def dump_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
        """A home folder that is over its quota must not cost a finished analysis."""
        with suppress(OSError):
            super().dump_bytecode(bucket)


@functools.cache
def _environment() -> jinja2.Environment:
    cache = cache_folder(f"templates-{__version__}")  # Jinja itself notices a changed template
    environment = jinja2.Environment(
        bytecode_cache=_TemplateCache(str(cache)) if cache else None,
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    formats = ("measured", "fixed", "count", "percent", "exact_percent", "p_value", "sentence")
    environment.filters.update({name: getattr(words, name) for name in formats})
    environment.filters.update(counted=counted, listing=listing, printable=printable)
    environment.filters.update(inline=_inline, points_wide=points_wide)
    environment.globals.update(version=__version__, asset=_asset, Cell=Cell)
    return environment


def _asset(name: str) -> Markup:
    return Markup((TEMPLATES / name).read_text(encoding="utf-8"))


def points_wide(svg: str) -> float:
    return float(svg.partition(' width="')[2].partition("pt")[0])


def with_own_ids(svg: str, name: str) -> str:
    """So that it can stand beside other drawings. matplotlib has escaped its text, so only tags match."""
    prefix = "d" + re.sub(r"\W", "-", name)

    def rename(tag: re.Match[str]) -> str:
        return re.sub(r'( id="|href="#|url\(#)', rf"\g<1>{prefix}-", tag[0])

    return re.sub(r'<[^<>]*(?: id="|href="#|url\(#)[^<>]*>', rename, svg)


def _inline(svg: str, name: str, caption: str) -> Markup:
    """A drawing without a title goes by the element whose id is `caption`."""
    named = f'<svg role="img" aria-{"describedby" if "<title>" in svg else "labelledby"}="{caption}" '
    return Markup(with_own_ids(svg, name).replace("<svg ", named, 1))
