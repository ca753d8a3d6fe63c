"""What was measured on treatment: its tables, and its findings in sentences."""

from collections.abc import Iterator

import pandas as pd

from ctibp.evaluate.on_treatment import PER_DEVIATION, WITHHELD
from ctibp.evaluate.subgroups.effects import ARMS
from ctibp.features.trajectories.types import Trajectory
from ctibp.report import words
from ctibp.report.page import Cell, PageTable
from ctibp.report.rows.cells import CI, Rows, estimate, events_heading, events_of_patients, q_value
from ctibp.report.tables import records
from ctibp.report.terms import Terms
from ctibp.report.words import Format, Row
from ctibp.text import counted, listing

MOST_ROWS, MOST_SENTENCES, MOST_MARKERS = 100, 4, 8
Q_VALUES = ["difference_q", *(f"landmark_q_{arm}" for arm in ARMS)]
ASSOCIATIONS = "These are associations after the start of treatment, and cannot choose patients for it."
ONE_ARM = "One that is named for one arm may hold in the other too."


def sentences(table: pd.DataFrame, terms: Terms) -> list[str]:
    """For the page and the terminal."""
    if table.empty:
        return []
    differing = table[table["differs"]].sort_values("difference_p", kind="stable")
    differences = [_difference(row, terms) for row in records(differing[:MOST_SENTENCES])]
    related = table[table["related_control"] | table["related_treated"]]
    leading = _strongest_first(related, Q_VALUES[1:])[:MOST_SENTENCES]
    relations = [_relation(row, terms) for row in records(leading)]
    about = counted(table["column"].nunique(), "measurement")
    found = [*differences, *_more(len(differing), "between the arms"), *relations]
    found += _more(len(related), f"in relation to {terms.endpoint}")
    if terms.controlled and not differences:
        found.insert(0, f"Among the {about} on treatment, no difference between the arms was found.")
    found += _withheld(table, terms)
    if not relations:
        return [*found, f"No relation to {terms.endpoint} was found among the {about} on treatment."]
    return [*found, f"{ASSOCIATIONS} {ONE_ARM}" if terms.controlled else ASSOCIATIONS]


def between_arms(table: pd.DataFrame, terms: Terms) -> PageTable:
    arms = _arms(terms)
    rows: Rows = []
    for row in records(_strongest_first(table, Q_VALUES[:1])[:MOST_ROWS]):
        show = _format(row)
        rows.append([_name(row, terms), *(estimate(row, arm, show, f"n = {row[f'measured_{arm}']:,}") for arm in arms)])
        if terms.controlled:
            rows[-1] += [estimate(row, "difference", words.signed(show)), _q(row["difference_q"], terms)]
    compared: list[str | Cell] = [Cell("Difference", CI), "q"] if terms.controlled else []
    return PageTable(["Measurement", *(Cell(words.sentence(name), CI) for name in arms.values()), *compared], rows)


def within_arms(table: pd.DataFrame, terms: Terms) -> PageTable:
    arms = _arms(terms)
    rows: Rows = []
    for row in records(_strongest_first(table, Q_VALUES[1:])[:MOST_ROWS]):
        known = f"from {terms.with_unit(words.measured(row['measured_at']))}" if terms.timed else ""
        rows.append([Cell(terms.labels.column(row["column"]), _contrast(row, terms), below=known)])
        for arm in arms:
            effect = estimate(row, f"landmark_{terms.measure.key}_{arm}", terms.effect)
            rows[-1] += [events_of_patients(row, f"landmark_{{}}_{arm}"), effect, _q(row[f"landmark_q_{arm}"], terms)]
    each: list[str | Cell] = [words.sentence(events_heading(terms.measure)), Cell(terms.measure.abbreviation, CI), "q"]
    groups = [("", 1), *((words.sentence(name), len(each)) for name in arms.values())]
    return PageTable(["Measurement", *each * len(arms)], rows, 1, groups)


def clusters(trajectory: Trajectory, table: pd.DataFrame, terms: Terms) -> PageTable:
    """Of two clusters, `table` has only the second, and the first is the rest."""
    arms = _arms(terms)
    rows: Rows = []
    own = table[table["column"] == trajectory.visits.column_names[0]]
    shares = own[list(arms)].to_numpy()
    shares = [1 - shares[0], shares[0]] if len(trajectory.shapes) == 2 else shares
    for cluster, label in enumerate(trajectory.labels):
        change = dict(zip(("x", "x_lower", "x_upper"), trajectory.curves[:, cluster, -1], strict=True))
        row: list[str | Cell] = [
            label,
            words.count(trajectory.sizes[cluster]),
            estimate(change, "x", words.signed(words.number)),
        ]
        rows.append([*row, *map(words.percent, shares[cluster])])
    heading = Cell("Final change", f"{'%' if trajectory.scale == 'log' else ''} {CI}".strip())
    return PageTable(["Cluster", "Patients", heading, *(f"Share of {name}" for name in arms.values())], rows)


