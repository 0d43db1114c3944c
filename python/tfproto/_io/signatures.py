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

# Files that are often taken for a message or for records: a pattern for their first bytes, and
# what to call them.
_OTHER_FORMATS = {
    "git_lfs": (
        rb"version https://git-lfs",
        "a Git LFS pointer (`git lfs pull` fetches the real file)",
    ),
    "html": (rb"(?i)\s*<(!doctype|html)", "a web page, as a failed download leaves"),
    "zip": (rb"PK\x03\x04", "a zip archive, such as a .keras file"),
    "tar": (rb"(?s).{257}ustar[\0 ]", "a tar archive"),
    "bzip2": (rb"BZh[1-9](1AY&SY|\x17rE8P)", "compressed with bzip2"),
    "xz": (rb"\xfd7zXZ\0", "compressed with xz"),
    "zstd": (rb"\x28\xb5\x2f\xfd", "compressed with Zstandard"),
    "lz4": (rb"\x04\x22\x4d\x18", "compressed with LZ4"),
    "array_record": (rb"\x83\xaf\x70\xd1\x0d\x88\x4a\x3f", "an ArrayRecord or Riegeli file"),
    "parquet": (rb"PAR1", "a Parquet file"),
    "hdf5": (rb"\x89HDF", "an HDF5 file, such as a Keras .h5 model"),
    "numpy": (rb"\x93NUMPY", "a NumPy array"),
    "tflite": (rb"(?s).{4}TFL3", "a TensorFlow Lite model, which is not protobuf"),
    "tfjs": (
        rb'(?s)\s*\{.*"modelTopology"',
        'a TensorFlow.js model, whose graph is under "modelTopology"',
    ),
}
# The last bytes of a LevelDB table.
_TABLE_END = (0xDB4775248B80FB57).to_bytes(8, "little")

# How many bytes are looked at to tell the format.
HEAD = 4096


def compression_from_name(name: str) -> str | None:
    return _COMPRESSIONS.get(os.path.splitext(name)[1].lower())


def plain_name(name: str) -> str:
    """The file's own name in lower case, without its shard's number and compression's suffix."""
    return re.sub(r"(\.gz|\.zlib|-\d+-of-\d+)+$", "", os.path.basename(name).lower())


def format_from_name(name: str) -> str | None:
    name = plain_name(name)
    found = (format for format, ends in SUFFIXES.items() if name.endswith(ends))
    return next(found, "tfrecord" if "tfevents" in name else None)


def message_format_from_name(name: str) -> Format | None:
    format = format_from_name(name)
    return next((known for known in MESSAGE_FORMATS if known == format), None)


def is_named_as_shard(name: str) -> bool:
    return bool(re.search(r"-\d+-of-\d+|^part-([mr]-)?\d+", os.path.basename(name)))


def other_format(data: bytes) -> str | None:
    """The name of a known format that holds no message. `data` is the file, or its start."""
    if data.endswith(_TABLE_END):
        return "checkpoint"
    head = data[:HEAD]
    return next(
        (name for name, (start, _) in _OTHER_FORMATS.items() if re.match(start, head)), None
    )


def description(other_format: str) -> str:
    if other_format == "checkpoint":
        return "a checkpoint's index, or a checkpoint from before 2017"
    return _OTHER_FORMATS[other_format][1]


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
    # A string may hold any byte.
    if has_controls(head) and has_controls(without_strings(head)):
        return "binary"
    if re.match(r"""\{\s*(["'}/]|\w+:)""", head):
        return "json"
    return "text" if re.match(r"#|\[\s*\w|\w+\s*[:{<]", head) else "binary"


def has_controls(text: str) -> bool:
    return bool(re.search(r"[\x00-\x08\x0e-\x1f]", text))


def is_json_lines(head: bytes) -> bool:
    """Whether an object on the first line is followed by another."""
    text = head.decode(encoding(head), "ignore")
    return bool(re.match(r"\s*\{[^\r\n]*\}[ \t]*[\r\n]+\{", text))
