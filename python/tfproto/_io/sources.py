"""Where bytes come from: local files, open streams, and pipes that are kept to be read again."""

from __future__ import annotations

import errno
import io
import os
import stat
from collections.abc import Callable, Sequence
from typing import Any, Literal, Protocol, Self, TypeAlias

from tfproto._native.data import bytes_read, sniff

# What is kept of a pipe moves to a temporary file once it has this many bytes.
_MAX_KEPT_IN_MEMORY = 32 << 20
# Ctrl-C cannot stop a read, so a larger file is read in pieces.
_ONE_READ = 256 << 20
PIECE = 1 << 20

Kind: TypeAlias = Literal["file", "folder", "pipe"]


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


class Source:
    """Bytes with a name. A read may be short, and gives nothing only at the end.

    Attributes:
        name: What errors call it.
        local_path: The absolute path of a regular file, which Rust reads by itself.
    """

    name: str
    local_path: str | None = None

    def open(self) -> io.RawIOBase:
        """A stream from the start."""
        return Cursor(self)

    def read_at(self, offset: int, size: int) -> bytes:
        raise OSError(errno.ESPIPE, "It can be read only once, from the front", self.name)

    def size(self) -> int:
        raise OSError(errno.ESPIPE, "It can be read only once, from the front", self.name)

    def known_size(self) -> int | None:
        """The size, if finding it takes no reading."""
        return None

    def expecting(self, spans: Sequence[tuple[int, int]]) -> Source | None:
        """A source that has begun to fetch these offsets and sizes, if that is faster."""
        return None

    def repeatable(self) -> bool:
        """Makes every later `open` start at the same byte, and says whether that is possible."""
        return True

    def head(self, size: int) -> bytes:
        with io.BufferedReader(self.open()) as stream:
            return stream.read(size)

    def whole(self, limit: int | None) -> bytes | None:
        """All the bytes, or `None` if there are more than `limit`."""
        with self.open() as stream:
            return read_whole(stream, limit)


def start_of(source: Source, reach: int = 0) -> tuple[str | None, str]:
    """Its compression, and its start: `"empty"`, `"short"` of a header, `"records"` or `"other"`.

    It is records if it starts with a TFRecord's header, or has one in its first `reach` bytes.
    """
    with source.open() as stream:
        return sniff(source, stream, reach)


def read_whole(stream: Any, limit: int | None) -> bytes | None:
    whole = io.BytesIO()
    while whole.write(stream.read(PIECE)):
        if limit is not None and whole.tell() > limit:
            return None
    return whole.getvalue()


class Pieces(io.RawIOBase):
    """A file object for a function that gives the next bytes."""

    def __init__(self, read: Callable[[int], bytes], close: Callable[[], None] | None = None):
        self._read, self._close = read, close

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1, /) -> bytes:
        return self.readall() if size < 0 else self._read(size)

    def readinto(self, buffer: Any, /) -> int:
        data = self._read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def close(self) -> None:
        if self._close and not self.closed:
            self._close()
        super().close()


def from_chunks(next_chunk: Callable[[], bytes]) -> Pieces:
    held = io.BytesIO()

    def read(size: int) -> bytes:
        nonlocal held
        if data := held.read(size):
            return data
        held = io.BytesIO(next_chunk())
        return held.read(size)

    return Pieces(read)


class Cursor(Pieces):
    """A seekable file object over a source's `read_at`."""

    def __init__(self, source: Source) -> None:
        self._source, self._position, self._close = source, 0, None

    def _read(self, size: int) -> bytes:
        data = self._source.read_at(self._position, size)
        self._position += len(data)
        return data

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        start = self._source.size() if whence == os.SEEK_END else self._position if whence else 0
        self._position = start + offset
        return self._position


class Location(Source):
    """A path or a URL. It can be opened again, in any process.

    Attributes:
        address: What names it from any working folder.
        kind: What `look` or the listing of its folder found there. `None` for nothing, or not yet.
    """

    address: str
    kind: Kind | None = None
    is_link = False

    @property
    def basename(self) -> str:
        raise NotImplementedError

    def look(self) -> Kind | None:
        """Finds out what is there now."""
        raise NotImplementedError

    def child(self, name: str) -> Self:
        raise NotImplementedError

    def parent(self) -> Self:
        raise NotImplementedError

    def children(self) -> list[Self]:
        """What a folder holds, sorted by name."""
        raise NotImplementedError

    def real(self) -> str:
        """The address, with links resolved."""
        return self.address

    def move_to(self, other: Self) -> None:
        raise NotImplementedError

    def remove(self) -> None:
        raise NotImplementedError

    def repeatable(self) -> bool:
        return self.kind != "pipe"


