"""Records to and from Parquet, through pyarrow."""

from __future__ import annotations

import contextlib
import io
import itertools
from collections.abc import Generator, Iterable, Iterator
from typing import Any, BinaryIO

import tfproto
from tfproto import DecodeError, Message, examples, message_type, records
from tfproto._extras import require
from tfproto.cli import terminal
from tfproto.cli.inputs import Records
from tfproto.cli.sources import Source
from tfproto.cli.types import EXAMPLES, Types

# The key in a file's metadata for the type that its rows came from.
TYPE_KEY = b"tfproto.type"
# Rows are read in batches of this many, and written in groups of about this many bytes.
BATCH_ROWS, GROUP_BYTES = 1024, 32 << 20

pa, pq = require("pyarrow", "parquet"), require("pyarrow.parquet", "parquet")


class ParquetRows(Records):
    """The rows of a table as Examples."""

    def __init__(self, source: Source, types: Types, round_floats: bool) -> None:
        self.name, self._round_floats = source.name, round_floats
        with self._naming_the_file():
            self._file = pq.ParquetFile(source.seekable())
        super().__init__(source, "parquet", types)

    def _find_type(self, types: Types) -> type[Message]:
        schema = self._file.schema_arrow
        held = (schema.metadata or {}).get(TYPE_KEY, b"").decode(errors="replace")
        name = types.named.DESCRIPTOR.full_name if types.named else held
        if name and name not in EXAMPLES:
            raise ValueError(f"the rows of {self.name!r} can become Examples, but no {name}")
        return message_type(name or EXAMPLES["feature_lists" in schema.names])

    def items(
        self, *, is_last: bool = True, watched: bool = True
    ) -> Generator[Message, None, None]:
        batches = self._file.iter_batches(BATCH_ROWS)
        total = -(-self._file.metadata.num_rows // BATCH_ROWS)
        with self._naming_the_file():
            for batch in terminal.steps(batches, total, " batches") if watched else batches:
                buffer = io.BytesIO()
                try:
                    examples.write(buffer, batch, round_floats=self._round_floats)
                except (TypeError, ValueError) as error:
                    raise ValueError(f"{self.name!r}: {error}") from None
                buffer.seek(0)
                yield from records.read(buffer, self.require_type())

    @contextlib.contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError) as error:
            # pyarrow reports damage as an OSError without a number.
            if getattr(error, "errno", None):
                raise
            raise DecodeError(f"{self.name!r}: {str(error).strip()}") from None


def write_records(input: Records, items: Iterable[Message], out: BinaryIO) -> None:
    """Writes a row for each of `items`. Examples are read once before that, for their features."""
    type = input.require_type()
    if input.type_name not in EXAMPLES:
        tables = (tfproto.to_arrow(type, group) for group in _groups(items))
        return write_tables(tables, out, input.type_name)
    found = input.survey(is_last=False)
    if not found.features and not found.feature_lists:
        raise ValueError(f"{input.name!r} has no features, and a Parquet file needs a column")
    spec = found.spec()
    lists = {
        name: examples.VarLenFeature(stats.dtype or "bytes")
        for name, stats in found.feature_lists.items()
    }
    tables = (examples.to_arrow(group, spec, lists or None) for group in _groups(items))
    return write_tables(tables, out, input.type_name)


def write_tables(tables: Iterable[Any], out: BinaryIO, type_name: str) -> None:
    """There must be at least one table, and all have the same columns."""
    rest = map(pa.table, tables)
    first = next(rest)
    with pq.ParquetWriter(out, first.schema.with_metadata({TYPE_KEY: type_name})) as writer:
        for table in itertools.chain([first], rest):
            writer.write_table(table)


def _groups(items: Iterable[Message]) -> Iterator[list[Message]]:
    """At least one group, which is empty only if there are no items."""
    group: list[Message] = []
    size = 0
    for item in items:
        if size >= GROUP_BYTES:
            yield group
            group, size = [], 0
        group.append(item)
        size += item.serialized_size + 256  # A small record still has an object, and a row.
    yield group
