"""Compiles a function and all the steps below it as one program.

Left to itself, numba optimises each step and makes machine code of it, and does both again in every caller above it.
Here steps are only translated to LLVM's language, and the program is optimised once. Its steps are private to it, so
a first run calls the same machine code as later ones, which load it from the cache.
"""

import ast
import contextlib
import copy
import functools
import inspect
from collections.abc import Callable, Iterator
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
from llvmlite import binding, ir
from numba import types
from numba.extending import intrinsic, overload

from ctibp.compiled.references import Reference, passed_as, refer_to

KEPT = "llvm.compiler.used"  # LLVM's list of what it must not discard
_translating: list[Callable[..., Any]] = []  # numba compiles in one thread at a time


def register_step(function: Callable[..., Any], options: Any) -> None:
    """Let compiled code call `function`. From outside a program, as in a test, it is a program of its own."""
    source = _source(inspect.getfile(function))  # now, as the file may be upgraded before it is compiled

    @overload(function, jit_options=options, strict=False)
    def choose(*arguments: Any) -> Callable[..., Any]:
        return _deferred(function, source) if _translating else program(function, options)


def program(function: Callable[..., Any], options: dict[str, Any]) -> Callable[..., Any]:
    """A function for numba to compile, which runs a registered step."""
    root = numba.njit(**options)(_named_after(function, _root, body=function, defer=_defer))

    @intrinsic
    def run(context: Any, arguments: Any) -> Any:
        passed = types.Tuple([passed_as(argument) for argument in arguments])
        with _translation(function):
            root.compile((passed,))
        translated = root.overloads[passed,]

        def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
            with _optimisation(1):  # a light first pass leaves less for the full one
                context.active_code_library.add_llvm_module(_private(root.inspect_llvm((passed,))))
            call = [context.make_tuple(builder, passed, _passed_values(builder, passed, values[0]))]
            return context.call_internal(builder, translated.fndesc, translated.signature, call)

        return translated.signature.return_type(arguments), emit

    return _named_after(function, _entry, run=run)


def _entry(*arguments: Any) -> Any:
    """What Python calls, and numba caches."""
    return run(arguments)  # type: ignore[name-defined]  # noqa: F821


def _root(arguments: Any) -> Any:
    """Its translation includes those of all the steps."""
    defer(True)  # type: ignore[name-defined]  # noqa: F821
    return body(*arguments)  # type: ignore[name-defined]  # noqa: F821


def _named_after(function: Callable[..., Any], template: Callable[..., Any], **names: Any) -> FunctionType:
    """A copy of `template` that knows `names`. numba would find no closure in its cache, and it files by name."""
    name = f"{function.__module__}.{function.__name__}{template.__name__}"
    return FunctionType(template.__code__.replace(co_qualname=name), names | {"__name__": __name__})


def _passed_values(builder: ir.IRBuilder, passed: Any, arguments: ir.Value) -> Iterator[ir.Value]:
    for position, kind in enumerate(passed):
        value = builder.extract_value(arguments, position)
        yield refer_to(builder, value) if isinstance(kind, Reference) else value


@functools.cache
def _source(file: str) -> bytes:
    return Path(file).read_bytes()


@functools.cache
def _definitions(source: bytes) -> dict[int, ast.FunctionDef]:
    """By their first lines."""
    found = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.FunctionDef))
    return {min([node.lineno, *(each.lineno for each in node.decorator_list)]): node for node in found}


@functools.cache
def _deferred(function: Callable[..., Any], source: bytes) -> Callable[..., Any]:
    """`function`, with a call to `_defer` as its first line."""
    own = copy.copy(_definitions(source)[function.__code__.co_firstlineno])
    first = ast.increment_lineno(ast.parse(f"_defer({_has_long_loop(own)})"), own.lineno - 1).body
    own.body, own.decorator_list = first + own.body, []
    names = function.__globals__ | dict(inspect.getclosurevars(function).nonlocals) | {"_defer": _defer}
    exec(compile(ast.Module([own], []), inspect.getfile(function), "exec"), names)
    return names[own.name]


def _has_long_loop(definition: ast.FunctionDef) -> bool:
    """A short one tries again after a rejection, or unrolls: CONSTANTS and other loops' counters give its range."""
    loops = [node for node in ast.walk(definition) if isinstance(node, ast.For)]
    names = {node.id for loop in loops for node in ast.walk(loop.iter) if isinstance(node, ast.Name)}
    names -= {"range", *(ast.unparse(loop.target) for loop in loops)}
    return not all(name.isupper() for name in names)


@intrinsic(prefer_literal=True)
def _defer(context: Any, stands_alone: Any) -> Any:
    """Tells LLVM that the caller's machine code is made elsewhere, and whether to inline it."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
        builder.function.linkage = "available_externally"
        builder.function.attributes.add("noinline" if stands_alone.literal_value else "alwaysinline")
        address = builder.function.bitcast(ir.IntType(8).as_pointer())
        kept = ir.GlobalVariable(builder.module, ir.ArrayType(address.type, 1), KEPT)
        kept.linkage, kept.section, kept.initializer = "appending", "llvm.metadata", kept.value_type([address])
        return context.get_dummy_value()

    return types.void(stands_alone), emit


def _private(translation: str) -> binding.ModuleRef:
    """Only the root is seen from outside."""
    module = binding.parse_assembly(translation)
    kept = module.get_global_variable(KEPT)
    kept.name, kept.linkage = "unused", "internal"
    root, *steps = (function for function in module.functions if not function.is_declaration)
    root.linkage = "external"
    for step in steps:
        step.linkage = "internal"
    return module


@contextlib.contextmanager
def _translation(function: Callable[..., Any]) -> Iterator[None]:
    _translating.append(function)
    try:
        with _optimisation(0):
            yield
    finally:
        _translating.pop()


@contextlib.contextmanager
def _optimisation(level: int) -> Iterator[None]:
    users_setting = numba.config.OPT  # type: ignore[attr-defined]
    numba.config.OPT = level  # type: ignore[attr-defined]
    try:
        yield
    finally:
        numba.config.OPT = users_setting  # type: ignore[attr-defined]
