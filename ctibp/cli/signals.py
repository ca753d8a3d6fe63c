"""Ctrl-C and SIGTERM, which must stop a command wherever it is."""

import _thread
import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ctibp.errors import Stopped

REMINDER_SECONDS = 0.05


@contextmanager
def stopping_on_signals() -> Iterator[None]:
    """Raise Stopped on a signal, and again until it gets through.

    Python drops an exception that is raised in a destructor or in a callback from C, and numba's compiler runs
    thousands of both.
    """
    stopper = _Stopper()
    # A shell's background jobs ignore Ctrl-C.
    numbers = [each for each in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(each) != signal.SIG_IGN]
    for number in numbers:
        signal.signal(number, stopper.on_signal)
    sys.unraisablehook = _report_unless_stopped
    try:
        yield
    except Exception:
        if stopper.reason:  # a library that is interrupted halfway may fail in its own way
            raise Stopped(stopper.reason) from None
        raise
    finally:
        stopper.is_done = True


class _Stopper:
    reason = ""
    is_done = False

    def on_signal(self, number: int, frame: object) -> None:
        if not self.reason:
            self.reason = f"Stopped by {signal.Signals(number).name}."
            _thread.start_new_thread(self._remind, (number,))  # `threading` takes locks, which we may have cut into
        if not self.is_done and not _is_unwinding():
            raise Stopped(self.reason)

    def _remind(self, number: int) -> None:
        while True:
            time.sleep(REMINDER_SECONDS)
            if self.is_done:
                return
            if os.name == "posix":  # a real signal also ends a wait
                os.kill(os.getpid(), number)
            else:
                _thread.interrupt_main(signal.Signals(number))


def _is_unwinding() -> bool:
    """Whether the code that was interrupted is clearing up after an earlier signal."""
    error = sys.exception()
    while error and not isinstance(error, Stopped):
        error = error.__context__
    return error is not None


def _report_unless_stopped(unraisable: Any) -> None:
    if not isinstance(unraisable.exc_value, Stopped):
        sys.__unraisablehook__(unraisable)
