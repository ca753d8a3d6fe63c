"""What a trajectory of ten visits adds to a run."""

import pandas as pd
import yaml

from tests.bench.processes import run_seconds
from tests.commands.support import tiny_table, write_trial
from tests.features.trajectories.courses import UNTIL, three_shapes

HEADINGS = ["Patients, with 10 visits", "`run`, s", "A trajectory adds, s"]


def write(folder, patients):
    """Writes trial.yaml without the trajectory, and returns its text with it."""
    table, (visits, _) = tiny_table(patients), three_shapes(0, patients, 10, 10)
    pipeline = write_trial(folder, table, columns={"nk_*": "real"})
    rows = {"id": table["id"].to_numpy()[visits.rows], "month": visits.times, "size": visits.values}
    pd.DataFrame(rows).to_csv(folder / "visits.csv", index=False)
    trajectory = {"name": "size", "path": "visits.csv", "time": "month", "value": "size", "until": UNTIL}
    return pipeline.read_text() + yaml.safe_dump({"trajectories": [trajectory]})


def rows(folder):
    for patients in (1000, 10_000):
        with_trajectory = write(folder, patients)
        without = run_seconds(folder)
        (folder / "trial.yaml").write_text(with_trajectory)
        added = run_seconds(folder) - without
        yield [f"{patients:,}", f"{without:.1f}", f"{added:.1f}"]
