"""Files of records: TFRecord or length-delimited, and plain, gzip or zlib.

`paths` is a path, a glob, an open binary stream, or a list of those. Compression is found from the
content, and every checksum is checked.
"""

from __future__ import annotations

import contextlib
import os
import warnings
from collections.abc import Iterable, Iterator, Sequence
from types import TracebackType
from typing import TYPE_CHECKING, Any, Generic, Self, SupportsIndex, TypeVar, overload

from tfproto import _arrow, _sources
from tfproto._native import Message
from tfproto._native.data import Index, Reader, Table
from tfproto._sources import MAX_RECORD_SIZE, File, Framing, Paths, Records, Selection, Share
from tfproto._writing import Compression, Target, writing

if TYPE_CHECKING:
    from typing_extensions import Buffer

__all__ = [
    "Dataset",
    "Reader",
    "Selection",
    "Share",
    "Table",
    "Writer",
    "read",
    "read_arrow",
    "write",
]

M = TypeVar("M", bound=Message)
T = TypeVar("T")


@overload
def read(
    paths: Paths, type: None = None, *, framing: Framing = ..., max_record_size: int = ...
) -> Reader[bytes]: ...
@overload
def read(
    paths: Paths, type: type[M], *, framing: Framing = ..., max_record_size: int = ...
) -> Reader[M]: ...
def read(
    paths: Paths,
    type: type[Message] | None = None,
    *,
    framing: Framing = "tfrecord",
    max_record_size: int = MAX_RECORD_SIZE,
) -> Reader[Any]:
    """Iterate over records, as `bytes` or as messages of `type`.

    A cut file raises `TruncatedRecordError` and a damaged one `CorruptRecordError`, after the whole
    records before the fault. A record that claims over `max_record_size` bytes counts as damage.
    """
    return Reader(_sources.files(paths, framing, max_record_size), type)


def read_arrow(
    paths: Paths,
    type: type[Message],
    *,
    fields: Iterable[str] | None = None,
    batch_size: int = 4096,
    framing: Framing = "tfrecord",
    threads: int | None = None,
) -> Reader[Table]:
    """Iterate over what `tfproto.to_arrow` would give, in tables of `batch_size` rows."""
    return _arrow.columns(type, fields).read(_sources.files(paths, framing), batch_size, threads)


def write(
    path: Target, items: Records, *, framing: Framing = "tfrecord", compression: Compression = None
) -> int:
    """Write buffers or messages to a path or a binary stream, and return how many there were.

    A path gets its new file only if all goes well.
    """
    if isinstance(items, bytes | bytearray | memoryview | str | Message):
        raise TypeError("expected many records: put a single record in a list")
    with writing(path, framing, compression) as writer:
        writer.write_all(items)
    return writer.count


class Writer:
    """Writes records one at a time, to a path or a binary stream.

    A path gets its new file on `close`, or when a `with` block ends without an error.
    """

    def __init__(
        self, path: Target, *, framing: Framing = "tfrecord", compression: Compression = None
    ) -> None:
        self._is_open = False
        self._exits = contextlib.ExitStack()
        self._writer = self._exits.enter_context(writing(path, framing, compression))
        self._is_open = True

    def write(self, item: Buffer | Message) -> None:
        """Add one record."""
        if not self._is_open:
            raise ValueError("the writer is closed")
        self._writer.write(item)

    def flush(self) -> None:
        """Hand every record so far to the stream. The stream's own buffer is not flushed."""
        if self._is_open:
            self._writer.flush()

    def close(self) -> None:
        """Finish the file. A stream that was passed in stays open."""
        self.__exit__(None, None, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._is_open = False
        self._exits.__exit__(kind, error, traceback)

    def __del__(self) -> None:
        if getattr(self, "_is_open", False):
            # Not a ResourceWarning, which is hidden by default.
            message = "a records.Writer was never closed, so its file was not finished"
            warnings.warn(message, RuntimeWarning, stacklevel=2)


class Dataset(Generic[T]):
    """Random access to the records of plain files, as `bytes` or as messages of `type`.

    Opening reads each record's header to build an index, of 8 bytes a record. A pickle holds the
    index, and no file stays open.
    """

    @overload
    def __init__(
        self: Dataset[bytes],
        paths: File | Iterable[File],
        type: None = None,
        *,
        framing: Framing = ...,
    ) -> None: ...
    @overload
    def __init__(
        self: Dataset[M], paths: File | Iterable[File], type: type[M], *, framing: Framing = ...
    ) -> None: ...
    def __init__(
        self,
        paths: File | Iterable[File],
        type: type[Message] | None = None,
        *,
        framing: Framing = "tfrecord",
    ) -> None:
        parts = _sources.parts(paths)
        if any(count > 1 for _, _, count in parts):
            raise TypeError("a Dataset takes whole files: use select to read a share of it")
        files = [os.path.abspath(file) if isinstance(file, str) else file for file, _, _ in parts]
        self._open(files, type, framing, None)

    def __getstate__(self) -> tuple[Any, ...]:
        if not all(isinstance(file, str) for file in self._files):
            raise TypeError("a Dataset of open streams cannot be pickled")
        # A message can be pickled where its class, from a user's schema, cannot.
        prototype = None if self._type is None else self._type.default_instance()
        return self._files, prototype, self._framing, self._index.offsets()

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        files, prototype, framing, offsets = state
        self._open(files, None if prototype is None else type(prototype), framing, offsets)

    def _open(
        self,
        files: list[Any],
        type: type[Message] | None,
        framing: Framing,
        offsets: list[bytes] | None,
    ) -> None:
        self._files, self._type, self._framing = files, type, framing
        self._index = Index(files, framing, offsets)

    def __len__(self) -> int:
        return len(self._index)

    @overload
    def __getitem__(self, index: SupportsIndex) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> list[T]: ...
    def __getitem__(self, index: SupportsIndex | slice) -> T | list[T]:
        if isinstance(index, slice):
            return self.__getitems__(range(len(self))[index])
        return self.__getitems__((index,))[0]

    def __getitems__(self, indices: Sequence[SupportsIndex]) -> list[T]:
        """The records at `indices`. PyTorch's `DataLoader` fetches a batch through this."""
        return self._index.fetch(indices, self._type)

    def __iter__(self) -> Iterator[T]:
        return Reader(self._index.select(range(len(self))), self._type)

    def select(self, indices: Iterable[SupportsIndex]) -> Selection:
        """The records at `indices`, in that order, to pass as `paths` to a streaming read."""
        return Selection(self._index.select(indices))

    def __repr__(self) -> str:
        name = type(self).__name__
        return f"<{name} of {len(self)} records in {len(self._files)} files>"