def foretelling(trajectory: Trajectory, markers: pd.DataFrame, terms: Terms) -> PageTable:
    rows: Rows = []
    flagged = markers[markers["foretells"]].groupby("cluster").head(MOST_MARKERS) if len(markers) else markers
    for row in records(flagged):
        marker = Cell(terms.labels.column(row["marker"]), _contrast({**row, "column": row["marker"]}, terms))
        odds = estimate(row, "odds_ratio", words.ratio)
        rows.append([trajectory.labels[row["cluster"] - 1], marker, odds, terms.p_value(row["q"])])
    return PageTable(["Cluster", "At baseline", Cell("Odds ratio of being in it", CI), "q"], rows, 2)


def _difference(row: Row, terms: Terms) -> str:
    show, what = _format(row), terms.labels.condition(row["column"], row["level"])
    if row["statistic"] == "median":
        what = f"Median {terms.labels.with_unit(row['column'])}"
    amounts = f"{show(row['treated'])} with {terms.treated} against {show(row['control'])} with {terms.control}"
    verb = "was" if row["statistic"] == "median" else "was seen in"
    return f"{words.sentence(what)} {verb} {amounts} ({terms.test('q', row['difference_q'])})."


def _related_side(row: Row, terms: Terms) -> str:
    if row["contrast"] == PER_DEVIATION:
        return f"higher {terms.labels.column(row['column'])}"
    return terms.labels.condition(row["column"], row["contrast"])


def _relation(row: Row, terms: Terms) -> str:
    what = _related_side(row, terms)
    start = f", from {terms.with_unit(words.measured(row['measured_at']))} on" if terms.timed else ""
    return f"{words.sentence(what)} went with {' and with '.join(_in_each_arm(row, terms))}{start}."


def _in_each_arm(row: Row, terms: Terms) -> Iterator[str]:
    for arm, name in _arms(terms).items():
        if row[f"related_{arm}"]:
            way = "better" if row[f"landmark_z_{arm}"] * terms.good > 0 else "worse"
            where = f" on {name}" if terms.controlled else ""
            yield f"{way} {terms.endpoint}{where} ({_figures(row, arm, terms)})"


def _figures(row: Row, arm: str, terms: Terms) -> str:
    effect, test = row[f"landmark_{terms.measure.key}_{arm}"], terms.test("q", row[f"landmark_q_{arm}"])
    if not words.is_number(effect):
        return test
    each = f" {PER_DEVIATION}" if row["contrast"] == PER_DEVIATION else ""
    return f"{terms.measure.abbreviation} {terms.effect(effect)}{each}, {test}"


def _withheld(table: pd.DataFrame, terms: Terms) -> Iterator[str]:
    if rows := records(table[table["withheld"] == WITHHELD]):
        names = listing([_related_side(row, terms) for row in rows], MOST_SENTENCES)
        yield (
            f"Not flagged: {names}. The relation to {terms.endpoint} was not shown without the patients in whom "
            "another endpoint had ended by the landmark, and whose visits may have stopped then."
        )


def _more(found: int, where: str) -> list[str]:
    return [f"There were {found - MOST_SENTENCES:,} more findings {where}."] if found > MOST_SENTENCES else []


def _arms(terms: Terms) -> dict[str, str]:
    return ({"control": terms.control} if terms.controlled else {}) | {"treated": terms.treated}


def _strongest_first(table: pd.DataFrame, q_values: list[str]) -> pd.DataFrame:
    return table.loc[table[q_values].min(axis=1).sort_values(kind="stable").index]


def _name(row: Row, terms: Terms) -> Cell:
    if row["statistic"] == "median":
        return Cell(terms.labels.with_unit(row["column"]), "median")
    return Cell(terms.labels.column(row["column"]), terms.labels.side(row["column"], row["level"]))


def _contrast(row: Row, terms: Terms) -> str:
    return PER_DEVIATION if row["contrast"] == PER_DEVIATION else terms.labels.side(row["column"], row["contrast"])


def _format(row: Row) -> Format:
    return words.percent if row["statistic"] == "share" else words.number


def _q(q: float, terms: Terms) -> Cell:
    return q_value(q, terms, q <= terms.fdr)
