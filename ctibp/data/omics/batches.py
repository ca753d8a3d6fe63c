"""Patients' batches, and what to say when they follow the arms or an outcome."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from scipy.special import betaincc

from ctibp.data.audit.leaks import find_leaks
from ctibp.data.cohort import Cohort
from ctibp.data.endpoints import Endpoint
from ctibp.data.limits import MOST_LEVELS
from ctibp.data.omics.types import Batches
from ctibp.data.read.codes import is_missing, meaning
from ctibp.data.read.ledger import Ledger
from ctibp.data.read.table import NO_CELL, Table
from ctibp.data.types import Column, Measurements
from ctibp.stats.ranks import normal_scores
from ctibp.text import counted, quoted, shorten

BATCH_NAME = re.compile(  # but not the drug's
    r"(?!.*(drug|dose|kit|vial|medic|treat|trt|placebo|product)|(.*[_ .])?(imp|ip)[_ .])"
    r"(.*batch.*|(.*[_ .])?(plate|lane|flow_?cell|seq_?run|run)([_ .]?(id|no|number|name))?)"
)
_AXES, _CHANCE = 10, 0.001  # a block's leading principal components; of finding that an idle batch shifts any
_EVEN_IF_ADJUSTED = "Its means were taken out, but a noisier batch can still pass for an effect of treatment."
_MANY = 5  # leaks in one glob, from which one cause is likelier than many


def read_batches(table: Table, names: Iterable[str], missing: Sequence[str]) -> Batches:
    batches = {}
    for name in names:
        codes, texts = table.labels(table.column(name, "adjust_for"))
        spelled = {meaning(text): text for text in sorted(texts, reverse=True)}
        batches[name] = np.where(is_missing(texts, missing), "", [spelled[meaning(text)] for text in texts])[codes]
    return batches


def named_like_batches(table: Table) -> list[str]:
    """Those that group the patients, as an id does not."""
    found = [index for index, name in enumerate(table.folded) if BATCH_NAME.fullmatch(name)]
    sound = [
        index for index in found if table.cells[index].min() >= NO_CELL and len(table.find(table.names[index])) == 1
    ]
    most = min(MOST_LEVELS, table.cells.shape[1] / 3)
    return [table.names[index] for index in sound if 2 <= len(table.labels(table.cells[index])[1]) - 1 <= most]


def shifts(values: np.ndarray, labels: np.ndarray) -> bool:
    """Whether batches differ along a leading axis of the columns' ranks, by an analysis of variance."""
    rows = (labels != "") & ~np.isnan(values).all(axis=1)
    codes, names = pd.factorize(labels[rows])
    if not 1 < len(names) < rows.sum():
        return False
    scores = np.nan_to_num(normal_scores(values[rows]))
    axes = np.linalg.svd(scores - scores.mean(axis=0), full_matrices=False)[0][:, :_AXES]
    explained = (pd.DataFrame(axes).groupby(codes).transform("mean") ** 2).sum().max()
    chance = betaincc((len(names) - 1) / 2, (rows.sum() - len(names)) / 2, min(explained, 1))
    return bool(chance < _CHANCE / _AXES)


def confounding(
    labels: np.ndarray, arms: np.ndarray, endpoints: Sequence[Endpoint], strata: np.ndarray | None = None
) -> str:
    """What a batch column does that a baseline column could not; empty if nothing."""
    levels, codes = np.unique(labels, return_inverse=True)
    column = Measurements.of_column(
        Column("batch", "categorical", tuple(levels)), np.where(labels == "", np.nan, codes)
    )
    if find_leaks(column, arms, (), strata):
        return "is confounded with the arm"
    return "is confounded with an outcome" if find_leaks(column, np.zeros_like(arms), endpoints) else ""


def _confounded(cohort: Cohort) -> dict[str, str]:
    batches = cohort.omics.batches.items()
    faults = {name: confounding(labels, cohort.arms, cohort.endpoints, cohort.strata) for name, labels in batches}
    return {name: fault for name, fault in faults.items() if fault}


def without_batch_leaks(cohort: Cohort, leaks: dict[int, str], vouched: set[str], ledger: Ledger) -> dict[int, str]:
    """Names a confounded batch once, and a glob with many leaks once. Returns the other leaks."""
    columns, faults = cohort.measurements.columns, _confounded(cohort)
    adjusted = {factor for block in cohort.omics.blocks for factor in block.recipe.factors}
    by_glob: dict[str, list[int]] = {}
    for index in leaks:
        if columns[index].block and columns[index].name not in vouched:
            by_glob.setdefault(columns[index].block, []).append(index)
    spoilt = {glob: indexes for glob, indexes in by_glob.items() if len(indexes) > _MANY}
    causes = [name for name in faults if name not in adjusted]
    if spoilt and causes:
        ledger.refuse(
            f"The batch '{shorten(causes[0])}' {faults[causes[0]]}, and so are many columns of {quoted(spoilt)}. If "
            f"the samples were taken before {cohort.start}, give those `adjust_for: {shorten(causes[0])}`, and "
            "remove the batch itself from `columns`."
        )
    for glob, indexes in spoilt.items() if not causes else ():
        ledger.refuse(
            f"At least {counted(len(indexes), 'column')} of '{glob}' do not look like baseline ones: "
            f"'{shorten(columns[indexes[0]].name)}' {leaks[indexes[0]]}. If the samples were assayed in batches, give "
            "the glob `adjust_for`; if they were taken on treatment, `measured_at`; or else `known_baseline: true`."
        )
    for name, fault in faults.items():
        advice = _EVEN_IF_ADJUSTED if name in adjusted else "Give the columns that were assayed in it `adjust_for`."
        ledger.remark("confounded batch", name, f"The batch {name} {fault}. {advice}")
    told = {index for indexes in spoilt.values() for index in indexes}
    told |= {index for index in leaks if spoilt and columns[index].name in causes[:1]}
    return {index: fault for index, fault in leaks.items() if index not in told}
