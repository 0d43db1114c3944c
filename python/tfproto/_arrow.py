"""Messages of any type as Arrow columns."""

from __future__ import annotations

from collections.abc import Iterable

from tfproto._io import feeds
from tfproto._io.feeds import Framing, OnDamage, Paths, Records
from tfproto._io.paths import StorageOptions
from tfproto._native import Message
from tfproto._native.data import Columns, Table


def columns(type: type[Message], fields: Iterable[str] | None) -> Columns:
    if isinstance(fields, str):
        raise TypeError(f"fields takes a list of names: write fields=[{fields!r}]")
    return Columns.of_messages(type, None if fields is None else list(fields))


def to_arrow(
    type: type[Message],
    source: Paths | Records,
    *,
    fields: Iterable[str] | None = None,
    framing: Framing = "tfrecord",
    threads: int | None = None,
    on_damage: OnDamage = None,
    storage_options: StorageOptions = None,
) -> Table:
    """An Arrow table with a row for each message and a column for each field.

    Args:
        type: The class of the messages.
        source: Record files, or an iterable of buffers or messages, such as a repeated field.
        fields: The columns to make, in order. `"a.b"` picks within a nested message.
        framing: How files are framed.
        threads: The most threads to use.
        on_damage, storage_options: For files, as in `records.read`.
    """
    records = feeds.files_or_records(source, framing, on_damage, storage_options)
    return columns(type, fields).table(records, threads)
