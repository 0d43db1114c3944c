"""What a checkpoint's index says: which tensors there are, and where their bytes lie."""

from __future__ import annotations

import math
from typing import NamedTuple

from tfproto._errors import DecodeError
from tfproto._native.data import TensorCheck, table_entries
from tfproto.messages import BundleEntryProto, BundleHeaderProto, TensorSliceProto

# The length of an extent that takes a whole dimension.
_WHOLE = -1


class Part(NamedTuple):
    """A tensor that is stored whole, or one slice of it. `suffix` ends its data file's name."""

    start: tuple[int, ...]
    shape: tuple[int, ...]
    suffix: str
    entry: BundleEntryProto
    is_big_endian: bool

    def check(self) -> TensorCheck:
        entry, elements = self.entry, math.prod(self.shape)
        return TensorCheck(entry.dtype, elements, entry.size, entry.crc32c, self.is_big_endian)


class Tensor(NamedTuple):
    dtype: int
    shape: tuple[int, ...]
    parts: list[Part]


def tensors(index: bytes) -> dict[str, Tensor]:
    """The tensors by their keys, from the content of an `.index` file."""
    table = dict(table_entries(index))
    if b"" not in table:
        raise DecodeError("it has no header")
    header = BundleHeaderProto.parse_from(table.pop(b""))
    found = {}
    # The keys of slices start with a zero byte, and are reached through their tensors.
    for key in (key for key in table if key[0]):
        name = key.decode(errors="surrogateescape")
        try:
            found[name] = _tensor(key, table, header)
        except DecodeError as error:
            raise DecodeError(f"tensor {name!r}: {error}") from None
    return found


def _tensor(key: bytes, table: dict[bytes, bytes], header: BundleHeaderProto) -> Tensor:
    entry = BundleEntryProto.parse_from(table[key])
    shape = _shape(entry)
    parts = [] if entry.slices else [_part((0,) * len(shape), entry, header)]
    for piece in entry.slices:
        extents = _extents(piece)
        if (stored := table.get(_slice_key(key, extents))) is None:
            raise DecodeError("one of its slices has no entry")
        part = _part(tuple(at for at, _ in extents), BundleEntryProto.parse_from(stored), header)
        if part.entry.dtype != entry.dtype or part.shape != _slice_shape(extents, shape):
            raise DecodeError("one of its slices does not fit its dtype and shape")
        parts.append(part)
    return Tensor(entry.dtype, shape, sorted(parts, key=lambda part: part.start))


def _part(start: tuple[int, ...], entry: BundleEntryProto, header: BundleHeaderProto) -> Part:
    if not 0 <= entry.shard_id < header.num_shards or min(entry.offset, entry.size) < 0:
        raise DecodeError("its place is in none of the data files")
    suffix = f".data-{entry.shard_id:05}-of-{header.num_shards:05}"
    is_big_endian = header.endianness == BundleHeaderProto.Endianness.BIG
    return Part(start, _shape(entry), suffix, entry, is_big_endian)


def _shape(entry: BundleEntryProto) -> tuple[int, ...]:
    shape = tuple(dim.size for dim in entry.shape.dim)
    # These are TensorFlow's own limits.
    if len(shape) > 254 or min(shape, default=0) < 0 or math.prod(shape) >= 1 << 63:
        raise DecodeError("its shape is not valid")
    return shape


def _extents(piece: TensorSliceProto) -> list[tuple[int, int]]:
    return [(e.start, e.length if e.has_field("length") else _WHOLE) for e in piece.extent]


def _slice_shape(extents: list[tuple[int, int]], shape: tuple[int, ...]) -> tuple[int, ...] | None:
    """`None` if the slice is not inside a tensor of that shape."""
    if len(extents) != len(shape):
        return None
    lengths = []
    for (start, length), size in zip(extents, shape, strict=True):
        lengths.append(size if length == _WHOLE else length)
        if not 0 <= start <= size - lengths[-1]:
            return None
    return tuple(lengths)


def _slice_key(key: bytes, extents: list[tuple[int, int]]) -> bytes:
    """Zero, the key, the rank and the extents, in TensorFlow's `OrderedCode`."""
    escaped = b"\0\xff".join(run.replace(b"\xff", b"\xff\0") for run in key.split(b"\0"))
    numbers = b"".join(_signed(number) for extent in extents for number in extent)
    return _unsigned(0) + escaped + b"\0\1" + _unsigned(len(extents)) + numbers


def _unsigned(number: int) -> bytes:
    size = (number.bit_length() + 7) // 8
    return bytes([size]) + number.to_bytes(size)


def _signed(number: int) -> bytes:
    """Two's complement, with one leading bit flipped for each byte that it takes."""
    size = max(number, ~number).bit_length() // 7 + 1
    bits, flipped = number % (1 << 8 * size), (1 << size) - 1
    return (bits ^ flipped << 7 * size).to_bytes(size)
