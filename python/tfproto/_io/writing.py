"""Writes records to a target: all at once, or over time."""

from __future__ import annotations

import contextlib
import io
import os
import warnings
import weakref
from collections.abc import Iterator
from types import TracebackType
from typing import TYPE_CHECKING, Literal, Self, TypeAlias

from tfproto._io import feeds
from tfproto._io.destinations import open_target
from tfproto._io.feeds import Framing
from tfproto._io.paths import StorageOptions
from tfproto._io.shards import Shards, Split
from tfproto._io.signatures import compression_from_name
from tfproto._io.staging import Staged
from tfproto._io.targets import Destination, Target
from tfproto._native import Message
from tfproto._native import data as native

if TYPE_CHECKING:
    from typing_extensions import Buffer

Compression: TypeAlias = Literal["infer", "gzip", "zlib"] | None


def chosen_compression(destination: Destination, compression: Compression) -> str | None:
    if compression not in ("infer", "gzip", "zlib", None):
        raise ValueError(
            f'compression must be "infer", "gzip", "zlib" or None, not {compression!r}'
        )
    if compression != "infer":
        return compression
    is_named = isinstance(destination, str | os.PathLike)
    return compression_from_name(os.fsdecode(destination)) if is_named else None  # type: ignore[arg-type]


@contextlib.contextmanager
def writing(
    destination: Destination,
    framing: Framing,
    compression: Compression,
    storage_options: StorageOptions = None,
    split: Split | None = None,
) -> Iterator[native.Writer]:
    """A writer that is finished when the block ends well. Only then does a path get its file."""
    if split:
        with sharding(destination, framing, compression, storage_options, split) as shards:
            yield (writer := native.Writer(_Unframed(shards), "tfrecord", None))
            writer.finish()
        return
    compressed = chosen_compression(destination, compression)
    with open_target(destination, storage_options) as target:
        writer = native.Writer(target, framing, compressed)
        try:
            yield writer
        except BaseException:
            if not isinstance(target, Staged):
                _hand_over(writer, target)
            raise
        writer.finish()


def sharding(
    destination: Destination,
    framing: Framing,
    compression: Compression,
    storage_options: StorageOptions,
    split: Split,
) -> Shards:
    compressed = chosen_compression(destination, compression)
    return Shards(
        destination, storage_options, split, lambda file: native.Writer(file, framing, compressed)
    )


class _Unframed:
    """Passes on a writer's records. Each write of an uncompressed one holds whole records."""

    def __init__(self, shards: Shards) -> None:
        self._shards = shards

    def write(self, data: bytes, /) -> int:
        self._shards.write_all(native.Reader(feeds.files(io.BytesIO(data), "tfrecord"), None))
        return len(data)


def _hand_over(writer: native.Writer, target: Target) -> None:
    """Flushes the whole records while another error is on its way, which is the one to raise."""
    if os.getpid() == target.process:
        with contextlib.suppress(Exception):
            writer.flush()


class Writer:
    """Writes records one at a time, to a path, a URL or a binary stream.

    A path gets its new file on `close`, or when a `with` block ends without an error. Otherwise the
    old file stays, and the records are kept beside it in `.NAME.partial`.
    """

    __module__ = "tfproto.records"
    _why_closed: str | None = "the writer is closed"

    def __init__(
        self,
        path: Destination,
        *,
        framing: Framing = "tfrecord",
        compression: Compression = "infer",
        storage_options: StorageOptions = None,
    ) -> None:
        compressed = chosen_compression(path, compression)
        with contextlib.ExitStack() as exits:
            self._target = exits.enter_context(open_target(path, storage_options))
            self._writer = native.Writer(self._target, framing, compressed)
            exits.pop_all()
        self._why_closed = None
        _WRITERS.add(self)

    def write(self, item: Buffer | Message) -> None:
        """Add one record."""
        if self._why_closed:
            raise ValueError(self._why_closed)
        self._writer.write(item)

    def flush(self) -> None:
        """Hand every record so far to the stream. The stream's own buffer is not flushed."""
        if not self._why_closed:
            self._writer.flush()

    def close(self) -> None:
        """Finish the file. A stream that was passed in stays open."""
        if self._why_closed:
            return
        try:
            self._writer.finish()
            self._target.commit()
        except BaseException as error:
            self._give_up(error)
            raise
        self._why_closed = Writer._why_closed
        self._target.discard()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if error is None:
            self.close()
        elif not self._why_closed:
            self._give_up(error)

    def __del__(self) -> None:
        if not self._why_closed:
            kept = self._keep() or "its file was not finished"
            # Not a ResourceWarning, which is hidden by default.
            warnings.warn(f"a records.Writer was never closed, so {kept}", RuntimeWarning, 2)

    def _give_up(self, error: BaseException) -> None:
        if kept := self._keep():
            error.add_note(f"tfproto: {kept}")
            # Python prints nothing for an exit.
            if isinstance(error, SystemExit | GeneratorExit):
                warnings.warn(f"a records.Writer was left early, so {kept}", RuntimeWarning, 3)

    def _keep(self) -> str | None:
        """Saves the whole records of a file that is not to be finished, and says where."""
        self._why_closed, target = Writer._why_closed, self._target
        try:
            if not isinstance(target, Staged):
                _hand_over(self._writer, target)
            elif self._writer.count:
                with contextlib.suppress(Exception):
                    self._writer.finish()
                try:
                    kept = f"its records are in {target.keep_partial()!r}"
                except Exception as error:
                    kept = f"its records could not be kept ({error})"
                return f"{target.name!r} was not written, and {kept}"
            return None
        finally:
            target.discard()


_WRITERS: weakref.WeakSet[Writer] = weakref.WeakSet()


def _disown_writers() -> None:
    for writer in _WRITERS:
        writer._why_closed = "the writer belongs to the process that opened it, before a fork"


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown_writers)
