"""Opens the target of a write."""

from __future__ import annotations

import contextlib
import io
import os
from collections.abc import Iterator
from typing import Literal, Protocol, TypeAlias

from tfproto._atomic import replacing
from tfproto._native import data as native
from tfproto._sources import Framing


class Writable(Protocol):
    def write(self, data: bytes, /) -> object: ...


Target: TypeAlias = "str | os.PathLike[str] | Writable"
Compression: TypeAlias = Literal["gzip", "zlib"] | None


@contextlib.contextmanager
def writing(target: Target, framing: Framing, compression: Compression) -> Iterator[native.Writer]:
    """A writer that is finished when the block ends well. Only then does a path get its file."""
    opened: contextlib.AbstractContextManager[Writable]
    if isinstance(target, str | os.PathLike):
        opened = replacing(target)
    elif isinstance(target, io.TextIOBase) or not hasattr(target, "write"):
        raise TypeError(f"expected a path or a binary stream, not {type(target).__name__}")
    else:
        opened = contextlib.nullcontext(target)
    with opened as stream:
        writer = native.Writer(stream, framing, compression)
        yield writer
        writer.finish()
