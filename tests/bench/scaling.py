"""What ten times the data costs. `python -m tests.bench scaling` runs it, since it needs 10 GB."""

from distributed import LocalCluster

from tests.bench import trials
from tests.bench.processes import measure

HEADINGS = ["Command", "From", "To", "Seconds", "Times as long", "Peak MB"]
CALIBRATE = ("calibrate", "trial.yaml", "--out", "calibration", "--replicates", "40")
CALIBRATED = [("180 x 4,880", "180 x 48,080"), ("1,000 x 80", "10,000 x 80")]


def _row(command, arguments, sizes, folder_of):
    small, large = (measure(folder_of(name), "ctibp", *arguments) for name in sizes)
    seconds, megabytes = (
        f"{small.seconds:.1f} to {large.seconds:.1f}",
        f"{small.megabytes:,.0f} to {large.megabytes:,.0f}",
    )
    return [command, *sizes, seconds, f"{large.seconds / small.seconds:.1f}", megabytes]


def rows(new_folder):
    def folder_of(name):
        trials.write(name, folder := new_folder())
        return folder

    for sizes in CALIBRATED:
        yield _row("`calibrate`", CALIBRATE, sizes, folder_of)
    on_this_machine = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "worker_dashboard_address": "127.0.0.1:0",
    }
    with LocalCluster(threads_per_worker=1, **on_this_machine) as cluster:
        for sizes in CALIBRATED:
            yield _row("with `--scheduler`", (*CALIBRATE, "--scheduler", cluster.scheduler_address), sizes, folder_of)
    yield _row("`run`", ("run", "trial.yaml", "--out", "out"), ("180 x 48,080", "180 x 480,080"), folder_of)
