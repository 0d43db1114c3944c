from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from types import GenericAlias
from typing import (
    Any,
    ClassVar,
    Literal,
    Protocol,
    Self,
    SupportsIndex,
    TypeVar,
    final,
    overload,
    type_check_only,
)

from numpy.typing import DTypeLike, NDArray
from typing_extensions import Buffer, disjoint_base

from tfproto._enums import Enum
from tfproto._native import data as data
from tfproto._native import formats as formats
from tfproto._native import tensors as tensors
from tfproto._unknown import UnknownFieldSet

__version__: str

_M = TypeVar("_M", bound=Message)
_T = TypeVar("_T")
_N_co = TypeVar("_N_co", bound=float, covariant=True)

@type_check_only
class Readable(Protocol):
    def read(self, size: int, /) -> Buffer | None: ...

@type_check_only
class Writable(Protocol):
    def write(self, data: bytes, /) -> int | None: ...

@disjoint_base
class Message:
    """The base class of all messages. A message is frozen: every edit gives a new one."""

    DESCRIPTOR: ClassVar[MessageDescriptor]

    @classmethod
    def default_instance(cls) -> Self:
        """The message with no field set."""

    @classmethod
    def parse_from(cls, source: Buffer | Readable, /) -> Self:
        """Parse a buffer or a binary stream. All errors are raised here, and none by a read."""

    @classmethod
    def parse_many(cls, buffers: Iterable[Buffer], /, *, threads: int | None = None) -> list[Self]:
        """Parse each of many buffers, on up to `threads` threads."""

    @classmethod
    def parse_delimited_from(cls, stream: Readable, /) -> Self | None:
        """Read one length-prefixed message, and nothing after it. Gives `None` at a clean end."""

    @classmethod
    def from_text(
        cls, text: str | bytes, /, merge: bool = False, ignore_unknown: bool = False
    ) -> Self:
        """Parse protobuf's text format. With `merge`, a singular field may come more than once."""

    @classmethod
    def from_json(cls, text: str | bytes, /, ignore_unknown: bool = False) -> Self:
        """Parse ProtoJSON."""

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any], /) -> Self:
        """The reverse of `to_dict`."""

    @classmethod
    def from_pb2(cls, message: object, /) -> Self:
        """Convert a message of Google's `protobuf` that has the same full name."""

    @classmethod
    def new_builder(cls, prototype: Self | None = None) -> Builder:
        """A builder that starts empty, or from `prototype`."""

    def to_builder(self) -> Builder:
        """A builder that starts from this message."""

    def to_bytes(self, deterministic: bool = False, *, partial: bool = False) -> bytes:
        """The encoded message. What was parsed and not edited is written as it came.

        With `deterministic`, equal messages give equal bytes. With `partial`, required fields may
        be unset.
        """

    def to_text(self, unknown: Literal["comments", "fields"] = "comments") -> str:
        """Protobuf's text format."""

    def to_json(self, *, indent: int | None = 2, proto_names: bool = False) -> str:
        """ProtoJSON, which leaves unknown fields out. `indent=None` gives one line."""

    def to_dict(self) -> dict[str, Any]:
        """The fields that are set, by their names in the .proto file, as plain Python values."""

    def to_pb2(self, google_class: type[_T], /) -> _T:
        """Convert to a class of Google's `protobuf` that has the same full name."""

    def write_to(self, stream: Writable, /) -> None:
        """Write `to_bytes()` to a binary stream."""

    def write_delimited_to(self, stream: Writable, /) -> None:
        """Write the length as a varint, and then the message."""

    @property
    def serialized_size(self) -> int:
        """The length of `to_bytes()`."""

    def replace(self, *args: Any, **fields: Any) -> Self:
        """A copy with some fields replaced. `None` clears a field."""

    def merge(self, other: Self, /) -> Self:
        """A copy with `other` merged in, by protobuf's rules."""

    def update(self, *functions: Callable[[Lens], Update]) -> Self:
        """A copy with deep edits: `graph.update(lambda g: g.node.each().device.set(""))`."""

    def find_all(self, type_: type[_M], /) -> Iterator[_M]:
        """Every message of a type in this one, itself included, parents first."""

    def transform(self, type_: type[_M], function: Callable[[_M], _M], /) -> Self:
        """A copy in which each message of a type is replaced by `function`'s result."""

    def compact(self) -> Self:
        """The same value in a buffer of its own, so that a larger parent's can be freed."""

    @property
    def unknown_fields(self) -> UnknownFieldSet:
        """The fields of this level that the schema does not know."""

    def with_unknown_fields(self, fields: UnknownFieldSet, /) -> Self:
        """A copy with other unknown fields."""

    def discard_unknown_fields(self) -> Self:
        """A copy without unknown fields, at any depth."""

    def which_oneof(self, oneof: str, /) -> str | None:
        """The name of the member that is set of a oneof, or `None`."""

    def get_field(self, field: str | FieldDescriptor, /) -> Any:
        """The value of a field or an extension, given by name or by descriptor."""

    def get_field_by_number(self, number: int, /) -> Any:
        """The value of the field or extension with a number."""

    def has_field(self, field: str | FieldDescriptor, /) -> bool:
        """Whether a field with presence, or any member of a oneof, is set."""

    def with_field(self, field: str | FieldDescriptor, value: object, /) -> Self:
        """A copy with one field replaced."""

    def clear_field(self, field: str | FieldDescriptor, /) -> Self:
        """A copy with one field unset."""

    def list_fields(self) -> list[tuple[FieldDescriptor, Any]]:
        """The descriptor and value of each field and extension that is set, by number."""

    def is_initialized(self) -> bool:
        """Whether every required field is set, at any depth."""

    def find_initialization_errors(self) -> list[str]:
        """The paths of the required fields that are unset."""

    def __bytes__(self) -> bytes: ...
    def __eq__(self, other: object, /) -> bool: ...
    def __hash__(self) -> int: ...
    def __copy__(self) -> Self: ...
    def __deepcopy__(self, _memo: object, /) -> Self: ...
    def __replace__(self, **fields: Any) -> Self: ...

