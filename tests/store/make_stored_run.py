"""Makes the run in tests/store/released that pins a format: python -m tests.store.make_stored_run

Once a format is released its run stays as it is, and a new format gets a folder of its own.
"""

import shutil
import tempfile
from pathlib import Path

import ctibp
from ctibp.features.ibp.store import FORMAT_VERSION
from tests.commands.support import ROOT, write_trial
from tests.commands.test_questions import SETTINGS, trial_table

READ_LATER = ("summary.json", "patients.csv", "features.csv", "biomarkers.csv", "subgroups.csv", "questions.csv")
WHOLE = ("model", "trial")

if __name__ == "__main__":
    folder = ROOT / f"tests/store/released/format_{FORMAT_VERSION}"
    shutil.rmtree(folder, ignore_errors=True)
    with tempfile.TemporaryDirectory() as scratch:
        ctibp.run(write_trial(folder, trial_table(90), **SETTINGS), scratch, report=False)
        files = (path.relative_to(scratch) for path in Path(scratch).rglob("*") if path.is_file())
        for file in (file for file in files if file.name in READ_LATER or file.parts[0] in WHOLE):
            (folder / "out" / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(scratch / file, folder / "out" / file)
