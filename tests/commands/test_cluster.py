"""Against a real dask cluster, which these tests start on loopback."""

import os
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from distributed import LocalCluster

import ctibp
from ctibp.commands import executors
from ctibp.commands.calibrate import calibrate
from ctibp.errors import CtibpError, InputError
from ctibp.settings.load import load_settings
from ctibp.store.folder import hold
from tests.commands.support import contents


@pytest.fixture
def cluster():
    # Even without a dashboard, the scheduler would take port 8787 for its health checks.
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(host="127.0.0.1", n_workers=2, threads_per_worker=1, scheduler_kwargs=scheduler) as started:
        yield started


def kill_a_busy_worker(cluster, running):
    while not running.done():
        for worker in list(cluster.scheduler.workers.values()):
            if worker.processing:
                os.kill(cluster.workers[worker.name].pid, signal.SIGKILL)
                return True
        time.sleep(0.005)
    return False


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_a_cluster_gives_the_same_bytes_even_if_a_worker_dies(cluster, finished, tmp_path, monkeypatch):
    address = cluster.scheduler_address

    def run(name):
        ctibp.run(finished / "trial.yaml", tmp_path / name, report=False, scheduler=address)
        return contents(tmp_path / name)

    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(run, "killed")
        assert kill_a_busy_worker(cluster, running)
        assert running.result() == contents(finished / "out")
    assert run("whole") == contents(finished / "out")

    settings = load_settings(finished / "trial.yaml")
    calibrate(settings, tmp_path / "here", replicates=3, jobs=1)
    calibrate(settings, tmp_path / "there", replicates=3, scheduler=address)
    assert contents(tmp_path / "there") == contents(tmp_path / "here") != {}

    monkeypatch.setattr(executors, "source_digest", lambda: "upgraded on this machine only")
    with pytest.raises(CtibpError, match="another version"):
        run("mismatched")

    with pytest.raises(CtibpError, match="failed"), executors.open_executor(scheduler=address) as executor:
        cluster.close()
        list(executor.map(abs, [1]))


def test_losing_every_worker_is_logged_and_so_is_their_return(cluster, tmp_path, monkeypatch):
    monkeypatch.setattr(executors, "ROLL_CALL_SECONDS", 0.05)
    log = tmp_path / "ctibp.log"
    with (
        ThreadPoolExecutor(1) as thread,
        hold(tmp_path, inputs=[]),
        executors.open_executor(scheduler=cluster.scheduler_address) as executor,
    ):
        cluster.scale(0)
        wait_until(lambda: not cluster.scheduler.workers)
        results = thread.submit(list, executor.map(abs, [-1]))
        wait_until(lambda: log.exists() and "no workers" in log.read_text())
        cluster.scale(1)
        assert results.result() == [1]
    gone, back = (line for line in log.read_text().splitlines() if "The cluster" in line)
    assert "waiting" in gone and "has a worker" in back


def test_a_scheduler_that_does_not_answer_is_named(monkeypatch):
    monkeypatch.setattr(executors, "CONNECT_SECONDS", 0.2)
    with socket.socket() as ours:  # bound but not listening, so the port is nobody else's
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        with pytest.raises(InputError, match=address), executors.open_executor(scheduler=address):
            pass
