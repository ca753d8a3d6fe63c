"""A named tuple that steps pass by its address. numba would copy every word of each of its arrays, at every call."""

import zlib
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core.typing.templates import AttributeTemplate
from numba.extending import infer_getattr, lower_getattr_generic, models, register_model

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


def passed_as(argument: Any) -> Any:
    """A tuple whose fields share one type stays as it is, since a step may loop over it."""
    return Reference(argument) if isinstance(argument, types.NamedTuple) else argument


def refer_to(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    """Valid until the function that is being built returns."""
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
