"""Says what a file is. A guess needs evidence, and without any the answer is "unknown"."""

from __future__ import annotations

import builtins
import contextlib
import io
import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, NamedTuple, NoReturn, TypeVar, cast

from tfproto._errors import DecodeError
from tfproto._io import guessing, signatures
from tfproto._io.evidence import Fit
from tfproto._io.signatures import GZIP, HEAD, MESSAGE_FORMATS, Format
from tfproto._io.sources import Pieces, Source, in_memory, read_whole, start_of
from tfproto._native import Message, message_type

M = TypeVar("M", bound=Message)

MAX_BINARY_SIZE = 2**31 - 1
# The kinds of error that say "this is not understood", and not "this is damaged".
NOT_UNDERSTOOD = (
    "unknown_type",
    "wrong_type",
    "wrong_format",
    "other_format",
    "too_large",
    "too_deep",
)
# A file that is named as records but does not start with one is searched this far.
_REACH = 4 << 20
_LARGE = 16 << 20
# JSON Lines with a longer first line than this are known only by their suffix.
_MAX_FIRST_LINE = 16 << 20
# A type is guessed from this many records, or from fewer once they have this many bytes.
_SAMPLES, _SAMPLE_BYTES = 32, 1 << 20
# TensorFlow fixes these names, so a file that has one is of its type, or else is damaged.
_FIXED_NAMES = {
    "saved_model.pb": "tensorflow.SavedModel",
    "keras_metadata.pb": "third_party.tensorflow.python.keras.protobuf.SavedMetadata",
}


class Detection(NamedTuple):
    """What a file is. An attribute is `None` where it is unknown, or does not apply.

    Attributes:
        kind: One `"message"`, `"records"`, a folder of event `"logs"`, or an `"other"` format.
        format: `"binary"`, `"text"`, `"json"`, `"tfrecord"`, `"jsonl"` or `"parquet"`. For another
            format it is a name such as `"hdf5"`.
        compression: `"gzip"`, `"zlib"` or `"snappy"`.
        type: The class of the message, or of the records.
    """

    kind: Literal["message", "records", "logs", "other"] | None = None
    format: str | None = None
    compression: str | None = None
    type: builtins.type[Message] | None = None


Detection.__module__ = "tfproto"


def container(source: Source, *, trusts_name: bool = False) -> Detection:
    """Whether a file holds records, and in which format. It reads only the start, several times.

    With `trusts_name`, a file that is named as records is that, however it starts.
    """
    named = signatures.format_from_name(source.name)
    compression, start = start_of(source)
    is_shard = named is None and signatures.is_named_as_shard(source.name)
    if start == "records" or (start == "empty" and (is_shard or named == "tfrecord")):
        return Detection("records", "tfrecord", compression)
    is_gzip = compression == "gzip"
    unknown = Detection(compression="gzip" if is_gzip else None)
    try:
        head = _head(source, is_gzip, HEAD)
    except DecodeError:
        head = b""
    if head.startswith(b"PAR1") and not is_gzip:
        return Detection("records", "parquet")
    if other := signatures.other_format(head):
        return unknown._replace(kind="other", format=other)
    is_json = signatures.format_from_content(head) == "json"
    if is_json and signatures.is_json_lines(_past_first_line(source, is_gzip)):
        return unknown._replace(kind="records", format="jsonl")
    if named == "jsonl" and (trusts_name or is_json or not head.strip()):
        return unknown._replace(kind="records", format="jsonl")
    # What is left of a file that was cut in its first header, or whose first blocks were lost.
    is_stump = not head.strip(b"\0") or (start == "short" and head[4:8] == bytes(len(head[4:8])))
    is_likely = named == "tfrecord" and (trusts_name or is_stump)
    if is_likely or (
        (is_shard or named == "tfrecord") and start_of(source, _REACH)[1] == "records"
    ):
        return Detection("records", "tfrecord", compression)
    return unknown


@contextlib.contextmanager
def gunzipped(stream: Any, name: str) -> Iterator[Any]:
    import gzip
    import zlib

    try:
        with gzip.GzipFile(fileobj=io.BufferedReader(stream)) as plain:
            yield Pieces(plain.read1)
    except (gzip.BadGzipFile, zlib.error) as error:
        reason = f"{name!r}: the gzip data is damaged: {error}"
        raise DecodeError(reason, kind="corrupt", file=name) from None
    except EOFError:
        reason = f"{name!r}: the gzip data is cut short"
        raise DecodeError(reason, kind="truncated", file=name) from None


def _head(source: Source, is_gzip: bool, size: int) -> bytes:
    if not is_gzip:
        return source.head(size)
    with source.open() as stream, gunzipped(stream, source.name) as plain:
        return io.BufferedReader(plain).read(size)


def _past_first_line(source: Source, is_gzip: bool) -> bytes:
    size = HEAD
    while len(head := _head(source, is_gzip, size)) == size < _MAX_FIRST_LINE:
        if b"\n" in head[:-8]:
            break
        size *= 16
    return head


def sample(records: Iterable[bytes]) -> list[bytes]:
    """The first records. A fault among them is raised later, when the file is read."""
    samples, size = [], 0
    with contextlib.suppress(DecodeError):
        for record in itertools.islice(records, _SAMPLES):
            samples.append(record)
            if (size := size + len(record)) > _SAMPLE_BYTES:
                break
    return samples


