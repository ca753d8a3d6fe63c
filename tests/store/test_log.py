import logging
import warnings

import pytest

from ctibp.errors import InputError
from ctibp.store.log import logging_to

PATIENT = "P-0042"


@pytest.mark.parametrize(("error", "trace"), [(InputError, "Refused"), (KeyError, "KeyError, at")])
def test_a_failure_is_logged_without_the_data_that_it_quotes(tmp_path, error, trace):
    with pytest.raises(error), logging_to(tmp_path):
        raise error(PATIENT) from ValueError(PATIENT)
    log = (tmp_path / "ctibp.log").read_text()
    assert trace in log and PATIENT not in log


def test_a_library_is_logged_by_place_alone(tmp_path):
    with logging_to(tmp_path):
        logging.getLogger("reader").warning("Odd cell: %s", PATIENT)
        logging.getLogger("py.warnings").warning(warnings.formatwarning(PATIENT, UserWarning, "reader.py", 7))
    first, second = (tmp_path / "ctibp.log").read_text().splitlines()
    assert first.endswith("a message of reader") and second.endswith("reader.py:7: UserWarning")


def test_a_path_cannot_forge_a_line_or_command_a_terminal(tmp_path):
    with logging_to(tmp_path):
        logging.getLogger("ctibp").info("Running %s.", "a\x1b[2J\nb\x9b\r")
    assert (tmp_path / "ctibp.log").read_text().endswith(r"Running a\x1b[2J\nb\x9b\r." + "\n")
