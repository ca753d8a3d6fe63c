"""The findings in sentences, for the page and the terminal alike."""

from collections.abc import Iterator

import numpy as np

from ctibp.data.cohort import Question
from ctibp.describe.labels import Labels
from ctibp.evaluate.benefit.curves.summary import LIKELY, likely_ranges
from ctibp.evaluate.benefit.forest.model import Prediction
from ctibp.report import words
from ctibp.report.benefit.tables import Along, Findings
from ctibp.text import counted

WORTHWHILE = 1.1  # assays at random for each chosen one


class Amounts:
    """Benefits of one question, in its own unit."""

    def __init__(self, labels: Labels, question: Question, horizon: float | None, prediction: Prediction) -> None:
        self.labels, self.endpoint, self.horizon = labels, question.endpoint, horizon
        self.control, self.drug = labels.arms(question)
        is_rate = self.endpoint.kind == "binary"
        self.factor, self.unit = (100, "percentage points") if is_rate else (1, self.endpoint.unit)
        self.axis = f"Benefit ({self.unit})" if self.unit else "Benefit"
        widest = self.factor * np.abs(prediction[:3]).max()
        self._decimals = max(2 - int(np.floor(np.log10(widest or 1))), 0)

    def number(self, benefit: float) -> str:
        """To the same decimal place throughout: the third figure of the widest limit."""
        return words.fixed(self.factor * benefit, self._decimals)

    def amount(self, name: str, row: words.Row) -> str:
        ends = " to ".join(self.number(row[f"{name}_{end}"]) for end in ("lower", "upper"))
        return f"{self.number(row[name])} {self.unit}".strip() + f" (95% interval {ends})"

    @property
    def meaning(self) -> str:
        name = self.labels.endpoint(self.endpoint.name)
        if self.horizon:
            end = words.measured(self.horizon)
            what = f"the {'fall' if self.endpoint.better == 'lower' else 'gain'} in mean {name} " + (
                f"in the first {end} {self.unit}" if self.unit else f"up to time {end}"
            )
        elif self.endpoint.kind == "binary":
            what = f"the rise in the chance of {name}"
        else:
            what = f"the {'fall' if self.endpoint.better == 'lower' else 'rise'} in mean {name}"
        return f"Benefit is {what}, on {self.drug} against {self.control}."

    def value_of(self, found: words.Row) -> str:
        if found["share_treated"] in (0, 1):
            who = "Every" if found["share_treated"] else "No"
            return f"{who} held-out patient was predicted to gain, so the forest offers nothing to target."
        verdict = (
            "Targeting paid in held-out patients"
            if found["pays"]
            else "Held-out patients show no clear gain from targeting"
        )
        return (
            f"{verdict}. Treating only the {words.percent(found['share_treated'])} who were predicted to gain gives "
            f"the average patient a benefit of {self.amount('over_treating_all', found)} against treating all, and of "
            f"{self.amount('over_treating_none', found)} against treating none."
        )


class Wording(Amounts):
    def __init__(self, findings: Findings) -> None:
        super().__init__(Labels(findings.cohort), findings.question, findings.horizon, findings.benefit.prediction)
        self.findings, self.summary = findings, findings.summary

    @property
    def headline(self) -> str:
        low, high = np.quantile(self.findings.benefit.prediction.benefit, [0.1, 0.9])
        return (
            f"The average benefit is {self.amount('average_benefit', self.summary)}. "
            f"Eight in ten patients' estimates lie between {self.number(low)} and {self.number(high)}."
        )

    @property
    def heterogeneity(self) -> str:
        p, fdr = self.summary["heterogeneity_p"], self.findings.answer["fdr"]
        if not words.is_number(p):
            return "The run could not test whether the drug's effect differs between patients."
        stated = words.equals("p", words.p_value(p, fdr))
        if p <= fdr:
            return f"The run's test found that the drug's effect differs between patients ({stated})."
        return (
            f"The run's test found no evidence that the drug's effect differs between patients ({stated}), so "
            "differences between these estimates may be chance, or come from prognosis alone."
        )

    @property
    def targeting(self) -> str:
        return self.value_of(self.summary["targeting"])

    def marker(self, along: Along) -> str:
        if along.kind == "feature":
            return f"{along.name} score ({self.findings.feature_labels[along.name]})"
        return self.labels.column(along.name)

    def ranges(self, along: Along) -> str:
        ranges, everyone = likely_ranges(along.shown), along.curve["patients"].sum()
        start = f"{self.marker(along)}: benefit is at least {words.percent(LIKELY)} likely"
        if not (inside := ranges["patients"].sum()):
            return f"{self.marker(along)}: at no value is benefit as much as {words.percent(LIKELY)} likely."
        if inside == everyone:
            return f"{start} at every value."
        spans = (self._span(along, row.lowest, row.highest) for row in ranges.itertuples())
        return f"{start} {' and '.join(spans)} ({words.percent(inside / everyone)} of patients)."

    def assays(self) -> list[str]:
        if not (assays := self.findings.assays):
            return []
        choice, name = assays.choice, self.labels.column(assays.column.name)
        count = len(choice.patients)
        worth = f"They should teach as much as {round(choice.random_needed):,} chosen at random."
        if choice.random_needed < max(WORTHWHILE * count, count + 1):
            worth = "They should teach little more than as many chosen at random."
        return [
            f"next_assay.csv ranks {count:,} of the {counted(assays.lacking, 'patient')} without {name}. {worth}",
            f"The other columns predict {words.percent(choice.predictability)} of its variance. No arm or outcome was "
            "used, so later tests stay valid.",
        ]

    def for_terminal(self) -> Iterator[str]:
        yield f"{words.sentence(self.labels.question(self.findings.question))}. {self.meaning}"
        yield from (f"  {line}" for line in (self.headline, self.heterogeneity, self.targeting))
        if len(rules := self.findings.rules):
            fidelity = words.fixed(self.summary["rule_fidelity"])
            yield f"  Rules that mimic the forest (fidelity {fidelity}); the first that holds decides:"
        for row in rules.itertuples():
            yield f"  {self.number(row.benefit):>8}  {row.condition} ({counted(row.patients, 'patient')})"
        if self.findings.curves_were_named:
            yield from (f"  {self.ranges(along)}" for along in self.findings.curves)
        yield ""

    def _span(self, along: Along, lowest: float, highest: float) -> str:
        if along.levels:
            levels = along.levels[int(lowest) : int(highest) + 1]
            return "at " + " or ".join(self.labels.side(along.name, level) for level in levels)
        if along.kind == "feature":
            return f"from percentile {lowest:.0f} to {highest:.0f}"
        low, high = words.measured(lowest), f"{words.measured(highest)} {self.labels.unit(along.name)}".strip()
        return f"at {high}" if lowest == highest else f"from {low} to {high}"