def _content(source: Source) -> tuple[bytes, str | None]:
    """A message file's bytes, and how they were compressed."""
    size, limit = source.known_size(), MAX_BINARY_SIZE
    # Text may be larger than its message. A pipe or a device has no size, and may have no end.
    if size is None or size <= limit:
        data = source.whole(limit if size is None else None)
    else:
        is_text = signatures.format_from_content(source.head(HEAD)) != "binary"
        data = source.whole(None) if is_text else None
    compression = None
    if data is not None and data.startswith(GZIP):
        packed, compression = in_memory(source.name, data), "gzip"
        if container(packed).kind in ("records", "other"):
            return data, None
        with gunzipped(packed.open(), source.name) as plain:
            data = read_whole(plain, limit)
    if data is None:
        raise DecodeError(
            f"{source.name!r} is over the limit of 2 GiB for a message",
            kind="too_large",
            hint="if it holds records, read it with tfproto.records.read",
            file=source.name,
        )
    return data, compression


def read_message(
    source: Source,
    type: builtins.type[Message] | None,
    format: Format | None,
    own: Sequence[builtins.type[Message]] = (),
    **leniency: bool,
) -> tuple[Message, Detection]:
    """The message in a file. Without a type, it is one of `own`, or else one of the usual types."""
    name = source.name
    if not (type or own or format) and not _may_be_usual(source):
        raise DecodeError(f"{name!r}: {guessing.NO_USUAL_TYPE}", kind="unknown_type", file=name)
    data, compression = _content(source)
    formats = [format] if format else _likely_formats(data, name)
    if type is None and own:
        type = guessing.own_type(own, [data], formats[0], name)
    errors: list[DecodeError] = []
    empty = None
    for attempt in formats:
        try:
            message = (
                _read_as(data, attempt, type, name, **leniency)
                if type
                else _guess(data, attempt, name)
            )
        except DecodeError as error:
            errors.append(error)
            continue
        found = message, Detection("message", attempt, compression, builtins.type(message))
        # Binary that starts with the bytes of a newline and a `#` passes for a comment.
        if message.serialized_size:
            return found
        empty = empty or found
    return empty or _explain(errors[0], data, type, formats[0], name, compression)


def _may_be_usual(source: Source) -> bool:
    """Spares reading all of a large binary file whose start is that of no usual type."""
    if (source.known_size() or 0) < _LARGE or signatures.format_from_name(source.name):
        return True
    head = source.head(HEAD)
    is_other = head.startswith(GZIP) or signatures.other_format(head)
    return (
        bool(is_other)
        or signatures.format_from_content(head) != "binary"
        or guessing.may_start(head)
    )


def _likely_formats(data: bytes, name: str) -> list[Format]:
    seeming, named = signatures.format_from_content(data), signatures.message_format_from_name(name)
    # The error to give is the first one's, so the name leads where the content says little.
    formats = [named, "binary"] if seeming == "binary" else [seeming, named, "binary"]
    return cast("list[Format]", list(dict.fromkeys(filter(None, formats))))


def _read_as(data: bytes, format: Format, type: builtins.type[M], name: str, **leniency: bool) -> M:
    message = guessing.parse(data, format, type, **leniency)
    if format != "binary" or not data or (fit := Fit.of(message)).is_natural:
        return message
    # Joined messages have repeats, and a changed schema can give a few clashes.
    if fit.known <= 10 * fit.clashes or guessing.best_readings(data, format, name):
        reason = f"its fields are not those of a {type.DESCRIPTOR.full_name}"
        raise DecodeError(reason, kind="wrong_type")
    return message


def _guess(data: bytes, format: Format, name: str) -> Message:
    readings = guessing.best_readings(data, format, name)
    if len(readings) == 1:
        return readings[0]
    fixed = _FIXED_NAMES.get(os.path.basename(name))
    if not data:
        raise DecodeError("it is empty", kind="truncated" if fixed else "unknown_type")
    if readings:
        raise DecodeError(f"it could be {guessing.listed(readings)}", kind="unknown_type")
    if fixed and format == "binary":
        message: Message = _read_as(data, format, message_type(fixed), name)
        return message
    raise guessing.why_unread(data, format, name)


def _explain(
    error: DecodeError,
    data: bytes,
    type: builtins.type[Message] | None,
    tried: Format,
    name: str,
    compression: str | None,
) -> NoReturn:
    """Raises `error` again, with the file's name and what the file seems to be."""
    seeming = signatures.format_from_content(data)
    found, what = container(in_memory("", data)), None
    if found.kind == "records":
        what, error.kind = (
            f"a file of records ({signatures.FORMATS[found.format or '']})",
            "wrong_format",
        )
        error.hint = "read it with tfproto.records.read"
        if found.format != "tfrecord":
            error.hint = "turn it into TFRecord with tfproto.convert"
    elif other := found.format or signatures.other_format(data):
        found, what = found._replace(kind="other", format=other), signatures.description(other)
        error.kind, error.hint = "other_format", None
    elif tried == "binary" == signatures.format_from_name(name) and _was_saved_as_text(data):
        what, error.kind, error.hint = (
            "a binary file that was damaged by being saved as text",
            "corrupt",
            None,
        )
    else:
        readings = guessing.best_readings(data, seeming, name) if type or seeming != tried else []
        held = builtins.type(readings[0]) if len(readings) == 1 else None
        if seeming != tried and (readings or seeming != "binary"):
            what = f"{guessing.listed(readings)} in " * bool(readings) + MESSAGE_FORMATS[seeming]
            error.kind, error.hint = "wrong_format", f"rename it or pass format={seeming!r}"
        elif readings:
            what, error.kind = guessing.listed(readings), "wrong_type"
        found = Detection("message", seeming, None, held) if what else Detection()
    seems = f" seems to be {what}. Reading it failed" if what else ""
    error.reason, error.file = f"{name!r}{seems}: {error.reason}", name
    error.found = found._replace(compression=found.compression or compression)
    raise error from None


def _was_saved_as_text(data: bytes) -> bool:
    return data.count("\N{REPLACEMENT CHARACTER}".encode()) > max(3, len(data) // 1000)
