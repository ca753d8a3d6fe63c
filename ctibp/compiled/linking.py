"""Compiles a function and all the steps below it as one program.

Left to itself, numba optimises each step and makes machine code of it, and does both again in every caller above it.
Here each step is only translated to LLVM's language, and the program is optimised once. Its steps are private to it,
so a first run calls the same machine code as later ones, which load it from the cache.
"""

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numba
from llvmlite import binding, ir
from numba import types
from numba.extending import lower_builtin, type_callable

from ctibp.compiled.deferred import KEPT, deferred, source_of
from ctibp.errors import InputError


class _Translation(NamedTuple):
    """Of one step, for one set of argument types."""

    compiled: Any  # numba's result
    code: str  # which only declares the steps that it calls
    needs: dict[str, str]  # the code of all the steps below it, by their symbols


_under_way: list[dict[str, str]] = []  # the needs of nested translations; numba compiles in one thread at a time


def register_step(function: Callable[..., Any], options: dict[str, Any]) -> None:
    """Let compiled code call `function`. A caller that is no step itself receives the whole program."""
    source = source_of(function)  # now, as the file may be upgraded before it is compiled

    @functools.cache
    def translate(*arguments: Any) -> _Translation:
        return _translate(numba.njit(**options)(deferred(function, source)), arguments)

    def typer(*arguments: Any) -> Any:
        return translate(*arguments).compiled.signature.return_type

    typer.pysig = inspect.signature(function)  # type: ignore[attr-defined]
    type_callable(function)(lambda context: typer)

    @lower_builtin(function, types.VarArg(types.Any))
    def call(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        compiled, code, needs = translate(*signature.args)
        if _under_way:
            _under_way[-1] |= needs | {compiled.fndesc.mangled_name: code}
        else:
            with _optimisation(1):  # a light first pass leaves less for the full one
                context.active_code_library.add_llvm_module(_program(compiled.fndesc.mangled_name, code, needs))
        return context.call_internal(builder, compiled.fndesc, compiled.signature, values)


def _translate(dispatcher: Any, arguments: tuple[Any, ...]) -> _Translation:
    needs: dict[str, str] = {}
    _under_way.append(needs)
    try:
        with _optimisation(0):
            dispatcher.compile(arguments)
    finally:
        _under_way.pop()
    return _Translation(dispatcher.overloads[arguments], dispatcher.inspect_llvm(arguments), needs)


def _program(root: str, code: str, needs: dict[str, str]) -> binding.ModuleRef:
    """One module, of which only the root is seen from outside."""
    module = binding.parse_assembly(code)
    for step in needs.values():
        module.link_in(binding.parse_assembly(step))
    if any(module.get_function(symbol).is_declaration for symbol in (root, *needs)):  # a call would crash
        raise InputError("numba discarded the samplers' code, as it does under NUMBA_OPT=max. Unset that variable.")
    kept = module.get_global_variable(KEPT)
    kept.name, kept.linkage = "unused", "internal"
    for function in [each for each in module.functions if not each.is_declaration]:
        if function.name == root:
            function.linkage = "weak_odr"
        else:  # renamed, or a later program with this step as its root would be given this copy, whose arguments differ
            function.linkage, function.name = "internal", f"{function.name}.private"
    return module


@contextlib.contextmanager
def _optimisation(level: int) -> Iterator[None]:
    users_setting = numba.config.OPT  # type: ignore[attr-defined]
    numba.config.OPT = level  # type: ignore[attr-defined]
    try:
        yield
    finally:
        numba.config.OPT = users_setting  # type: ignore[attr-defined]
