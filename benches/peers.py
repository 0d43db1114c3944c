"""The peers' classes for the bundled schema."""

from typing import Any, NamedTuple

from google.protobuf import descriptor_pb2
from protobuf import wkt

import tfproto
from support import reference


def _protobuf_py_registry() -> Any:
    """`protobuf-py` needs the JSON names that protoc writes, which the bundled set leaves out."""
    files = descriptor_pb2.FileDescriptorSet(file=reference.FILES)
    pending = [(file.package, proto) for file in files.file for proto in file.message_type]
    for scope, proto in pending:
        name = f"{scope}.{proto.name}"
        pending += [(name, nested) for nested in proto.nested_type]
        for field in proto.field:
            field.json_name = reference.POOL.FindFieldByName(f"{name}.{field.name}").json_name
    return wkt.FileDescriptorSet.from_binary(files.SerializeToString()).to_registry()


REGISTRY = _protobuf_py_registry()


class Classes(NamedTuple):
    ours: Any
    upb: Any
    buf: Any
    """The class of `protobuf-py`, which Buf makes."""


def classes(name: str) -> Classes:
    return Classes(
        tfproto.message_type(name), reference.google_class(name), REGISTRY.message(name).type
    )


def same_message(ours: Any, theirs: Any) -> bool:
    """Whether a peer's message, or its bytes, has the value of one of tfproto's."""
    if hasattr(theirs, "SerializeToString"):
        theirs = theirs.SerializeToString()
    elif hasattr(theirs, "to_binary"):
        theirs = theirs.to_binary()
    return ours == ours.parse_from(theirs)


def same_encoding(cls: Any) -> Any:
    """A test of whether two encodings are of the same message of a class."""
    return lambda ours, theirs: same_message(cls.parse_from(ours), theirs)
