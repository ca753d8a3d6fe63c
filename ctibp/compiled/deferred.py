"""A copy of a step that LLVM makes no machine code of, until it is part of a program."""

import ast
import copy
import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

KEPT = "llvm.compiler.used"  # LLVM's list of what it must not discard


def source_of(function: Callable[..., Any]) -> bytes:
    return _read(inspect.getfile(function))


@functools.cache
def _read(file: str) -> bytes:
    return Path(file).read_bytes()


@functools.cache
def _definitions(source: bytes) -> dict[int, ast.FunctionDef]:
    """By their first lines."""
    found = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.FunctionDef))
    return {min([node.lineno, *(each.lineno for each in node.decorator_list)]): node for node in found}


def deferred(function: Callable[..., Any], source: bytes) -> Callable[..., Any]:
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
