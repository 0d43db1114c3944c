"""What a file seems to be: its format, and the type of the message in it.

Bytes of one type often parse as another, so a parse that succeeds proves little. What tells is a
field with the number of a known one but another wire type, or a singular field that comes twice.
Unknown fields alone do not: a newer or extended schema gives those too.
"""

from __future__ import annotations

import io
import os
import re
from typing import Literal, NamedTuple, TypeVar

from tfproto._errors import DecodeError
from tfproto._native import Message, message_type
from tfproto._native.formats import count_fields

Format = Literal["binary", "text", "json"]
M = TypeVar("M", bound=Message)

FORMAT_NAMES: dict[Format, str] = {"binary": "binary", "text": "text format", "json": "JSON"}
SUFFIXES: dict[Format, tuple[str, ...]] = {
    "binary": (".pb", ".binpb", ".meta"),
    "text": (".pbtxt", ".txtpb", ".textproto", ".prototxt"),
    "json": (".json",),
}

# The types that files hold, each with a pattern for the names that such files have.
TOP_LEVEL_TYPES = {
    "tensorflow.SavedModel": r"saved_?model",
    "tensorflow.MetaGraphDef": r"meta_?graph|\.meta$",
    "tensorflow.CostGraphDef": r"cost_?graph",
    "tensorflow.GraphDef": r"graph|frozen",
    "tensorflow.OpList": r"\bops\b|op_?list",
    "tensorflow.KernelList": r"kernel",
    "tensorflow.RunMetadata": r"run_?meta",
    "tensorflow.FingerprintDef": r"fingerprint",
    "tensorflow.CheckpointState": r"^checkpoint$",
    "tensorflow.profiler.XSpace": r"xplane|xspace",
    "tensorflow.data.model.ModelProto": r"model_?proto",
    "tensorflow.eager.RegisterFunctionOp": r"register_?function",
    "tensorflow.serving.ModelServerConfig": r"models\.config",
    "third_party.tensorflow.python.keras.protobuf.SavedMetadata": r"keras_metadata",
}

# Files that are often taken for a message, by a pattern for their first bytes.
OTHER_FILES = {
    rb"version https://git-lfs": "a Git LFS pointer; fetch the real file with `git lfs pull`",
    rb"(?i)\s*<(!doctype|html)": "a web page; the download may have failed",
    rb"\x1f\x8b": "compressed with gzip; decompress it first",
    rb"PK\x03\x04": "a zip archive, such as a .keras file",
    rb"\x89HDF": "an HDF5 file, such as a Keras .h5 model",
    rb"(?s).{4}TFL3": "a TensorFlow Lite model, which is not protobuf",
    rb'(?s)\s*\{.*"modelTopology"': 'a TensorFlow.js model, whose graph is under "modelTopology"',
}

# How many bytes are looked at to tell the format.
HEAD = 4096


class Fit(NamedTuple):
    """What a sample of a message's levels holds."""

    known: int
    unknown: int
    # Fields with a known number and another wire type.
    clashes: int
    # Levels in which a singular field or a map key comes twice.
    repeats: int

    @classmethod
    def of(cls, message: Message) -> Fit:
        return cls(*count_fields(message))

    @property
    def is_natural(self) -> bool:
        """Whether a program that knew the message's type would have written this."""
        return self.known > 0 and not self.clashes and not self.repeats


def format_from_name(path: str | os.PathLike[str]) -> Format | None:
    name = os.fspath(path).lower()
    return next((format for format, ends in SUFFIXES.items() if name.endswith(ends)), None)


def format_from_content(data: bytes) -> Format:
    """The likeliest format. Rarely, a binary message that holds only text passes for text."""
    head = data[:HEAD].decode(encoding(data), "ignore").lstrip()
    if re.search(r"[\x00-\x08\x0e-\x1f]", head):
        return "binary"
    if re.match(r"""\{\s*(["'}/]|\w+:)""", head):
        return "json"
    return "text" if re.match(r"#|\[\s*\w|\w+\s*[:{<]", head) else "binary"


def likely_formats(data: bytes) -> list[Format]:
    seeming = format_from_content(data)
    return [seeming] if seeming == "binary" else [seeming, "binary"]


def is_json_lines(head: bytes) -> bool:
    """Whether an object on the first line is followed by another."""
    text = head.decode(encoding(head), "ignore")
    return bool(re.match(r"\s*\{[^\r\n]*\}[ \t]*[\r\n]+\{", text))


def is_record_file(data: bytes) -> bool:
    """Whether `data` starts with a whole TFRecord, compressed or not."""
    from tfproto.records import read

    try:
        return next(iter(read(io.BytesIO(data))), None) is not None
    except DecodeError:
        return False


def describe_other(data: bytes) -> str | None:
    """What `data` is, if it is something known that is not one message."""
    if is_record_file(data):
        return "a file of records; read it with tfproto.records.read"
    if data.count("\N{REPLACEMENT CHARACTER}".encode()) > max(3, len(data) // 1000):
        return "a binary file that was damaged by being saved as text"
    return describe_start(data[:HEAD])


def describe_start(head: bytes) -> str | None:
    return next((what for start, what in OTHER_FILES.items() if re.match(start, head)), None)


def parse(data: bytes, format: Format, type: type[M]) -> M:
    if format == "binary":
        return type.parse_from(data)
    name = encoding(data)
    # The parsers take UTF-8 as it is, and give the line of a byte that is not.
    text = data if name.startswith("utf-8") else _decode(data, name)
    return type.from_text(text) if format == "text" else type.from_json(text)


def best_readings(data: bytes, format: Format, path: str | os.PathLike[str]) -> list[Message]:
    """`data` as each top-level type that fits it best. The file's name settles a tie."""
    named = type_from_name(path)
    readings: dict[int, list[Message]] = {}
    for name in sorted(TOP_LEVEL_TYPES, key=lambda name: name != named):
        try:
            message = parse(data, format, message_type(name))
        except DecodeError:
            continue
        fit = Fit.of(message)
        if fit.is_natural and name == named and not fit.unknown:
            return [message]
        # A type that explains less than it leaves out is believed only if the name agrees.
        if fit.is_natural and (name == named or fit.known > fit.unknown):
            readings.setdefault(fit.unknown, []).append(message)
    best = readings[min(readings)] if readings else []
    return [message for message in best if message.DESCRIPTOR.full_name == named] or best


def type_from_name(path: str | os.PathLike[str]) -> str | None:
    """The full name of the type that a file with this name usually holds."""
    name = os.path.basename(path).lower()
    return next((type for type, names in TOP_LEVEL_TYPES.items() if re.search(names, name)), None)


def encoding(data: bytes) -> str:
    """The encoding that a byte-order mark names. Without one it is UTF-8."""
    return "utf-16" if data.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig"


def _decode(data: bytes, encoding: str) -> str:
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        raise DecodeError(str(error)) from None
