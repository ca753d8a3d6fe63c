import subprocess
import sys

import pytest

STOPPING = """
import ctypes, signal, time
from ctibp.cli import main

def interrupt():
    signal.raise_signal(signal.SIGINT)

def in_a_callback():
    ctypes.CFUNCTYPE(None)(interrupt)()

def in_a_destructor():
    type("Handle", (), {{"__del__": lambda self: interrupt()}})()

def in_a_bare_except():
    try:
        interrupt()
    except BaseException:
        pass

def as_another_error():
    try:
        interrupt()
    except BaseException:
        raise RuntimeError("no compiled object yet")

def command(prog_name):
    try:
        {place}()
        time.sleep(30)
    finally:
        time.sleep(0.2)
        print("cleared up")

signal.signal(signal.SIGINT, signal.SIG_DFL)
main.ctibp = command
main.main()
"""


@pytest.mark.parametrize("place", ["in_a_callback", "in_a_destructor", "in_a_bare_except", "as_another_error"])
def test_ctrl_c_gets_through_wherever_it_lands_and_lets_the_command_clear_up(place):
    done = subprocess.run([sys.executable, "-c", STOPPING.format(place=place)], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (1, "cleared up\n", "Error: Stopped by SIGINT.\n")
