"""What a file of any format turns out to be: one message, records, or event logs."""

from __future__ import annotations

import builtins
import contextlib
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, cast

from tfproto._errors import DecodeError
from tfproto._io import feeds, guessing
from tfproto._io.detection import Detection
from tfproto._io.evidence import EVENT, EXAMPLES
from tfproto._io.feeds import Feed, File, Framing, OnDamage, Part
from tfproto._io.logs import open_runs
from tfproto._io.messages import check_type
from tfproto._io.signatures import FORMATS
from tfproto._io.sources import Kept, Location, Pieces, Source
from tfproto._native import Message, message_type
from tfproto._native.data import Files, Reader, event_series

if TYPE_CHECKING:
    from tfproto.events import Series
    from tfproto.examples import Survey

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
    """`samples` are its first records, if they show no type."""

    source: Source
    found: Detection
    is_empty: bool = False
    samples: Sequence[bytes] = ()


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

    def items(self, *, is_last: bool = True) -> Iterator[Any]:
        """Each record, as a message or else as bytes. Only the last pass reports damage."""
        return itertools.chain.from_iterable(self._stretches(is_last))

    def _stretches(self, is_last: bool) -> Iterator[Iterator[Any]]:
        watch, on_damage = self._begin_pass(is_last)
        for format, group in itertools.groupby(self.files, lambda file: file.found.format):
            if format not in _FRAMINGS:
                for file in group:
                    yield from self._rows(file, watch, on_damage)
            elif self.type_name == EVENT:
                for file in group:
                    yield self._events(file, watch, on_damage)
            else:
                yield Reader(framed(list(group), watch, on_damage), self.type)

    def survey(self, *, is_last: bool = True) -> Survey:
        """The features of Examples."""
        from tfproto import examples
        from tfproto._io.spool import Spool

        formats = {file.found.format for file in self.files}
        if len(formats) == 1 and formats <= set(_FRAMINGS):
            return examples.survey(feeds.Selection(framed(self.files, *self._begin_pass(is_last))))
        # Given messages, the survey would hold them all in memory.
        (spool := Spool(None, self.name)).writer.write_all(self.items(is_last=is_last))
        return examples.survey(cast(File, spool.source()))

    def series(self) -> list[Series]:
        """The tags of event logs."""
        from tfproto import events

        watch, on_damage = self._begin_pass(True)
        runs = open_runs([file.source for file in self.files], None, on_damage, watch)
        return list(map(events.Series._make, event_series(runs)))

    def _begin_pass(self, is_last: bool) -> tuple[Watch, OnDamage]:
        reading = self.reading
        for source, found, *_ in self.files:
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
            yield from Reader(framed([file], watch, on_damage and report), self.type)
        except DecodeError as error:
            if on_damage:
                raise
            report(error)

    def _rows(
        self, file: RecordFile, watch: Watch, on_damage: OnDamage
    ) -> Iterator[Iterator[Message]]:
        source, found, is_empty, _ = file
        if found.format == "parquet":
            from tfproto._io import parquet

            yield from parquet.read(source, self.type, self.reading.round_floats, watch)
        else:
            from tfproto._io import jsonl

            (feed := Feed([[Part(source)]], watch)).next_part()
            is_gzip = found.compression == "gzip"
            # A file that gave no line needs no type, but it may yet turn out to be damaged.
            type = self.type or (message_type(EXAMPLES[0]) if is_empty else self.require_type())
            yield jsonl.read(Pieces(feed.read), source.name, is_gzip, type, on_damage)


def framed(files: list[RecordFile], watch: Watch, on_damage: OnDamage) -> Files:
    parts, framing = [Part(file.source) for file in files], cast(Framing, files[0].found.format)
    return feeds.salvaged(feeds.in_order(parts, framing, watch=watch), on_damage)


def _common_type(files: list[RecordFile]) -> type[Message] | None:
    by_type = {file.found.type: file for file in reversed(files) if file.found.type}
    # A shard of SequenceExamples may happen to start without feature lists.
    if {type.DESCRIPTOR.full_name for type in by_type} == set(EXAMPLES):
        del by_type[message_type(EXAMPLES[0])]
    if not by_type:
        return None
    (type, typed), *others = reversed(by_type.items())
    odd = [file for _, file in others] or [
        file
        for file in files
        if not file.found.type and not guessing.fits(file.samples, "binary", type)
    ]
    if odd:
        held = odd[0].found.type.DESCRIPTOR.full_name if odd[0].found.type else "something else"
        reason = f"{typed.source.name!r} holds {type.DESCRIPTOR.full_name}"
        raise DecodeError(f"{reason}, but {odd[0].source.name!r} holds {held}", kind="wrong_type")
    return type


Input: TypeAlias = Single | Records | Logs
