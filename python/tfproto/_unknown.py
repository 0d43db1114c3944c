"""Fields that a message's schema does not know."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, Self, final

from tfproto import _native


class UnknownField(NamedTuple):
    """The values that came under one field number, by wire type. Numbers are unsigned."""

    varint: tuple[int, ...] = ()
    fixed32: tuple[int, ...] = ()
    fixed64: tuple[int, ...] = ()
    length_delimited: tuple[bytes, ...] = ()
    group: "tuple[UnknownFieldSet, ...]" = ()

    def __repr__(self) -> str:
        kinds = (f"{kind}={values!r}" for kind, values in self._asdict().items() if values)
        return f"UnknownField({', '.join(kinds)})"


UnknownField.__module__ = "tfproto"
_GROUP = UnknownField._fields.index("group")


@final
class UnknownFieldSet(Mapping[int, UnknownField]):
    """A frozen mapping from field numbers to their values. It keeps their order on the wire."""

    __module__ = "tfproto"
    __slots__ = ("_encoded", "_fields")
    _encoded: bytes
    _fields: dict[int, UnknownField] | None

    def __new__(cls, fields: Mapping[int, UnknownField] | None = None) -> Self:
        flat: list[tuple[int, int, int | bytes]] = []
        for number, field in (fields or {}).items():
            if not isinstance(field, UnknownField):
                raise TypeError(f"field {number} takes an UnknownField, not {type(field).__name__}")
            if not all(isinstance(group, UnknownFieldSet) for group in field.group):
                raise TypeError(f"each group of field {number} must be an UnknownFieldSet")
            for kind, values in enumerate[Any](field):
                flat += [(number, kind, v.to_bytes() if kind == _GROUP else v) for v in values]
        return cls._of_valid(_native.join_fields(flat))

    @classmethod
    def parse_from(cls, data: bytes, /) -> Self:
        """Read any message without its schema."""
        data = bytes(memoryview(data))
        _native.check_fields(data)
        return cls._of_valid(data)

    @classmethod
    def _of_valid(cls, encoded: bytes) -> Self:
        made = object.__new__(cls)
        made._encoded, made._fields = encoded, None
        return made

    def to_bytes(self) -> bytes:
        return self._encoded

    def merge(self, other: "UnknownFieldSet", /) -> Self:
        """This set's values, then `other`'s."""
        return self._of_valid(self._encoded + other._encoded)

    def _decoded(self) -> dict[int, UnknownField]:
        if self._fields is None:
            found: dict[int, dict[int, list[Any]]] = {}
            for number, kind, value in _native.split_fields(self._encoded):
                values = found.setdefault(number, {}).setdefault(kind, [])
                values.append(self._of_valid(value) if kind == _GROUP else value)
            self._fields = {
                number: UnknownField._make(tuple(kinds.get(at, ())) for at in range(_GROUP + 1))
                for number, kinds in found.items()
            }
        return self._fields

    def __getitem__(self, number: int) -> UnknownField:
        return self._decoded()[number]

    def __iter__(self) -> Iterator[int]:
        return iter(self._decoded())

    def __len__(self) -> int:
        return len(self._decoded())

    def __bool__(self) -> bool:
        return bool(self._encoded)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, UnknownFieldSet):
            return NotImplemented
        return _native.sort_fields(self._encoded) == _native.sort_fields(other._encoded)

    def __hash__(self) -> int:
        return hash(_native.sort_fields(self._encoded))

    def __reduce__(self) -> tuple[Any, ...]:
        return self.parse_from, (self._encoded,)

    def __repr__(self) -> str:
        return f"UnknownFieldSet({self._decoded() or ''})"
