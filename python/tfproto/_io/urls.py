"""Files behind fsspec URLs, which are fetched in ranges, on threads."""

from __future__ import annotations

import collections
import errno
import functools
import io
import os
import re
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Generic, Self, TypeVar

from tfproto._errors import DecodeError, Error
from tfproto._extras import require
from tfproto._io.sources import Kind, Location, Pieces, Source, read_whole

T = TypeVar("T")

# Reading ahead holds at most this many requests, each for at most this many bytes.
REQUESTS, CHUNK = 16, 4 << 20
# A look at a file's start takes this much.
_FIRST_LOOK = 128 << 10
# Seconds before each new try of a request that failed.
_PAUSES = (0.0, 0.2, 1.0)
# The keys under which file systems say which version of a file they hold, the most telling first.
_VERSION_KEYS = ("ETag", "etag", "generation", "mtime", "last_modified", "LastModified", "created")


class Url(Location):
    """No connection is kept here, so it works in a forked process and after pickling."""

    def __init__(self, address: str, options: Mapping[str, Any]) -> None:
        self.address, self.options = address, options
        # A password or a signed query must not end up in a log.
        self.name = re.sub(r"(://[^/:@]*):[^/]*@", r"\1@", address)
        if self.is_web:
            self.name = self.name.partition("?")[0]
        self._size: int | None = None
        self._versions: dict[str, object] = {}
        self._found: tuple[int, Any, str] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_found": None}

    @property
    def is_web(self) -> bool:
        return self.address.lower().startswith(("http://", "https://"))

    def found(self) -> tuple[Any, str]:
        """This process's file system for it, and its path there."""
        if self._found is None or self._found[0] != os.getpid():
            system, path = require("fsspec.core", "remote").url_to_fs(self.address, **self.options)
            self._found = os.getpid(), system, path
        return self._found[1:]

    def _split(self) -> tuple[str, str]:
        """The address up to the end of the file's own path, and the rest, as in `zip://a::b`."""
        found = re.match(
            r".*?://.*?(?=::|\?|$)" if self.is_web else r".*?://.*?(?=::|$)", self.address
        )
        return (found[0], self.address[found.end() :]) if found else (self.address, "")

    @property
    def basename(self) -> str:
        return self._split()[0].partition("://")[2].rpartition("/")[2]

    def child(self, name: str) -> Self:
        own, rest = self._split()
        return type(self)(f"{own}{'' if own.endswith('/') else '/'}{name}{rest}", self.options)

    def parent(self) -> Self:
        own, rest = self._split()
        folder = own.removesuffix(self.basename)
        is_root = folder.endswith(("://", ":///"))
        return type(self)((folder if is_root else folder[:-1]) + rest, self.options)

    def _info(self) -> Mapping[str, Any]:
        system, path = self.found()
        system.invalidate_cache(path)
        info: Mapping[str, Any] = system.info(path)
        return info

    def look(self) -> Kind | None:
        if self.is_web and not self.basename:
            self.kind = "folder"
            return self.kind
        try:
            self._note(self._info())
        except FileNotFoundError as error:
            # fsspec says the same of a web server that refuses, fails or cannot be reached.
            cause = error.__cause__
            if self.is_web and cause is not None and getattr(cause, "status", None) != 404:
                reason = getattr(cause, "message", None) or type(cause).__name__
                raise OSError(errno.EIO, f"The request failed ({reason})", self.name) from None
            self.kind = None
        return self.kind

    def _note(self, info: Mapping[str, Any]) -> None:
        self._size = info.get("size")
        self._versions = {key: info[key] for key in _VERSION_KEYS if info.get(key)}
        # A web server that gives no size, or no ranges, can only be read from the front.
        is_ranged = self._size is not None and info.get("partial", True)
        self.kind = "folder" if info["type"] == "directory" else "file" if is_ranged else "pipe"

    def children(self) -> list[Self]:
        system, path = self.found()
        system.invalidate_cache(path)
        found = {}
        for info in system.ls(path, detail=True):
            # A bucket may hold an empty object with the folder's own name.
            name = info["name"].rstrip("/")
            folder, _, basename = name.rpartition("/")
            # A web page also links to other things than its folder's files.
            is_stray = self.is_web and (folder != path.rstrip("/") or re.search("[?#]", basename))
            if name != path.rstrip("/") and not is_stray:
                child = found[name] = self.child(basename)
                child._note(info)
        children = [found[name] for name in sorted(found)]
        each(type(self).look, [child for child in children if child.kind == "pipe"])
        return children

    def move_to(self, other: Self) -> None:
        system, path = self.found()
        # fsspec's own `mv` would take a bracket in either name for a pattern.
        if type(system).mv is require("fsspec", "remote").AbstractFileSystem.mv:
            system.cp_file(path, other.found()[1])
            self.remove()
        else:
            system.mv(path, other.found()[1])

    def remove(self) -> None:
        system, path = self.found()
        system.rm_file(path)

    def repeatable(self) -> bool:
        return True

    def size(self) -> int:
        if self.kind is None and self.look() is None:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), self.name)
        return super().size() if self.kind == "pipe" or self._size is None else self._size

    def known_size(self) -> int | None:
        return self._size

    def open(self) -> io.RawIOBase:
        if self.kind == "pipe":
            system, path = self.found()
            stream = system.open(path, "rb", block_size=0)
            return Pieces(stream.read, stream.close)
        offset = 0

        def next_chunk() -> bytes:
            nonlocal offset
            chunk = self.read_at(offset, min(_FIRST_LOOK + 3 * offset, CHUNK))
            offset += len(chunk)
            return chunk

        return _reading(next_chunk)

    def whole(self, limit: int | None) -> bytes | None:
        with ReadAhead([self]).open(self) as stream:
            return read_whole(stream, limit)

    def read_at(self, offset: int, size: int) -> bytes:
        """What was asked for, as far as the file goes. At offset 0, it may be the whole file."""
        size = min(size, self.size() - offset)
        return self.fetch(offset, size, size) if size > 0 else b""

    def expecting(self, spans: Sequence[tuple[int, int]]) -> Source:
        return _Expected(self, spans)

    def fetch(self, offset: int, asked: int, due: int) -> bytes:
        """At least `due` bytes. A request that fails or comes back short is made again."""
        system, path = self.found()
        for pause in (*_PAUSES, None):
            try:
                data: bytes = system.cat_file(path, start=offset, end=offset + asked)
                if len(data) >= due:
                    break
                self.confirm_unchanged()
                raise OSError(errno.EIO, f"Only {len(data)} of {due} bytes came", self.name)
            except (FileNotFoundError, PermissionError, Error):
                raise
            except Exception as error:
                if pause is not None:
                    time.sleep(pause)
                elif isinstance(error, OSError):
                    raise
                else:
                    reason = getattr(error, "message", None) or str(error)
                    raise OSError(errno.EIO, f"The request failed ({reason})", self.name) from error
        if len(data) > asked and offset:
            raise OSError(errno.ESPIPE, "The server does not give parts of a file", self.name)
        return data

    def confirm_unchanged(self) -> None:
        info = self._info()
        # A listing may give the version in another form than a look at the file does.
        comparable = (
            key for key, old in self._versions.items() if type(info.get(key)) is type(old)
        )
        key = next(comparable, None)
        if info.get("size") != self._size or (key and info[key] != self._versions[key]):
            reason = f"{self.name!r} has changed since it was opened"
            raise DecodeError(reason, kind="changed", file=self.name)


