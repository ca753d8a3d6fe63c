"""The table of columns: direct tests, flags through features, and effects."""

from collections.abc import Collection
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from ctibp.data.types import Measurements
from ctibp.evaluate.screen.contrasts import MIDDLE, SHAPES
from ctibp.evaluate.subgroups.effects import effect_columns, effect_notes, prognosis_columns, prognostic_slopes
from ctibp.evaluate.subgroups.shrinkage import Pooled
from ctibp.evaluate.types import FLAGS
from ctibp.features.groups import INSIDE, RANKED, indicator
from ctibp.features.markers import PER_DEVIATION, Markers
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


class _Fits(NamedTuple):
    """The last axis is the columns' markers. Sides are inside, then outside."""

    slopes: np.ndarray  # as `prognostic_slopes` gives them
    effects: np.ndarray  # (3, 2, markers) with errors: the drug's on each side, then one side's against the other
    counts: np.ndarray  # (sides, counts, markers) patients, and events if there are any


def _effects(outcome: Outcome, markers: Markers, tests: pd.DataFrame, executor: Executor) -> pd.DataFrame:
    """Of several levels, that of each test is shown."""
    first, fits = len(markers.groups), _fit_markers(outcome, markers, executor)
    split, sloped = markers.of_levels(tests["level"]), markers.of_levels(tests["prognostic_level"])
    subgroup = np.array([inside for inside, _ in markers.side_names(split)], dtype=object)
    for row in np.flatnonzero(tests["predictive_shape"] == SHAPES[MIDDLE]):
        middle, place = markers.middle(split[row]), [split[row] - first]
        fits.effects[..., place], fits.counts[..., place] = _fit_sides(outcome, np.array(middle.masks)[..., None])
        subgroup[row] = middle.sides[0]
    inside, outside, pooled_slope = (Estimate(*each) for each in fits.effects)
    names = [name for side in INSIDE for name in outcome.counts(outcome.everyone, f"{{}}_{side}")]
    weights = tests["weight"].to_numpy()[markers.column[first:]]
    numbers = dict(zip(names, np.vstack(list(fits.counts)), strict=True))
    numbers |= effect_columns(outcome, inside, outside, Pooled(weights, *pooled_slope))
    defined = np.where(markers.varies[first:], 1, np.nan)
    table = {name: (values * defined)[split - first] for name, values in numbers.items()}
    slopes = fits.slopes[..., sloped - first]
    table |= _prognosis(outcome, markers, slopes, sloped)
    no_slope = np.where(np.isnan(slopes[0, 0]), f"no finite prognostic {outcome.measure.name}", "")
    no_effect = effect_notes(outcome, inside, outside)[split - first]
    reasons = zip(markers.varies[split], no_slope.tolist(), no_effect, strict=True)
    note = [notes(*parts) if varies else "" for varies, *parts in reasons]
    return pd.DataFrame(table).assign(marker=split, subgroup=subgroup, note=note)


def _fit_markers(outcome: Outcome, markers: Markers, executor: Executor) -> _Fits:
    tasks = ((markers.scores(chunk), markers.sides(chunk)) for chunk in markers.chunks() or [slice(0)])
    chunks = executor.map(partial(_fit_chunk, outcome.without_columns()), tasks)
    return _Fits(*(np.concatenate(field, axis=-1) for field in zip(*chunks, strict=True)))


def _fit_chunk(outcome: Outcome, task: tuple[np.ndarray, tuple[np.ndarray, np.ndarray]]) -> _Fits:
    scores, sides = task
    return _Fits(prognostic_slopes(outcome, scores), *_fit_sides(outcome, sides))


def _fit_sides(outcome: Outcome, sides: Collection[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    effects = [*map(outcome.drug_effects, sides), outcome.slopes(indicator(*sides))]
    return np.array(effects), np.array([list(outcome.counts(side).values()) for side in sides])


def _prognosis(outcome: Outcome, markers: Markers, slopes: np.ndarray, shown: np.ndarray) -> dict[str, np.ndarray]:
    """Per standard deviation of an ordered column's score, or for a level against the rest."""
    is_level = (markers.level[shown] != RANKED) & markers.varies[shown]
    contrast = np.where(markers.varies[shown], PER_DEVIATION, "").astype(object)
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
