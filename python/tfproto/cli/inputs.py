"""Opens a file as what it turns out to be: one message, or records."""

from __future__ import annotations

import contextlib
import io
import itertools
import os
from argparse import Namespace
from collections.abc import Generator, Iterable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple, cast, get_args

from tfproto import DecodeError, Message, TruncatedRecordError, _files, _sniff, records
from tfproto._sources import MAX_RECORD_SIZE, Framing
from tfproto.cli.formats import format_from_name
from tfproto.cli.sources import STANDARD, Source, buffered, opened
from tfproto.cli.types import EXAMPLES, Types

if TYPE_CHECKING:
    from tfproto.examples import Survey

# A type is guessed from this many records, or from fewer once they have this many bytes.
SAMPLES, SAMPLE_BYTES = 32, 1 << 20
# A TFRecord's length and its checksum.
HEADER = 12
# JSON Lines with a longer first line than this are known only by their suffix.
MAX_FIRST_LINE = 16 << 20


class Single(NamedTuple):
    name: str
    message: Message


class Records:
    """A file of records. Its `type` is `None` if they are bytes of no known type."""

    def __init__(self, source: Source, format: str, types: Types) -> None:
        self.name, self.source, self.format = source.name, source, format
        self.type = self._find_type(types)
        self._is_guessed = types.named is None
        # Whether an event log ended inside a record, as one does while it is being written.
        self.is_unfinished = False

    @property
    def type_name(self) -> str:
        return self.type.DESCRIPTOR.full_name if self.type else "bytes"

    def items(self, *, is_last: bool = True, watched: bool = True) -> Generator[Any, None, None]:
        """Each record, as a message or else as bytes. `is_last` is as in `Source.start`."""
        source = self.source
        quiet = contextlib.nullcontext(source.start(is_last=is_last))
        with source.watched(is_last=is_last) if watched else quiet as file:
            yield from self._read(file)

    def survey(self, *, is_last: bool = True) -> Survey:
        """The features of Examples."""
        from tfproto import examples

        if self.format in get_args(Framing):
            with self.source.watched(is_last=is_last) as file:
                return examples.survey(file, framing=cast(Framing, self.format))

        import tempfile

        # Given messages, the survey would hold them all in memory.
        with tempfile.TemporaryFile() as file:
            records.write(file, self.items(is_last=is_last))
            file.seek(0)
            return examples.survey(file)

    def require_type(self) -> type[Message]:
        if self.type is None:
            raise ValueError(f"the records in {self.name!r} are of no usual type; pass its type")
        return self.type

    def confirm_type(self, number: int, item: Message) -> None:
        """Raises if a record's unknown fields show that the first ones misled."""
        lists = 2  # The number of `SequenceExample.feature_lists`.
        if self._is_guessed and self.type_name == EXAMPLES[0] and lists in item.unknown_fields:
            raise ValueError(
                f"{self.name!r} starts like Examples, but record {number} has feature lists; "
                "add --type SequenceExample"
            )

    def _find_type(self, types: Types) -> type[Message] | None:
        reader = records.read(self.source.start(), framing=cast(Framing, self.format))
        return types.named or types.of_records(self.name, _sample(reader), "binary")

    def _read(self, file: Any) -> Iterator[Any]:
        try:
            yield from records.read(file, self.type, framing=cast(Framing, self.format))
        except TruncatedRecordError:
            if self.type_name != "tensorflow.Event":
                raise
            self.is_unfinished = True


