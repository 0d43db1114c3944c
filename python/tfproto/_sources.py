"""Turns what a caller gives as `paths` into files for the native readers."""

from __future__ import annotations

import contextlib
import errno
import glob
import io
import itertools
import os
import threading
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeAlias

from tfproto._native import Message
from tfproto._native import data as native

if TYPE_CHECKING:
    from typing_extensions import Buffer

MAX_RECORD_SIZE = 2**31 - 1


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


Framing: TypeAlias = Literal["tfrecord", "delimited"]
File: TypeAlias = "str | os.PathLike[str] | Readable"
Paths: TypeAlias = "File | Share | Selection | Iterable[File | Share]"
Records: TypeAlias = "Iterable[Buffer | Message]"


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

    def __init__(self, files: native.Files) -> None:
        self._files = files


class Stream:
    """An open stream, as the native readers use it."""

    def __init__(self, raw: Any) -> None:
        if isinstance(raw, io.TextIOBase):
            raise TypeError("records need a binary stream: open the file with mode 'rb'")
        # fsspec's files have a `path` in place of a `name`.
        names = (getattr(raw, attribute, None) for attribute in ("name", "path"))
        self.name = next((name for name in names if isinstance(name, str)), "<stream>")
        self.raw = raw
        self.lock = threading.Lock()

    def at(self, offset: int | None) -> Readable:
        """What to read from: the stream where it stands, or a view that starts at `offset`."""
        return self.raw if offset is None else _View(self, offset)

    def size(self) -> int:
        with self.lock:
            self.raw.seek(0, os.SEEK_END)
            return int(self.raw.tell())


class _View:
    def __init__(self, stream: Stream, offset: int) -> None:
        self.stream, self.offset = stream, offset

    def read(self, size: int, /) -> Any:
        with self.stream.lock:
            self.stream.raw.seek(self.offset)
            return self.stream.raw.read(size)


def _is_file(item: object) -> bool:
    return isinstance(item, str | os.PathLike | Share) or hasattr(item, "read")


def _matches(file: object) -> list[str] | list[Stream]:
    if not isinstance(file, str | os.PathLike):
        if not hasattr(file, "read"):
            raise TypeError(f"expected a path, a glob or a stream, not {type(file).__name__}")
        return [Stream(file)]
    path = os.fsdecode(file)
    if os.path.isdir(path):
        raise IsADirectoryError(errno.EISDIR, "Is a directory (a glob can name its files)", path)
    if os.path.exists(path):
        return [path]
    found = sorted(name for name in glob.iglob(path, recursive=True) if not os.path.isdir(name))
    if not found:
        raise FileNotFoundError(errno.ENOENT, "No file matches", path)
    return found


def parts(paths: Any) -> list[tuple[str | Stream, int, int]]:
    """Each file in order, with the index and count of its share. A glob's matches are sorted."""
    if isinstance(paths, bytes | bytearray | memoryview):
        raise TypeError("expected a path or a stream: wrap a file's bytes in io.BytesIO")
    items = [paths] if _is_file(paths) or not isinstance(paths, Iterable) else paths
    shares = (item if isinstance(item, Share) else Share(item, 0, 1) for item in items)
    return [(file, share.index, share.count) for share in shares for file in _matches(share.path)]


def files(paths: Paths, framing: Framing, max_size: int = MAX_RECORD_SIZE) -> native.Files:
    if isinstance(paths, Selection):
        return paths._files
    return native.Files(parts(paths), framing, max_size)


@contextlib.contextmanager
def first_pass(paths: Paths, framing: Framing) -> Iterator[native.Files]:
    """Files to read twice. After the block, each stream is back where it was."""
    if isinstance(paths, Selection):
        yield paths._files
        return
    found = parts(paths)
    for file, _, _ in found:
        if not _can_rewind(file):
            name = file if isinstance(file, str) else file.name
            raise ValueError(f"{name!r} can be read only once, so it needs a spec")
    starts = [(file.raw, file.raw.tell()) for file, _, _ in found if isinstance(file, Stream)]
    yield native.Files(found, framing, MAX_RECORD_SIZE)
    for stream, start in starts:
        stream.seek(start)


def _can_rewind(file: str | Stream) -> bool:
    if isinstance(file, str):
        return os.path.isfile(file)
    return hasattr(file.raw, "seekable") and file.raw.seekable()


def files_or_records(source: Any, framing: Framing) -> native.Files | Records:
    """Tells paths from records in memory, by the first item."""
    if isinstance(source, Selection) or _is_file(source):
        return files(source, framing)
    if isinstance(source, bytes | bytearray | memoryview | Message):
        raise TypeError("expected paths or many records: put a single record in a list")
    if isinstance(source, list | tuple):
        head = source[:1]
    else:
        rest = iter(source)
        head = list(itertools.islice(rest, 1))
        source = itertools.chain(head, rest)
    return files(source, framing) if head and _is_file(head[0]) else source
