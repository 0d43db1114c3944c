"""Gathers dicts that are one record each into batches of columns."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from tfproto import _frames
from tfproto._columns import FEATURE_LISTS, ArrowColumn, Column, Kinds, flat_columns, named_items

# A batch ends once it takes about this much memory.
_BATCH_BYTES = 4 << 20
# What a value in a list takes, and a row's place in a column.
_OBJECT_BYTES, _SLOT_BYTES = 40, 32
_NUMBERS = {int, float, bool}


def batches(rows: Iterable[Mapping[str, Any]]) -> Iterator[list[Column | ArrowColumn]]:
    """A row that lacks a key, or has None for it, lacks the feature."""
    kinds: Kinds = {}
    batch = _Batch()
    for row in rows:
        batch.add(row)
        if batch.is_full():
            yield batch.finish(kinds)
            batch = _Batch()
    if batch.rows:
        yield batch.finish(kinds)


class _Batch:
    def __init__(self) -> None:
        self.rows = self._bytes = 0
        self._columns: dict[tuple[bool, str], list[Any]] = {}

    def add(self, row: Mapping[str, Any]) -> None:
        for is_list, name, value in named_items(row):
            if value is None:
                continue
            value = self._copy(value, 2 if is_list else 1)
            if not is_list:
                value = _as_group(value)
            elif isinstance(value, list | np.ndarray):
                value = list(map(_as_group, value))
            column = self._columns.setdefault((is_list, name), [])
            column += [None] * (self.rows - len(column))
            column.append(value)
        self.rows += 1

    def is_full(self) -> bool:
        return self._bytes + self.rows * (len(self._columns) + 1) * _SLOT_BYTES >= _BATCH_BYTES

    def finish(self, kinds: Kinds) -> list[Column | ArrowColumn]:
        # Rows without features are still records, so there must be a column to count them.
        columns = self._columns or {(False, FEATURE_LISTS): []}
        for column in columns.values():
            column += [None] * (self.rows - len(column))
        return flat_columns(((*key, column) for key, column in columns.items()), kinds)

    def _copy(self, value: Any, levels: int) -> Any:
        """A generator may fill the same list or array again for its next row."""
        self._bytes += _OBJECT_BYTES
        if type(value) in _NUMBERS:
            return value
        if isinstance(value, str | bytes | bytearray | memoryview):
            self._bytes += len(value)
            return value if isinstance(value, str) else bytes(value)
        if isinstance(value, Sequence) and levels:
            if set(map(type, value)) <= _NUMBERS:
                self._bytes += len(value) * _OBJECT_BYTES
                return list(value)
            return [self._copy(item, levels - 1) for item in value]
        if isinstance(value, np.generic) or not hasattr(value, "__array__"):
            return value
        if not isinstance(value, np.ndarray) and _frames.has_nulls(value):
            return _frames.as_list(value) or [None]
        array = _frames.as_array(value).copy()
        self._bytes += array.nbytes
        if array.dtype == object:
            self._bytes += sum(len(item) for item in array.flat if isinstance(item, str | bytes))
        if array.ndim == 0:
            return None if np.ma.is_masked(array) else array[()]
        return array


def _as_group(value: Any) -> Any:
    """One value is a list of one, so that a feature may be either from row to row."""
    return value if value is None or isinstance(value, list | np.ndarray) else [value]