class JsonLines(Records):
    def _find_type(self, types: Types) -> type[Message]:
        self._head = self.source.head(2)
        samples = _sample(line for _, line in self._lines(self.source.start()))
        # The first line alone is enough to go on, and a later fault is then named by its line.
        found = types.of_records(self.name, samples, "json")
        if found := found or types.of_records(self.name, samples[:1], "json"):
            return found
        raise DecodeError(
            f"the first line of {self.name!r} is not the ProtoJSON of a usual type, such as "
            '{"features": {"feature": {...}}} for an Example; pass its type'
        )

    def _read(self, file: Any) -> Iterator[Message]:
        parse = self.require_type().from_json
        for number, line in self._lines(file):
            try:
                yield parse(line)
            except DecodeError as error:
                reason = str(error).replace("line 1,", f"line {number},", 1)
                raise DecodeError(f"{self.name!r}: {reason}") from None

    def _lines(self, file: Any) -> Iterator[tuple[int, bytes]]:
        """The lines that are not blank, as UTF-8, with their numbers."""
        encoding = _sniff.encoding(self._head)
        with opened(file) as stream:
            # The parser names the line of a byte that is not UTF-8.
            text = io.TextIOWrapper(buffered(stream), encoding, "surrogateescape")
            for number, line in enumerate(iter(lambda: text.readline(MAX_RECORD_SIZE), ""), 1):
                if not line.isspace():
                    yield number, line.rstrip("\n").encode(errors="surrogateescape")


def _sample(items: Iterable[bytes]) -> list[bytes]:
    """The first records. A fault among them is raised later, when the file is read."""
    samples, size = [], 0
    with contextlib.suppress(DecodeError):
        for item in itertools.islice(items, SAMPLES):
            samples.append(item)
            if (size := size + len(item)) > SAMPLE_BYTES:
                break
    return samples


def _past_first_line(source: Source) -> bytes:
    size = _sniff.HEAD
    while len(head := source.head(size)) == size < MAX_FIRST_LINE and b"\n" not in head[:-8]:
        size *= 16
    return head


def _format(source: Source) -> str | None:
    """The format of a file of records, by its content or else by its name."""
    head = source.head(_sniff.HEAD)
    if head.startswith(b"PAR1"):
        return "parquet"
    try:
        if next(records.read(source.start()), None) is not None:
            return "tfrecord"
    except TruncatedRecordError:
        if len(head) >= HEADER:
            return "tfrecord"
    except DecodeError as error:
        # Only a record whose length has matched its own checksum gets this far.
        if str(error).endswith("the data does not match its checksum"):
            return "tfrecord"
    if _sniff.format_from_content(head) == "json" and _sniff.is_json_lines(
        _past_first_line(source)
    ):
        return "jsonl"
    named = format_from_name(source.name)
    if named is None or named in _sniff.FORMAT_NAMES:
        return None
    if (what := _sniff.describe_start(head)) and not (named == "tfrecord" and "gzip" in what):
        raise DecodeError(f"{source.name!r} seems to be {what}")
    return named


def _single(source: Source, format: str | None, types: Types) -> Single:
    name, data = source.name, source.whole()
    formats = [cast(_sniff.Format, format)] if format else _sniff.likely_formats(data)
    # The name's format is tried too, and its error is the one to give if the content says little.
    if not format and (named := _sniff.format_from_name(name)) and named not in formats:
        formats.insert(0 if formats == ["binary"] else 1, named)
    type = types.named or (types.among_own(name, [data], formats[0]) if types.own else None)
    return Single(name, _files.interpret(name, data, type, formats))


def is_log_folder(path: str) -> bool:
    models = (os.path.join(path, name) for name in _files.SAVED_MODEL_FILES)
    return path != STANDARD and os.path.isdir(path) and not any(map(os.path.exists, models))


def logs_in(folder: str) -> list[str]:
    from tfproto import events

    try:
        return [str(file) for files in events.runs(folder).values() for file in files]
    except FileNotFoundError:
        raise ValueError(f"the folder {folder!r} holds no SavedModel and no event logs") from None


@contextlib.contextmanager
def open_input(path: str, options: Namespace, types: Types) -> Iterator[Single | Records]:
    if is_log_folder(path):
        first = logs_in(path)[0]
        raise ValueError(f"{path!r} is a folder of event logs; name one file, such as {first!r}")
    with contextlib.ExitStack() as exits:
        source = Source(path if path == STANDARD else _files.message_file(path), exits)
        format = options.format or _format(source)
        if format == "parquet":
            from tfproto.cli.parquet import ParquetRows

            yield ParquetRows(source, types, options.round_floats)
        elif format is None or format in _sniff.FORMAT_NAMES:
            yield _single(source, format, types)
        else:
            yield (JsonLines if format == "jsonl" else Records)(source, format, types)