@disjoint_base
class Builder:
    """The base class of all builders. Every edit returns the builder, so calls chain."""

    DESCRIPTOR: ClassVar[MessageDescriptor]

    def build(self) -> Message:
        """The message as it now stands. The builder can go on, and does not change the message."""

    def clear(self) -> Self:
        """Unset every field."""

    def merge_from(self, message: Any, /) -> Self:
        """Merge a message in, by protobuf's rules."""

    def update(self, *functions: Callable[[Lens], Update]) -> Self:
        """Make deep edits, with the lenses of `Message.update`. If one fails, none is made."""

    def which_oneof(self, oneof: str, /) -> str | None: ...
    def get_field(self, field: str | FieldDescriptor, /) -> Any: ...
    def has_field(self, field: str | FieldDescriptor, /) -> bool: ...
    def set_field(self, field: str | FieldDescriptor, value: object, /) -> Self: ...
    def clear_field(self, field: str | FieldDescriptor, /) -> Self: ...
    @property
    def unknown_fields(self) -> UnknownFieldSet: ...
    def set_unknown_fields(self, fields: UnknownFieldSet, /) -> Self: ...

@final
class Numbers(Sequence[_N_co]):
    """A repeated field of numbers: a read-only sequence that acts as the tuple of its values does.

    It makes a Python object only for a value that is read. `numpy.array` makes none.
    """

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        """A new array, which has the field's own type unless `dtype` is given."""

    def __class_getitem__(cls, key: Any) -> GenericAlias: ...
    def __len__(self) -> int: ...
    @overload
    def __getitem__(self, key: SupportsIndex, /) -> _N_co: ...
    @overload
    def __getitem__(self, key: slice, /) -> tuple[_N_co, ...]: ...
    def __iter__(self) -> Iterator[_N_co]: ...
    def __contains__(self, value: object, /) -> bool: ...
    def index(self, value: object, start: int = 0, stop: int = ..., /) -> int: ...
    def count(self, value: object, /) -> int: ...
    def __eq__(self, other: object, /) -> bool: ...
    def __lt__(self, other: Numbers[float] | tuple[float, ...], /) -> bool: ...
    def __le__(self, other: Numbers[float] | tuple[float, ...], /) -> bool: ...
    def __gt__(self, other: Numbers[float] | tuple[float, ...], /) -> bool: ...
    def __ge__(self, other: Numbers[float] | tuple[float, ...], /) -> bool: ...
    def __hash__(self) -> int: ...
    @overload
    def __add__(self, other: Numbers[_N_co], /) -> tuple[_N_co, ...]: ...
    @overload
    def __add__(self, other: tuple[_T, ...], /) -> tuple[_N_co | _T, ...]: ...
    def __radd__(self, other: tuple[_T, ...], /) -> tuple[_N_co | _T, ...]: ...
    def __mul__(self, count: SupportsIndex, /) -> tuple[_N_co, ...]: ...
    def __rmul__(self, count: SupportsIndex, /) -> tuple[_N_co, ...]: ...

