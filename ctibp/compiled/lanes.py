"""Single-precision numbers that stay in vector registers. The compiler vectorises only an innermost loop."""

from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.extending import intrinsic, models, register_model

from ctibp.compiled import MOST_LANES

# Two registers, since one alone would wait for its own last result.
LANES = MOST_LANES if binding.get_host_cpu_features().get("avx512f") else MOST_LANES // 2
VECTOR = ir.VectorType(ir.FloatType(), LANES)


class _Lanes(types.Type):
    pass


@register_model(_Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, VECTOR)


_lanes = _Lanes("lanes")


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), VECTOR.as_pointer())


def _multiply_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    return builder.fadd(builder.fmul(a, b, flags=["contract"]), c, flags=["contract"])


def _zeros(context: Any) -> Any:
    return _lanes(), lambda *_: ir.Constant(VECTOR, None)


def _load(context: Any, row: Any, first: Any) -> Any:
    """row[first : first + LANES], of a contiguous float32 row."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4)

    return _lanes(row, types.intp), emit


def _plus_scaled(context: Any, total: Any, weight: Any, x: Any) -> Any:
    """total + weight * x, for one weight."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(ir.Constant(VECTOR, None), arguments[1], ir.IntType(32)(0))
        weights = builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(ir.IntType(32), LANES), None))
        return _multiply_add(builder, weights, arguments[2], arguments[0])

    return _lanes(_lanes, types.float32, _lanes), emit


def _add_product(context: Any, row: Any, first: Any, a: Any, b: Any) -> Any:
    """row[first : first + LANES] += a * b."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        builder.store(
            _multiply_add(builder, arguments[2], arguments[3], builder.load(address, align=4)), address, align=4
        )

    return types.void(row, types.intp, _lanes, _lanes), emit


def _prefetch(context: Any, row: Any, place: Any) -> Any:
    """Start to bring row[place] into the cache. It is only a hint, so the place may lie beyond the row."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = builder.bitcast(_address(context, builder, signature, arguments), ir.IntType(8).as_pointer())
        for_reading, second_level, of_data = map(ir.IntType(32), (0, 2, 1))
        hint = [address, for_reading, second_level, of_data]
        kind = ir.FunctionType(ir.VoidType(), [each.type for each in hint])
        builder.call(builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind), hint)

    return types.void(row, types.intp), emit


# Callers do not pass the context.
zeros: Any = intrinsic(_zeros)
load: Any = intrinsic(_load)
plus_scaled: Any = intrinsic(_plus_scaled)
add_product: Any = intrinsic(_add_product)
prefetch: Any = intrinsic(_prefetch)
