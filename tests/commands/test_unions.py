import numpy as np
import pandas as pd
import pytest

import ctibp
from ctibp.commands.assign import assign
from tests.commands.support import write_trial
from tests.features.ibp.tables import mutations


def test_a_pathway_is_found_tested_and_assigned_from_its_raw_assays(tmp_path):
    (genes, hit), rng = mutations(1, others=6, reflex=True), np.random.default_rng(1)
    treated = np.arange(600) % 2 == 0
    table = (
        pd.DataFrame(genes.values, columns=genes.names)
        .map({0: "wild", 1: "mutant"}.get)
        .assign(
            id=[f"{number:04d}" for number in range(600)],
            group=np.where(treated, np.tile(["Low", "Low", "High", "High"], 150), "Placebo"),
            pfs=0.1 + rng.exponential(5 + 7 * (treated & ~hit)),
            progressed=1,
        )
    )
    pipeline = write_trial(tmp_path, table, columns={"gene*": "categorical"})
    ctibp.run(pipeline, tmp_path / "out")
    features, signatures, patients = (
        pd.read_csv(tmp_path / f"out/{name}.csv") for name in ("features", "signatures", "patients")
    )
    (union,) = features.to_dict("records")
    assert (union["shape"], union["markers"], union["predictive"]) == ("union", 5, True)
    assert union["label"] == "any of " + ", ".join(f"gene{k} mutant" for k in range(5))
    defining = signatures.head(5)
    assert set(defining["column"]) == set(genes.names[:5]) and defining["p"].isna().all()
    assert (defining["note"] == "defines the union").all()
    assert (patients["F1"] == hit).all() and patients["F1_score"].std() == pytest.approx(1, abs=0.02)
    assert union["label"] in (tmp_path / "out/report.html").read_text()

    assign(tmp_path / "out", tmp_path / "trial.csv", tmp_path / "new.csv")
    columns = ["F1", "F1_score"]
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "new.csv")[columns], patients[columns])
