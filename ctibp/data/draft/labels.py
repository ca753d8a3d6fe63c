"""Labels and units from what the files say of themselves: SAS and Parquet labels, and CDISC's PARAM."""

import re

import numpy as np

from ctibp.data.draft.conventions import LONG_VALUE, named_like
from ctibp.data.draft.entry import SEARCHED, tally
from ctibp.data.read.needs import NUMERIC
from ctibp.data.read.sheet import Sheet
from ctibp.data.read.table import Table
from ctibp.text import fold, tidy

# What ends a label in brackets is a unit only if it looks like one: "(N)" and "(central)" do not.
_WITH_UNIT = re.compile(
    r"(.+?) ?[(\[](\S+/\S+|%|[kmcµu]?[gml][²2]?|mmhg|bpm|[fp][lg]|m?sec|ms|(?:year|month|week|day)s?)[)\]]",
    re.IGNORECASE,
)


def label_of(table: Table, index: int, kind: str) -> dict[str, str]:
    """A column's `label` and `unit`, as far as they are known. Its cells lead to their file, whatever its name now."""
    cells = table.cells[index][table.cells[index] >= 0]
    label, unit = _stated(*table.origin(int(cells[0]))) if len(cells) else ("", "")
    if kind not in NUMERIC:
        unit = ""
    elif found := _WITH_UNIT.fullmatch(label):
        label, unit = found[1], unit or found[2]
    keys = {"label": "" if label == table.names[index] else label, "unit": unit}
    return {key: text for key, text in keys.items() if text}


def endpoint_label(rows: Table) -> str:
    """The PARAM that all of an endpoint's rows share."""
    texts = list(tally(rows, "PARAM")) if rows.find("PARAM") else []
    if len(texts) != 1:
        return ""
    return found[1] if (found := _WITH_UNIT.fullmatch(texts[0])) else texts[0]


def _stated(sheet: Sheet, name: str, row: int) -> tuple[str, str]:
    def beside(*patterns: str) -> str:
        columns = named_like(sheet.names[:SEARCHED], patterns)[:1]
        codes, texts = sheet.labels(
            np.array([sheet.names.index(each) * len(sheet.rows) + row for each in columns], int)
        )
        return texts[codes[0]] if columns else ""

    if named_like([name], [*LONG_VALUE, "avalc"]) and (parameter := beside("param", "..test")):
        return parameter, beside("avalu", "..orresu" if fold(name).endswith("orres") else "..stresu")
    return tidy(sheet.descriptions.get(name, "")), beside("ageu").lower() if fold(name) == "age" else ""
