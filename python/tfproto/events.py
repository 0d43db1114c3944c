"""TensorBoard's event logs, from TensorFlow's and PyTorch's writers.

`logs` is a folder, a file, a glob, an open binary stream, or a list of those. A log that ends
inside a record is still being written, and is read up to there. Any other damage raises.
"""

from __future__ import annotations

import errno
import glob
import os
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, NoReturn, TypeAlias

from tfproto import _sources
from tfproto._native import data as native
from tfproto._native.data import Table
from tfproto._sources import File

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


def scalars(logs: Logs, *, tags: Iterable[str] | None = None) -> Table:
    """An Arrow table of every scalar, or of those with one of `tags`, in the order of writing.

    The columns are `run`, `tag`, `step`, `wall_time` (seconds since 1970) and `value` (float64).
    """
    if isinstance(tags, str):
        raise TypeError(f"tags takes a list of names: write tags=[{tags!r}]")
    return native.event_scalars(_opened(logs), None if tags is None else list(tags))


def series(logs: Logs) -> list[Series]:
    """The tags of every kind in each run, with their last values."""
    return [Series._make(row) for row in native.event_series(_opened(logs))]


def runs(logs: Logs) -> dict[str, list[File]]:
    """The files of each run.

    A run is a folder. Below a single folder it is named by the path from there, as in TensorBoard,
    and otherwise by its path as given. A stream belongs to the run `"."`.
    """
    is_one = isinstance(logs, str | bytes) or hasattr(logs, "read")
    items: Iterable[Any] = [logs] if is_one or not isinstance(logs, Iterable) else logs
    root = logs if isinstance(logs, str | os.PathLike) and os.path.isdir(logs) else None
    found: dict[str, dict[File, None]] = {}
    for item in items:
        for file in _logs_at(os.fsdecode(item)) if isinstance(item, str | os.PathLike) else [item]:
            folder = (os.path.dirname(file) if isinstance(file, str) else "") or "."
            name = os.path.relpath(folder, root) if root else os.path.normpath(folder)
            found.setdefault(name.replace(os.sep, "/"), {})[file] = None
    return {name: list(files) for name, files in found.items()}


def _opened(logs: Logs) -> list[tuple[str, list[native.Files]]]:
    """A folder's name need not be UTF-8, but a string in Arrow must."""
    return [
        (
            os.fsencode(name).decode(errors="backslashreplace"),
            [_sources.files(file, "tfrecord") for file in files],
        )
        for name, files in runs(logs).items()
    ]


def _logs_at(path: str) -> list[str]:
    if os.path.exists(path) and not os.path.isdir(path):
        return [path]
    found: list[str] = []
    for match in [path] if os.path.isdir(path) else sorted(glob.iglob(path, recursive=True)):
        found += _logs_below(match) if os.path.isdir(match) else filter(_is_log, [match])
    if not found:
        raise FileNotFoundError(errno.ENOENT, "No file with 'tfevents' in its name", path)
    return found


def _logs_below(root: str) -> Iterator[str]:
    """Follows links to folders, but enters no folder twice. A name starts with the file's time."""
    seen, real_root = set(), os.path.join(os.path.realpath(root), "")
    for folder, inner, names in os.walk(root, onerror=_raise, followlinks=True):
        inner.sort()
        real = os.path.realpath(folder)
        # A link such as `latest` must not take the place of the run that it points to.
        is_alias = folder != root and os.path.islink(folder) and real.startswith(real_root)
        if is_alias or real in seen:
            inner.clear()
            continue
        seen.add(real)
        yield from filter(_is_log, (os.path.join(folder, name) for name in sorted(names)))


def _is_log(path: str) -> bool:
    # Copies made by macOS, Hadoop and Windows have files beside each log, named after it.
    name = os.path.basename(path)
    is_sidecar = name.startswith(".") or name.endswith("Zone.Identifier")
    return "tfevents" in name and not is_sidecar and os.path.isfile(path)


def _raise(error: OSError) -> NoReturn:
    raise error
