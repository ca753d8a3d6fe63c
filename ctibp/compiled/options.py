"""numba's options and its cache, set in one place."""

import functools
import hashlib
import inspect
import logging
import os
from collections.abc import Callable
from pathlib import Path
from types import FunctionType
from typing import Any, NoReturn

import numba
from numba.core import event

from ctibp.cache import cache_folder
from ctibp.compiled.linking import register_step
from ctibp.compiled.references import by_address
from ctibp.errors import InputError
from ctibp.work import NOTICE

log = logging.getLogger(__name__)

OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    # Sums may be reordered, so that they vectorise. NaN and infinity keep their meaning.
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
    # Kernels never allocate. Without reference counts they compile and run faster.
    "_nrt": False,
    "no_cfunc_wrapper": True,
    "debug": False,  # NUMBA_DEBUGINFO would forbid inlining
}
STEP_OPTIONS: dict[str, Any] = OPTIONS | {"no_cpython_wrapper": True}
# These NUMBA_ variables change the machine code and so the results' last digits, but numba's cache ignores them.
CODE_VARIABLES = ("BOUNDSCHECK", "DEBUGINFO", "ENABLE_PROFILING", "OPT", "LOOP_VECTORIZE", "SLP_VECTORIZE")

_kernels: set[Callable[..., Any]] = set()


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls. It may use compiled code and constants of its folder and this one only."""
    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        return _refuse
    entry = entry_to(step(function))
    _kernels.add(entry)
    cache = _cache_for(Path(inspect.getfile(function)).parent)
    users_setting = numba.config.CACHE_DIR  # type: ignore[attr-defined]
    numba.config.CACHE_DIR = str(cache)  # type: ignore[attr-defined]
    try:
        return numba.njit(cache=cache is not None, **OPTIONS)(entry)
    finally:
        numba.config.CACHE_DIR = users_setting  # type: ignore[attr-defined]


def step(function: Callable[..., Any]) -> Any:
    """Compile a function that only compiled code calls, as part of each kernel that reaches it.

    One with a loop of unknown length is compiled once, however many call it. Any other is inlined in each caller,
    whose loops can then vectorise.
    """
    register_step(function, STEP_OPTIONS)
    return function


def entry_to(body: Callable[..., Any]) -> FunctionType:
    """What Python calls. It is no closure, which numba would not find in its cache, and it has a name of its own."""
    code = _entry.__code__.replace(co_qualname=f"{body.__module__}.{body.__name__}_entry")
    return FunctionType(code, globals() | {"_body": body})


def _entry(*arguments: Any) -> Any:
    return _body(*by_address(arguments))  # type: ignore[name-defined, call-arg]  # noqa: F821


def _refuse(*arguments: Any) -> NoReturn:
    raise InputError("The samplers cannot run uncompiled. Unset NUMBA_DISABLE_JIT in the environment.")


class _CompileNotice(event.Listener):
    """Explains the wait. numba compiles a kernel at its first call, and only if the cache lacks it."""

    is_given = False

    def on_start(self, compiling: event.Event) -> None:
        if not self.is_given and compiling.data["dispatcher"].py_func in _kernels:
            self.is_given = True
            later = "later runs reuse it" if cache_folder() else "set NUMBA_CACHE_DIR to a writable folder to keep it"
            log.log(NOTICE, "Compiling the sampler for this machine; %s.", later)

    def on_end(self, compiled: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())


@functools.cache
def _cache_for(folder: Path) -> Path | None:
    """A cache named after all the folder's source, as numba misses a change in a callee. None if unwritable."""
    sources = [source for each in (Path(__file__).parent, folder) for source in sorted(each.glob("*.py"))]
    digest = hashlib.sha256(b"".join(source.read_bytes() for source in sources))
    variables = [os.environ.get(f"NUMBA_{name}") for name in CODE_VARIABLES]
    digest.update(os.fsencode(f"{folder} {numba.__version__} {variables}"))
    return cache_folder(digest.hexdigest()[:16])
