"""Turns what a caller gives to `examples.write` into batches for the native writer."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from tfproto import _frames

if TYPE_CHECKING:
    from tfproto._native.data import Writer

Each: TypeAlias = Literal["batch", "row"]

# A shuffled or filtered Hugging Face dataset copies each batch, and its rows may be images.
_DATASET_ROWS = 256


def of(source: Any, each: Each | None) -> Iterator[Any]:
    """Arrow tables, and lists of columns.

    The first is made at once, so that a wrong argument is refused before a file is opened.
    """
    if each not in (None, "batch", "row"):
        raise ValueError(f'each must be "batch" or "row", not {each!r}')
    if isinstance(source, Mapping) or _frames.is_arrow(source):
        source, each = [source], each or "batch"
    elif _frames.is_from("datasets", source, "Dataset", "IterableDataset") and each != "batch":
        source, each = _rows_of_dataset(source), "row"
    batches = _converted(source, each)
    # The list's iterator lets go of the first batch once it is used up, and the list would not.
    return itertools.chain(iter(list(itertools.islice(batches, 1))), batches)


def write(writer: Writer, batches: Iterable[Any], round_floats: bool, threads: int | None) -> None:
    for batch in batches:
        if isinstance(batch, list):
            writer.write_columns(batch, round_floats, threads)
        else:
            writer.write_arrow(batch, round_floats, threads)


def _rows_of_dataset(dataset: Any) -> Any:
    """Its stored tables keep their types, but they are its rows only if no format changes those."""
    format = getattr(dataset, "format", None)
    if format and format["type"] is None and set(format["columns"]) == set(dataset.column_names):
        return dataset.with_format("arrow").iter(_DATASET_ROWS)
    return dataset


def _converted(items: Iterable[Any], each: Each | None) -> Iterator[Any]:
    for are_dicts, run in itertools.groupby(items, lambda item: isinstance(item, Mapping)):
        if not are_dicts:
            yield from map(_table, run)
            continue
        if each is None:
            raise TypeError(
                'a dict in an iterable could be one record or many: pass each="row" if its values '
                'are features, or each="batch" if they are columns'
            )
        from tfproto import _columns, _rows  # They import NumPy.

        if each == "row":
            yield from _rows.batches(run)
        else:
            yield from (_columns.flat_columns(_columns.named_items(batch)) for batch in run)


def _table(item: object) -> Any:
    if not _frames.is_arrow(item):
        raise TypeError(f"expected a dict of columns or an Arrow table, not {type(item).__name__}")
    return _frames.arrow_table(item)
