"""Hands the files that a caller gives as `paths` to the native readers."""

from __future__ import annotations

import contextlib
import io
import itertools
import os
from collections.abc import Callable, Container, Iterable, Iterator
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

from tfproto._errors import DecodeError
from tfproto._io.paths import Locator, Path, StorageOptions, for_each, look, record_files
from tfproto._io.sources import LocalPath, Location, OpenStream, Readable, Source
from tfproto._native import Message
from tfproto._native.data import Files

if TYPE_CHECKING:
    from typing_extensions import Buffer

    from tfproto._io.read_ahead import ReadAhead

MAX_RECORD_SIZE = 2**31 - 1

Framing: TypeAlias = Literal["tfrecord", "delimited"]
File: TypeAlias = "Path | Readable"
Paths: TypeAlias = "File | Share | Selection | Iterable[File | Share]"
Records: TypeAlias = "Iterable[Buffer | Message]"
OnDamage: TypeAlias = Callable[[DecodeError], object] | None


class Share:
    """One of `count` shares of a file: its records `index`, `index + count`, and so on.

    It stands wherever a path does in a streaming read. A glob gives that share of each file.
    """

    __module__ = "tfproto.records"

    def __init__(self, path: File, index: int, count: int) -> None:
        if not 0 <= index < count:
            raise ValueError(f"a share needs 0 <= index < count, not {index} of {count}")
        self.path, self.index, self.count = path, index, count

    def __repr__(self) -> str:
        return f"Share({self.path!r}, {self.index}, {self.count})"


class Selection:
    """Chosen records of a `Dataset`. It stands for `paths` in a streaming read."""

    __module__ = "tfproto.records"

    def __init__(self, files: Files) -> None:
        self._files = files


class Part(NamedTuple):
    """The records of a file whose numbers leave the remainder `share` when divided by `shares`."""

    source: Source
    share: int = 0
    shares: int = 1


class Feed:
    """Opens parts one at a time for a native reader, and reads the current one for it.

    `watch` is told of the bytes that are read. For that, local files are read here too.
    """

    def __init__(
        self,
        groups: Iterable[list[Part]],
        watch: Callable[[int], object] | None = None,
        ahead: ReadAhead | None = None,
    ) -> None:
        self._groups, self._watch, self._shared_ahead = iter(groups), watch, ahead
        self._parts: Iterator[Part] = iter(())
        self._ahead: Any = None
        self._source = Source()
        self._stream: io.RawIOBase | None = None

    def next_part(self) -> Part | None:
        self.close()
        while (part := next(self._parts, None)) is None:
            if (group := next(self._groups, None)) is None:
                return None
            self._parts = iter(group)
            self._ahead = self._shared_ahead or read_ahead(part.source for part in group)
        self._source = part.source
        if not (self._watch and part.source.local_path):
            return part
        stand_in = Source()
        stand_in.name = part.source.name
        return part._replace(source=stand_in)

    def read(self, size: int) -> bytes:
        if self._stream is None:
            source = self._source
            self._stream = self._ahead.open(source) if _is_remote(source) else source.open()
        data = self._stream.read(size) or b""
        if self._watch:
            self._watch(len(data))
        return data

    def close(self) -> None:
        if self._stream is not None:
            self._stream.close()
        self._stream = None

    __del__ = close


def _is_remote(source: Source) -> bool:
    return isinstance(source, Location) and not isinstance(source, LocalPath)


def read_ahead(sources: Iterable[Source], share: int = 1) -> ReadAhead | None:
    """For sources that are read in this order, if any of them is on a server.

    It holds one `share`th of what reading ahead may hold.
    """
    urls: list[Any] = list(filter(_is_remote, sources))
    if not urls:
        return None
    from tfproto._io.read_ahead import ReadAhead

    return ReadAhead(urls, share)


def is_file(item: object) -> bool:
    return isinstance(item, str | os.PathLike | Share | Source) or hasattr(item, "read")


def source_of(file: object, locator: Locator) -> Source:
    """The one source that a path or a stream is, before any pattern is expanded."""
    if isinstance(file, str | os.PathLike):
        return locator.locate(file)
    if isinstance(file, Source):
        return file
    if not hasattr(file, "read"):
        raise TypeError(f"expected a path, a glob or a stream, not {type(file).__name__}")
    return OpenStream(file)


def _parts(items: Iterable[object], locator: Locator, framing: Framing) -> list[Part]:
    given = [
        Part(source_of(item.path, locator), item.index, item.count)
        if isinstance(item, Share)
        else Part(source_of(item, locator))
        for item in items
    ]
    if len(given) > 1:
        for_each(look, [part.source for part in given if isinstance(part.source, Location)])
    found = []
    for part in given:
        if isinstance(part.source, Location) and look(part.source) in ("folder", None):
            found += [part._replace(source=file) for file in record_files(part.source, framing)]
        else:
            found.append(part)
    return found


