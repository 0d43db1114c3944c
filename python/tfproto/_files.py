"""Reads and writes files that hold one message."""

from __future__ import annotations

import builtins
import io
import os
import stat
from typing import NoReturn, TypeVar, overload

from tfproto import _sniff
from tfproto._atomic import replacing
from tfproto._errors import DecodeError
from tfproto._native import Message, check_fields, message_type
from tfproto._native.formats import print_for_file
from tfproto._sniff import FORMAT_NAMES, SUFFIXES, Fit, Format

M = TypeVar("M", bound=Message)
Path = str | os.PathLike[str]

MAX_BINARY_SIZE = 2**31 - 1
# Ctrl-C cannot stop a read, so a larger file is read in pieces.
_ONE_READ = 256 << 20
SAVED_MODEL_FILES = ("saved_model.pb", "saved_model.pbtxt")


class UnknownTypeError(DecodeError):
    """A file that may be sound, but whose type cannot be told."""


@overload
def load(path: Path, type: builtins.type[M], *, format: Format | None = None) -> M: ...
@overload
def load(path: Path, type: None = None, *, format: Format | None = None) -> Message: ...
def load(
    path: Path, type: builtins.type[Message] | None = None, *, format: Format | None = None
) -> Message:
    """Reads a message from a binary, text or JSON file, or from a SavedModel's folder.

    Without `type`, the file's name and content choose among TensorFlow's usual top-level types.
    Without `format`, the suffix gives it, or else the content does. A file that seems to hold
    something else raises a `DecodeError` that says what.
    """
    if type is not None and not (isinstance(type, builtins.type) and issubclass(type, Message)):
        raise TypeError(f"type must be a message class, not {type!r}")
    path = message_file(os.fspath(path))
    format = _checked(format) or _sniff.format_from_name(path)
    data = read_whole(path)
    return interpret(path, data, type, [format] if format else _sniff.likely_formats(data))


def read_whole(path: str) -> bytes:
    with open(path, "rb") as file:
        status = os.fstat(file.fileno())
        is_file = stat.S_ISREG(status.st_mode)
        if is_file and status.st_size <= _ONE_READ:
            return file.read()
        # Text may be larger than its message. A pipe or a device has no size, and may have no end.
        is_text = is_file and _sniff.format_from_content(file.peek()) != "binary"
        whole = io.BytesIO()
        while is_text or max(status.st_size, whole.tell()) <= MAX_BINARY_SIZE:
            if not whole.write(file.read1(1 << 20)):
                return whole.getvalue()
    raise DecodeError(
        f"{path!r} is over the limit of 2 GiB for a message; "
        "if it holds records, read it with tfproto.records.read",
        file=path,
    )


def interpret(path: str, data: bytes, type: type[Message] | None, formats: list[Format]) -> Message:
    """The message in a file's bytes, in the first of `formats` that reads them."""
    errors: list[DecodeError] = []
    empty = None
    for attempt in formats:
        try:
            if type is None:
                return _read_any_type(path, data, attempt)
            # Binary that starts with the bytes of a newline and a `#` passes for a comment.
            if (message := _read(path, data, attempt, type)).serialized_size:
                return message
            empty = message
        except DecodeError as error:
            errors.append(error)
    return _explain(errors[0], path, data, type, formats[0]) if empty is None else empty


def save(path: Path, message: Message, *, format: Format | None = None) -> None:
    """Writes a message in the format that the suffix names, or else in `format`.

    The file is written beside `path` and then renamed, so a failure leaves the old file whole.
    Text and JSON cannot hold unknown fields, and refuse a message that has some.
    """
    if not isinstance(message, Message):
        raise TypeError(f"save takes a path and then a message, not {type(message).__name__}")
    path = os.fspath(path)
    format = _checked(format)
    if message.DESCRIPTOR.full_name == "tensorflow.SavedModel" and os.path.isdir(path):
        path = _file_to_replace(path, format)
    format = format or _sniff.format_from_name(path)
    if format is None:
        known = ", ".join(suffix for suffixes in SUFFIXES.values() for suffix in suffixes)
        raise ValueError(f"{path!r} has none of the suffixes {known}; pass format=")
    data = content(message, format)
    with replacing(path) as file:
        file.write(data)


