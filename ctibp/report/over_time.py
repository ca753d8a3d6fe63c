"""The tables that stand in for one hazard ratio when the hazards are not proportional."""

from ctibp.evaluate.types import Analysis
from ctibp.report import words
from ctibp.report.page import Cell, Table
from ctibp.report.rows import CI, Rows, estimate
from ctibp.stats.multiplicity import holm

LEVEL = 0.05


def is_needed(analysis: Analysis) -> bool:
    """Whether the ratio drifts overall, or in some subgroup by more than their number explains."""
    if "periods" not in analysis.more_tables:
        return False
    p = analysis.more_tables["periods"]["proportional_hazards_p"].to_numpy(float)
    return bool(p[0] <= LEVEL or (holm(p[1:]) <= LEVEL).any())


def periods(analysis: Analysis) -> Table:
    table = analysis.more_tables["periods"]
    split = f"{words.measured(table['split'].iat[0])} {analysis.summary['endpoint']['unit']}".strip()
    rows: Rows = [
        [
            row["group"],
            estimate(row, "early_hazard_ratio", words.ratio),
            estimate(row, "late_hazard_ratio", words.ratio),
            words.p_value(row["proportional_hazards_p"]),
        ]
        for row in table.to_dict("records")
    ]
    ratios = [Cell(f"Hazard ratio {when} {split}", CI) for when in ("up to", "after")]
    return Table(["Patients", *ratios, "Proportional hazards p"], rows)


def milestones(analysis: Analysis) -> Table:
    table = analysis.more_tables["milestones"]
    rows: Rows = [
        [
            row["group"] if first else "",
            words.measured(row["time"]),
            *(estimate(row, name, words.percent) for name in ("control_rate", "treated_rate", "difference")),
        ]
        for row, first in zip(table.to_dict("records"), ~table["group"].duplicated(), strict=True)
    ]
    rates = [Cell(name, CI) for name in ("Event-free: control", "treated", "Difference")]
    return Table(["Patients", Cell("Time", analysis.summary["endpoint"]["unit"]), *rates], rows)
