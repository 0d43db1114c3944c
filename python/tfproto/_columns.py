"""Turns arrays and lists into the flat columns that the native writer takes."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tfproto._features import Ragged

FEATURE_LISTS = "feature_lists"


class Groups(NamedTuple):
    """How items are grouped into rows or steps: `width` to each, or else by `splits`."""

    width: int = 0
    splits: NDArray[np.int64] | None = None
    present: NDArray[np.bool_] | None = None


class Column(NamedTuple):
    name: str
    values: NDArray[Any] | list[bytes]
    lists: Groups
    steps: Groups | None


def flat_columns(batch: Mapping[str, Any]) -> tuple[list[Column], int]:
    """The columns of a batch, and the number of rows that all of them have."""
    named = [(name, data, False) for name, data in batch.items()]
    if isinstance(lists := batch.get(FEATURE_LISTS), Mapping):
        named = [column for column in named if column[0] != FEATURE_LISTS]
        named += [(name, data, True) for name, data in lists.items()]
    columns: list[Column] = []
    rows = 0
    for name, data, is_list in named:
        if not isinstance(name, str):
            raise TypeError(f"a feature's name is a str, not {name!r}")
        try:
            count, column = _column(name, data, is_list)
        except (TypeError, ValueError) as error:
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(f"feature {name!r}: {error}") from None
        if columns and count != rows:
            raise ValueError(f"feature {name!r} has {count} rows, but {named[0][0]!r} has {rows}")
        rows = count
        columns.append(column)
    return columns, rows


def _column(name: str, data: Any, is_list: bool) -> tuple[int, Column]:
    data = _rows(data)
    rows, steps = _length(data), None
    if is_list:
        steps, data = _steps(data)
    lists, values = _lists(data)
    return rows, Column(name, values, lists, steps)


def _rows(data: Any) -> Any:
    """`data` as a `Ragged`, an array with at least one axis, or a list."""
    if isinstance(data, Ragged):
        splits = np.asarray(data.row_splits).astype(np.int64, order="C", casting="same_kind")
        values = _rows(data.values)
        if splits.ndim != 1 or not len(splits) or splits[0] != 0 or splits[-1] != _length(values):
            raise ValueError("the row splits must run from 0 to the number of values")
        return Ragged(values, splits)
    if isinstance(data, Sequence) and not isinstance(data, str | bytes | bytearray):
        return list(data)
    array = np.asanyarray(data)
    if array.ndim == 0:
        raise TypeError(f"expected an array or a list of rows, not {type(data).__name__}")
    # Arrow's arrays and data frames' columns give NumPy floats, with NaN for each null.
    listed = getattr(data, "to_pylist", None) or getattr(data, "to_list", None)
    if listed and _has_nan(array):
        return listed()
    # A masked value becomes None.
    if np.ma.is_masked(array) or (array.dtype == object and array.ndim == 1):
        return array.tolist()
    return np.asarray(array)


def _has_nan(item: object) -> bool:
    if not isinstance(item, np.ndarray):
        return False
    if item.dtype == object:
        return any(map(_has_nan, item.flat))
    return item.dtype.kind == "f" and bool(np.isnan(item).any())


def _length(data: Any) -> int:
    return len(data.row_splits) - 1 if isinstance(data, Ragged) else len(data)


def _is_group(item: object) -> bool:
    return isinstance(item, list | tuple | np.ndarray)


def _groups(rows: list[Any]) -> Groups:
    """The grouping of rows that are each a group or None."""
    if not all(row is None or _is_group(row) for row in rows):
        raise TypeError("expected a list, an array or None in every row")
    splits = np.cumsum([0, *(0 if row is None else len(row) for row in rows)], dtype=np.int64)
    return Groups(0, splits, np.array([row is not None for row in rows], bool))


def _steps(data: Any) -> tuple[Groups, Any]:
    """How a feature list's steps make rows, and the steps of all the rows."""
    if isinstance(data, Ragged):
        return Groups(0, data.row_splits), data.values
    if isinstance(data, list):
        return _groups(data), [step for row in data if row is not None for step in row]
    if data.ndim < 2:
        raise ValueError("a feature list needs an axis for rows and one for steps")
    rows, steps, *shape = data.shape
    return Groups(steps), data.reshape(rows * steps, *shape)


def _lists(data: Any) -> tuple[Groups, NDArray[Any] | list[bytes]]:
    """How values make rows, and the values of all the rows."""
    if isinstance(data, Ragged):
        if isinstance(data.values, Ragged):
            raise TypeError(f"a Ragged of Ragged is a feature list: put it under {FEATURE_LISTS!r}")
        width = math.prod(getattr(data.values, "shape", ())[1:])
        return Groups(0, data.row_splits * width), _values(data.values)
    if not isinstance(data, list):
        return Groups(math.prod(data.shape[1:])), _values(data)
    kinds = set(map(type, data))
    if not any(issubclass(kind, list | tuple | np.ndarray | type(None)) for kind in kinds) and data:
        return Groups(1), _values(data)
    if not any(map(_is_group, data)):
        data = [None if item is None else [item] for item in data]
    data = [_rows(row.ravel()) if isinstance(row, np.ndarray) else row for row in data]
    groups, rows = _groups(data), [row for row in data if row is not None]
    if not rows:
        return groups, []
    if all(isinstance(row, np.ndarray) and row.dtype == rows[0].dtype for row in rows):
        return groups, _values(np.concatenate(rows))
    return groups, _values([item for row in rows for item in row])


def _values(values: Any) -> NDArray[Any] | list[bytes]:
    """Flat values of a type that loses nothing. The writer narrows uint64 and float64."""
    if isinstance(values, list):
        return _list_values(values)
    if values.dtype.kind in "OSUT":
        return _list_values(values.ravel().tolist()) if values.size else []
    for dtype in (np.int64, np.uint64, np.float32, np.float64):
        if np.can_cast(values.dtype, dtype):
            return np.require(values, dtype, ["C", "A"]).ravel()
    raise TypeError(f"a feature holds integers, floats or strings, not {values.dtype}")


def _list_values(values: list[Any]) -> NDArray[Any] | list[bytes]:
    """NumPy's own guess would turn numbers into strings, and large integers into floats."""
    kinds = set(map(type, values))
    if not kinds:
        raise ValueError("empty lists do not say what type it has: use arrays, or a Ragged")
    if kinds == {bytes}:
        return values
    if all(issubclass(kind, bytes | bytearray | memoryview | str) for kind in kinds):
        return [item.encode() if isinstance(item, str) else bytes(item) for item in values]
    values = [item.item() if isinstance(item, np.generic) else item for item in values]
    if not all(
        issubclass(kind, int | float | np.bool_ | np.integer | np.floating) for kind in kinds
    ):
        found = ", ".join(sorted(kind.__name__ for kind in kinds))
        raise TypeError(f"a feature holds either numbers or strings, not {found}")
    has_floats = any(issubclass(kind, float | np.floating) for kind in kinds)
    try:
        array = np.array(values, np.float64 if has_floats else np.int64)
    except OverflowError:
        raise ValueError("an integer does not fit int64") from None
    pairs = zip(values, array.tolist(), strict=True) if has_floats else ()
    if any(given != held and given == given for given, held in pairs):
        raise ValueError("a number among its floats is not exact as a float")
    return array
