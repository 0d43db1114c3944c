"""The classes of enum types."""

import enum
import keyword
from typing import Any, ClassVar, Self, cast

from tfproto._native import EnumDescriptor
from tfproto._pickles import restore_enum

_RESERVED = {"DESCRIPTOR", "mro", "name", "value", *keyword.kwlist}


class Enum(enum.IntEnum):
    """The base of every enum type. A number that the schema lacks gives a member with no name."""

    __module__ = "tfproto"

    DESCRIPTOR: ClassVar[EnumDescriptor]
    _descriptor_set: ClassVar[bytes | None]

    @classmethod
    def _missing_(cls, value: object) -> Self | None:
        if cls.DESCRIPTOR.is_closed or not isinstance(value, int) or not -(2**31) <= value < 2**31:
            return None
        # It is not remembered, or input could grow the class without bound.
        member = int.__new__(cls, value)
        member.__dict__.update(_name_=None, _value_=int(value))
        return member

    def __repr__(self) -> str:
        name = type(self).__qualname__
        return f"{name}.{self.name}" if self.name else f"{name}({self.value})"

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return restore_enum, (self.DESCRIPTOR.full_name, self.value, self._descriptor_set)


def _member_name(name: str, taken: set[str]) -> str:
    # The enum module keeps `_x_`, `__x__` and `_Class__x` for itself.
    if name.startswith("_") and (name.endswith("_") or "__" in name):
        name = f"X{name}"
    elif name not in _RESERVED:
        return name
    while name in taken or name in _RESERVED:
        name += "_"
    taken.add(name)
    return name


def make_enum(
    descriptor: EnumDescriptor, module: str, qualname: str, descriptor_set: bytes | None
) -> type[Enum]:
    taken = set(descriptor.values)
    members = [(_member_name(name, taken), number) for name, number in descriptor.values.items()]
    made: type[Enum] = cast(Any, Enum)(descriptor.name, members, module=module, qualname=qualname)
    made.__doc__ = f"The enum `{descriptor.full_name}`."
    made.DESCRIPTOR = descriptor
    made._descriptor_set = descriptor_set
    return made
