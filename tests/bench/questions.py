"""What each further question adds to a run."""

import numpy as np
import yaml

from tests.bench import trials
from tests.bench.processes import run_seconds

EACH_KIND = 3


def row(folder):
    table, rng = trials.write("180 x 80", folder), np.random.default_rng(trials.SEED)
    one = run_seconds(folder)
    pipeline = yaml.safe_load((folder / "trial.yaml").read_text())
    endpoints = pipeline["endpoints"] = [pipeline.pop("endpoint")]
    for k in range(EACH_KIND):
        table[[f"time{k}", f"event{k}"]] = rng.permutation(table[["time", "event"]].to_numpy())
        table[[f"response{k}", f"value{k}"]] = np.column_stack([rng.integers(2, size=180), rng.normal(size=180)])
        endpoints += [
            endpoints[0] | {"name": f"Time {k}", "time": f"time{k}", "status": f"event{k}"},
            {"name": f"Response {k}", "column": f"response{k}", "success": 1, "failure": 0},
            {"name": f"Value {k}", "column": f"value{k}", "better": "higher"},
        ]
    table.to_csv(folder / "trial.csv", index=False)
    (folder / "trial.yaml").write_text(yaml.safe_dump(pipeline, sort_keys=False))
    added = (run_seconds(folder) - one) / (len(endpoints) - 1)
    return ["Each further question, of all three kinds", f"{added:.1f} s, on a run of {one:.1f} s"]
