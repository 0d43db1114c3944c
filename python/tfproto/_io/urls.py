"""Files behind fsspec URLs."""

from __future__ import annotations

import contextlib
import errno
import functools
import io
import os
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

from tfproto._errors import DecodeError, Error
from tfproto._extras import require
from tfproto._io import read_ahead
from tfproto._io.sources import Kind, Location, Pieces, Source, from_chunks, read_whole
from tfproto._io.threads import Request, each, one_at_a_time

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

    @contextlib.contextmanager
    def system(self) -> Iterator[tuple[Any, str]]:
        """This process's file system for it, and its path there.

        Whatever a client raises in the block becomes an `OSError` with this name, and no secret.
        """
        try:
            if self._found is None or self._found[0] != os.getpid():
                found = require("fsspec.core", "remote").url_to_fs(self.address, **self.options)
                self._found = os.getpid(), found[0], found[1]
            # Only the asynchronous file systems are made to be used by several threads at once.
            is_shared = self._found[1].async_impl
            with contextlib.nullcontext() if is_shared else one_at_a_time():
                yield self._found[1:]
        except (Error, ImportError, MemoryError):
            raise
        except Exception as error:
            has_secret = self.name != self.address
            raise self._as_os_error(error) from None if has_secret else error

    def _as_os_error(self, error: BaseException) -> OSError:
        # fsspec says "not found" also of a web server that refuses, fails or cannot be reached.
        if self.is_web and isinstance(error, FileNotFoundError) and error.__cause__:
            error = error.__cause__
        if isinstance(error, FileNotFoundError) or getattr(error, "status", None) == 404:
            return FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), self.name)
        if isinstance(error, OSError) and error.filename == self.name:
            return OSError(error.errno, error.strerror, self.name)
        said = str(getattr(error, "message", None) or error) or type(error).__name__
        said = re.sub(r"://[^/\s]*@|\?\S+", lambda found: "://" * found[0].startswith(":"), said)
        code = errno.EACCES if isinstance(error, PermissionError) else errno.EIO
        return OSError(code, f"The request failed ({said})", self.name)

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
        with self.system() as (system, path):
            system.invalidate_cache(path)
            info: Mapping[str, Any] = system.info(path)
        return info

    def look(self) -> Kind | None:
        self.kind: Kind | None = None
        with contextlib.suppress(FileNotFoundError):
            self._note(self._info() if self.basename else {"type": "directory"})
        # Some tools mark a bucket's folder with an empty object of the same name.
        if self.kind == "file" and not (self._size or self.is_web) and self._has_children():
            self.kind = "folder"
        return self.kind

    def _has_children(self) -> bool:
        with contextlib.suppress(OSError):
            return bool(self.children())
        return False

    def _note(self, info: Mapping[str, Any]) -> None:
        self._size = info.get("size")
        self._versions = {key: info[key] for key in _VERSION_KEYS if info.get(key)}
        # A web server that gives no size, or no ranges, can only be read from the front.
        is_ranged = self._size is not None and info.get("partial", True)
        self.kind = "folder" if info["type"] == "directory" else "file" if is_ranged else "pipe"

    def children(self) -> list[Self]:
        with self.system() as (system, path):
            system.invalidate_cache(path)
            listing = system.ls(path, detail=True)
        found: dict[tuple[str, Any], Self] = {}
        for info in listing:
            # A bucket may hold an empty object with the folder's own name.
            name = info["name"].rstrip("/")
            folder, _, basename = name.rpartition("/")
            # A web page also links to other things than its folder's files.
            is_stray = self.is_web and (folder != path.rstrip("/") or re.search("[?#]", basename))
            if name != path.rstrip("/") and not is_stray:
                (child := self.child(basename))._note(info)
                found[name, child.kind] = child
        marks = {(name, "file") for name, kind in found if kind == "folder"}
        children = [found[key] for key in sorted(found) if key not in marks or found[key]._size]
        each(type(self).look, [child for child in children if child.kind == "pipe"])
        return children

    def move_to(self, other: Self) -> None:
        with self.system() as (system, path), other.system() as (_, new_path):
            # fsspec's own `mv` would take a bracket in either name for a pattern.
            if type(system).mv is require("fsspec", "remote").AbstractFileSystem.mv:
                system.cp_file(path, new_path)
                system.rm_file(path)
            else:
                system.mv(path, new_path)

    def remove(self) -> None:
        with self.system() as (system, path):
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
            with self.system() as (system, path):
                stream = system.open(path, "rb", block_size=0)

            def read(size: int) -> bytes:
                with self.system():
                    return bytes(stream.read(size))

            return Pieces(read, stream.close)
        offset = 0

        def next_chunk() -> bytes:
            nonlocal offset
            chunk = self.read_at(offset, min(_FIRST_LOOK + 3 * offset, read_ahead.CHUNK))
            offset += len(chunk)
            return chunk

        return from_chunks(next_chunk)

    def whole(self, limit: int | None) -> bytes | None:
        with read_ahead.ReadAhead([self]).open(self) as stream:
            return read_whole(stream, limit)

    def read_at(self, offset: int, size: int) -> bytes:
        """What was asked for, as far as the file goes. At offset 0, it may be the whole file."""
        size = min(size, self.size() - offset)
        return self.fetch(offset, size, size) if size > 0 else b""

    def expecting(self, spans: Sequence[tuple[int, int]]) -> Source:
        return _Expected(self, spans)

    def fetch(self, offset: int, asked: int, due: int) -> bytes:
        """At least `due` bytes. A request that fails or comes back short is made again."""
        for pause in (*_PAUSES, None):
            try:
                with self.system() as (system, path):
                    data: bytes = system.cat_file(path, start=offset, end=offset + asked)
                if len(data) >= due:
                    break
                self.confirm_unchanged()
                raise OSError(errno.EIO, f"Only {len(data)} of {due} bytes came", self.name)
            except OSError as error:
                if pause is None or isinstance(error, FileNotFoundError | PermissionError):
                    raise
                time.sleep(pause)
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


class _Expected(Source):
    """Ranges of a file that are all on their way."""

    def __init__(self, url: Url, spans: Sequence[tuple[int, int]]) -> None:
        self.name, self._url = url.name, url
        self._requests = {span: Request(functools.partial(url.read_at, *span)) for span in spans}

    def read_at(self, offset: int, size: int) -> bytes:
        request = self._requests.get((offset, size))
        return (request.result() if request else self._url.read_at(offset, size))[:size]
