"""`ctibp init`: a draft pipeline file."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ctibp.data.draft.write import NO_ARM, draft
from ctibp.errors import InputError
from ctibp.settings.section import UNDECIDED


@dataclass(frozen=True)
class Draft:
    undecided: list[int]  # the numbers of the lines that await a choice
    lacks_arm: bool


def write_draft(data: Sequence[Path], out: Path) -> Draft:
    """Never over a file."""
    exists = InputError(f"{out} exists, and `init` never overwrites. Give --out another name, or remove it.")
    if os.path.lexists(out):
        raise exists
    text = draft(data, out.parent)
    out.parent.mkdir(parents=True, exist_ok=True)
    try:
        with out.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise exists from None
    settings = (line.partition("#")[0] for line in text.split("\n"))
    return Draft([number for number, line in enumerate(settings, 1) if UNDECIDED in line], NO_ARM in text)
