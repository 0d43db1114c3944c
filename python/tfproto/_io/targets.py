"""Where bytes go."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable
from types import TracebackType
from typing import Any, Protocol, Self, TypeAlias

from tfproto._io.paths import Path
from tfproto._native.data import write_all


class Writable(Protocol):
    def write(self, data: bytes, /) -> object: ...


Destination: TypeAlias = "Path | Writable"


class Target:
    """What is being written to. As a context manager it commits, or discards after an error.

    Attributes:
        spool_folder: Where temporary data belongs, if that is not the system's folder for it.
    """

    name = "<stream>"
    spool_folder: str | None = None
    closed = False

    def __init__(self) -> None:
        self.process = os.getpid()

    def write(self, data: bytes, /) -> int:
        """Writes all of `data`."""
        raise NotImplementedError

    def flush(self) -> None:
        """Nothing is held back."""

    def isatty(self) -> bool:
        return False

    def commit(self) -> None:
        """Finishes it."""

    def discard(self) -> None:
        """Gives it up. What cannot be taken back stays."""

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self.end(self.commit if kind is None else None)

    def end(self, commit: Callable[[], None] | None) -> None:
        """Calls `commit`, if there is one, and discards whatever is left."""
        # A forked child shares the files, but they are its parent's.
        if os.getpid() != self.process or self.closed:
            return
        try:
            if commit:
                commit()
        finally:
            self.closed = True
            self.discard()


class Stream(Target):
    """A caller's stream, which is left open."""

    def __init__(self, raw: Writable) -> None:
        super().__init__()
        self._raw = raw

    def write(self, data: bytes, /) -> int:
        write_all(self._raw, bytes(data))
        return len(data)


class Direct(Target):
    """A descriptor, a device or a pipe, none of which can be replaced."""

    def __init__(self, name: str, descriptor: int) -> None:
        super().__init__()
        self.name, self._descriptor = name, descriptor

    def write(self, data: bytes, /) -> int:
        return write_descriptor(self._descriptor, data)

    def isatty(self) -> bool:
        return os.isatty(self._descriptor)

    def discard(self) -> None:
        os.close(self._descriptor)


def compressing(target: Target, is_gzip: bool) -> contextlib.AbstractContextManager[Any]:
    """For formats other than records, whose writer compresses by itself."""
    if not is_gzip:
        return contextlib.nullcontext(target)
    import gzip

    return gzip.GzipFile("", "wb", 6, target, mtime=0)


def write_descriptor(descriptor: int, data: bytes) -> int:
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(descriptor, rest) :]
    return len(data)
