"""Subpopulations and biomarkers from randomized trials.

`ctibp.run(pipeline, out)` does what `ctibp run` does, and `ctibp.open_run(folder)` reads an earlier run.
"""

import importlib
import logging
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ctibp.commands.run import run
    from ctibp.store.stored import open_run

__version__ = "0.1.0"
FORMAT_VERSION = 2  # of the result folders that it writes, and the newest that it reads
__all__ = ["open_run", "run"]

logging.getLogger(__name__).addHandler(logging.NullHandler())  # called from Python, ctibp prints nothing

_HOMES = {"run": "ctibp.commands.run", "open_run": "ctibp.store.stored"}


def __getattr__(name: str) -> Any:
    """Imported on first use, since every command imports this package, `ctibp --help` too."""
    if name not in _HOMES:
        raise AttributeError(f"module 'ctibp' has no attribute '{name}'")
    return getattr(importlib.import_module(_HOMES[name]), name)
