"""Splits records over a set of files, in their order."""

from __future__ import annotations

import functools
import itertools
import operator
import os
import re
from collections.abc import Callable, Iterable
from types import TracebackType
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, Self

from tfproto._io.destinations import locate
from tfproto._io.paths import StorageOptions, shard_name
from tfproto._io.sources import Location
from tfproto._io.staging import stage
from tfproto._io.targets import Destination, Target
from tfproto._native import Message

if TYPE_CHECKING:
    from tfproto._io.spool import Spool

# The number of a shard has five digits.
MAX_SHARDS = 99_999
# What TFRecord puts around each record.
_FRAMING = 16


class FileWriter(Protocol):
    """Writes records to one file, in some format."""

    @property
    def count(self) -> int: ...
    def write_all(self, items: Iterable[Any], /) -> None: ...
    def finish(self) -> None: ...


class Split(NamedTuple):
    """Into `shards` files, or else files of at most `size` bytes. `total` counts the records."""

    shards: int | None
    size: int | None
    total: int | None = None


def split_for(shards: int | None, shard_size: int | None) -> Split | None:
    if shards is None and shard_size is None:
        return None
    if shards is not None and shard_size is not None:
        raise ValueError("give a number of shards or their size, not both")
    if shards is not None and not 1 <= operator.index(shards) <= MAX_SHARDS:
        raise ValueError(f"the number of shards must be from 1 to {MAX_SHARDS:,}, not {shards}")
    if shard_size is not None and operator.index(shard_size) < 1:
        raise ValueError(f"the size of a shard must be at least 1, not {shard_size}")
    return Split(shards, shard_size)


def existing_shards(location: Location) -> list[Location]:
    """The files that a set with this name would replace: every shard, of any count."""
    try:
        return _shards_among(location.parent().children(), location.basename)
    except FileNotFoundError:
        return []


def _shards_among(files: list[Location], prefix: str) -> list[Location]:
    pattern = re.escape(prefix) + r"-\d{5}-of-\d{5}"
    return [file for file in files if file.kind == "file" and re.fullmatch(pattern, file.basename)]


class Shards:
    """A context manager. The files get their names together, if its block ends without an error.

    `open_writer` is called for each file. It is given messages of `type`, or else bytes.
    """

    def __init__(
        self,
        destination: Destination,
        storage_options: StorageOptions,
        split: Split,
        open_writer: Callable[[Target], FileWriter],
        type: type[Message] | None = None,
    ) -> None:
        if not isinstance(destination, str | os.PathLike):
            raise TypeError("shards need a path for their names, not a stream")
        location = locate(destination, storage_options)
        if not location.basename:
            raise ValueError(f"{location.name!r} is a folder: add the start of the shards' names")
        self._split, self._open_writer, self._type = split, open_writer, type
        self._target = stage(location, next(iter(existing_shards(location)), None))
        self._writer: FileWriter | None = None
        self._spool: Spool | None = None
        # The records in the files that are finished.
        self._done = 0
        # The shard that the last record went to, and its size with that record.
        self._last = self._size = 0

    @property
    def count(self) -> int:
        return self._done + (self._writer.count if self._writer else 0)

    def write_all(self, items: Iterable[Any]) -> None:
        shards, size, total = self._split
        if size is not None:
            for shard, run in itertools.groupby(items, functools.partial(self._fit, size)):
                self._writer_of(shard).write_all(run)
        elif shards is not None and total is not None:
            rest = iter(items)
            for shard in range(len(self._target.files) - 1, shards):
                end = -(-total * (shard + 1) // shards)
                room = end - self.count if shard < shards - 1 else None
                self._writer_of(shard).write_all(itertools.islice(rest, room))
                if self.count < end:
                    break
        else:
            # Where a shard ends depends on how many records there will be.
            if self._spool is None:
                from tfproto._io.spool import Spool

                self._spool = Spool(self._target.spool_folder)
            self._spool.writer.write_all(items)

    def _fit(self, limit: int, item: Any) -> int:
        """The shard for the next record."""
        size = _FRAMING + (len(item) if type(item) is bytes else _size_of(item))
        if self._size and self._size + size > limit:
            self._last, self._size = self._last + 1, 0
        self._size += size
        return self._last

    def _writer_of(self, shard: int) -> FileWriter:
        """Ends the files before that one."""
        if shard >= MAX_SHARDS:
            raise ValueError(f"a set has at most {MAX_SHARDS:,} shards: make them larger")
        self._writer = self._writer or self._open_writer(self._target)
        while len(self._target.files) <= shard:
            self._writer.finish()
            self._target.next_file()
            self._done, self._writer = self.count, self._open_writer(self._target)
        return self._writer

    def _commit(self) -> None:
        if spool := self._spool:
            self._split = self._split._replace(total=spool.writer.count)
            self.write_all(spool.read(self._type))
        count = self._split.shards or self._last + 1
        self._writer_of(count - 1).finish()
        location = self._target.location
        folder, prefix = location.parent(), location.basename
        names = [folder.child(shard_name(prefix, shard, count)) for shard in range(count)]
        siblings = folder.children()
        leftovers = filter(self._target.is_backup, siblings)
        self._target.commit_as(names, [*_shards_among(siblings, prefix), *leftovers])

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._target.end(self._commit if kind is None else None)


def _size_of(item: Any) -> int:
    if isinstance(item, Message):
        return item.serialized_size
    try:
        return memoryview(item).nbytes
    except TypeError:
        return 0  # The writer refuses it, by its number.
