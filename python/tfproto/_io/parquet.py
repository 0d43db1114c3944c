"""Records to and from Parquet, through pyarrow."""

from __future__ import annotations

import contextlib
import io
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import tfproto
from tfproto import examples, records
from tfproto._errors import DecodeError, Error
from tfproto._extras import require
from tfproto._io.evidence import EXAMPLES
from tfproto._io.sources import Cursor, Source
from tfproto._io.targets import Target
from tfproto._native import Message, message_type

# The key in a file's metadata for the type that its rows came from.
TYPE_KEY = b"tfproto.type"
# Rows are read in batches of at most this many, and of about this many bytes.
_BATCH_ROWS, _BATCH_BYTES = 1024, 8 << 20
# They are written in groups of about this many bytes.
_GROUP_BYTES = 32 << 20

pa, pq = require("pyarrow", "parquet"), require("pyarrow.parquet", "parquet")


@contextlib.contextmanager
def _opened(source: Source) -> Iterator[Any]:
    try:
        # A local file is opened here, since pyarrow could take its name for a URL.
        with (
            pa.OSFile(source.local_path)
            if source.local_path
            else io.BufferedReader(Cursor(source)) as file
        ):
            yield pq.ParquetFile(
                file, buffer_size=1 << 20, pre_buffer=False, page_checksum_verification=True
            )
    except (pa.ArrowException, OSError) as error:
        # pyarrow reports damage as an OSError without a number.
        if getattr(error, "errno", None):
            raise
        kind = "other_format" if isinstance(error, NotImplementedError) else "corrupt"
        reason = f"{source.name!r}: {str(error).strip()}"
        raise DecodeError(reason, kind=kind, file=source.name) from None


def type_of(source: Source) -> type[Message] | None:
    """The type that the rows came from, or else the one that they can become."""
    with _opened(source) as file:
        schema = file.schema_arrow
    held = (schema.metadata or {}).get(TYPE_KEY, b"").decode(errors="replace")
    try:
        found: type[Message] = message_type(held or EXAMPLES["feature_lists" in schema.names])
    except LookupError:
        return None
    return found if issubclass(found, Message) else None


def batches(source: Source, watch: Callable[[int], object] | None) -> Iterator[Any]:
    with _opened(source) as file:
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        widest = max((one.total_byte_size // max(one.num_rows, 1) for one in groups), default=0)
        row_size = source.size() / max(file.metadata.num_rows, 1)
        for batch in file.iter_batches(min(_BATCH_ROWS, 1 + _BATCH_BYTES // max(widest, 1))):
            yield batch
            if watch:
                watch(int(row_size * batch.num_rows))


def read(
    source: Source,
    type: type[Message] | None,
    round_floats: bool,
    watch: Callable[[int], object] | None,
) -> Iterator[Iterator[Message]]:
    """The rows as Examples, batch by batch."""
    if type is None or type.DESCRIPTOR.full_name not in EXAMPLES:
        name = type.DESCRIPTOR.full_name if type else "other type"
        raise ValueError(f"the rows of {source.name!r} can become Examples, but no {name}")
    for batch in batches(source, watch):
        buffer = io.BytesIO()
        try:
            examples.write(buffer, batch, round_floats=round_floats)
        except Error as error:
            error.reason = f"{source.name!r}: {error.reason}"
            raise
        except (TypeError, ValueError) as error:
            raise ValueError(f"{source.name!r}: {error}") from None
        buffer.seek(0)
        yield records.read(buffer, type)


def columns_of(type: type[Message], survey: examples.Survey | None) -> Callable[[Any], Any]:
    """What makes a table of some records. Examples need the survey of all of them."""
    if survey is None:
        return lambda group: tfproto.to_arrow(type, group)
    if not survey.features and not survey.feature_lists:
        raise ValueError("the records have no features, and a Parquet file needs a column")
    spec = survey.spec()
    lists = {
        name: examples.VarLenFeature(stats.dtype or "bytes")
        for name, stats in survey.feature_lists.items()
    }
    return lambda group: examples.to_arrow(group, spec, lists or None)


class Writer:
    def __init__(self, target: Target, columns: Callable[[Any], Any], type_name: str) -> None:
        schema = pa.table(columns([])).schema.with_metadata({TYPE_KEY: type_name})
        self._file, self._columns, self.count = (
            pq.ParquetWriter(target, schema, write_page_checksum=True),
            columns,
            0,
        )

    def write_all(self, items: Iterable[Message], /) -> None:
        group: list[Message] = []
        size = 0
        try:
            for item in items:
                group.append(item)
                size += item.serialized_size + 256  # A small record still has an object, and a row.
                if size >= _GROUP_BYTES:
                    self._write(group)
                    group, size = [], 0
            self._write(group)
        except BaseException:
            # pyarrow would finish the file when it is collected, and it would then look whole.
            self._file.is_open = False
            raise

    def _write(self, group: list[Message]) -> None:
        if group:
            self._file.write_table(pa.table(self._columns(group)))
            self.count += len(group)

    def finish(self) -> None:
        self._file.close()


def write_table(table: Any, target: Target) -> None:
    pq.write_table(pa.table(table), target, write_page_checksum=True)
