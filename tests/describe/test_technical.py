from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from ctibp.data.cohort import Cohort
from ctibp.data.omics.types import Omics
from ctibp.data.types import Column, Measurements
from ctibp.describe.technical import Artefacts
from ctibp.features.types import Feature

MEMBERS = np.arange(100) < 30


def cause(values, block="", omics=Omics(), columns=None):  # noqa: B008
    columns = columns or tuple(Column(f"x{k}", "real", block=block) for k in range(values.shape[1]))
    cells = Measurements(columns, values, np.zeros(values.shape, np.int8))
    cohort = Cohort((), np.empty(0), (), np.empty(0), cells, (), omics=omics)
    signature = pd.DataFrame({"column": cells.names[:4], "significant": True})
    feature = Feature("F1", "global", 1.0 * MEMBERS, 1.0, "distinct group", 1.0 * MEMBERS)
    return Artefacts(cohort).mirrored_by(feature, signature)


@pytest.fixture
def values():
    return np.random.default_rng(0).lognormal(size=(100, 20)) + 2 * MEMBERS[:, None]


def test_a_batch_or_depth(values):
    random = np.random.default_rng(1)
    unrelated = Omics(batches={"plate": random.integers(0, 30, 100).astype(str)}, depths={"x*": random.random(100)})
    assert cause(values, omics=unrelated) == ""
    assert cause(values, omics=replace(unrelated, batches={"lane": (np.arange(100) // 25).astype(str)})) == "lane"
    assert cause(values, omics=replace(unrelated, depths={"x*": np.arange(100.0)})) == "the depth of x*"


def test_an_assay_that_was_not_run(values):
    values[MEMBERS, 10:] = np.nan
    assert cause(values, "x*") == "whether x* was measured"
    kras = Column("kras", "categorical", ("Mutant", "Not done", "WT"))
    assert (
        cause(np.where(MEMBERS, 1.0, np.arange(100) % 2 * 2)[:, None], columns=(kras,)) == "whether kras was measured"
    )


def test_filled_in_values_but_not_true_zeros(values):
    values[MEMBERS, :4] = 0
    assert cause(values) == cause(values, "x*") == ""
    values[MEMBERS] = 0
    assert cause(values, "x*") == "values of x* that were filled in"
    values[MEMBERS] = values[~MEMBERS].mean(axis=0)
    assert cause(values).endswith("that were filled in")
