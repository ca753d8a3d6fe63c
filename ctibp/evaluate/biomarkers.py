"""The table of columns: direct tests, flags through features, and effects."""

from functools import partial

import numpy as np
import pandas as pd

from ctibp.data.types import Measurements
from ctibp.evaluate.screen.contrasts import MIDDLE, SHAPES
from ctibp.evaluate.screen.screen import FLAGS
from ctibp.evaluate.subgroups.effects import effect_columns, effect_notes, prognosis_columns, prognostic_slopes
from ctibp.features.groups import INSIDE, RANKED
from ctibp.features.markers import Markers
from ctibp.outcomes.outcome import Outcome
from ctibp.stats.estimates import Estimate, notes
from ctibp.stats.multiplicity import benjamini_hochberg
from ctibp.work import Executor

DIRECT = "direct"
ON_TREATMENT = "measured on treatment, so its results are in on_treatment.csv"


def column_table(
    outcome: Outcome,
    markers: Markers,
    tests: pd.DataFrame,
    features: pd.DataFrame,
    signatures: pd.DataFrame,
    fdr: float,
    executor: Executor,
) -> pd.DataFrame:
    """A row for each baseline column, as `tests` has. `marker` is the one that its sides are about."""
    effects = _effects(outcome, markers, tests, executor)
    effects["note"] = [notes(*pair) for pair in zip(tests["note"], effects["note"], strict=True)]
    sources = {flag: _sources(tests, features, signatures, flag, fdr) for flag in FLAGS}
    flags = {flag: each.any(axis=1) for flag, each in sources.items()}
    evidence = {f"{flag}_evidence": _listed(each) for flag, each in sources.items()}
    table = tests.drop(columns=["level", "prognostic_level", "weight", "note"]).join(effects)
    table.loc[flags["predictive"], "withheld"] = ""  # its feature has passed the guards
    table["type"] = [column.type for column in markers.measurements.columns]
    return table.assign(**flags, **evidence, evidence=_listed(sources["prognostic"] | sources["predictive"]))


def biomarker_table(measurements: Measurements, at_baseline: pd.DataFrame) -> pd.DataFrame:
    """With a row for each column measured on treatment too, in the declared order."""
    table = at_baseline.drop(columns="marker").set_axis(np.flatnonzero(measurements.at_baseline))
    if measurements.at_baseline.all():
        return table
    later = measurements.on_treatment()
    untested = {
        **dict.fromkeys(table.select_dtypes(object), ""),
        **dict.fromkeys(FLAGS, False),
        "column": later.names,
        "type": [column.type for column in later.columns],
        "n": np.isfinite(later.values).sum(axis=0),
        "note": ON_TREATMENT,
    }
    return pd.concat([table, pd.DataFrame(untested, np.flatnonzero(~measurements.at_baseline))]).sort_index()


def _effects(outcome: Outcome, markers: Markers, tests: pd.DataFrame, executor: Executor) -> pd.DataFrame:
    """Of several levels, that of each test is shown."""
    first = len(markers.groups)
    tasks = ((markers.scores(chunk), *markers.sides(chunk)) for chunk in markers.chunks() or [slice(0)])
    found = np.hstack(list(executor.map(partial(_fit_chunk, outcome.without_columns()), tasks)))
    split, sloped = markers.of_levels(tests["level"]), markers.of_levels(tests["prognostic_level"])
    subgroup = np.array([inside for inside, _ in markers.side_names(split)], dtype=object)
    for row in np.flatnonzero(tests["predictive_shape"] == SHAPES[MIDDLE]):
        middle = markers.middle(split[row])
        found[6:, split[row] - first] = _of_sides(outcome, *(mask[:, None] for mask in middle.masks))[:, 0]
        subgroup[row] = middle.sides[0]
    inside, outside = Estimate(*found[6:8]), Estimate(*found[8:10])
    names = [name for side in INSIDE for name in outcome.counts(outcome.everyone, f"{{}}_{side}")]
    weights = tests["weight"].to_numpy()[markers.column[first:]]
    numbers = dict(zip(names, found[10:], strict=True)) | effect_columns(outcome, inside, outside, weights)
    defined = np.where(markers.varies[first:], 1, np.nan)
    table = {name: (values * defined)[split - first] for name, values in numbers.items()}
    table |= _prognosis(outcome, markers, found[:6, sloped - first].reshape(3, 2, -1), sloped)
    no_slope = np.where(np.isnan(found[0, sloped - first]), f"no finite prognostic {outcome.measure.name}", "")
    no_effect = effect_notes(outcome, inside, outside)[split - first]
    reasons = zip(markers.varies[split], no_slope.tolist(), no_effect, strict=True)
    return pd.DataFrame(table).assign(
        marker=split,
        subgroup=subgroup,
        note=[notes(*parts) if varies else "" for varies, *parts in reasons],
    )


