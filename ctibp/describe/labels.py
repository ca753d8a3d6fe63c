"""The trial in its readers' words. Tables keep the raw names; pages, figures and the terminal ask here."""

import re
from collections.abc import Mapping
from functools import cached_property

from ctibp.data.cohort import Cohort, Question
from ctibp.data.types import Column, Remark
from ctibp.features.groups import Split
from ctibp.features.markers import ENDS, OTHER_LEVELS


class Labels:
    """Whatever has no label, or is not of this cohort, keeps its name."""

    def __init__(self, cohort: Cohort) -> None:
        self._cohort = cohort
        self.trial = cohort.titles.trial

    @cached_property
    def _columns(self) -> dict[str, Column]:
        return {column.name: column for column in self._cohort.measurements.columns}

    @property
    def time_unit(self) -> str:
        """Of visits and of `measured_at`, whichever endpoint a page is about."""
        return next((each.unit for each in self._cohort.endpoints if each.kind == "survival" and each.unit), "")

    def _declared(self, name: str) -> Column:
        return self._columns.get(name) or Column(name, "real")

    def column(self, name: str) -> str:
        return self._declared(name).title

    def column_and_name(self, name: str) -> str:
        return with_name(self.column(name), name)

    def unit(self, name: str) -> str:
        return self._declared(name).unit

    def levels(self, name: str) -> tuple[str, ...]:
        """As the data have them."""
        return self._declared(name).levels

    def with_unit(self, name: str) -> str:
        """As a heading: "Age (years)"."""
        return f"{self.column(name)} ({self.unit(name)})" if self.unit(name) else self.column(name)

    def side(self, name: str, side: str) -> str:
        """A level, or one side of a cut-off, as a table has it: "present", "above 70 years"."""
        return side_in_words(self._declared(name), side)

    def condition(self, name: str, side: str) -> str:
        """As "Age: above 70 years"; without a side, the column alone."""
        return f"{self.column(name)}: {self.side(name, side)}" if side else self.column(name)

    def phrase(self, name: str, side: str) -> str:
        """Inside a sentence: "Age above 70 years"."""
        return phrase(self._declared(name), side)

    def remark(self, remark: Remark, *, named: bool = False) -> str:
        """With labels for the column that it opens with, and for what it quotes. `named` keeps the names too."""
        text = remark.text
        if titles := self._quoted_in(remark):
            shown = {f"'{name}'": f"'{with_name(title, name) if named else title}'" for name, title in titles.items()}
            text = re.sub("|".join(map(re.escape, shown)), lambda quote: shown[quote[0]], text)
        title = self.column_and_name(remark.column) if named else self.column(remark.column)
        return title + text.removeprefix(remark.column) if text.startswith(remark.column) else text

    def _quoted_in(self, remark: Remark) -> Mapping[str, str]:
        """Remarks on reading quote a file's own cells, which stay as they are."""
        column, titles = self._declared(remark.column), self._cohort.titles
        if remark.topic == "rare level":
            return dict(zip(column.levels, column.level_titles, strict=True))
        return {**titles.arms, **titles.endpoints} if remark.topic == "no events" else {}

    def group(self, split: Split) -> str:
        return self.column(split.name) if split.kind == "column" else split.name

    def sides(self, split: Split) -> tuple[str, str]:
        """The inside and the outside, each in words that stand alone."""
        if split.is_feature:
            return f"{split.name} members", f"Not in {split.name}"
        if split.kind == "subgroup":
            return split.titles
        inside, outside = split.sides
        outside = {OTHER_LEVELS: f"not {inside}", ENDS: "lower or higher"}.get(outside, outside)
        return self.condition(split.name, inside), self.condition(split.name, outside)

    def arm(self, name: str, treated: bool) -> str:
        """A code such as "1" or "no" does not read as an arm by itself."""
        title = self._cohort.titles.arms.get(name, name)
        if title == name.replace(" + ", " or ") and _is_code(name):
            return f"{'treatment' if treated else 'control'} ({title})"
        return title

    def arm_and_name(self, name: str) -> str:
        codes = name.replace(" + ", " or ")
        return with_name(self._cohort.titles.arms.get(name, codes), codes)

    def arms(self, question: Question) -> tuple[str, str]:
        """The control and the treated arm."""
        names = self._cohort.arm_names
        return self.arm(names[0], False), self.arm(names[question.arm], True)

    def endpoint(self, name: str) -> str:
        return self._cohort.titles.endpoints.get(name, name)

    def endpoint_and_name(self, name: str) -> str:
        return with_name(self.endpoint(name), name)

    def question_and_name(self, name: str) -> str:
        """Also of an endpoint, by its name."""
        titles = {each.name: self.question(each) for each in self._cohort.questions}
        return with_name(titles.get(name) or self.endpoint(name), name)

    def question(self, question: Question) -> str:
        endpoint = self.endpoint(question.endpoint.name)
        return f"{endpoint}: {self.arms(question)[1]}" if len(self._cohort.arm_names) > 2 else endpoint


def with_name(title: str, name: str) -> str:
    """As "Cardiovascular disease [hx]", for a reader who must also find it in the files."""
    return title if title == name or title.endswith(f"({name})") else f"{title} [{name}]"


def phrase(column: Column, side: str) -> str:
    """A bare 0 or 1 would read as part of a name such as SF3B1."""
    words = side_in_words(column, side)
    return f"{column.title} = {words}" if words in ("0", "1") else f"{column.title} {words}"


def side_in_words(column: Column, side: str) -> str:
    if column.levels:
        return _with_level_labels(column, side)
    last_number = r"\d(?=\D*$)"
    return re.sub(last_number, lambda digit: f"{digit[0]} {column.unit}", side) if column.unit else side


def _with_level_labels(column: Column, side: str) -> str:
    if not column.level_labels:
        return side
    labels = dict(zip(column.levels, column.level_labels, strict=True))
    any_level = "|".join(map(re.escape, sorted(labels, key=len, reverse=True)))
    return re.sub(
        rf"(?:^|(?<=^not )|(?<=^above )|(?<=^below )|(?<= to )|(?<= or ))({any_level})(?=$| or | to )",
        lambda level: labels[level[1]],
        side,
    )


def _is_code(name: str) -> bool:
    return all(len(code) <= 3 or not any(map(str.isalpha, code)) for code in name.split(" + "))
