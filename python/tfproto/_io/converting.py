"""Writes files in another format, and loses nothing unless it is told to."""

from __future__ import annotations

import builtins
import contextlib
import itertools
import operator
import os
import stat
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, cast

from tfproto._errors import DecodeError, EncodeError, Error
from tfproto._io import jsonl, messages, signatures
from tfproto._io.destinations import locate, open_target
from tfproto._io.evidence import EXAMPLES
from tfproto._io.feeds import OnDamage
from tfproto._io.inputs import Inputs, entries, open_all
from tfproto._io.logs import logs_below
from tfproto._io.opened import Logs, Progress, Reading, Records, Single
from tfproto._io.paths import StorageOptions
from tfproto._io.shards import FileWriter, Shards, existing_shards, split_for
from tfproto._io.signatures import FORMATS, MESSAGE_FORMATS
from tfproto._io.sources import LocalPath, Location, OpenStream, Source
from tfproto._io.targets import Destination, Target, compressing
from tfproto._io.writing import Compression, chosen_compression
from tfproto._native import Message
from tfproto._native import data as native
from tfproto._native.formats import first_unknown_field, print_for_file

# The number of `SequenceExample.feature_lists`.
_FEATURE_LISTS = 2


def convert(
    inputs: Inputs,
    output: Destination,
    type: builtins.type[Message] | None = None,
    *,
    schema: Mapping[str, Any] | None = None,
    format: str | None = None,
    to: str | None = None,
    compression: Compression = "infer",
    shards: int | None = None,
    shard_size: int | None = None,
    shuffle: bool = False,
    seed: int = 0,
    limit: int | None = None,
    discard_unknown: bool = False,
    round_floats: bool = False,
    on_damage: OnDamage = None,
    progress: Progress = None,
    storage_options: StorageOptions = None,
) -> int:
    """Writes a message, or the records of any number of files, in another format.

    Memory does not grow with the records. It returns how many messages, records or rows it wrote.

    Args:
        inputs: Paths, URLs, globs, folders or binary streams.
        output: It is replaced only once all has gone well, and never if it is also an input.
        type, schema: The inputs' type, or a `Schema` whose types it is among.
        format, to: The formats of the inputs and of the output, where the files do not show them.
        compression, shards, shard_size: As in `records.write`.
        shuffle, seed: Whether the records get a random order, and what fixes that order.
        limit: How many records to keep: the first ones, after any shuffle.
        discard_unknown: Drop the fields that the schema lacks, which only binary formats can hold.
        round_floats: Let Parquet's doubles be rounded to the float32 of an `Example`.
        on_damage: As in `records.read`.
        progress: Called with the bytes that a pass has done, and their total or `None`.
    """
    reading = Reading.checked(
        type, schema, format, round_floats=round_floats, on_damage=on_damage, progress=progress
    )
    split, compressed = split_for(shards, shard_size), chosen_compression(output, compression)
    to = _output_format(output, to, compressed)
    if limit is not None and operator.index(limit) < 0:
        raise ValueError(f"the limit must be at least 0, not {limit}")
    sources = entries(inputs, storage_options, format)
    refuse_overwriting(sources, output, storage_options, is_set=split is not None)
    input = open_all(sources, reading)
    if not isinstance(input, Records):
        if split or shuffle or limit is not None:
            raise ValueError(f"{input.name!r} holds no records to split, shuffle or limit")
        with _opened(output, storage_options) as target:
            if isinstance(input, Logs):
                return _write_scalars(input, target, to, on_damage)
            return _write_single(input, target, to, compressed, discard_unknown)
    if to in MESSAGE_FORMATS:
        raise ValueError(
            f"{input.name!r} holds records, but {FORMATS[to]} holds one message; "
            "convert to .jsonl, .parquet or .tfrecord"
        )

    items: Iterable[Any] = input.items()
    # What the records are from here on: messages of this type, or else bytes.
    held = input.type
    if to in ("jsonl", "parquet") and not input.is_empty:
        input.require_type()
    if held and (discard_unknown or to == "parquet"):
        items = _known(input, items, to, discard_unknown)
    if to == "jsonl":
        items, held = _lines(input, items), None
    folder = _spool_folder(output, storage_options)
    if shuffle:
        items = _shuffled(input, items, held, seed, folder)
    if limit is not None:
        items = itertools.islice(items, limit)
    if to == "parquet":
        items, open_writer = _as_parquet(input, items, shuffle or limit is not None, folder)
    else:
        open_writer = _writer_for(to, compressed)
    if split:
        with Shards(output, storage_options, split, open_writer, held) as sharded:
            sharded.write_all(items)
        return sharded.count
    with _opened(output, storage_options) as target:
        writer = open_writer(target)
        writer.write_all(items)
        writer.finish()
    return writer.count


def _output_format(output: Destination, to: str | None, compression: str | None) -> str:
    name = os.fsdecode(output) if isinstance(output, str | os.PathLike) else ""
    to = to or signatures.format_from_name(name)
    if to not in FORMATS:
        reason = f"{to!r} is no format" if to else f"the name {name or '-'!r} gives no format"
        raise EncodeError(reason, kind="no_format", hint=f"pass to= one of {', '.join(FORMATS)}")
    if (
        compression
        and to not in ("tfrecord", "delimited")
        and (to == "parquet" or compression != "gzip")
    ):
        raise ValueError(f"{FORMATS[to]} cannot be compressed with {compression}")
    return to


