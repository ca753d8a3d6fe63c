"""The benchmark's trials, written as the files that a user would have."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import yaml

from ctibp.simulation.scenarios import simulate
from tests.features.ibp.tables import planted, side_by_side, wide_block

SEED = 31_337  # nothing was tuned on it


def _mixed(**changes):
    simulated = simulate("latent", seed=SEED, **changes)
    return simulated.trial.measurements, simulated.trial


def _categorical():
    kinds = ("binary", "nominal", "binary", "ordinal", "real")
    return planted(SEED, 500, kinds=kinds)[0], _mixed(patients=500)[1]


def _dense():
    clinical, trial = _mixed()
    return side_by_side(clinical, wide_block(SEED, features=0, factors=20)[0]), trial


TRIALS = {
    "180 x 80": _mixed,
    "500 x 80, mostly categorical": _categorical,
    "500 x 80, 40% missing": lambda: _mixed(patients=500, missing=0.4),
    "1,000 x 80": lambda: _mixed(patients=1000),
    "10,000 x 80": lambda: _mixed(patients=10_000),
    "100,000 x 80": lambda: _mixed(patients=100_000),
    "180 x 4,880": lambda: _mixed(wide_columns=4800, wide_features=2, wide_carriers=100),
    "180 x 48,080": lambda: _mixed(wide_columns=48_000, wide_features=2, wide_carriers=100),
    "180 x 48,080, 20 dense factors": _dense,
}
HUGE = {"180 x 480,080": lambda: _mixed(wide_columns=480_000, wide_features=2, wide_carriers=1000)}


def write(name, folder):
    """Writes trial.csv and trial.yaml, and returns the table."""
    cells, trial = (TRIALS | HUGE)[name]()
    about = {
        "id": trial.patients,
        "arm": trial.treated * 1,
        "time": trial.endpoint.time,
        "event": trial.endpoint.event * 1,
    }
    table = pd.concat([pd.DataFrame(about), pd.DataFrame(np.round(cells.values, 4), columns=cells.names)], axis=1)
    pyarrow.csv.write_csv(pa.Table.from_pandas(table, preserve_index=False), folder / "trial.csv")
    columns = {
        c.block or c.name: {"type": c.type, "levels": list(range(len(c.levels)))} if c.levels else c.type
        for c in cells.columns
    }
    pipeline = {
        "data": "trial.csv",
        "patient": "id",
        "arm": {"column": "arm", "control": 0, "treated": 1},
        "endpoint": {"name": "PFS", "time": "time", "status": "event", "event": 1, "censored": 0},
        "columns": columns,
    }
    (folder / "trial.yaml").write_text(yaml.safe_dump(pipeline, sort_keys=False))
    return table


def write_second(table, folder):
    """As many other patients, under second/. Their columns are shuffled apart, which changes no timing."""
    rng, second = np.random.default_rng(SEED), folder / "second"
    second.mkdir()
    cells = pd.DataFrame(rng.permuted(table.iloc[:, 4:].to_numpy(), axis=0), columns=table.columns[4:])
    others = pd.concat([table.iloc[:, :4].assign(id="B" + table["id"]), cells], axis=1)
    pyarrow.csv.write_csv(pa.Table.from_pandas(others, preserve_index=False), second / "trial.csv")
    (second / "trial.yaml").write_text((folder / "trial.yaml").read_text())
