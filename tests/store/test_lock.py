"""Disks without flock."""

import errno
import fcntl
import os
import socket
from unittest.mock import Mock

import pytest

from ctibp.errors import BusyError
from ctibp.store import lock


@pytest.fixture(params=[errno.ENOSYS, errno.ENOLCK], ids=errno.errorcode.get)
def no_flock(request, monkeypatch):
    monkeypatch.setattr(fcntl, "flock", Mock(side_effect=OSError(request.param, os.strerror(request.param))))


def test_a_held_folder_is_busy(tmp_path, no_flock, monkeypatch):
    monkeypatch.setattr(lock, "LEASE_SECONDS", 1.0)
    with lock.locked(tmp_path, tmp_path), pytest.raises(BusyError), lock.locked(tmp_path, tmp_path):
        pass


def test_the_lock_of_a_process_that_died_on_another_machine_runs_out(tmp_path, no_flock, monkeypatch):
    monkeypatch.setattr(lock, "LEASE_SECONDS", 1.0)
    with lock.locked(tmp_path, tmp_path):
        left = {path: path.read_text() for path in tmp_path.iterdir()}
    assert any(socket.gethostname() in text for text in left.values())
    for path, text in left.items():
        path.write_text(text.replace(socket.gethostname(), "elsewhere"))
    with lock.locked(tmp_path, tmp_path):
        assert "elsewhere" not in (tmp_path / "lease").read_text()