def _file_to_replace(folder: str, format: Format | None) -> str:
    """The file that TensorFlow would load a SavedModel from. Its name fixes its format."""
    try:
        path = message_file(folder)
    except FileNotFoundError:
        path = os.path.join(folder, SAVED_MODEL_FILES[format == "text"])
    if format and format != _sniff.format_from_name(path):
        raise ValueError(f"{path!r} cannot hold {FORMAT_NAMES[format]}; name another file")
    return path


def content(message: Message, format: Format) -> bytes:
    if format == "binary":
        return message.to_bytes()
    return print_for_file(message, as_json=format == "json")


def _checked(format: Format | None) -> Format | None:
    if format is not None and format not in FORMAT_NAMES:
        raise ValueError(f"format must be 'binary', 'text' or 'json', not {format!r}")
    return format


def message_file(path: str) -> str:
    """The message's file in a SavedModel's folder. Any other path stays as it is."""
    if not os.path.isdir(path):
        return path
    files = (os.path.join(path, name) for name in SAVED_MODEL_FILES)
    if found := next(filter(os.path.exists, files), None):
        return found
    raise FileNotFoundError(f"the folder {path!r} has no {' or '.join(SAVED_MODEL_FILES)}")


def _read(path: str, data: bytes, format: Format, type: type[M]) -> M:
    message = _sniff.parse(data, format, type)
    if format != "binary" or not data:
        return message
    fit = Fit.of(message)
    if fit.is_natural:
        return message
    # Joined messages have repeats, and a changed schema can give a few clashes.
    if fit.known <= 10 * fit.clashes or _sniff.best_readings(data, format, path):
        raise DecodeError(f"its fields are not those of a {type.DESCRIPTOR.full_name}")
    return message


def _read_any_type(path: str, data: bytes, format: Format) -> Message:
    readings = _sniff.best_readings(data, format, path)
    if len(readings) == 1:
        return readings[0]
    if not data:
        raise DecodeError("it is empty")
    if readings:
        raise UnknownTypeError(f"it could be {_names(readings)}; pass its type")
    if named := _sniff.type_from_name(path):
        usual: type[Message] = message_type(named)
        return _read(path, data, format, usual)
    if format != "binary":
        raise _furthest_error(data, format)
    try:
        check_fields(data)
    except ValueError:
        raise DecodeError("it is cut short or damaged, or is not protobuf at all") from None
    raise UnknownTypeError("it holds none of TensorFlow's usual top-level types; pass its type")


def _furthest_error(data: bytes, format: Format) -> DecodeError:
    """The error from the type that reads most of the text, which is likely the right one."""
    errors = []
    for name in _sniff.TOP_LEVEL_TYPES:
        try:
            _sniff.parse(data, format, message_type(name))
        except DecodeError as error:
            errors.append(error)
    if not errors:
        return UnknownTypeError("it has no fields, so its type cannot be told; pass its type")
    furthest = max(errors, key=lambda error: (error.line or 0, error.column or 0))
    furthest.args = (f"{furthest}; if it holds another type, pass that",)
    return furthest


def _explain(
    error: DecodeError, path: str, data: bytes, type: type[Message] | None, tried: Format
) -> NoReturn:
    """Raises `error` again, with the file's name and what the file seems to be."""
    seeming = _sniff.format_from_content(data)
    what = _sniff.describe_other(data)
    if what is None:
        readings = _sniff.best_readings(data, seeming, path)
        if seeming != tried and (readings or seeming != "binary"):
            held = f"{_names(readings)} in " if readings else ""
            what = f"{held}{FORMAT_NAMES[seeming]}; rename it or pass format={seeming!r}"
        elif readings and type is not None:
            what = _names(readings)
    seems = f" seems to be {what}. Reading it failed" if what else ""
    error.args, error.file = (f"{path!r}{seems}: {error}",), path
    raise error from None


def _names(messages: list[Message]) -> str:
    return " or ".join(f"a {message.DESCRIPTOR.full_name}" for message in messages)