@functools.cache
def _threads(process: int) -> ThreadPoolExecutor:
    """A forked child has none of its parent's threads, and so needs its own."""
    return ThreadPoolExecutor(REQUESTS, "tfproto")


def each(function: Callable[[Any], T], items: Iterable[Any]) -> list[T]:
    """Applies a function that waits for a server to many items at once."""
    return list(_threads(os.getpid()).map(function, items))


class _Request(Generic[T]):
    """Work that has been started on a thread. It is done again if it failed, or after a fork."""

    def __init__(self, work: Callable[[], T]) -> None:
        self._work, self._process = work, os.getpid()
        self._future = _threads(self._process).submit(work)

    def result(self) -> T:
        if self._process != os.getpid():
            return self._work()
        try:
            return self._future.result()
        except Exception:
            self._process = 0
            raise

    def wait(self) -> None:
        if self._process == os.getpid():
            self._future.exception()

    def __del__(self) -> None:
        if self._process == os.getpid() and hasattr(self, "_future"):
            self._future.cancel()


class _Expected(Source):
    """Ranges of a file that are all on their way."""

    def __init__(self, url: Url, spans: Sequence[tuple[int, int]]) -> None:
        self.name, self._url = url.name, url
        self._requests = {span: _Request(functools.partial(url.read_at, *span)) for span in spans}

    def read_at(self, offset: int, size: int) -> bytes:
        request = self._requests.get((offset, size))
        return (request.result() if request else self._url.read_at(offset, size))[:size]


