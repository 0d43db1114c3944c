"""`tfproto convert`: writes a file in another format, and loses nothing unless it is told to."""

from __future__ import annotations

import contextlib
import os
import stat
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO, cast

from tfproto import EncodeError, Message, _files, _sniff, records
from tfproto._atomic import replacing
from tfproto._native.formats import first_unknown_field, print_for_file
from tfproto.cli import terminal
from tfproto.cli.formats import FORMATS, format_from_name
from tfproto.cli.inputs import Records, Single, is_log_folder, logs_in, open_input
from tfproto.cli.sources import STANDARD
from tfproto.cli.types import Types

COMPRESSIONS = {".gz": "gzip", ".zlib": "zlib"}
PRINTABLE = ("text", "json", "jsonl")


def run(options: Namespace) -> int:
    path = options.output
    format = options.to or format_from_name(path)
    if format is None:
        raise ValueError(
            f"the name {path!r} gives no format; add --to and one of {', '.join(FORMATS)}"
        )
    compression = options.compression or COMPRESSIONS.get(os.path.splitext(path)[1].lower())
    if compression and format not in ("tfrecord", "delimited"):
        raise ValueError(f"only tfrecord and delimited output can be compressed, not {format}")
    if path == STANDARD and format not in PRINTABLE and sys.stdout.isatty():
        raise ValueError("binary output would go to a terminal; name a file, or redirect it")
    _protect_inputs(options)

    if is_log_folder(options.input):
        _write_scalars(options.input, path, format)
        return 0
    with open_input(options.input, options, Types(options)) as input, _output(path, format) as out:
        if isinstance(input, Single):
            _write_single(input, out, format, options.discard_unknown)
        else:
            # Closing takes the progress bar down before an error is printed.
            with contextlib.closing(input.items()) as items:
                discards = options.discard_unknown and input.type
                cleaned = _without_unknown(input, items) if discards else items
                _write_records(input, cleaned, out, format, compression)
    return 0


def _protect_inputs(options: Namespace) -> None:
    """Compares files and not names, since a link or a redirection can hide that they are one."""
    try:
        output = os.stat(sys.stdout.fileno() if options.output == STANDARD else options.output)
    except OSError:
        return
    inputs: list[Any]
    if options.input == STANDARD:
        inputs = [0]
    elif is_log_folder(options.input):
        inputs = logs_in(options.input)
    else:
        inputs = [_files.message_file(options.input)]
    for input in [*inputs, *(options.schema or [])]:
        if stat.S_ISREG(output.st_mode) and os.path.samestat(os.stat(input), output):
            raise ValueError(f"{options.output!r} is also an input; write to another file")


class _Screen:
    def write(self, data: bytes) -> None:
        terminal.write(data.decode())


@contextlib.contextmanager
def _output(path: str, format: str) -> Iterator[BinaryIO]:
    if path == STANDARD:
        yield cast(BinaryIO, _Screen() if format in PRINTABLE else sys.stdout.buffer)
        return
    with replacing(path) as out:
        if out.isatty():
            raise ValueError(f"{path!r} is a terminal; name a file, or - for standard output")
        yield out


def _write_single(input: Single, out: BinaryIO, format: str, discard_unknown: bool) -> None:
    if format not in _sniff.FORMAT_NAMES:
        raise ValueError(
            f"{input.name!r} holds one message, but {FORMATS[format]} holds many; "
            "convert to .pb, .pbtxt or .json"
        )
    message = input.message.discard_unknown_fields() if discard_unknown else input.message
    if format == "binary":
        message.write_to(out)
    else:
        out.write(_files.content(message, format))


def _write_records(
    input: Records, items: Iterable[Any], out: BinaryIO, format: Any, compression: Any
) -> None:
    if format in ("tfrecord", "delimited"):
        records.write(out, items, framing=format, compression=compression)
    elif format == "jsonl":
        _write_lines(input, items, out)
    elif format == "parquet":
        from tfproto.cli import parquet

        parquet.write_records(input, _all_known(input, items), out)
    else:
        raise ValueError(
            f"{input.name!r} holds records, but {FORMATS[format]} holds one message; "
            "convert to .jsonl, .parquet or .tfrecord"
        )


def _write_lines(input: Records, items: Iterable[Message], out: BinaryIO) -> None:
    input.require_type()
    for number, item in enumerate(items):
        try:
            out.write(print_for_file(item, as_json=True, one_line=True))
        except EncodeError as error:
            input.confirm_type(number, item)
            raise EncodeError(f"{input.name!r}, record {number}: {error}") from None


def _without_unknown(input: Records, items: Iterable[Message]) -> Iterator[Message]:
    for number, item in enumerate(items):
        cleaned = item.discard_unknown_fields()
        if cleaned.serialized_size != item.serialized_size:
            input.confirm_type(number, item)
        yield cleaned


def _all_known(input: Records, items: Iterable[Message]) -> Iterator[Message]:
    for number, item in enumerate(items):
        if field := first_unknown_field(item):
            input.confirm_type(number, item)
            raise EncodeError(
                f"{input.name!r}, record {number}: Parquet cannot hold the unknown field {field}; "
                "drop such fields with --discard-unknown"
            )
        yield item


def _write_scalars(folder: str, path: str, format: str) -> None:
    logs_in(folder)
    if format != "parquet":
        raise ValueError(f"{folder!r} is a folder of event logs, whose scalars convert to .parquet")

    from tfproto import events
    from tfproto.cli import parquet

    with _output(path, format) as out:
        parquet.write_tables([events.scalars(folder)], out, "")
