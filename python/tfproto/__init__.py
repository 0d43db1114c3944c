"""TensorFlow's protobuf messages, without TensorFlow. The classes are in `tfproto.messages`."""

from tfproto._errors import (
    CorruptRecordError,
    DecodeError,
    EncodeError,
    Error,
    SchemaError,
    TruncatedRecordError,
)
from tfproto._native import (
    Builder,
    EnumDescriptor,
    FieldDescriptor,
    Lens,
    Message,
    MessageDescriptor,
    Numbers,
    OneofDescriptor,
    Update,
    __version__,
    message_type,
)

# Importing `typing` would take longer than importing all of tfproto.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from tfproto._arrow import to_arrow
    from tfproto._differences import Difference
    from tfproto._enums import Enum
    from tfproto._io.checking import Verdict, check
    from tfproto._io.comparing import diff
    from tfproto._io.converting import convert
    from tfproto._io.detection import Detection
    from tfproto._io.inputs import detect
    from tfproto._io.messages import load, save
    from tfproto._schema import Schema
    from tfproto._unknown import UnknownField, UnknownFieldSet
else:
    _IMPORTED_ON_USE = {
        "Detection": "_io.detection",
        "Difference": "_differences",
        "Enum": "_enums",
        "Schema": "_schema",
        "UnknownField": "_unknown",
        "UnknownFieldSet": "_unknown",
        "Verdict": "_io.checking",
        "check": "_io.checking",
        "convert": "_io.converting",
        "detect": "_io.inputs",
        "diff": "_io.comparing",
        "load": "_io.messages",
        "save": "_io.messages",
        "to_arrow": "_arrow",
    }

    def __getattr__(name: str) -> object:
        from importlib import import_module

        if name in ("events", "examples", "messages", "records", "tensors"):
            return import_module(f"tfproto.{name}")
        if name not in _IMPORTED_ON_USE:
            raise AttributeError(f"module 'tfproto' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"tfproto.{_IMPORTED_ON_USE[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return __all__


__all__ = [
    "Builder",
    "CorruptRecordError",
    "DecodeError",
    "Detection",
    "Difference",
    "EncodeError",
    "Enum",
    "EnumDescriptor",
    "Error",
    "FieldDescriptor",
    "Lens",
    "Message",
    "MessageDescriptor",
    "Numbers",
    "OneofDescriptor",
    "Schema",
    "SchemaError",
    "TruncatedRecordError",
    "UnknownField",
    "UnknownFieldSet",
    "Update",
    "Verdict",
    "__version__",
    "check",
    "convert",
    "detect",
    "diff",
    "load",
    "message_type",
    "save",
    "to_arrow",
]
