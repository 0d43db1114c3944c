"""What it takes to read the tables and columns of Arrow, pandas and Polars without loss.

None of those libraries is imported here: an object of theirs means that it is loaded already.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import Any

from tfproto._extras import require
from tfproto._native import Numbers


def is_from(library: str, item: object, *classes: str) -> bool:
    module = sys.modules.get(library)
    return isinstance(item, tuple(getattr(module, name, ()) for name in classes))


def is_arrow(item: object) -> bool:
    return hasattr(item, "__arrow_c_stream__") or hasattr(item, "__arrow_c_array__")


def arrow_table(table: Any) -> Any:
    """`table`, in a form whose Arrow export holds its values."""
    if is_from("pandas", table, "DataFrame"):
        table = _without_views(table)
        # Arrow stores a range only as metadata, and `set_index` makes one of evenly spaced values.
        if is_from("pandas", table.index, "RangeIndex") and table.index.name is not None:
            index = sys.modules["pandas"].Index(table.index.to_numpy(), name=table.index.name)
            return table.set_axis(index)
    elif is_from("polars", table, "DataFrame"):
        return _without_null_types(table)
    elif is_from("polars", table, "Series"):
        return arrow_column(table.name, table)
    return table


def arrow_column(name: str, column: Any) -> Any | None:
    """The column as its library would put it in an Arrow table, or None if it has no such form."""
    if is_from("polars", column, "Series"):
        return _without_null_types(column.to_frame(name))[name]
    if _is_pandas_column(column):
        try:
            return require("pyarrow", "parquet").array(column, from_pandas=True)
        except (ImportError, TypeError, ValueError, NotImplementedError, OverflowError):
            return None
    is_table = len(getattr(column, "shape", ())) > 1
    return column if is_arrow(column) and not is_table else None


def _without_views(frame: Any) -> Any:
    """pyarrow knows tuples, but not the `Numbers` of a message's field."""
    for at, dtype in enumerate(frame.dtypes):
        if dtype == "object" and Numbers in set(map(type, cells := frame.iloc[:, at])):
            frame = frame.copy(deep=False)
            frame.isetitem(
                at, cells.map(lambda cell: tuple(cell) if type(cell) is Numbers else cell)
            )
    return frame


def _is_pandas_column(item: object) -> bool:
    is_array = is_from("pandas.api.extensions", item, "ExtensionArray")
    return is_array or is_from("pandas", item, "Series", "Index")


def _without_null_types(frame: Any) -> Any:
    """Polars exports its `Null` type with a buffer, which arrow-rs refuses and pyarrow drops."""
    polars, nulls = sys.modules["polars"], []
    for name, dtype in frame.schema.items():
        leaves = list(_leaf_types(dtype))
        if polars.Object in leaves:  # Its export holds the objects' addresses.
            raise TypeError(f"column {name!r} holds Python objects, which a feature cannot")
        if polars.Null in leaves:
            nulls.append(dtype)
    if any(dtype.is_nested() for dtype in nulls):
        return require("pyarrow", "parquet").table(frame)
    return frame.cast({polars.Null: polars.Binary}) if nulls else frame


def _leaf_types(dtype: Any) -> Iterator[Any]:
    if hasattr(dtype, "fields"):
        for field in dtype.fields:
            yield from _leaf_types(field.dtype)
    elif hasattr(dtype, "inner"):
        yield from _leaf_types(dtype.inner)
    else:
        yield dtype


def _columns_of(table: Any) -> list[Any] | None:
    """The columns, if it is a table."""
    if is_from("pandas", table, "DataFrame"):
        table = _without_views(table)
        return [column for _, column in table.items()]
    if is_from("polars", table, "DataFrame"):
        return list(table.get_columns())
    return list(table.columns) if is_from("pyarrow", table, "Table", "RecordBatch") else None


def as_array(item: Any) -> Any:
    """`item` as NumPy has it. A table's columns get one dtype, which must hold its integers."""
    import numpy as np

    array = np.asanyarray(item)
    for at, column in enumerate(map(np.asarray, _columns_of(item) or ())):
        is_cast = column.dtype.kind in "iu" and array.dtype.kind in "fc"
        # Python compares an int with a float exactly, and NumPy does not.
        if is_cast and column.tolist() != array[:, at].tolist():
            raise ValueError(f"an integer in column {at} does not fit {array.dtype}")
    return array


def has_nulls(item: Any) -> bool:
    """Whether a column or a table has a null at any depth. NumPy gets NaN or any value for one."""
    if (columns := _columns_of(item)) is not None:
        return any(map(has_nulls, columns))
    if _is_pandas_column(item):
        # In a NumPy dtype, NaN is a value.
        return not is_from("numpy", item.dtype, "dtype") and bool(item.isna().any())
    if is_from("polars", item, "Series"):
        if item.null_count() or not item.dtype.is_nested():
            return bool(item.null_count())
        if hasattr(item.dtype, "fields"):
            return has_nulls(item.struct.unnest())
        lists = item.arr.to_list() if hasattr(item.dtype, "size") else item
        return has_nulls(lists.filter(lists.list.len() > 0).explode())
    if is_from("pyarrow", item, "ChunkedArray"):
        return any(map(has_nulls, item.chunks))
    if is_from("pyarrow", item, "ExtensionArray"):
        return has_nulls(item.storage)
    if is_from("pyarrow", item, "Array"):
        has_lists = hasattr(item, "value_lengths")
        return item.is_null().true_count > 0 or (has_lists and has_nulls(item.flatten()))
    return is_from("pyarrow", item, "Scalar") and not item.is_valid


def as_list(column: Any) -> list[Any] | None:
    """A column's values, with None for each null. It gives None for what is no column."""
    if _is_pandas_column(column):
        pairs = zip(column, column.isna(), strict=True)
        return [None if is_null else value for value, is_null in pairs]
    if is_from("polars", column, "Series"):
        return list(column.to_list())
    return list(column.to_pylist()) if is_from("pyarrow", column, "Array", "ChunkedArray") else None
