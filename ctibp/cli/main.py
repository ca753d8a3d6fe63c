"""The `ctibp` command: finds the subcommand, and turns failures into messages and exit statuses."""

import gc
import importlib
import logging
import os
import sys
import threading
from typing import NoReturn

import click

from ctibp import __version__
from ctibp.cli.progress import notices
from ctibp.cli.signals import stopping_on_signals
from ctibp.cli.streams import make_streams_inert
from ctibp.errors import CtibpError, Stopped
from ctibp.memory import share_one_heap

# Each is a module of this package with a click command named `command`.
COMMANDS = (
    "run",
    "init",
    "check",
    "simulate",
    "calibrate",
    "assign",
    "impute",
    "explain",
    "benefit",
    "plan",
    "confirm",
    "compare",
)


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return importlib.import_module(f"ctibp.cli.{cmd_name}").command if cmd_name in COMMANDS else None


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="ctibp")
@click.pass_context
def ctibp(context: click.Context) -> None:
    """Find subpopulations and biomarkers in a randomized trial."""
    context.with_resource(notices(context.meta))


def main() -> None:
    _prepare_process()
    try:
        with stopping_on_signals():
            ctibp(prog_name="ctibp")
    except CtibpError as error:
        _fail(str(error), error.exit_status)
    except OSError as error:
        _fail(f"{error.strerror or error}{f': {error.filename}' if error.filename else ''}.")
    except MemoryError:
        _fail("Out of memory. Use fewer --jobs, fewer columns or a larger machine.")
    except Stopped as stop:
        _fail(str(stop))
    finally:
        gc.freeze()  # the process is ending, so searching every library's objects for cycles is wasted


def _prepare_process() -> None:
    gc.set_threshold(600_000)  # imports make many objects and little garbage
    # We use BLAS on one thread, so it need not start the others.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    share_one_heap()
    # Libraries' chatter (no home folder, a font cache) belongs in the log, not in cron's mail.
    logging.getLogger().addHandler(logging.NullHandler())
    logging.captureWarnings(True)
    if "_CTIBP_COMPLETE" not in os.environ:  # click answers a shell's completion in bytes
        make_streams_inert()


def _fail(message: str, status: int = 1) -> NoReturn:
    click.echo(f"Error: {message}", err=True)
    if threading.active_count() > 1:  # a normal exit would wait for the chains that are still sampling
        sys.stdout.flush()
        os._exit(status)
    sys.exit(status)