def _spool_folder(output: Destination, storage_options: StorageOptions) -> str | None:
    """Beside a local output, since the system's temporary folder may be small, or in memory."""
    if not isinstance(output, str | os.PathLike):
        return None
    file = locate(output, storage_options)
    is_plain = isinstance(file, LocalPath) and not file.address.startswith(("/dev/", "/proc/"))
    return file.parent().address if is_plain and file.look() != "pipe" else None


def refuse_overwriting(
    sources: Iterable[Source], output: Destination, storage_options: StorageOptions, is_set: bool
) -> None:
    """Compares files and not names, since a link or a redirection can hide that they are one."""
    outputs: list[Source] = [OpenStream(output)]
    if isinstance(output, str | os.PathLike):
        location = locate(output, storage_options)
        outputs = [*existing_shards(location)] if is_set else [location]
    written = {_identity(file): file for file in outputs}
    for source in sources:
        files: Iterable[Source] = [source]
        if isinstance(source, Location) and source.kind == "folder":
            files = [inner] if (inner := messages.model_file(source)) else logs_below(source)
        for file in files:
            if (identity := _identity(file)) and identity in written:
                raise ValueError(
                    f"{written[identity].name!r} is also an input; write to another file"
                )


def _identity(file: Source) -> object:
    if isinstance(file, Location) and not isinstance(file, LocalPath):
        return file.address
    try:
        status = os.stat(
            file.address if isinstance(file, LocalPath) else cast(OpenStream, file).fileno()
        )
    except (OSError, AttributeError):
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None


@contextlib.contextmanager
def _opened(output: Destination, storage_options: StorageOptions) -> Iterator[Target]:
    with open_target(output, storage_options) as target:
        if target.isatty():
            raise ValueError(
                f"{target.name!r} is a terminal; name a file, or - for standard output"
            )
        yield target


def _write_single(
    input: Single, target: Target, to: str, compression: str | None, discard_unknown: bool
) -> int:
    if to not in MESSAGE_FORMATS:
        raise ValueError(
            f"{input.name!r} holds one message, but {FORMATS[to]} holds many; "
            "convert to .pb, .pbtxt or .json"
        )
    message = input.message.discard_unknown_fields() if discard_unknown else input.message
    data = messages.content(message, to)
    with compressing(target, compression is not None) as out:
        out.write(data)
    return 1


def _write_scalars(input: Logs, target: Target, to: str, on_damage: OnDamage) -> int:
    if to != "parquet":
        raise ValueError(
            f"{input.name!r} is a folder of event logs, whose scalars convert to .parquet"
        )

    from tfproto import events
    from tfproto._io import parquet

    parquet.write_table(
        table := events.scalars(cast(Any, input.folder), on_damage=on_damage), target
    )
    return len(table)


def _known(input: Records, items: Iterable[Message], to: str, discards: bool) -> Iterator[Message]:
    """The records without unknown fields."""
    for number, item in enumerate(items):
        if field := first_unknown_field(item):
            error = _refusal(
                input, number, item, f"{FORMATS[to]} cannot hold the unknown field {field}"
            )
            if not discards or error.kind != "unknown_field":
                raise error
            item = item.discard_unknown_fields()
        yield item


def _refusal(
    input: Records, number: int, item: Message, reason: str, kind: str = "unknown_field"
) -> Error:
    """For a record that the output cannot hold. It may show that the first ones misled."""
    is_guessed = input.reading.type is None and input.type_name == EXAMPLES[0]
    if is_guessed and _FEATURE_LISTS in item.unknown_fields:
        return DecodeError(
            f"{input.name!r} starts like Examples, but record {number} has feature lists",
            kind="late_feature_lists",
            hint="pass the type SequenceExample",
            record=number,
        )
    hint = "drop such fields with discard_unknown=True" if kind == "unknown_field" else None
    return EncodeError(f"{input.name!r}, record {number}: {reason}", kind=kind, hint=hint)


def _lines(input: Records, items: Iterable[Message]) -> Iterator[bytes]:
    for number, item in enumerate(items):
        try:
            yield print_for_file(item, as_json=True, one_line=True)
        except EncodeError as error:
            raise _refusal(input, number, item, error.reason, error.kind) from None


def _shuffled(
    input: Records, items: Iterable[Any], type: type[Message] | None, seed: int, folder: str | None
) -> Iterator[Any]:
    import random

    from tfproto._io.spool import shuffled

    total = 0

    def serialized(item: Any) -> bytes:
        nonlocal total
        data: bytes = item.to_bytes(partial=True) if type else item
        total += len(data)
        return data

    watch = None
    for data in shuffled(map(serialized, items), random.Random(seed), folder):
        if watch := watch or input.reading.watch(total):
            watch(len(data))
        yield type.parse_from(data) if type else data


def _writer_for(to: str, compression: str | None) -> Callable[[Target], FileWriter]:
    if to == "jsonl":
        return lambda target: jsonl.Writer(target, compression is not None)
    return lambda target: native.Writer(target, to, compression)


def _as_parquet(
    input: Records, items: Iterable[Message], are_chosen: bool, folder: str | None
) -> tuple[Iterable[Message], Callable[[Target], FileWriter]]:
    """Examples are gone through once before they are written, for their features."""
    from tfproto import examples
    from tfproto._io import parquet
    from tfproto._io.spool import Spool

    type, survey = input.require_type(), None
    if input.type_name in EXAMPLES and are_chosen:
        (spool := Spool(folder, input.name)).writer.write_all(items)
        survey, items = examples.survey(cast(Any, spool.source())), spool.read(type)
    elif input.type_name in EXAMPLES:
        survey = input.survey(is_last=False)
    columns = parquet.columns_of(type, survey)
    return items, lambda target: parquet.Writer(target, columns, input.type_name)
