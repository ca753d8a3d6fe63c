"""The output folder's promises, with a real kill before each call that changes the disk."""

import itertools
import os
import signal
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import pytest

from ctibp.errors import BusyError, InputError
from ctibp.store import switch
from ctibp.store.folder import hold, publish, publish_file

OLD = {"a.csv": "old a", "same.csv": "same", "model/m.json": "old m", "gone/deep/g.csv": "old g"}
NEW = {"a.csv": "new a", "same.csv": "same", "model/m.json": "new m", "fresh/f.csv": "new f"}
THEIRS = {"notes.txt": "mine", "model/notes.txt": "mine too"}
CHANGES = {"os.rename", "os.remove", "os.rmdir", "os.mkdir", "os.link", "os.symlink", "open"}


def fill(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def put(folder, files, job="run", inputs=()):
    with publish(folder, job, inputs=inputs) as staging:
        fill(staging, files)


def seen(folder):
    names = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {str(name): (folder / name).read_text() for name in names if not {".ctibp", "ctibp.log"} & {*name.parts}}


def is_tidy(folder):
    return not any(path.is_symlink() for path in folder.rglob("*")) and not (folder / ".ctibp/work").exists()


def killed_at(step, action):
    """Run `action` in a child that gets SIGKILL before its step-th file operation. False if it finished."""
    if child := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert status in (0, -signal.SIGKILL)
        return status != 0
    count = itertools.count()

    def watch(event, arguments):
        if event in CHANGES and next(count) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    try:
        sys.addaudithook(watch)
        action()
        os._exit(0)
    finally:
        os._exit(1)


def recover(folder):
    with hold(folder, inputs=[]):
        pass


def kill_a_folder_at_every_step(tmp_path):
    outcomes = []
    for step in itertools.count():
        folder = tmp_path / str(step)
        put(folder, OLD)
        fill(folder, THEIRS)
        if not killed_at(step, lambda folder=folder: put(folder, NEW)):
            break
        outcomes.append(seen(folder))
        killed_at(step % 60, lambda folder=folder: recover(folder))  # and the repair is killed too
        assert seen(folder) in (OLD | THEIRS, NEW | THEIRS)
        put(folder, {"last.csv": "last"})
        assert seen(folder) == {"last.csv": "last"} | THEIRS
        assert is_tidy(folder) and not (folder / ".ctibp/edited").exists()
    flip = outcomes.index(NEW | THEIRS)
    assert flip > 0 and outcomes == [OLD | THEIRS] * flip + [NEW | THEIRS] * (len(outcomes) - flip)


def kill_a_folder_without_links_at_every_step(tmp_path):
    Path.symlink_to = Mock(side_effect=OSError)
    for step in itertools.count():
        folder = tmp_path / str(step)
        put(folder, OLD)
        if not killed_at(step, lambda folder=folder: put(folder, NEW)):
            break
        assert seen(folder).items() <= OLD.items() or seen(folder).items() <= NEW.items()
        recover(folder)
        assert seen(folder) in (OLD, NEW) and is_tidy(folder)
    assert step > 5


def kill_a_single_file_at_every_step(tmp_path):
    def write(text):
        with publish_file(tmp_path / "out.csv", inputs=[]) as staging:
            staging.write_text(text)

    for step in itertools.count():
        write("old")
        if not killed_at(step, lambda: write("new")):
            break
        assert seen(tmp_path) in ({"out.csv": "old"}, {"out.csv": "new"})
    assert step > 5 and seen(tmp_path) == {"out.csv": "new"}


@pytest.mark.parametrize(
    "check", [kill_a_folder_at_every_step, kill_a_folder_without_links_at_every_step, kill_a_single_file_at_every_step]
)
def test_a_kill_leaves_all_of_the_old_or_all_of_the_new(check, tmp_path):
    """In a fresh interpreter: pytest's own is slow to fork, and may have threads."""
    subprocess.run([sys.executable, __file__, check.__name__, tmp_path], check=True)


@pytest.mark.parametrize("refused", ["symlink_to", "hardlink_to"])
def test_a_disk_without_links_still_gets_the_results(tmp_path, monkeypatch, refused):
    def refuse(*arguments):
        raise PermissionError

    monkeypatch.setattr(Path, refused, refuse)
    put(tmp_path, OLD)
    put(tmp_path, NEW)
    assert seen(tmp_path) == NEW and is_tidy(tmp_path)


def test_stale_files_and_their_folders_go(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    put(Path(), OLD)
    put(Path(), NEW)
    assert seen(tmp_path) == NEW and not (tmp_path / "gone").exists()


def test_a_failure_changes_nothing(tmp_path):
    put(tmp_path, OLD)
    with pytest.raises(KeyboardInterrupt), publish(tmp_path, "run", inputs=[]) as staging:
        fill(staging, NEW)
        raise KeyboardInterrupt
    assert seen(tmp_path) == OLD and is_tidy(tmp_path)


@pytest.mark.parametrize("theirs", ["fresh/f.csv", "fresh", "fresh/f.csv/inside.txt"])
def test_someone_elses_file_is_never_replaced(tmp_path, theirs):
    put(tmp_path, OLD)
    fill(tmp_path, {theirs: "mine"})
    with pytest.raises(InputError, match="fresh"):
        put(tmp_path, NEW)
    assert seen(tmp_path) == OLD | {theirs: "mine"}


def test_nothing_is_removed_through_someone_elses_link(tmp_path):
    folder = tmp_path / "out"
    put(folder, OLD)
    (folder / "gone").rename(tmp_path / "archive")
    (folder / "gone").symlink_to(tmp_path / "archive")
    put(folder, NEW)
    assert seen(tmp_path / "archive") == {"deep/g.csv": "old g"}


def test_an_edited_result_is_kept_aside(tmp_path):
    put(tmp_path, OLD)
    fill(tmp_path, {"a.csv": "my notes", "gone/deep/g.csv": "more notes"})
    put(tmp_path, NEW)
    assert seen(tmp_path) == NEW
    assert sorted(seen(tmp_path / ".ctibp/edited").values()) == ["more notes", "my notes"]


def test_jobs_share_a_folder_and_only_outdated_ones_go(tmp_path):
    put(tmp_path, {"trial.csv": "data"}, "simulate")
    put(tmp_path, {"explain/panels.csv": "panels"}, "explain")
    with hold(tmp_path, inputs=[]) as folder, folder.stage("run", outdates=["explain"]) as staging:
        fill(staging, NEW)
    assert seen(tmp_path) == NEW | {"trial.csv": "data"}


def test_a_held_folder_is_busy(tmp_path):
    with hold(tmp_path, inputs=[]), pytest.raises(BusyError):
        put(tmp_path, NEW)


def test_a_single_file_replaces_only_our_own(tmp_path):
    path = tmp_path / "out.csv"
    with publish_file(path, inputs=[]) as staging:
        staging.write_text("ours")
    fill(tmp_path, {"out.csv": "edited", "data.csv": "mine"})
    for name in ("out.csv", "data.csv"):
        with pytest.raises(InputError, match=name), publish_file(tmp_path / name, inputs=[]) as staging:
            staging.write_text("ours")
    assert seen(tmp_path) == {"out.csv": "edited", "data.csv": "mine"}


@pytest.mark.parametrize("name", ["a.csv", "gone/deep/g.csv", "ctibp.log"])
@pytest.mark.parametrize("alias", [False, True])
def test_an_input_is_neither_replaced_nor_removed_though_we_wrote_it(tmp_path, name, alias):
    folder = tmp_path / "out"
    put(folder, OLD)
    (folder / "ctibp.log").write_text("id,arm")
    (tmp_path / "alias.csv").symlink_to(folder / name)
    before = (folder / name).read_text()
    with pytest.raises(InputError, match="reads it"):
        put(folder, NEW, inputs=[tmp_path / "alias.csv" if alias else folder / name])
    assert seen(folder) == OLD and (folder / name).read_text() == before


def test_an_input_is_not_removed_as_outdated(tmp_path):
    put(tmp_path, {"explain/panels.csv": "panels"}, "explain")
    with (
        hold(tmp_path, inputs=[tmp_path / "explain/panels.csv"]) as folder,
        pytest.raises(InputError, match="reads it"),
        folder.stage("run", outdates=["explain"]) as staging,
    ):
        fill(staging, NEW)
    assert seen(tmp_path) == {"explain/panels.csv": "panels"}


def open_in_excel(monkeypatch, path):
    """As on Windows, the file can then be read, but not renamed or replaced."""
    replace = os.replace

    def refuse(source, target):
        if path in (Path(source), Path(target)):
            raise PermissionError
        replace(source, target)

    monkeypatch.setattr(os, "replace", refuse)


@pytest.mark.parametrize("links", [True, False])
@pytest.mark.parametrize("name", OLD)
@pytest.mark.parametrize("when", ["before the work", "at the last moment"])
def test_a_result_that_is_open_in_excel_leaves_all_of_the_old(tmp_path, monkeypatch, name, links, when):
    put(tmp_path, OLD)
    with monkeypatch.context() as windows:
        open_in_excel(windows, tmp_path / name)
        if not links:
            windows.setattr(Path, "symlink_to", Mock(side_effect=OSError))
        if when == "at the last moment":
            windows.setattr(switch, "check_closed", lambda path: None)
        with pytest.raises(BusyError, match=f"{name}.*open in another"), publish(tmp_path, "run", inputs=[]) as staging:
            assert when == "at the last moment"
            fill(staging, NEW)
    assert seen(tmp_path) == OLD and is_tidy(tmp_path)
    put(tmp_path, NEW)
    assert seen(tmp_path) == NEW and not (tmp_path / ".ctibp/edited").exists()


def test_a_single_file_that_is_open_in_excel_is_refused_before_the_work(tmp_path, monkeypatch):
    with publish_file(tmp_path / "out.csv", inputs=[]) as staging:
        staging.write_text("old")
    open_in_excel(monkeypatch, tmp_path / "out.csv")
    with pytest.raises(BusyError, match="open in another"), publish_file(tmp_path / "out.csv", inputs=[]):
        pytest.fail("The work began.")


if __name__ == "__main__":
    globals()[sys.argv[1]](Path(sys.argv[2]))
