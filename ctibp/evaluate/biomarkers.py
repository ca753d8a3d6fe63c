"""The table of columns: direct tests, flags through features, and hazard ratios."""

from functools import partial

import numpy as np
import pandas as pd

from ctibp.data.types import Trial
from ctibp.evaluate.features import QUESTIONS
from ctibp.evaluate.subgroups.effects import Comparison, ratio_columns, ratio_notes
from ctibp.features.markers import Markers
from ctibp.features.scores import RANKED
from ctibp.outcomes.survival import cox
from ctibp.stats.estimates import notes, ratio
from ctibp.work import Executor

DIRECT = "direct"


def marker_effects(comparison: Comparison, markers: Markers, tests: pd.DataFrame, executor: Executor) -> pd.DataFrame:
    """A row for each baseline column, as `tests` has. Of several levels, that of its test is shown."""
    tasks = ((markers.scores[:, chunk], *markers.sides(chunk)) for chunk in markers.chunks() or [slice(0)])
    found = np.hstack(list(executor.map(partial(_fit_chunk, comparison), tasks)))
    slope, inside, outside = (cox.LogRatio(*found[row : row + 2]) for row in (0, 2, 4))
    counts = dict(
        zip(("patients_inside", "events_inside", "patients_outside", "events_outside"), found[6:], strict=True)
    )
    split = markers.of_levels(tests["level"])
    names = np.array(markers.side_names(split), dtype=object).reshape(-1, 2)
    table = _prognosis(markers, slope, markers.of_levels(tests["prognostic_level"])) | {
        "marker": split,
        "subgroup": names[:, 0],
        "rest": names[:, 1],
    }
    defined = np.where(markers.varies, 1, np.nan)
    table |= {name: (values * defined)[split] for name, values in (counts | ratio_columns(inside, outside)).items()}
    no_slope = np.where(np.isnan(table["prognostic_hazard_ratio"]), "no finite prognostic hazard ratio", "")
    reasons = zip(markers.varies[split], no_slope.tolist(), ratio_notes(inside, outside)[split], strict=True)
    return pd.DataFrame(table | {"note": [notes(*parts) if varies else "" for varies, *parts in reasons]})


def biomarker_table(
    trial: Trial,
    tests: pd.DataFrame,
    effects: pd.DataFrame,
    features: pd.DataFrame,
    signatures: pd.DataFrame,
    fdr: float,
) -> pd.DataFrame:
    cells = trial.measurements
    table = pd.DataFrame({"column": cells.names, "type": [column.type for column in cells.columns]}, dtype=object)
    for name in ("n", *(f"{question}_{value}" for question in QUESTIONS for value in "zpq")):
        table[name] = tests[name].to_numpy()
    sources = {question: _sources(table, features, signatures, question, fdr) for question in QUESTIONS}
    for question in QUESTIONS:
        table[question] = sources[question].any(axis=1)
    table["evidence"] = _listed(sources["prognostic"] | sources["predictive"])
    for question in QUESTIONS:
        table[f"{question}_evidence"] = _listed(sources[question])
    table["support"] = tests["support"].to_numpy()
    table = table.join(effects.drop(columns=["marker", "rest"]).set_axis(np.flatnonzero(cells.at_baseline)))
    text = ["prognostic_contrast", "subgroup", "note"]
    table[text] = table[text].astype(object).where(table[text].notna(), "")
    table["note"] = [notes(*pair) for pair in zip(tests["note"], table["note"], strict=True)]
    return table


def _fit_chunk(comparison: Comparison, task: tuple[np.ndarray, np.ndarray, np.ndarray]) -> np.ndarray:
    scores, *sides = task
    ratios = [cox.slopes(comparison.within_arms, scores), *map(comparison.drug_ratios, sides)]
    return np.vstack([*ratios, *(count for side in sides for count in comparison.counts(side).values())])


def _prognosis(markers: Markers, slope: cox.LogRatio, best: np.ndarray) -> dict[str, np.ndarray]:
    """Per standard deviation of an ordered column's score, or for a level against the rest."""
    is_level = (markers.level[best] != RANKED) & markers.varies[best]
    unit = np.where(is_level, markers.spread[best], 1.0)
    contrast = np.where(markers.varies[best], "per SD", "").astype(object)
    contrast[is_level] = [name for name, _ in markers.side_names(best[is_level])]
    estimates = ratio("prognostic_hazard_ratio", slope.estimate[best] / unit, slope.error[best] / unit)
    return estimates | {"prognostic_contrast": contrast}


def _sources(
    table: pd.DataFrame, features: pd.DataFrame, signatures: pd.DataFrame, question: str, fdr: float
) -> pd.DataFrame:
    """Why each column is flagged: by its own test, or by the signature of each flagged feature."""
    significant = signatures[signatures["significant"]]
    through = {
        name: flagged & table["column"].isin(significant["column"][significant["feature"] == name])
        for name, flagged in zip(features["feature"], features[question], strict=True)
    }
    return pd.DataFrame({DIRECT: table[f"{question}_q"] <= fdr, **through})


def _listed(sources: pd.DataFrame) -> np.ndarray:
    text = np.full(len(sources), "", dtype=object)
    for name, applies in sources.items():
        text[applies] += np.where(text[applies] == "", name, f"; {name}").astype(object)
    return text
