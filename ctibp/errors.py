"""Failures that users can act on. The command line turns each into its message and exit status."""


class CtibpError(Exception):
    exit_status = 1


class InputError(CtibpError):
    """Bad input. Each problem is one sentence or two: the file, column and row, then the remedy."""

    exit_status = 2

    def __init__(self, *problems: str) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        return "\n".join(self.problems)


class BusyError(CtibpError):
    exit_status = 3


class NotConvergedError(CtibpError):
    exit_status = 4


class Stopped(BaseException):
    """Ctrl-C or a polite kill. It unwinds the command, so that locks and unfinished files are cleared."""
