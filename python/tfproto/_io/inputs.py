"""Finds the inputs of a job on files of any format, and opens each as what it turns out to be."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, TypeAlias, cast

from tfproto._errors import DecodeError
from tfproto._io import detection, feeds, guessing, signatures
from tfproto._io.detection import Detection
from tfproto._io.evidence import EVENT
from tfproto._io.feeds import File
from tfproto._io.logs import logs_below
from tfproto._io.messages import SAVED_MODEL_FILES, model_file
from tfproto._io.opened import Input, Logs, Reading, RecordFile, Records, Single, framed
from tfproto._io.paths import (
    Locator,
    StorageOptions,
    files_below,
    for_each,
    is_sidecar,
    look,
    matches,
    not_found,
)
from tfproto._io.signatures import MESSAGE_FORMATS, Format
from tfproto._io.sources import Kept, Location, OpenStream, Source
from tfproto._native import message_type
from tfproto._native.data import Reader

if TYPE_CHECKING:
    pass

Inputs: TypeAlias = "File | Iterable[File]"


def entries(
    inputs: Any,
    storage_options: StorageOptions,
    format: str | None = None,
    *,
    wants_all: bool = False,
) -> list[Source]:
    """The files, the SavedModels' folders and the folders of event logs that `inputs` names.

    A folder with event logs stands for those alone, unless the caller `wants_all` that it knows.
    """
    locator = Locator(storage_options)
    found: list[Source] = []
    for item in [inputs] if feeds.is_file(inputs) or not isinstance(inputs, Iterable) else inputs:
        if not isinstance(given := feeds.source_of(item, locator), Location):
            found.append(given)
            continue
        if look(given) == "folder":
            named = _in_folder(given, format, wants_all)
        else:
            # A glob picks files, and folders only if they are models or logs.
            is_flat = "**" not in given.name
            named = [
                match
                for match in matches(given)
                if match.kind != "folder" or (is_flat and (model_file(match) or _has_logs(match)))
            ]
        if not named:
            raise not_found(given)
        found += named
    return found


def _has_logs(folder: Location) -> bool:
    return next(logs_below(folder), None) is not None


def _in_folder(folder: Location, format: str | None, wants_all: bool) -> list[Location]:
    if model_file(folder):
        return [folder]
    has_logs = _has_logs(folder)
    if has_logs and not wants_all:
        return [folder]
    files = files_below(folder)
    models = {
        file.parent().name: file.parent() for file in files if file.basename in SAVED_MODEL_FILES
    }
    inside = tuple(model.child("x").name[:-1] for model in models.values())
    found: list[Location] = [folder] if has_logs else []
    for model in models.values():
        model.kind = "folder"
        found.append(model)
    for file in files:
        if file.name.startswith(inside) or (has_logs and "tfevents" in file.basename):
            continue
        # Beside logs lie checkpoints and much else.
        is_doubtful = has_logs or is_sidecar(file, format or "tfrecord")
        if not is_doubtful or detection.container(file).kind == "records":
            found.append(file)
    return found


def open_one(source: Source, reading: Reading) -> Input:
    folder = None
    if isinstance(source, Location) and source.kind == "folder":
        folder = source
        if (inner := model_file(folder)) is None:
            return Logs(folder.name, folder, list(logs_below(folder)))
        source = inner
    elif not source.repeatable():
        source = Kept(source)
    found = _container(source, reading)
    if found.kind == "records":
        return Records([_record_file(source, found, reading)], reading)
    format = cast(Format | None, reading.format)
    message, found = detection.read_message(source, reading.type, format, reading.own)
    return Single(source.name, message, found, folder)


def _container(source: Source, reading: Reading) -> Detection:
    if reading.format in MESSAGE_FORMATS:
        return Detection()
    if reading.format:
        is_gzip = reading.format == "jsonl" and source.head(3) == signatures.GZIP
        return Detection("records", reading.format, "gzip" if is_gzip else None)
    found = detection.container(source, trusts_name=bool(reading.on_damage or reading.type))
    if found.kind == "other":
        what = signatures.description(found.format or "")
        reason = f"{source.name!r} seems to be {what}"
        raise DecodeError(reason, kind="other_format", file=source.name, found=found)
    return found


def _record_file(source: Source, found: Detection, reading: Reading) -> RecordFile:
    """Finds the records' type. A fault among the first ones is raised later, when they are read."""
    if found.format == "parquet":
        from tfproto._io import parquet

        return RecordFile(source, found._replace(type=parquet.type_of(source)))
    format: Format = "json" if found.format == "jsonl" else "binary"
    with source.open() as stream:
        if found.format == "jsonl":
            from tfproto._io import jsonl

            lines = jsonl.lines(stream, source.name, found.compression == "gzip")
            samples = detection.sample(line for _, line in lines)
        else:
            start = source if source.local_path else OpenStream(stream, source.name)
            files = framed([RecordFile(start, found)], None, feeds.unreported(reading.on_damage))
            samples = detection.sample(Reader(files, None))
    if type := reading.type:
        if format == "binary":
            guessing.refuse_other_type(samples, type, source.name)
    elif reading.own and samples:
        type = guessing.own_type(reading.own, samples, format, source.name)
    else:
        type = guessing.record_type(samples, format, source.name)
    # The first line alone is enough to go on, and a later fault is then named by its line.
    if (
        format == "json"
        and samples
        and not (type := type or guessing.record_type(samples[:1], format, source.name))
    ):
        raise DecodeError(
            f"the first line of {source.name!r} is not the ProtoJSON of a usual type, such as "
            '{"features": {"feature": {...}}} for an Example',
            kind="unknown_type",
            file=source.name,
            found=found,
        )
    return RecordFile(source, found._replace(type=type), not samples, () if type else samples[:2])


