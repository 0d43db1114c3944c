"""What a file's name and first bytes say of its format."""

from __future__ import annotations

import os
import re
from typing import Literal, TypeAlias

Format: TypeAlias = Literal["binary", "text", "json"]

MESSAGE_FORMATS: dict[Format, str] = {"binary": "binary", "text": "text format", "json": "JSON"}
FORMATS: dict[str, str] = {
    **{str(format): name for format, name in MESSAGE_FORMATS.items()},
    "tfrecord": "TFRecord",
    "delimited": "length-delimited records",
    "jsonl": "JSON Lines",
    "parquet": "Parquet",
}
SUFFIXES: dict[str, tuple[str, ...]] = {
    "binary": (".pb", ".binpb", ".meta"),
    "text": (".pbtxt", ".txtpb", ".textproto", ".prototxt"),
    "json": (".json",),
    "jsonl": (".jsonl", ".ndjson"),
    "parquet": (".parquet",),
    "tfrecord": (".tfrecord", ".tfrecords", ".tfrec", ".record", ".records"),
}
_COMPRESSIONS = {".gz": "gzip", ".zlib": "zlib"}
GZIP = b"\x1f\x8b\x08"

# Files that are often taken for a message or for records: what to call them, and an offset with the
# bytes that they have there.
_OTHER_FORMATS: dict[str, tuple[str, int, bytes | tuple[bytes, ...]]] = {
    "git_lfs": (
        "a Git LFS pointer (`git lfs pull` fetches the real file)",
        0,
        b"version https://git-lfs",
    ),
    "zip": ("a zip archive, such as a .keras file", 0, b"PK\x03\x04"),
    "tar": ("a tar archive", 257, (b"ustar\0", b"ustar  \0")),
    "bzip2": ("compressed with bzip2", 0, tuple(b"BZh%d" % level for level in range(1, 10))),
    "xz": ("compressed with xz", 0, b"\xfd7zXZ\0"),
    "zstd": ("compressed with Zstandard", 0, b"\x28\xb5\x2f\xfd"),
    "lz4": ("compressed with LZ4", 0, b"\x04\x22\x4d\x18"),
    "array_record": ("an ArrayRecord or Riegeli file", 0, b"\x83\xaf\x70\xd1\x0d\x88\x4a\x3f"),
    "parquet": ("a Parquet file", 0, b"PAR1"),
    "hdf5": ("an HDF5 file, such as a Keras .h5 model", 0, b"\x89HDF"),
    "numpy": ("a NumPy array", 0, b"\x93NUMPY"),
    "tflite": ("a TensorFlow Lite model, which is not protobuf", 4, b"TFL3"),
}
# Those that have no fixed bytes near their start.
_DESCRIPTIONS = {
    "checkpoint": "a checkpoint's index, or a checkpoint from before 2017",
    "html": "a web page, as a failed download leaves",
    "tfjs": 'a TensorFlow.js model, whose graph is under "modelTopology"',
}
# The last bytes of a LevelDB table.
_TABLE_END = (0xDB4775248B80FB57).to_bytes(8, "little")

# How many bytes are looked at to tell the format.
HEAD = 4096


def compression_from_name(name: str) -> str | None:
    return _COMPRESSIONS.get(os.path.splitext(name)[1].lower())


def plain_name(name: str) -> str:
    """The file's own name in lower case, without its shard's number and compression's suffix."""
    name = os.path.basename(name).lower()
    name = re.sub(r"-\d+-of-\d+", "", name) if "-of-" in name else name
    return name.removesuffix(".gz").removesuffix(".zlib")


def format_from_name(name: str) -> str | None:
    name = plain_name(name)
    found = (format for format, ends in SUFFIXES.items() if name.endswith(ends))
    return next(found, "tfrecord" if "tfevents" in name else None)


def message_format_from_name(name: str) -> Format | None:
    format = format_from_name(name)
    return next((known for known in MESSAGE_FORMATS if known == format), None)


def is_named_as_shard(name: str) -> bool:
    return "-" in name and bool(re.search(r"-\d+-of-\d+|^part-([mr]-)?\d+", os.path.basename(name)))


def other_format(data: bytes) -> str | None:
    """The name of a known format that holds no message. `data` is the file, or its start."""
    if data.endswith(_TABLE_END):
        return "checkpoint"
    head = data[:HEAD].lstrip()
    if head[:9].lower().startswith((b"<!doctype", b"<html")):
        return "html"
    if head.startswith(b"{") and b'"modelTopology"' in head:
        return "tfjs"
    found = (name for name, (_, at, start) in _OTHER_FORMATS.items() if data.startswith(start, at))
    return next(found, None)


def description(other_format: str) -> str:
    return _DESCRIPTIONS.get(other_format) or _OTHER_FORMATS[other_format][0]


def describe(head: bytes) -> str | None:
    """The native readers call this for a file that does not start with a record."""
    return description(found) if (found := other_format(head)) else None


def encoding(data: bytes) -> str:
    """The encoding that a byte-order mark names. Without one it is UTF-8."""
    return "utf-16" if data.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig"


def without_strings(text: str) -> str:
    """Text format or JSON, with its comments dropped and its strings emptied."""
    return re.sub(r""""(\\.|[^"\\\n])*+"?|'(\\.|[^'\\\n])*+'?|#[^\n\x00-\x08]*""", " ", text)


def format_from_content(data: bytes) -> Format:
    """The likeliest format. Rarely, a binary message that holds only text passes for text."""
    head = data[:HEAD].decode(encoding(data), "ignore").lstrip()
    if head.startswith("{") and re.match(r"""\{\s*(["'}/]|\w+:)""", head):
        seeming: Format = "json"
    elif head[:1].isprintable() and re.match(r"#|\[\s*\w|\w+\s*[:{<]", head):
        seeming = "text"
    else:
        return "binary"
    # A string may hold any byte.
    return "binary" if has_controls(head) and has_controls(without_strings(head)) else seeming


def has_controls(text: str) -> bool:
    return any(chr(code) in text for code in range(32) if not 9 <= code <= 13)


def is_json_lines(head: bytes) -> bool:
    """Whether an object on the first line is followed by another."""
    text = head.decode(encoding(head), "ignore")
    return bool(re.match(r"\s*\{[^\r\n]*\}[ \t]*[\r\n]+\{", text))
