"""TensorBoard's event logs, from TensorFlow's and PyTorch's writers.

`logs` is a folder, a file, a glob, a URL of one of those, an open binary stream, or a list. A log
that ends inside a record is still being written, and is read up to there. Any other damage raises,
or else goes to `on_damage`, as in `records.read`.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

from tfproto._io.feeds import File, OnDamage
from tfproto._io.logs import find_runs, open_runs
from tfproto._io.paths import StorageOptions
from tfproto._native import data as native
from tfproto._native.data import Table

__all__ = ["Series", "runs", "scalars", "series"]

Logs: TypeAlias = "File | Iterable[File]"


class Series(NamedTuple):
    """What one run has under one tag.

    Attributes:
        plugin: TensorBoard's name for the kind, such as `scalars`, `histograms` or `images`.
        last_step, last_value: Of the point that was written last. Only scalars have a value.
    """

    run: str
    tag: str
    plugin: str
    points: int
    last_step: int
    last_value: float | None


def scalars(
    logs: Logs,
    *,
    tags: Iterable[str] | None = None,
    on_damage: OnDamage = None,
    storage_options: StorageOptions = None,
) -> Table:
    """An Arrow table of every scalar, or of those with one of `tags`, in the order of writing.

    The columns are `run`, `tag`, `step`, `wall_time` (seconds since 1970) and `value` (float64).
    """
    if isinstance(tags, str):
        raise TypeError(f"tags takes a list of names: write tags=[{tags!r}]")
    opened = open_runs(logs, storage_options, on_damage)
    return native.event_scalars(opened, None if tags is None else list(tags))


def series(
    logs: Logs, *, on_damage: OnDamage = None, storage_options: StorageOptions = None
) -> list[Series]:
    """The tags of every kind in each run, with their last values."""
    rows = native.event_series(open_runs(logs, storage_options, on_damage))
    return [Series._make(row) for row in rows]


def runs(logs: Logs, *, storage_options: StorageOptions = None) -> dict[str, list[File]]:
    """The files of each run.

    A run is a folder. Below a single folder it is named by the path from there, as in TensorBoard,
    and otherwise by its path as given. A stream belongs to the run `"."`.
    """
    return {name: list(files) for name, files in find_runs(logs, storage_options).items()}
