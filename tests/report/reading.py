"""Reads a page as its reader would, without the code that wrote it."""

import re
from html.parser import HTMLParser

import pandas as pd
from scipy import stats

NUMBER = re.compile(r"(?<![\w.])<?[-+]?\d[\d,]*(?:\.\d+)?(?:e[-+]\d+)?%?|>99%")


class Page(HTMLParser):
    """`tables` has each one's rows of cells, by its id or its figure's name. `figures` has their drawn texts."""

    def __init__(self, folder, name="report.html"):
        super().__init__()
        self.tags, self.ids, self.tables, self.figures, self.words = set(), [], {}, {}, []
        self._rows = self._figure = self._open = None
        self._spans, self._within = {}, []
        self.source = (folder / name).read_text(encoding="utf-8")
        self.feed(self.source)
        self.text = " ".join("".join(self.words).split())

    def text_of(self, name):
        return " ".join("".join(self.words[slice(*self._spans[name])]).split())

    def handle_starttag(self, tag, attributes):
        name = dict(attributes).get("id")
        self.tags.add(tag)
        self.ids += [name] * bool(name)
        self._within.append((tag, name, len(self.words)))
        if tag == "table":
            self._rows = self.tables[name or self._figure] = []
        elif tag == "figure":
            self._figure = name.removeprefix("figure-")
            self.figures[self._figure] = []
        elif tag == "tr":
            self._rows.append([])
        elif tag == "text" or (tag == "td" and ("class", "bar") not in attributes):
            self._open = self._rows[-1] if tag == "td" else self.figures[self._figure]
            self._open.append("")

    def handle_endtag(self, tag):
        _, name, start = self._within.pop()
        self._spans[name] = start, len(self.words)
        if tag in ("td", "text"):
            self._open = None
        elif tag in ("dt", "dd", "p", "li"):
            self.words.append(" ")
        elif tag == "thead":
            self._rows.clear()
        elif tag == "figure":
            self._figure = None

    def handle_data(self, data):
        self.words.append(data)
        if self._open is not None:
            self._open[-1] += data


def shows(text, *values):
    """Whether the numbers in `text` are these values, in order, rounded. An empty value shows no number."""
    printed, values = (
        NUMBER.findall(re.sub(r"95%\sCI", "", text).replace("< ", "<")),
        [value for value in values if pd.notna(value)],
    )
    return len(printed) == len(values) and all(map(_rounds_to, values, printed))


def is_near(text, p, within=0.1):
    """Whether a printed p or q is this one, to within so many standard normal deviates. Tails are approximate."""
    printed = float(NUMBER.search(text.replace("< ", "<"))[0].lstrip("<"))
    shortfall = stats.norm.isf(printed / 2) - stats.norm.isf(p / 2)
    return shortfall < within if "<" in text else abs(shortfall) < within


def with_interval(row, name):
    return row[name], row[f"{name}_lower"], row[f"{name}_upper"]


def _rounds_to(value, text):
    if text.endswith("%"):
        value, text = value * 100, text[:-1]
    if text[0] in "<>":
        return value < float(text[1:]) if text[0] == "<" else value > float(text[1:])
    digits, _, exponent = text.replace(",", "").partition("e")
    step = 10.0 ** (int(exponent or 0) - len(digits.partition(".")[2]))
    return abs(float(text.replace(",", "")) - value) <= step * 0.500001