def open_each(sources: list[Source], reading: Reading) -> Iterator[Input]:
    """Each input, with neighbouring files of records joined. Messages are read one at a time."""
    if len(sources) == 1:
        yield open_one(sources[0], reading)
        return
    files = for_each(functools.partial(_as_records, reading=reading), sources)
    pairs = zip(sources, files, strict=True)
    for are_records, group in itertools.groupby(
        pairs, lambda pair: isinstance(pair[1], RecordFile)
    ):
        if are_records:
            yield Records([cast(RecordFile, file) for _, file in group], reading)
        else:
            yield from (open_one(cast(Source, source), reading) for _, source in group)


def _as_records(source: Source, reading: Reading) -> RecordFile | Source:
    """The file of records, or else what `open_one` can open."""
    if isinstance(source, Location) and source.kind == "folder":
        return source
    source = source if source.repeatable() else Kept(source)
    found = _container(source, reading)
    # Among several files, one of no bytes is a shard without records.
    if not found.kind and not reading.format and not source.head(1):
        found = Detection("records", "tfrecord")
    return _record_file(source, found, reading) if found.kind == "records" else source


def open_all(sources: list[Source], reading: Reading) -> Input:
    """One input, or files of records as one."""
    if not sources:
        raise ValueError("no input was given")
    first, *more = itertools.islice(open_each(sources, reading), 2)
    if more:
        odd = more[0] if isinstance(first, Records) else first
        raise ValueError(f"{odd.name!r} holds no records, so it cannot be joined with other inputs")
    return first


def detect(path: File, *, storage_options: StorageOptions = None) -> Detection:
    """What a file or a folder is, by the evidence of its content and its name.

    Of a glob or a folder of records, it says what the first file is. A message is parsed whole, and
    records only as far as the first few, so this does not show that a file is sound.
    """
    source = entries([path], storage_options)[0]
    try:
        opened = open_one(source, Reading())
    except DecodeError as error:
        return error.found or Detection()
    if isinstance(opened, Logs):
        return Detection("logs", "tfrecord", None, message_type(EVENT))
    return opened.found if isinstance(opened, Single) else opened.files[0].found
