"""Turns arrays and lists into the flat columns that the native writer takes."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from tfproto import _frames
from tfproto._features import Ragged
from tfproto._native import Numbers

FEATURE_LISTS = "feature_lists"

_NUMBERS = ("u1", "i1", "u2", "i2", "u4", "i4", "i8", "u8", "f4", "f8")

Values: TypeAlias = "NDArray[Any] | list[bytes]"
# For each feature and feature list so far, by whether it is a list and its name: no values, of the
# type that it had.
Kinds: TypeAlias = "dict[tuple[bool, str], Values]"


class Groups(NamedTuple):
    """How items are grouped into rows or steps: `width` to each, or else by `splits`."""

    width: int = 0
    splits: NDArray[np.int64] | None = None
    present: NDArray[np.bool_] | None = None


class Column(NamedTuple):
    name: str
    rows: int
    values: Values
    lists: Groups
    steps: Groups | None


class ArrowColumn(NamedTuple):
    """A column that the writer reads as it does those of a table."""

    name: str
    is_list: bool
    data: object


def named_items(batch: Mapping[str, Any]) -> list[tuple[bool, str, Any]]:
    """Each feature and then each feature list, with whether it is one, and its name."""
    named = [(False, name, data) for name, data in batch.items()]
    if isinstance(lists := batch.get(FEATURE_LISTS), Mapping):
        named = [column for column in named if column[1] != FEATURE_LISTS]
        named += [(True, name, data) for name, data in lists.items()]
    return named


def flat_columns(
    named: Iterable[tuple[bool, str, Any]], kinds: Kinds | None = None
) -> list[Column | ArrowColumn]:
    """With `kinds`, which it updates, empty lists and integers take their earlier type."""
    columns: list[Column | ArrowColumn] = []
    for is_list, name, data in named:
        if not isinstance(name, str):
            raise TypeError(f"a feature's name is a str, not {name!r}")
        is_plain = isinstance(data, np.ndarray | list | tuple | Numbers)
        if not is_plain and (arrow := _frames.arrow_column(name, data)) is not None:
            columns.append(ArrowColumn(name, is_list, arrow))
            continue
        try:
            data = data if is_plain else _frames.as_list(data) or data
            columns.append(_column(name, data, is_list, {} if kinds is None else kinds))
        except (TypeError, ValueError) as error:
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(f"feature {name!r}: {error}") from None
    return columns


def _column(name: str, data: Any, is_list: bool, kinds: Kinds) -> Column:
    data = _rows(data)
    rows, steps = _length(data), None
    if is_list:
        steps, data = _steps(data)
    lists, values = _lists(data)
    earlier = kinds.get((is_list, name))
    if values is None:
        if earlier is None:
            raise ValueError("empty lists do not say what type it has: use arrays, or a Ragged")
        values = earlier
    elif _kind(values) in "iu" and earlier is not None and _kind(earlier) == "f":
        values = _exact_floats(np.asarray(values).tolist())
    elif lists.present is None or lists.present.any():
        kinds[is_list, name] = values[:0].copy()
    return Column(name, rows, values, lists, steps)


def _kind(values: Values) -> str:
    return "O" if isinstance(values, list) else values.dtype.kind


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
    if not isinstance(data, np.ndarray) and _frames.has_nulls(data):
        if (listed := _frames.as_list(data)) is None:
            raise ValueError("a list holds a null, which a feature cannot")
        return listed
    array = _frames.as_array(data)
    if array.ndim == 0:
        raise TypeError(f"expected an array or a list of rows, not {type(data).__name__}")
    # A masked value becomes None.
    if np.ma.is_masked(array) or (array.dtype == object and array.ndim == 1):
        return array.tolist()
    return np.asarray(array)


def _length(data: Any) -> int:
    return len(data.row_splits) - 1 if isinstance(data, Ragged) else len(data)


def _is_group(item: object) -> bool:
    return isinstance(item, list | tuple | Numbers | np.ndarray)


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


def _lists(data: Any) -> tuple[Groups, Values | None]:
    """How values make rows, and the values of all the rows, unless nothing gives their type."""
    if isinstance(data, Ragged):
        if isinstance(data.values, Ragged):
            raise TypeError(f"a Ragged of Ragged is a feature list: put it under {FEATURE_LISTS!r}")
        width = math.prod(getattr(data.values, "shape", ())[1:])
        return Groups(0, data.row_splits * width), _values(data.values)
    if not isinstance(data, list):
        return Groups(math.prod(data.shape[1:])), _values(data)
    kinds = set(map(type, data))
    groups_or_none = (list, tuple, Numbers, np.ndarray, type(None))
    if not any(issubclass(kind, groups_or_none) for kind in kinds) and data:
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


def _values(values: Any) -> Values | None:
    """Flat values of a type that loses nothing. The writer converts them, a few at a time."""
    if isinstance(values, list):
        return _list_values(values)
    if values.dtype.kind in "OSUT":
        return _list_values(values.ravel().tolist()) if values.size else []
    # The first that holds them, so that most arrays are not copied.
    for dtype in _NUMBERS:
        if np.can_cast(values.dtype, dtype):
            return np.require(values, dtype, ["C", "A"]).ravel()
    raise TypeError(f"a feature holds integers, floats or strings, not {values.dtype}")


def _list_values(values: list[Any]) -> Values | None:
    """NumPy's own guess would turn numbers into strings, and large integers into floats."""
    kinds = set(map(type, values))
    if not kinds:
        return None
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
    try:
        if any(issubclass(kind, float | np.floating) for kind in kinds):
            return _exact_floats(values)
        return np.array(values, np.int64)
    except OverflowError:
        raise ValueError("an integer does not fit int64") from None


def _exact_floats(values: list[Any]) -> NDArray[Any]:
    array = np.array(values, np.float64)
    pairs = zip(values, array.tolist(), strict=True)
    if any(given != held and given == given for given, held in pairs):
        raise ValueError("a number among its floats is not exact as a float")
    return array