class ReadAhead:
    """Fetches files in their order, a bounded number of chunks ahead of whoever reads them."""

    def __init__(self, urls: Iterable[Url], share: int = 1) -> None:
        self._urls = collections.deque(url for url in urls if url.kind != "pipe")
        self._started: collections.deque[_Download] = collections.deque()
        self._with_ranges: set[str] = set()
        # It starts narrow, for a reader that wants only the first few records.
        self._max_width = max(2, REQUESTS // share)
        self._width = min(4, self._max_width)

    def open(self, url: Url) -> io.RawIOBase:
        """`url` must be the next of the files. What is left of the one before is dropped."""
        if url.kind == "pipe":
            return url.open()
        while self._started and self._started[0].is_open:
            self._started.popleft()
        if not self._started:
            self._started.append(_Download(self._urls.popleft()))
        download = self._started[0]
        download.is_open = True
        return _reading(functools.partial(self._next_chunk, download))

    def _next_chunk(self, download: _Download) -> bytes:
        self._request_more()
        chunk = download.take()
        if 0 < len(chunk) < download.size:
            self._with_ranges.add(download.server)
        self._width = min(2 * self._width, self._max_width)
        return chunk

    def _request_more(self) -> None:
        """A later file gets only the room that all of the earlier ones leave."""
        room, at = self._width, 0
        while room > 0 and (at < len(self._started) or self._urls):
            if at == len(self._started):
                self._started.append(_Download(self._urls.popleft()))
            download, at = self._started[at], at + 1
            # A web server that knows no ranges would answer each request with the whole file.
            is_safe = not download.url.is_web or download.server in self._with_ranges
            download.request(room if is_safe else 1)
            room -= max(1, download.chunks_left()) if is_safe or download.size <= CHUNK else room


class _Download:
    """One file's chunks.

    The last asks for a byte too many, which shows a file that has grown since it was listed. Once
    several have come, the server is asked whether they were all of one version.
    """

    def __init__(self, url: Url) -> None:
        self.url, self.size, self.is_open = url, url.size(), False
        self.server = url.address.split("/")[2]
        self.requests: collections.deque[_Request[bytes]] = collections.deque()
        self._asked = self._given = self._chunks = 0
        self._confirmation: _Request[None] | None = None

    def chunks_left(self) -> int:
        return -((self._given - self.size) // CHUNK)

    def request(self, count: int) -> None:
        """Sees that `count` requests are under way, or else all that are left."""
        while self._asked < self.size and len(self.requests) < count:
            due = min(CHUNK, self.size - self._asked)
            asked = due + (self._asked + due == self.size)
            fetch = functools.partial(self.url.fetch, self._asked, asked, due)
            self.requests.append(_Request(fetch))
            self._asked += due
            if self._asked == self.size > CHUNK:
                confirm = functools.partial(_confirm_after, list(self.requests), self.url)
                self._confirmation = _Request(confirm)

    def take(self) -> bytes:
        """The next chunk, or nothing at the end."""
        if not self.requests:
            if self._confirmation:
                self._confirmation.result()
            elif self._chunks > 1:
                self.url.confirm_unchanged()
            return b""
        try:
            chunk = self.requests[0].result()
        except Exception:
            self._confirmation = None  # It would be older than the chunk.
            raise
        if self._given + len(chunk) > self.size:
            self.url.confirm_unchanged()
        self.requests.popleft()
        self._given, self._chunks = self._given + len(chunk), self._chunks + 1
        self._asked = max(self._asked, self._given)
        return chunk


def _confirm_after(requests: list[_Request[bytes]], url: Url) -> None:
    while requests:
        requests.pop().wait()
    url.confirm_unchanged()


def _reading(next_chunk: Callable[[], bytes]) -> Pieces:
    held = io.BytesIO()

    def read(size: int) -> bytes:
        nonlocal held
        if data := held.read(size):
            return data
        held = io.BytesIO(next_chunk())
        return held.read(size)

    return Pieces(read)