class LocalPath(Location):
    """It keeps the name that it was given, and stays the same file after a `chdir`."""

    def __init__(self, name: str, address: str, kind: Kind | None = None) -> None:
        self.name, self.address, self.kind = name, address, kind
        self._process = os.getpid()

    @property
    def local_path(self) -> str | None:  # type: ignore[override]
        return None if self.kind == "pipe" else self.address

    @property
    def basename(self) -> str:
        return os.path.basename(self.name)

    def look(self) -> Kind | None:
        try:
            mode = os.stat(self.address).st_mode
        except (FileNotFoundError, NotADirectoryError):
            self.kind = None
        else:
            self.kind = "file" if stat.S_ISREG(mode) else "folder" if stat.S_ISDIR(mode) else "pipe"
        return self.kind

    def child(self, name: str) -> Self:
        return type(self)(os.path.join(self.name, name), os.path.join(self.address, name))

    def parent(self) -> Self:
        return type(self)(os.path.dirname(self.name), os.path.dirname(self.address))

    def children(self) -> list[Self]:
        found = []
        with os.scandir(self.address) as entries:
            for entry in sorted(entries, key=lambda entry: entry.name):
                found.append(child := self.child(entry.name))
                child.is_link = entry.is_symlink()
                try:
                    child.kind = "folder" if entry.is_dir() else "file" if entry.is_file() else None
                    # A link to nothing counts as a file, so that reading it is an error.
                    child.kind = child.kind or child.look() or "file"
                except OSError:
                    child.kind = "file"
        return found

    def real(self) -> str:
        return os.path.realpath(self.address)

    def move_to(self, other: Self) -> None:
        os.replace(self.address, other.address)

    def remove(self) -> None:
        os.unlink(self.address)

    def open(self) -> io.RawIOBase:
        try:
            file = io.FileIO(self.address)
        except OSError as error:
            raise OSError(error.errno, error.strerror, self.name) from None
        if self.kind != "pipe":
            return file
        return Pieces(OpenStream(file, self.name, self._process).read, file.close)

    def read_at(self, offset: int, size: int) -> bytes:
        with self.open() as file:
            file.seek(offset)
            return file.read(size) or b""

    def size(self) -> int:
        return super().size() if self.kind == "pipe" else os.path.getsize(self.address)

    def known_size(self) -> int | None:
        return None if self.kind == "pipe" else self.size()

    def whole(self, limit: int | None) -> bytes | None:
        with self.open() as file:
            if self.kind != "pipe" and os.fstat(file.fileno()).st_size <= _ONE_READ:
                return file.readall()
            return read_whole(file, limit)


class OpenStream(Source):
    """A caller's stream, which is left open. `open` reads from where it stands."""

    def __init__(self, raw: Any, name: str | None = None, process: int | None = None) -> None:
        if isinstance(raw, io.TextIOBase):
            raise TypeError("records need a binary stream: open the file with mode 'rb'")
        import threading

        # fsspec's files have a `path` in place of a `name`.
        names = (name, getattr(raw, "name", None), getattr(raw, "path", None))
        self.name = next((name for name in names if isinstance(name, str)), "<stream>")
        self._raw, self._process, self._lock = raw, process or os.getpid(), threading.Lock()
        self._start: int | None = None

    def open(self) -> io.RawIOBase:
        if self._start is not None:
            self._own().seek(self._start)
        return Pieces(self.read)

    def read(self, size: int) -> bytes:
        raw = self._own()
        # On a pipe or a socket, `read` would wait for all `size` bytes. Only `read` tells the end
        # from a stream that does not block.
        if type(raw) in (io.BufferedReader, io.BufferedRWPair) and (data := raw.read1(size)):
            return bytes_read(data, size)
        return bytes_read(raw.read(size), size)

    def read_at(self, offset: int, size: int) -> bytes:
        if self._is_plain_file():
            return os.pread(self._raw.fileno(), size, offset)
        with self._lock:
            self._own().seek(offset)
            return bytes_read(self._raw.read(size), size)

    def size(self) -> int:
        with self._lock:
            self._own().seek(0, os.SEEK_END)
            return int(self._raw.tell())

    def fileno(self) -> int:
        return int(self._raw.fileno())

    def repeatable(self) -> bool:
        if self._start is None and hasattr(self._raw, "seekable") and self._raw.seekable():
            self._start = self._raw.tell()
        return self._start is not None

    def _is_plain_file(self) -> bool:
        raw = self._raw.raw if type(self._raw) is io.BufferedReader else self._raw
        return type(raw) is io.FileIO and hasattr(os, "pread")

    def _own(self) -> Any:
        """The stream, unless using it here would move it for the parent process too."""
        if os.getpid() != self._process and not isinstance(self._raw, io.BytesIO):
            raise OSError(
                f"{self.name!r} was opened before a fork, and the processes would take each "
                "other's bytes: pass a path, or open it in this process"
            )
        return self._raw


def in_memory(name: str, data: bytes) -> Source:
    source = OpenStream(io.BytesIO(data), name)
    source.repeatable()
    return source


class Kept(Source):
    """A pipe that can be read again, because what has come of it is kept."""

    def __init__(self, pipe: Source) -> None:
        import tempfile
        import weakref

        self.name, self._pipe = pipe.name, pipe.open()
        self._kept = tempfile.SpooledTemporaryFile(_MAX_KEPT_IN_MEMORY)  # noqa: SIM115
        self._size, self._is_keeping = 0, True
        weakref.finalize(self, self._kept.close)

    def stop_keeping(self) -> None:
        """The next pass is the last."""
        self._is_keeping = False

    def read_at(self, offset: int, size: int) -> bytes:
        if offset < self._size:
            self._kept.seek(offset)
            return self._kept.read(size)
        data = self._pipe.read(size) or b""
        if self._is_keeping:
            self._kept.seek(self._size)
            self._size += self._kept.write(data)
        return data

    def size(self) -> int:
        while self.read_at(self._size, PIECE):
            pass
        return self._size

    def whole(self, limit: int | None) -> bytes | None:
        self.stop_keeping()
        return super().whole(limit)
