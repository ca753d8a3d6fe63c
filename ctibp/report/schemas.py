"""The columns of every table that a run writes, in order. docs/outputs.md says what they mean.

`{effect}`, `{gain}`, `{events}` and `{typical}` stand for the measure's own keys. Where it has no such key, the table
has no such column.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from string import Formatter

import pandas as pd

from ctibp.outcomes.measures import Measure
from ctibp.report.words import ENDS

Columns = dict[str, type]
OTHERS = "..."  # the place of columns that are named after features or groups


def text(*names: str) -> Columns:
    return dict.fromkeys(names, str)


def flags(*names: str) -> Columns:
    return dict.fromkeys(names, bool)


def numbers(*names: str) -> Columns:
    return dict.fromkeys(names, float)


def estimates(*names: str) -> Columns:
    return numbers(*(name + end for name in names for end in ENDS))


def each(patterns: Iterable[str], *words: str) -> list[str]:
    """The patterns with `*` as the first word, then with it as the next."""
    return [pattern.replace("*", word) for word in words for pattern in patterns]


@dataclass(frozen=True)
class Schema:
    columns: Columns

    def names(self, measure: Measure | None) -> Columns:
        keys = _keys(measure) if measure else {}
        return {
            name.format_map(keys): kind
            for name, kind in self.columns.items()
            if all(keys.get(key) for _, key, _, _ in Formatter().parse(name) if key)
        }

    def conform(self, table: pd.DataFrame, measure: Measure | None = None) -> pd.DataFrame:
        """In the declared order and types. A column that is lacking or undeclared is a bug."""
        declared = self.names(measure)
        others = [name for name in table if name not in declared]
        if others and OTHERS not in declared:
            raise KeyError(f"Undeclared columns: {others}")
        order = [each for name in declared for each in (others if name == OTHERS else [name])]
        dtypes = table.dtypes.to_dict()
        cast = {name: kind for name, kind in declared.items() if name != OTHERS and kind not in (str, dtypes[name])}
        return table[order].assign(**{name: table[name].astype(kind) for name, kind in cast.items()})


def _keys(measure: Measure) -> dict[str, str | None]:
    *first, typical = measure.summaries
    events = "events" if measure.event else None
    return {"effect": measure.key, "gain": measure.gain, "events": events, "typical": typical, "mean": "".join(first)}


SIDES, ARMS, TESTS = ("inside", "outside"), ("control", "treated"), ("prognostic", "predictive")
COUNTS = numbers(*each(["patients_*", "{events}_*"], *SIDES))
EFFECTS = estimates(*each(["{effect}_*"], *SIDES)) | numbers(*each(["shrunken_*"], *SIDES))
EFFECTS |= numbers(*each(["shrunken_*_error"], *SIDES, "interaction"))
JOINT = text("predictive_shape", "withheld") | numbers("heterogeneity_share")
GAINS = estimates(*each(["{gain}_*"], *SIDES))
IN_EACH_ARM = estimates(*each(["prognostic_{effect}_*"], *ARMS))
SERIES = numbers("size", "{events}") | estimates("{typical}") | text("note")
CLUSTER = text("trajectory") | numbers("cluster")
DESCRIBED = (
    text("feature", "kind", "label")
    | numbers("size", "share", "stability")
    | text("shape")
    | numbers("markers", "replicability", "group_probability", "cut")
    | text("technical")
)

PATIENTS = Schema(text("patient", "arm", "subpopulation") | numbers(OTHERS))
SUBPOPULATIONS = Schema(
    text("subpopulation", "arm") | numbers(OTHERS) | estimates("size", "{events}", "{mean}", "{typical}") | text("note")
)
SIGNATURES = Schema(
    text("feature", "column", "level")
    | numbers("n")
    | estimates("effect")
    | numbers("p", "q")
    | flags("significant")
    | text("statistic")
    | numbers(*each(["*", "*_q1", "*_q3"], "members", "others"))
    | text("note")
)

SCHEMAS = {
    "questions": Schema(
        text("question", "folder", "endpoint", "treated", "control", "measure")
        | numbers("patients", "events")
        | estimates("effect")
        | numbers("p", "heterogeneity_p")
        | text("predictive_subgroups", "predictive", "note")
    ),
    "patients": PATIENTS,
    "subpopulations": SUBPOPULATIONS,
    "subgroups": Schema(
        text("subgroup", "measure")
        | COUNTS
        | numbers("unmeasured")
        | estimates(*each(["effect_*"], *SIDES))
        | GAINS
        | numbers("interaction_p", "interaction_adjusted_p")
        | flags("predictive")
        | text("withheld")
        | estimates("prognostic_effect", *each(["prognostic_effect_*"], *ARMS))
        | numbers("prognostic_p", "prognostic_adjusted_p")
        | flags("prognostic")
        | text("note")
    ),
    "features": Schema(
        DESCRIBED
        | numbers(*each(["*_p", "*_q"], *TESTS))
        | flags(*TESTS)
        | numbers("support")
        | JOINT
        | COUNTS
        | EFFECTS
        | GAINS
        | estimates("prognostic_{effect}", "landmark_{effect}")
        | numbers("landmark_p", *each(["*_z"], *TESTS), "unmeasured")
        | IN_EACH_ARM
        | text("note")
    ),
    "signatures": SIGNATURES,
    "gene_sets": Schema(
        text("feature", "gene_set", "block")
        | numbers("genes")
        | text("direction")
        | numbers("correlation", "p", "q")
        | flags("significant")
        | numbers("leading")
        | text("leading_columns")
    ),
    "biomarkers": Schema(
        text("column", "type")
        | numbers("n", *each(["*_z", "*_p", "*_q"], *TESTS))
        | flags(*TESTS)
        | text("evidence", *each(["*_evidence"], *TESTS))
        | numbers("support")
        | JOINT
        | estimates("prognostic_{effect}")
        | text("prognostic_contrast", "subgroup")
        | COUNTS
        | EFFECTS
        | IN_EACH_ARM
        | text("note")
    ),
    "forest": Schema(
        text("kind", "name", "subgroup")
        | numbers(*each(["*patients", "*{events}"], "", "control_", "treated_"))
        | estimates("{effect}")
        | numbers("shrunken", "interaction_p")
        | flags("predictive")
        | estimates("{gain}", *each(["*_{typical}"], *ARMS))
        | text("note")
    ),
    "on_treatment": Schema(
        text("column", "level")
        | numbers("measured_at", *each(["measured_*"], *ARMS))
        | text("statistic")
        | estimates(*ARMS, "difference")
        | numbers("difference_p", "difference_q")
        | flags("differs")
        | text("contrast")
        | numbers(*each(["landmark_patients_*", "landmark_{events}_*"], *ARMS))
        | estimates(*each(["landmark_{effect}_*"], *ARMS))
        | numbers(*each(["landmark_z_*", "landmark_p_*", "landmark_q_*"], *ARMS))
        | flags(*each(["related_*"], *ARMS))
        | text("withheld", "note")
    ),
    "trajectories/patients": Schema(
        text("patient", "trajectory") | numbers("cluster", "probability") | text("shape") | numbers("fitted_change")
    ),
    "trajectories/clusters": Schema(
        CLUSTER | text("shape") | numbers("patients") | text("scale") | estimates("change") | numbers("agreement")
    ),
    "trajectories/curves": Schema(CLUSTER | numbers("time") | estimates("change")),
    "trajectories/markers": Schema(
        CLUSTER | text("marker", "contrast") | estimates("odds_ratio") | numbers("z", "p", "q") | flags("foretells")
    ),
    "baseline": Schema(
        text("column", "level", "statistic")
        | numbers(*each(["*", "*_lower", "*_upper", "*_share", "*_missing"], *ARMS))
    ),
    "outcomes": Schema(text("panel", "label") | SERIES),
    "at_risk": Schema(text("panel", "label") | numbers("time", "at_risk") | SERIES),
    "periods": Schema(
        text("group")
        | numbers("proportional_hazards_p", "split", "early_events", "late_events")
        | estimates("early_{effect}", "late_{effect}")
    ),
    "milestones": Schema(text("group") | numbers("time") | estimates("control_rate", "treated_rate", "difference")),
    "columns": Schema(
        text("column", "type") | numbers("measured_at", *each(["*_missing_share"], *ARMS), "imbalance", "held_out_fit")
    ),
    "exclusions": Schema(text("patient", "reason")),
    "audit": Schema(text("topic", "column", "text")),
    "joint/patients": PATIENTS,
    "joint/subpopulations": SUBPOPULATIONS,
    "joint/features": Schema(DESCRIBED),
    "joint/signatures": SIGNATURES,
}


def text_columns(table: str) -> list[str]:
    """Those to read as text even when they look like numbers, as ids and levels do.

    They are the named table's own, and any that no table uses for something else.
    """
    declared = [(name, kind) for schema in SCHEMAS.values() for name, kind in schema.columns.items()]
    always = {name for name, kind in declared if kind is str} - {name for name, kind in declared if kind is not str}
    own = SCHEMAS[table].columns if table in SCHEMAS else {}
    return sorted(always | {name for name, kind in own.items() if kind is str})
