"""Reads and writes files that hold one message."""

from __future__ import annotations

import builtins
import errno
from typing import TypeVar, overload

from tfproto._io import detection, signatures
from tfproto._io.paths import Locator, Path, StorageOptions, look
from tfproto._io.signatures import MESSAGE_FORMATS, SUFFIXES, Format
from tfproto._io.sources import Location
from tfproto._native import Message
from tfproto._native.formats import print_for_file

M = TypeVar("M", bound=Message)

SAVED_MODEL_FILES = ("saved_model.pb", "saved_model.pbtxt")


@overload
def load(
    path: Path,
    type: builtins.type[M],
    *,
    format: Format | None = None,
    merge: bool = False,
    ignore_unknown: bool = False,
    storage_options: StorageOptions = None,
) -> M: ...
@overload
def load(
    path: Path,
    type: None = None,
    *,
    format: Format | None = None,
    storage_options: StorageOptions = None,
) -> Message: ...
def load(
    path: Path,
    type: builtins.type[Message] | None = None,
    *,
    format: Format | None = None,
    merge: bool = False,
    ignore_unknown: bool = False,
    storage_options: StorageOptions = None,
) -> Message:
    """Reads a message from a binary, text or JSON file, or from a SavedModel's folder.

    Without `type`, the file's name and content must show one of TensorFlow's usual top-level types.
    Without `format`, the suffix gives it, or else the content does. A file that seems to hold
    something else raises a `DecodeError` that says what. `merge` is as in `from_text`, and
    `ignore_unknown` as in `from_text` and `from_json`.
    """
    check_type(type)
    if type is None and (merge or ignore_unknown):
        raise TypeError(
            "merge and ignore_unknown need a type, since they blur the evidence for one"
        )
    format, file = _checked(format), Locator(storage_options).existing(path)
    if file.kind == "folder":
        if (inner := model_file(file)) is None:
            reason = f"The folder has no {' or '.join(SAVED_MODEL_FILES)}"
            raise FileNotFoundError(errno.ENOENT, reason, file.name)
        file = inner
    format = format or signatures.message_format_from_name(file.name)
    return detection.read_message(file, type, format, merge=merge, ignore_unknown=ignore_unknown)[0]


def save(
    path: Path,
    message: Message,
    *,
    format: Format | None = None,
    storage_options: StorageOptions = None,
) -> None:
    """Writes a message in the format that the suffix names, or else in `format`.

    The file is written beside `path` and then renamed, so a failure leaves the old file whole.
    Text and JSON cannot hold unknown fields, and refuse a message that has some.
    """
    from tfproto._io.destinations import open_target
    from tfproto._io.targets import compressing

    if not isinstance(message, Message):
        raise TypeError(f"save takes a path and then a message, not {type(message).__name__}")
    format, file = _checked(format), Locator(storage_options).locate(path)
    if message.DESCRIPTOR.full_name == "tensorflow.SavedModel" and file.look() == "folder":
        file = _file_to_replace(file, format)
    format = format or signatures.message_format_from_name(file.name)
    if format is None:
        known = ", ".join(suffix for format in MESSAGE_FORMATS for suffix in SUFFIXES[format])
        raise ValueError(f"{file.name!r} has none of the suffixes {known}; pass format=")
    data = content(message, format)
    if (compression := signatures.compression_from_name(file.name)) == "zlib":
        raise ValueError(f"{MESSAGE_FORMATS[format]} cannot be compressed with zlib; use .gz")
    is_gzip = compression is not None
    with open_target(file) as target, compressing(target, is_gzip) as out:
        out.write(data)


def _file_to_replace(folder: Location, format: Format | None) -> Location:
    """The file that TensorFlow would load a SavedModel from. Its name fixes its format."""
    file = model_file(folder) or folder.child(SAVED_MODEL_FILES[format == "text"])
    if format and format != signatures.format_from_name(file.name):
        raise ValueError(f"{file.name!r} cannot hold {MESSAGE_FORMATS[format]}; name another file")
    return file


def model_file(folder: Location) -> Location | None:
    """The message's file, if this is a SavedModel's folder."""
    return next(filter(look, map(folder.child, SAVED_MODEL_FILES)), None)


def content(message: Message, format: Format) -> bytes:
    if format == "binary":
        return message.to_bytes()
    return print_for_file(message, as_json=format == "json")


def check_type(type: object) -> None:
    if type is not None and not (isinstance(type, builtins.type) and issubclass(type, Message)):
        raise TypeError(f"type must be a message class, not {type!r}")


def _checked(format: Format | None) -> Format | None:
    if format is not None and format not in MESSAGE_FORMATS:
        raise ValueError(f"format must be 'binary', 'text' or 'json', not {format!r}")
    return format
