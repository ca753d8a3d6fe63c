"""Makes the run in tests/store/released that pins a format: python -m tests.store.make_stored_run

Once a format is released its run stays as it is, and a new format gets a folder of its own.
"""

import shutil
import tempfile
from pathlib import Path

import ctibp
from ctibp.features.ibp.store import FORMAT_VERSION
from tests.commands.support import ROOT, write_trial

READ_LATER = ("summary.json", "patients.csv", "features.csv", "biomarkers.csv", "model", "trial")

if __name__ == "__main__":
    folder = ROOT / f"tests/store/released/format_{FORMAT_VERSION}"
    shutil.rmtree(folder, ignore_errors=True)
    with tempfile.TemporaryDirectory() as scratch:
        ctibp.run(write_trial(folder), scratch, report=False)
        (folder / "out").mkdir()
        for name in READ_LATER:
            shutil.move(Path(scratch, name), folder / "out")
