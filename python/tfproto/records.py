"""Files of records: TFRecord or length-delimited, and plain or compressed.

`paths` is a path, an fsspec URL, a glob, a folder, `name@N` for a set of shards, an open binary
stream, or a list of those. `storage_options` goes to the file system of a URL. Compression is found
from the content, and every checksum is checked.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence, Sized
from typing import Any, Generic, SupportsIndex, TypeVar, overload

from tfproto import _arrow
from tfproto._io import feeds, indexing
from tfproto._io.feeds import (
    MAX_RECORD_SIZE,
    File,
    Framing,
    OnDamage,
    Paths,
    Records,
    Selection,
    Share,
)
from tfproto._io.paths import Locator, StorageOptions
from tfproto._io.shards import split_for
from tfproto._io.sources import Location
from tfproto._io.targets import Destination
from tfproto._io.writing import Compression, Writer, sharding, writing
from tfproto._native import Message
from tfproto._native.data import Index, Reader, Table

__all__ = [
    "Dataset",
    "Reader",
    "Selection",
    "Share",
    "Table",
    "Writer",
    "count",
    "read",
    "read_arrow",
    "write",
]

M = TypeVar("M", bound=Message)
T = TypeVar("T")

_PICKLE_FORMAT = 2


@overload
def read(
    paths: Paths,
    type: None = None,
    *,
    framing: Framing = ...,
    max_record_size: int = ...,
    on_damage: OnDamage = ...,
    storage_options: StorageOptions = ...,
) -> Reader[bytes]: ...
@overload
def read(
    paths: Paths,
    type: type[M],
    *,
    framing: Framing = ...,
    max_record_size: int = ...,
    on_damage: OnDamage = ...,
    storage_options: StorageOptions = ...,
) -> Reader[M]: ...
def read(
    paths: Paths,
    type: type[Message] | None = None,
    *,
    framing: Framing = "tfrecord",
    max_record_size: int = MAX_RECORD_SIZE,
    on_damage: OnDamage = None,
    storage_options: StorageOptions = None,
) -> Reader[Any]:
    """Iterate over records, as `bytes` or as messages of `type`.

    A cut file raises `TruncatedRecordError` and a damaged one `CorruptRecordError`, after the whole
    records before the fault. A record that claims over `max_record_size` bytes counts as damage.
    Given `on_damage`, it calls that with each `DecodeError`, and goes on at the next sound record.
    """
    return Reader(feeds.files(paths, framing, on_damage, storage_options, max_record_size), type)


def count(
    paths: Paths,
    *,
    framing: Framing = "tfrecord",
    on_damage: OnDamage = None,
    storage_options: StorageOptions = None,
) -> int:
    """How many records `read` would give. It checks every checksum, and makes no objects."""
    return feeds.files(paths, framing, on_damage, storage_options).count()


def read_arrow(
    paths: Paths,
    type: type[Message],
    *,
    fields: Iterable[str] | None = None,
    batch_size: int = 4096,
    framing: Framing = "tfrecord",
    threads: int | None = None,
    on_damage: OnDamage = None,
    storage_options: StorageOptions = None,
) -> Reader[Table]:
    """Iterate over what `tfproto.to_arrow` would give, in tables of `batch_size` rows."""
    files = feeds.files(paths, framing, on_damage, storage_options)
    return _arrow.columns(type, fields).read(files, batch_size, threads)


def write(
    path: Destination,
    items: Records,
    *,
    framing: Framing = "tfrecord",
    compression: Compression = "infer",
    shards: int | None = None,
    shard_size: int | None = None,
    storage_options: StorageOptions = None,
) -> int:
    """Write buffers or messages to a path, a URL or a binary stream, and return their number.

    A path gets its new file only if all goes well. The suffix `.gz` or `.zlib` compresses, unless
    `compression` is given. With a number of `shards`, or a `shard_size` in bytes, the records go in
    their order to `path-00000-of-0000N` and its fellows, which replace any older such set.
    """
    if isinstance(items, bytes | bytearray | memoryview | str | Message):
        raise TypeError("expected many records: put a single record in a list")
    if split := split_for(shards, shard_size):
        split = split._replace(total=len(items) if isinstance(items, Sized) else None)
        with sharding(path, framing, compression, storage_options, split) as sharded:
            sharded.write_all(items)
        return sharded.count
    with writing(path, framing, compression, storage_options) as writer:
        writer.write_all(items)
    return writer.count


class Dataset(Generic[T]):
    """Random access to the records of plain files, as `bytes` or as messages of `type`.

    Opening reads each record's header to build an index, of 12 bytes a record. A pickle holds the
    index, and no file stays open. With `on_damage`, opening checks all the data too, and leaves out
    the records whose checksums are wrong.
    """

    @overload
    def __init__(
        self: Dataset[bytes],
        paths: File | Iterable[File],
        type: None = None,
        *,
        framing: Framing = ...,
        on_damage: OnDamage = ...,
        storage_options: StorageOptions = ...,
    ) -> None: ...
    @overload
    def __init__(
        self: Dataset[M],
        paths: File | Iterable[File],
        type: type[M],
        *,
        framing: Framing = ...,
        on_damage: OnDamage = ...,
        storage_options: StorageOptions = ...,
    ) -> None: ...
    def __init__(
        self,
        paths: File | Iterable[File],
        type: type[Message] | None = None,
        *,
        framing: Framing = "tfrecord",
        on_damage: OnDamage = None,
        storage_options: StorageOptions = None,
    ) -> None:
        parts = feeds.all_parts(paths, framing, storage_options)
        if any(part.shares > 1 for part in parts):
            raise TypeError("a Dataset takes whole files: use select to read a share of it")
        self._sources = [part.source for part in parts]
        self._type, self._framing = type, framing
        self._index = indexing.build(self._sources, framing, on_damage)

    def __getstate__(self) -> dict[str, Any]:
        """Plain data, so that a stored pickle names no class that could move."""
        files = [source for source in self._sources if isinstance(source, Location)]
        if len(files) < len(self._sources):
            raise TypeError("a Dataset of open streams cannot be pickled")
        numbers = {id(file): number for number, file in enumerate(files)}
        return {
            "format": _PICKLE_FORMAT,
            "files": [(file.address, getattr(file, "options", None)) for file in files],
            # A message can be pickled where its class, from a user's schema, cannot.
            "prototype": None if self._type is None else self._type.default_instance(),
            "framing": self._framing,
            "runs": [(numbers[id(file)], run) for file, run in self._index.runs()],
        }

    def __setstate__(self, state: dict[str, Any] | tuple[Any, ...]) -> None:
        if isinstance(state, tuple):
            state = _from_format_1(*state)
        if state["format"] > _PICKLE_FORMAT:
            raise ValueError("this Dataset was pickled by a newer tfproto")
        self._sources = [Locator(options).locate(address) for address, options in state["files"]]
        self._type = None if state["prototype"] is None else type(state["prototype"])
        self._framing = state["framing"]
        self._index = Index([(self._sources[at], run) for at, run in state["runs"]], self._framing)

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
        return f"<{name} of {len(self)} records in {len(self._sources)} files>"


def _from_format_1(
    files: list[str], prototype: Message | None, framing: Framing, offsets: list[bytes]
) -> dict[str, Any]:
    """That format has one run for each local file, and no checksums."""
    return {
        "format": _PICKLE_FORMAT,
        "files": [(file, None) for file in files],
        "prototype": prototype,
        "framing": framing,
        "runs": [(at, (0, packed, b"")) for at, packed in enumerate(offsets)],
    }
