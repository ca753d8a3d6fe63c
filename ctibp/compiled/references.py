"""A named tuple that steps pass by its address. numba would copy every word of each of its arrays, at every call."""

import zlib
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core.typing.templates import AttributeTemplate
from numba.extending import infer_getattr, intrinsic, lower_getattr_generic, models, register_model

ALIGNMENT = 8


class Reference(types.Type):
    """Its fields are read by name only."""

    def __init__(self, target: Any) -> None:
        self.target = target
        # Symbols are named after their arguments' types, so this name is short, yet differs if a field's type does.
        super().__init__(f"{target.instance_class.__name__}_{zlib.crc32(target.name.encode()):x}")

    @property
    def key(self) -> Any:
        return self.target


@intrinsic
def by_address(context: Any, arguments: Any) -> Any:
    """Valid until the caller returns. A tuple whose fields share one type stays as it is, so steps may loop over it."""
    passed = types.Tuple([Reference(each) if isinstance(each, types.NamedTuple) else each for each in arguments])

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        found = [builder.extract_value(values[0], position) for position in range(len(passed))]
        pairs = zip(passed, found, strict=True)
        made = [_address(builder, value) if isinstance(kind, Reference) else value for kind, value in pairs]
        return context.make_tuple(builder, passed, made)

    return passed(arguments), emit


def _address(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    address = builder.alloca(value.type)
    address.align = ALIGNMENT
    builder.store(value, address)
    return address


@register_model(Reference)
class _Address(models.PrimitiveModel):
    def __init__(self, manager: Any, reference: Reference) -> None:
        fields = manager.lookup(reference.target).get_value_type()
        self.size = fields.get_abi_size(binding.create_target_data("i64:64"))
        super().__init__(manager, reference, fields.as_pointer())

    def from_argument(self, builder: ir.IRBuilder, address: ir.Argument) -> ir.Argument:
        """The fields never change and can always be read, so a loop loads them once, before it starts."""
        address.add_attribute("noalias")
        address.attributes.align = ALIGNMENT
        address.attributes.dereferenceable = self.size
        return address


@infer_getattr
class _FieldTypes(AttributeTemplate):
    key = Reference

    def generic_resolve(self, reference: Reference, name: str) -> Any:  # type: ignore[override]
        return dict(zip(reference.target.fields, reference.target, strict=True)).get(name)


@lower_getattr_generic(Reference)
def _load_field(context: Any, builder: ir.IRBuilder, reference: Reference, address: ir.Value, name: str) -> ir.Value:
    path = [ir.IntType(32)(index) for index in (0, reference.target.fields.index(name))]
    return builder.load(builder.gep(address, path, inbounds=True))
