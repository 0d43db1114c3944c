"""Records that wait on disk, because there may be too many for memory."""

from __future__ import annotations

import random
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from typing import Any

from tfproto._io import feeds
from tfproto._io.sources import OpenStream, Source
from tfproto._native import Message
from tfproto._native import data as native

# A shuffle holds about this many bytes in memory. More are first dealt out to 2**_PILE_BITS files.
SHUFFLE_BYTES, _PILE_BITS = 128 << 20, 6
# Roughly what a `bytes` in a list costs beside its content.
RECORD_OVERHEAD = 48


class Spool:
    """A hidden file, which goes when this does. `name` is what errors call it."""

    def __init__(self, folder: str | None, name: str = "<temporary file>") -> None:
        self._name = name
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self.writer = native.Writer(self._file, "tfrecord", None)
        weakref.finalize(self, self._file.close)

    def source(self) -> Source:
        """The records that were written, from the first."""
        self.writer.flush()
        self._file.seek(0)
        return OpenStream(self._file, self._name)

    def read(self, type: type[Message] | None) -> Iterator[Any]:
        yield from native.Reader(feeds.in_order([feeds.Part(self.source())], "tfrecord"), type)


def shuffled(items: Iterable[bytes], rng: random.Random, folder: str | None) -> Iterator[bytes]:
    """The records in an order that is drawn evenly from all, in bounded memory."""
    items, held, size = iter(items), [], 0
    for item in items:
        held.append(item)
        size += len(item) + RECORD_OVERHEAD
        if size > SHUFFLE_BYTES and len(held) > 1:
            break
    else:
        rng.shuffle(held)
        yield from held
        return
    piles = [Spool(folder) for _ in range(1 << _PILE_BITS)]
    for rest in (held, items):
        for item in rest:
            piles[rng.getrandbits(_PILE_BITS)].writer.write(item)
        held.clear()
    while piles:
        yield from shuffled(piles.pop().read(None), rng, folder)