@final
class Lens:
    """A place in a message. Field names are checked when the lens is spelled, at run time."""

    def __getattr__(self, name: str, /) -> Lens: ...
    def __getitem__(self, key: int | str | FieldDescriptor, /) -> Lens: ...
    def each(self) -> Lens:
        """Every element of a repeated field, or every value of a map."""

    def set(self, value: object, /) -> Update:
        """Replace the value."""

    def modify(self, function: Callable[[Any], object], /) -> Update:
        """Replace the value by `function`'s result for it."""

    def clear(self) -> Update:
        """Unset a field, or remove an element or a map's entry."""

    def append(self, value: object, /) -> Update:
        """Add an element to a repeated field."""

    def insert(self, index: SupportsIndex, value: object, /) -> Update:
        """Add an element to a repeated field, before the one at `index`, as `list.insert` does."""

    def extend(self, values: Iterable[object], /) -> Update:
        """Add an iterable's elements to a repeated field, or a mapping's entries to a map."""

@final
class Update:
    """An edit that `Message.update` applies."""

@final
class MessageDescriptor:
    """A message type."""

    @property
    def name(self) -> str: ...
    @property
    def full_name(self) -> str: ...
    @property
    def file(self) -> str: ...
    @property
    def package(self) -> str: ...
    @property
    def fields(self) -> tuple[FieldDescriptor, ...]: ...
    @property
    def fields_by_name(self) -> Mapping[str, FieldDescriptor]: ...
    @property
    def fields_by_number(self) -> Mapping[int, FieldDescriptor]: ...
    @property
    def extensions(self) -> tuple[FieldDescriptor, ...]: ...
    @property
    def oneofs(self) -> tuple[OneofDescriptor, ...]: ...
    @property
    def nested_types(self) -> tuple[MessageDescriptor, ...]: ...
    @property
    def enum_types(self) -> tuple[EnumDescriptor, ...]: ...
    @property
    def deprecated(self) -> bool: ...
    @property
    def python_class(self) -> type[Message]: ...

@final
class FieldDescriptor:
    """A field or an extension."""

    @property
    def name(self) -> str: ...
    @property
    def full_name(self) -> str: ...
    @property
    def python_name(self) -> str: ...
    @property
    def json_name(self) -> str: ...
    @property
    def number(self) -> int: ...
    @property
    def type(self) -> str: ...
    @property
    def label(self) -> Literal["optional", "required", "repeated"]: ...
    @property
    def is_repeated(self) -> bool: ...
    @property
    def is_map(self) -> bool: ...
    @property
    def is_packed(self) -> bool: ...
    @property
    def is_extension(self) -> bool: ...
    @property
    def has_presence(self) -> bool: ...
    @property
    def deprecated(self) -> bool: ...
    @property
    def message_type(self) -> MessageDescriptor | None: ...
    @property
    def enum_type(self) -> EnumDescriptor | None: ...
    @property
    def containing_type(self) -> MessageDescriptor: ...
    @property
    def containing_oneof(self) -> OneofDescriptor | None: ...
    @property
    def default_value(self) -> Any: ...

@final
class OneofDescriptor:
    """A group of fields of which at most one is set."""

    @property
    def name(self) -> str: ...
    @property
    def fields(self) -> tuple[FieldDescriptor, ...]: ...

@final
class EnumDescriptor:
    """An enum type."""

    @property
    def name(self) -> str: ...
    @property
    def full_name(self) -> str: ...
    @property
    def values(self) -> Mapping[str, int]: ...
    @property
    def deprecated_values(self) -> tuple[str, ...]: ...
    @property
    def is_closed(self) -> bool: ...
    @property
    def python_class(self) -> type[Enum]: ...

def message_type(full_name: str, /) -> type[Any]:
    """The bundled message or enum class with a full name, such as `tensorflow.KernelDef`."""

def package_members(package: str, /) -> list[str]: ...
def check_fields(encoded: bytes, /) -> None: ...
def split_fields(encoded: bytes, /) -> list[tuple[int, int, Any]]: ...
def join_fields(fields: Sequence[tuple[int, int, int | bytes]], /) -> bytes: ...
def sort_fields(encoded: bytes, /) -> bytes: ...