def _parts_so_far(
    paths: Any, locator: Locator, framing: Framing
) -> tuple[list[Part], Iterator[object] | None]:
    """The parts, and the rest of an iterator once it has given a stream.

    Its next stream is not asked for until that one has been read.
    """
    if isinstance(paths, bytes | bytearray | memoryview):
        raise TypeError("expected a path or a stream: wrap a file's bytes in io.BytesIO")
    if is_file(paths) or not isinstance(paths, Iterable):
        return _parts([paths], locator, framing), None
    if isinstance(paths, list | tuple):
        return _parts(paths, locator, framing), None
    items, rest = [], iter(paths)
    for item in rest:
        items.append(item)
        if hasattr(item.path if isinstance(item, Share) else item, "read"):
            with contextlib.suppress(FileNotFoundError):  # The working folder may be gone.
                locator.fix_folder()
            return _parts(items, locator, framing), rest
    return _parts(items, locator, framing), None


def all_parts(paths: Any, framing: Framing, storage_options: StorageOptions) -> list[Part]:
    """Each file in order. A glob's matches and a folder's files are sorted."""
    locator = Locator(storage_options)
    parts, rest = _parts_so_far(paths, locator, framing)
    return parts if rest is None else parts + _parts(rest, locator, framing)


def in_order(
    parts: list[Part],
    framing: Framing,
    max_size: int = MAX_RECORD_SIZE,
    *,
    watch: Callable[[int], object] | None = None,
    ahead: ReadAhead | None = None,
) -> Files:
    """Files for one read."""
    is_native = watch is None and all(part.source.local_path for part in parts)
    return Files(parts if is_native else Feed([parts], watch, ahead), framing, max_size)


def salvaged(files: Files, on_damage: OnDamage) -> Files:
    if on_damage is None:
        return files
    if not callable(on_damage):
        raise TypeError(f"on_damage takes a function, such as errors.append, not {on_damage!r}")
    # The native side refers to it weakly, which not every callable allows.
    return files.salvaged(lambda error: on_damage(error))


def files(
    paths: Paths,
    framing: Framing,
    on_damage: OnDamage = None,
    storage_options: StorageOptions = None,
    max_size: int = MAX_RECORD_SIZE,
) -> Files:
    """Files for one read."""
    if isinstance(paths, Selection):
        return salvaged(paths._files, on_damage)
    locator = Locator(storage_options)
    parts, rest = _parts_so_far(paths, locator, framing)
    if rest is None:
        return salvaged(in_order(parts, framing, max_size), on_damage)
    groups = itertools.chain([parts], (_parts([item], locator, framing) for item in rest))
    return salvaged(Files(Feed(groups), framing, max_size), on_damage)


def two_passes(
    paths: Paths, framing: Framing, on_damage: OnDamage, storage_options: StorageOptions
) -> tuple[Files, Files]:
    """The same files for two reads. Only the second reports damage."""
    if isinstance(paths, Selection):
        first = second = paths._files
    else:
        parts = all_parts(paths, framing, storage_options)
        for part in parts:
            if not part.source.repeatable():
                raise ValueError(f"{part.source.name!r} can be read only once, so it needs a spec")
        first, second = in_order(parts, framing), in_order(parts, framing)
    return salvaged(first, unreported(on_damage)), salvaged(second, on_damage)


def unreported(on_damage: OnDamage) -> OnDamage:
    """For a further pass over files whose damage another pass reports."""
    return None if on_damage is None else lambda _: None


def only_at(offsets: Container[int | None]) -> OnDamage:
    """For a file whose damage at `offsets` has been reported. Any other damage raises."""

    def pass_over(error: DecodeError) -> None:
        if error.offset not in offsets:
            raise error

    return pass_over if offsets else None


def files_or_records(
    source: Any, framing: Framing, on_damage: OnDamage, storage_options: StorageOptions
) -> Files | Records:
    """Tells paths from records in memory, by the first item."""
    if isinstance(source, Selection) or is_file(source):
        return files(source, framing, on_damage, storage_options)
    if isinstance(source, bytes | bytearray | memoryview | Message):
        raise TypeError("expected paths or many records: put a single record in a list")
    if isinstance(source, list | tuple):
        head = source[:1]
    else:
        rest = iter(source)
        head = list(itertools.islice(rest, 1))
        source = itertools.chain(head, rest)
    if head and is_file(head[0]):
        return files(source, framing, on_damage, storage_options)
    if head and on_damage is not None:
        raise TypeError("on_damage is for record files, and these records are in memory")
    records: Records = source
    return records