def _fit_chunk(outcome: Outcome, task: tuple[np.ndarray, np.ndarray, np.ndarray]) -> np.ndarray:
    """Six rows of slopes, four of the drug's effects, and then the counts."""
    scores, *sides = task
    return np.vstack([*prognostic_slopes(outcome, scores), _of_sides(outcome, *sides)])


def _of_sides(outcome: Outcome, *sides: np.ndarray) -> np.ndarray:
    counts = (count for side in sides for count in outcome.counts(side).values())
    return np.vstack([*map(outcome.drug_effects, sides), *counts])


def _prognosis(outcome: Outcome, markers: Markers, slopes: np.ndarray, shown: np.ndarray) -> dict[str, np.ndarray]:
    """Per standard deviation of an ordered column's score, or for a level against the rest."""
    is_level = (markers.level[shown] != RANKED) & markers.varies[shown]
    contrast = np.where(markers.varies[shown], "per SD", "").astype(object)
    contrast[is_level] = [name for name, _ in markers.side_names(shown[is_level])]
    unit = np.where(is_level, markers.spread[shown], 1.0)
    return prognosis_columns(outcome, slopes / unit) | {"prognostic_contrast": contrast}


def _sources(
    tests: pd.DataFrame, features: pd.DataFrame, signatures: pd.DataFrame, flag: str, fdr: float
) -> pd.DataFrame:
    """Why each column is flagged: by its own test alone, or by that test at the bar of a flagged feature."""
    sources = {DIRECT: (tests[f"{flag}_q"] <= fdr).to_numpy()}
    for feature in features.to_dict("records"):
        sources[feature["feature"]] = through = np.zeros(len(tests), dtype=bool)
        if feature[flag]:
            own = signatures[signatures["significant"] & (signatures["feature"] == feature["feature"])]
            through[_carriers(tests, own, flag, np.sign(feature[f"{flag}_z"]), fdr)] = True
    return pd.DataFrame(sources)


def _carriers(tests: pd.DataFrame, signature: pd.DataFrame, flag: str, direction: float, fdr: float) -> np.ndarray:
    """The feature has earned its signature a family of its own, in which each column must point its way."""
    rows = pd.Index(tests["column"]).get_indexer(signature["column"])
    own = tests.iloc[rows]
    tested_level = own["level" if flag == "predictive" else "prognostic_level"].to_numpy()
    same_marker = (tested_level == "") | (tested_level == signature["level"].to_numpy())
    if flag == "predictive":
        same_marker &= (own["predictive_shape"] != SHAPES[MIDDLE]).to_numpy()
    agrees = same_marker & (own[f"{flag}_z"].to_numpy() * signature["effect"].to_numpy() * direction > 0)
    return rows[benjamini_hochberg(np.where(agrees, own[f"{flag}_p"], 1.0)) <= fdr]


def _listed(sources: pd.DataFrame) -> np.ndarray:
    text = np.full(len(sources), "", dtype=object)
    for name, applies in sources.items():
        text[applies] += np.where(text[applies] == "", name, f"; {name}").astype(object)
    return text
