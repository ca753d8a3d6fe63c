"""A time to recovery, where sooner is the benefit."""

import numpy as np

import ctibp
from ctibp.report.tables import read_csv
from tests.commands.support import PIPELINE, tiny_table, write_trial
from tests.commands.test_reuse import invoke


def test_a_drug_that_hastens_recovery_is_a_benefit_in_every_command(tmp_path):
    table, rng = tiny_table(300), np.random.default_rng(2)
    table = table.assign(pfs=(0.6 + rng.exponential(np.where(table.group == "Placebo", 12, 5))).round(1))
    endpoint = PIPELINE["endpoint"] | {"name": "Recovery", "better": "lower"}
    said = invoke("run", write_trial(tmp_path, table, endpoint=endpoint), "--out", tmp_path / "out", "-j1")
    assert "Sooner is better" in said and "harm" not in said.partition("\n")[0] and "time gained" not in said
    assert ctibp.open_run(tmp_path / "out").summary["overall"]["hazard_ratio_lower"] > 1
    invoke("plan", tmp_path / "out")
    assert 20 < read_csv(tmp_path / "out/plan/plan.csv").patients[0] < 150
    assert "Benefit is the fall in mean Recovery" in invoke("benefit", tmp_path / "out")
    assert (read_csv(tmp_path / "out/benefit/patients.csv").benefit > 0).all()
