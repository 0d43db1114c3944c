"""A path or a pipe, as bytes that can be read from the start more than once."""

from __future__ import annotations

import contextlib
import errno
import io
import os
import sys
from collections.abc import Iterator
from typing import IO, Any

from tfproto import _files
from tfproto.cli import terminal

STANDARD = "-"
# What is kept of a pipe moves to a temporary file once it has this many bytes.
MAX_KEPT_IN_MEMORY = 32 << 20


class Source:
    def __init__(self, path: str, exits: contextlib.ExitStack) -> None:
        self.name = "<stdin>" if path == STANDARD else path
        self._pipe: IO[bytes] | None = None
        if path == STANDARD or not os.path.isfile(path):
            import tempfile

            if path == STANDARD and sys.stdin is None:
                raise OSError(errno.EBADF, "standard input is closed")
            raw = sys.stdin.fileno() if path == STANDARD else path
            self._pipe = exits.enter_context(open(raw, "rb", 0, closefd=path != STANDARD))  # noqa: SIM115
            self._kept = exits.enter_context(tempfile.SpooledTemporaryFile(MAX_KEPT_IN_MEMORY))  # noqa: SIM115

    def start(self, *, is_last: bool = False) -> Any:
        """A path or a stream. What is read of a pipe is kept for later, unless this `is_last`."""
        if self._pipe is None:
            return self.name
        self._kept.seek(0)
        return _Replay(self.name, self._kept, self._pipe, is_last)

    def watched(self, *, is_last: bool = True) -> contextlib.AbstractContextManager[Any]:
        """The same, with a progress bar."""
        return terminal.progress(self.start(is_last=is_last))

    def head(self, size: int) -> bytes:
        with opened(self.start()) as stream:
            return buffered(stream).read(size)

    def whole(self) -> bytes:
        if self._pipe is None:
            return _files.read_whole(self.name)
        pieces, size = [], 0
        for piece in _chunks(self.start(is_last=True)):
            pieces.append(piece)
            if (size := size + len(piece)) > _files.MAX_BINARY_SIZE:
                raise ValueError(f"{self.name!r} is over the limit of 2 GiB for a piped message")
        return b"".join(pieces)

    def seekable(self) -> Any:
        """A path or a file that holds everything."""
        if self._pipe is None:
            return self.name
        for _ in _chunks(self.start()):
            pass
        return self._kept


class _Replay:
    def __init__(self, name: str, kept: IO[bytes], pipe: IO[bytes], is_last: bool) -> None:
        self.name, self._kept, self._pipe, self._is_last = name, kept, pipe, is_last

    def read(self, size: int, /) -> bytes:
        if data := self._kept.read(size):
            return data
        data = self._pipe.read(size)
        if not self._is_last:
            self._kept.write(data)
        return data


class _Raw(io.RawIOBase):
    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any, /) -> int:
        data = self._stream.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


def buffered(stream: Any) -> IO[bytes]:
    """A full file object for a stream that has only `read`."""
    return io.BufferedReader(_Raw(stream), 1 << 16)


def opened(source: Any) -> contextlib.AbstractContextManager[Any]:
    return open(source, "rb") if isinstance(source, str) else contextlib.nullcontext(source)


def _chunks(source: Any) -> Iterator[bytes]:
    with opened(source) as stream:
        yield from iter(lambda: stream.read(1 << 20), b"")
