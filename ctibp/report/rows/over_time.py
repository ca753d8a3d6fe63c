"""The tables that stand in for one hazard ratio when the hazards are not proportional."""

from ctibp.evaluate.types import Analysis
from ctibp.report import words
from ctibp.report.page import Cell, PageTable
from ctibp.report.rows.cells import CI, Rows, estimate
from ctibp.report.sides import forest_sides
from ctibp.report.tables import records
from ctibp.report.terms import LEVEL, Terms
from ctibp.stats.multiplicity import holm


def is_needed(analysis: Analysis) -> bool:
    """Whether the ratio drifts overall, or in some subgroup by more than their number explains."""
    if "periods" not in analysis.more_tables:
        return False
    p = analysis.more_tables["periods"]["proportional_hazards_p"].to_numpy(float)
    return bool(p[0] <= LEVEL or (holm(p[1:]) <= LEVEL).any())


def periods(analysis: Analysis, terms: Terms) -> PageTable:
    table, titles = analysis.more_tables["periods"], _titles(analysis, terms)
    split = terms.with_unit(words.measured(table["split"].iat[0]))
    rows: Rows = [
        [
            titles.get(row["group"]) or row["group"],
            estimate(row, "early_hazard_ratio", words.ratio),
            estimate(row, "late_hazard_ratio", words.ratio),
            words.p_value(row["proportional_hazards_p"]),
        ]
        for row in records(table)
    ]
    ratios = [Cell(f"Hazard ratio {when} {split}", CI) for when in ("up to", "after")]
    return PageTable(["Patients", *ratios, "Proportional hazards p"], rows)


def milestones(analysis: Analysis, terms: Terms) -> PageTable:
    titles = _titles(analysis, terms)
    rows: Rows = []
    for group, own in analysis.more_tables["milestones"].groupby("group", sort=False):
        rows.append([titles.get(group, group)])
        rows += [
            [
                f"At {terms.with_unit(words.measured(row['time']))}",
                *(estimate(row, name, words.percent) for name in ("control_rate", "treated_rate")),
                estimate(row, "difference", words.signed(words.percent)),
            ]
            for row in records(own)
        ]
    return PageTable(["Event-free", *(Cell(name, CI) for name in (terms.control, terms.treated, "Difference"))], rows)


def _titles(analysis: Analysis, terms: Terms) -> dict[str, str]:
    splits = [sides.split for sides in forest_sides(analysis).values()]
    return {raw: title for each in splits for raw, title in zip(each.titles, terms.labels.sides(each), strict=True)}
