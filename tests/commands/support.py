"""A tiny trial, and the ways in which these tests call the product."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

ROOT = Path(__file__).parents[2]
CTIBP = str(Path(sys.executable).with_name("ctibp"))
QUICK = {"chains": 2, "draws": 100, "max_draws": 100}
ENDLESS = {"draws": 1_000_000, "max_draws": 1_000_000}
UNCONVERGED = {"chains": 2, "draws": 10, "max_draws": 10}
PIPELINE = {
    "data": "trial.csv",
    "patient": "id",
    "arm": {"column": "group", "control": "Placebo", "treated": ["Low", "High"]},
    "endpoint": {"time": "pfs", "unit": "months", "status": "progressed", "event": 1, "censored": 0},
    "columns": {
        "nk_*": "real",
        "age": "real",
        "crp": "positive",
        "lesions": "count",
        "site": "categorical",
        "ecog": {"type": "ordinal", "levels": [0, 1, 2]},
        "drug_*": {"type": "real", "measured_at": 0.5},
    },
}


def tiny_table(patients=90, seed=1):
    """One global feature in the nk columns, one treatment-specific one in the drug columns, and gaps."""
    rng = np.random.default_rng(seed)
    member, exposed, treated = rng.random((3, patients)) < np.array([[0.35], [0.4], [0.66]])
    crp = np.exp(rng.normal(1 + member, 0.7)).round(2)
    cells = pd.DataFrame(
        {
            **{f"nk_{i}": rng.normal(2.2 * member).round(3) for i in range(5)},
            "age": rng.normal(60, 9, patients).round(),
            "crp": np.where(crp < 1.2, "<1.2", crp.astype(str)),
            "lesions": pd.array(rng.poisson(2, patients), "Int64"),
            "site": rng.choice(["liver", "lung", "node"], patients),
            "ecog": pd.array(rng.integers(0, 3, patients), "Int64"),
            **{f"drug_{i}": np.where(treated, rng.normal(3 * exposed).round(3), np.nan) for i in range(4)},
        }
    )
    about = {
        "id": [f"{number:04d}" for number in range(patients)],
        "group": np.where(treated, rng.choice(["Low", "High"], patients), "Placebo"),
        "pfs": (0.2 + rng.exponential(5 + 10 * (member & treated))).round(1),
        "progressed": (rng.random(patients) < 0.8).astype(int),
    }
    return pd.DataFrame(about).join(cells.mask(rng.random(cells.shape) < 0.05))


def write_trial(folder, table=None, **settings):
    """Returns the pipeline file."""
    folder.mkdir(parents=True, exist_ok=True)
    (tiny_table() if table is None else table).to_csv(folder / "trial.csv", index=False)
    (folder / "trial.yaml").write_text(yaml.safe_dump(PIPELINE | {"model": QUICK} | settings, sort_keys=False))
    return folder / "trial.yaml"


def call(*arguments, program=(CTIBP,), **options):
    """The command in a process of its own."""
    command = [*program, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=600, **options)


def contents(folder):
    """What a user sees in a folder, but for the log, which has the time of day."""
    names = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    hidden = {".ctibp", "ctibp.log"}
    return {name.as_posix(): (folder / name).read_bytes() for name in names if not hidden & set(name.parts)}


def without_make():
    """The environment, less what an enclosing make would hand down."""
    return {name: value for name, value in os.environ.items() if not name.startswith(("MAKE", "MFLAGS"))}
