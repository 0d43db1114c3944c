"""Opens a file of any format as what it turns out to be: one message, records, or event logs."""

from __future__ import annotations

import builtins
import contextlib
import functools
import itertools
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, cast

from tfproto._errors import DecodeError
from tfproto._io import detection, feeds, guessing, signatures
from tfproto._io.detection import Detection
from tfproto._io.evidence import EVENT, EXAMPLES
from tfproto._io.feeds import Feed, File, Framing, OnDamage, Part
from tfproto._io.logs import logs_below, open_runs
from tfproto._io.messages import check_type, model_file
from tfproto._io.paths import Locator, StorageOptions, for_each, matches, not_found, record_files
from tfproto._io.signatures import FORMATS, MESSAGE_FORMATS, Format
from tfproto._io.sources import Kept, Location, OpenStream, Pieces, Source
from tfproto._native import Message, message_type
from tfproto._native.data import Files, Reader, event_series

if TYPE_CHECKING:
    from tfproto.events import Series
    from tfproto.examples import Survey

Inputs: TypeAlias = "File | Iterable[File]"
# It is called with the bytes that a pass has done, and with their total where that is known.
Progress: TypeAlias = Callable[[int, int | None], object] | None
Watch: TypeAlias = Callable[[int], object] | None

_FRAMINGS = ("tfrecord", "delimited")


class Reading(NamedTuple):
    """What a caller says about its inputs. Without a `type`, it is one of `own`, if any."""

    type: builtins.type[Message] | None = None
    own: Sequence[builtins.type[Message]] = ()
    format: str | None = None
    round_floats: bool = False
    on_damage: OnDamage = None
    progress: Progress = None

    @classmethod
    def checked(
        cls,
        type: builtins.type[Message] | None,
        schema: Mapping[str, Any] | None,
        format: str | None,
        **others: Any,
    ) -> Reading:
        check_type(type)
        if format is not None and format not in FORMATS:
            raise ValueError(f"a format is one of {', '.join(FORMATS)}, not {format!r}")
        return cls(type, own_types(schema), format, **others)

    def watch(self, total: int | None) -> Watch:
        """What a new pass tells of each step."""
        if (progress := self.progress) is None:
            return None
        done = 0

        def step(size: int) -> None:
            nonlocal done
            progress(done := done + size, total)

        return step


def own_types(schema: Mapping[str, Any] | None) -> list[type[Message]]:
    """The message classes of a schema that are not bundled."""
    found = []
    for name, type in (schema or {}).items():
        with contextlib.suppress(LookupError):
            message_type(name)
            continue
        if issubclass(type, Message) and not name.startswith("google.protobuf."):
            found.append(type)
    return found


class Single(NamedTuple):
    """One message. `folder` is that of a SavedModel, if the folder was what was named."""

    name: str
    message: Message
    found: Detection
    folder: Location | None


class Logs(NamedTuple):
    """A folder of event logs."""

    name: str
    folder: Location
    files: list[Location]

    def refusal(self) -> ValueError:
        """For a job that needs the records of one log."""
        first = self.files[0].name
        return ValueError(
            f"{self.name!r} is a folder of event logs; name one file, such as {first!r}"
        )


class RecordFile(NamedTuple):
    source: Source
    found: Detection
    is_empty: bool = False


