"""Who may read the results."""

import os
import stat
import struct

import pytest

from ctibp.store.access import ACL
from ctibp.store.folder import publish, publish_file

NAMES = ("patients.csv", "questions/OS/patients.csv", "trial/arrays.npz", "report.html")
ANOTHER_GROUP = 54321
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file any group")


@pytest.fixture
def data(tmp_path):
    earlier = os.umask(0o022)
    (tmp_path / "export").mkdir()
    (tmp_path / "export/trial.csv").touch()
    yield tmp_path / "export/trial.csv"
    os.umask(earlier)


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def put(folder, *inputs):
    """Returns the paths of a folder's files, and of a single file."""
    with publish(folder, "run", inputs=inputs) as staging:
        for name in NAMES:
            (staging / name).parent.mkdir(parents=True, exist_ok=True)
            (staging / name).write_text("0001")
    with publish_file(folder / "single.csv", inputs=inputs) as staging:
        staging.write_text("0001")
    return [folder / name for name in (*NAMES, "single.csv")]


@pytest.mark.parametrize(("given", "wanted"), [(0o600, 0o600), (0o640, 0o640), (0o400, 0o600), (0o777, 0o644)])
def test_outputs_are_no_more_open_than_the_strictest_input(tmp_path, data, given, wanted):
    (tmp_path / "public.csv").touch()
    (tmp_path / "trial.yaml").touch(0o600)  # holds no patients
    data.chmod(given)
    assert set(map(mode, put(tmp_path / "out", tmp_path / "public.csv", data, tmp_path / "trial.yaml"))) == {wanted}


def test_an_input_that_only_its_folder_hides_counts_as_hidden(tmp_path, data):
    data.parent.chmod(0o700)
    assert set(map(mode, put(tmp_path / "out", data))) == {0o600}
    assert set(map(mode, put(data.parent / "out", data))) == {0o644}  # hidden by the same folder


def test_what_is_made_from_a_run_is_as_closed_as_its_patients(tmp_path, data):
    put(tmp_path / "run", data)
    (tmp_path / "run/trial").chmod(0o750)
    assert set(map(mode, put(tmp_path / "later", tmp_path / "run"))) == {0o640}


def test_files_are_hidden_while_they_are_written(tmp_path, data):
    data.chmod(0o600)
    with publish(tmp_path, "run", inputs=[data]) as staging:
        assert mode(staging.parent) == 0o700
    with publish_file(tmp_path / "single.csv", inputs=[data]) as staging:
        staging.touch()
        assert mode(staging.parent) == 0o700


@pytest.mark.parametrize("tightened", [0o600, 0o640, 0o400])
def test_a_rerun_keeps_what_the_user_tightened(tmp_path, data, tightened):
    for path in put(tmp_path / "out", data):
        path.chmod(tightened)
    (tmp_path / "out/trial").chmod(0o700)
    assert set(map(mode, put(tmp_path / "out", data))) == {tightened} and mode(tmp_path / "out/trial") == 0o700


def test_a_file_that_a_rerun_adds_is_as_closed_as_its_namesake(tmp_path, data):
    first, second, *_ = put(tmp_path / "out", data)
    first.chmod(0o600)
    second.unlink()
    put(tmp_path / "out", data)
    assert mode(second) == 0o600


def test_a_rerun_closes_all_but_the_report_when_the_input_has_closed(tmp_path, data):
    put(tmp_path / "out", data)
    data.chmod(0o600)
    assert [path.name for path in put(tmp_path / "out", data) if mode(path) != 0o600] == ["report.html"]


def test_an_edited_result_is_kept_as_closed_as_it_was(tmp_path, data):
    put(tmp_path / "out", data)
    (tmp_path / "out/trial/arrays.npz").write_text("edited")
    (tmp_path / "out/trial").chmod(0o700)
    put(tmp_path / "out", data)
    assert [mode(path) for path in tmp_path.glob("out/.ctibp/edited/trial/*")] == [0o600]


@as_root
@pytest.mark.parametrize("is_member", [True, False])
def test_one_groups_rights_do_not_pass_to_another(tmp_path, data, monkeypatch, is_member):
    def refuse(*arguments):
        raise PermissionError

    os.chown(data, -1, ANOTHER_GROUP)
    data.chmod(0o640)
    if not is_member:
        monkeypatch.setattr(os, "chown", refuse)
    for _ in range(2):
        found = {(mode(path), path.stat().st_gid) for path in put(tmp_path / "out", data)}
        assert found == {(0o640, ANOTHER_GROUP) if is_member else (0o600, os.getegid())}


@as_root
def test_inputs_of_two_groups_leave_neither_in(tmp_path, data):
    (tmp_path / "labs.csv").touch(0o640)
    os.chown(data, -1, ANOTHER_GROUP)
    data.chmod(0o640)
    assert set(map(mode, put(tmp_path / "out", tmp_path / "labs.csv", data))) == {0o600}


def admit_one_colleague(path):
    """`setfacl -m u:54321:r,g::-,o::-`, in the kernel's form: a version, then each entry's tag, rights and id."""
    entries = [(1, 6, -1), (2, 4, 54321), (4, 0, -1), (16, 4, -1), (32, 0, -1)]
    try:
        os.setxattr(path, ACL, struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *each) for each in entries))
    except (OSError, AttributeError):
        pytest.skip("this disk has no access lists")
    return os.getxattr(path, ACL)


def test_an_access_list_is_kept_on_a_result_and_not_mistaken_for_a_group_on_an_input(tmp_path, data):
    lists = [admit_one_colleague(path) for path in put(tmp_path / "out", data)]
    assert [os.getxattr(path, ACL) for path in put(tmp_path / "out", data)] == lists
    admit_one_colleague(data)
    assert set(map(mode, put(tmp_path / "other", data))) == {0o600}