class Records:
    """Files of records, to be read in turn. `type` is `None` if they are bytes of no known type."""

    def __init__(self, files: list[RecordFile], reading: Reading) -> None:
        self.files, self.reading = files, reading
        first = files[0].source.name
        self.name = first if len(files) == 1 else f"{first} and {len(files) - 1:,} more"
        self.type = reading.type or _common_type(files)
        self.is_empty = all(file.is_empty for file in files)
        # Whether an event log ended inside a record, as one does while it is being written.
        self.is_unfinished = False

    @property
    def type_name(self) -> str:
        return self.type.DESCRIPTOR.full_name if self.type else "bytes"

    def require_type(self) -> type[Message]:
        if self.type is None:
            reason = f"the records in {self.name!r} are of no usual type"
            raise DecodeError(reason, kind="unknown_type", file=self.files[0].source.name)
        return self.type

    def items(self, *, is_last: bool = True) -> Generator[Any, None, None]:
        """Each record, as a message or else as bytes. Only the last pass reports damage."""
        watch, on_damage = self._begin_pass(is_last)
        for format, group in itertools.groupby(self.files, lambda file: file.found.format):
            if format not in _FRAMINGS:
                for file in group:
                    yield from self._rows(file, watch, on_damage)
            elif self.type_name == EVENT:
                for file in group:
                    yield from self._events(file, watch, on_damage)
            else:
                yield from Reader(_framed(list(group), watch, on_damage), self.type)

    def survey(self, *, is_last: bool = True) -> Survey:
        """The features of Examples."""
        from tfproto import examples
        from tfproto._io.spool import Spool

        formats = {file.found.format for file in self.files}
        if len(formats) == 1 and formats <= set(_FRAMINGS):
            return examples.survey(feeds.Selection(_framed(self.files, *self._begin_pass(is_last))))
        # Given messages, the survey would hold them all in memory.
        (spool := Spool(None)).writer.write_all(self.items(is_last=is_last))
        return examples.survey(cast(File, spool.source()))

    def series(self) -> list[Series]:
        """The tags of event logs."""
        from tfproto import events

        watch, on_damage = self._begin_pass(True)
        runs = open_runs([file.source for file in self.files], None, on_damage, watch)
        return list(map(events.Series._make, event_series(runs)))

    def _begin_pass(self, is_last: bool) -> tuple[Watch, OnDamage]:
        reading = self.reading
        for source, found, _ in self.files:
            if is_last and isinstance(source, Kept) and found.format != "parquet":
                source.stop_keeping()
        sizes = [file.source.known_size() for file in self.files] if reading.progress else []
        watch = reading.watch(None if None in sizes else sum(filter(None, sizes)))
        return watch, reading.on_damage if is_last else feeds.unreported(reading.on_damage)

    def _events(self, file: RecordFile, watch: Watch, on_damage: OnDamage) -> Iterator[Message]:
        def report(error: DecodeError) -> None:
            if error.kind == "truncated":
                self.is_unfinished = True
            elif on_damage:
                on_damage(error)
            else:
                raise error

        try:
            yield from Reader(_framed([file], watch, on_damage and report), self.type)
        except DecodeError as error:
            if on_damage:
                raise
            report(error)

    def _rows(self, file: RecordFile, watch: Watch, on_damage: OnDamage) -> Iterator[Message]:
        source, found, is_empty = file
        if found.format == "parquet":
            from tfproto._io import parquet

            yield from parquet.read(source, self.type, self.reading.round_floats, watch)
        else:
            from tfproto._io import jsonl

            (feed := Feed([[Part(source)]], watch)).next_part()
            is_gzip = found.compression == "gzip"
            # A file that gave no line needs no type, but it may yet turn out to be damaged.
            type = message_type(EXAMPLES[0]) if is_empty else self.require_type()
            yield from jsonl.read(Pieces(feed.read), source.name, is_gzip, type, on_damage)


def _framed(files: list[RecordFile], watch: Watch, on_damage: OnDamage) -> Files:
    parts, framing = [Part(file.source) for file in files], cast(Framing, files[0].found.format)
    return feeds.salvaged(feeds.in_order(parts, framing, watch=watch), on_damage)


def _common_type(files: list[RecordFile]) -> type[Message] | None:
    by_type = {file.found.type: file.source.name for file in reversed(files) if not file.is_empty}
    by_name = {type.DESCRIPTOR.full_name: type for type in by_type if type}
    if None in by_type or not by_type:
        return None if by_type else files[0].found.type
    # A shard of SequenceExamples may happen to start without feature lists.
    if by_name.keys() == set(EXAMPLES):
        return by_name[EXAMPLES[1]]
    if len(by_name) > 1:
        held = (
            f"{by_type[type]!r} holds {name}" for name, type in itertools.islice(by_name.items(), 2)
        )
        raise DecodeError(", but ".join(held), kind="wrong_type")
    return next(iter(by_name.values()))


Input: TypeAlias = Single | Records | Logs


def entries(inputs: Any, storage_options: StorageOptions) -> list[Source]:
    """The files, the SavedModels' folders and the folders of event logs that `inputs` names."""
    locator = Locator(storage_options)
    found: list[Source] = []
    for item in [inputs] if feeds.is_file(inputs) or not isinstance(inputs, Iterable) else inputs:
        if not isinstance(given := feeds.source_of(item, locator), Location):
            found.append(given)
            continue
        if not (matched := matches(given)):
            raise not_found(given)
        is_recursive = "**" in given.name and given.kind is None
        for match in matched:
            if match.kind != "folder":
                found.append(match)
            elif not is_recursive:
                is_whole = model_file(match) or next(logs_below(match), None)
                found += [match] if is_whole else record_files(match)
        if is_recursive and all(match.kind == "folder" for match in matched):
            raise not_found(given)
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
    if reading.type:
        return RecordFile(source, found._replace(type=reading.type))
    format: Format = "json" if found.format == "jsonl" else "binary"
    with source.open() as stream:
        if found.format == "jsonl":
            from tfproto._io import jsonl

            lines = jsonl.lines(stream, source.name, found.compression == "gzip")
            samples = detection.sample(line for _, line in lines)
        else:
            start = source if source.local_path else OpenStream(stream, source.name)
            files = _framed([RecordFile(start, found)], None, feeds.unreported(reading.on_damage))
            samples = detection.sample(Reader(files, None))
    if reading.own and samples:
        type: builtins.type[Message] | None = guessing.own_type(
            reading.own, samples, format, source.name
        )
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
    return RecordFile(source, found._replace(type=type), not samples)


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
