"""Finds event logs, and opens them run by run."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from tfproto._io import feeds
from tfproto._io.feeds import OnDamage, Part
from tfproto._io.paths import Locator, StorageOptions, is_hidden, look, matches, missing
from tfproto._io.sources import Location, Source
from tfproto._native.data import Files


def find_runs(logs: Any, storage_options: StorageOptions) -> dict[str, dict[Any, Source]]:
    """Each run's logs, by their names or as the streams that were given."""
    is_one = isinstance(logs, bytes) or feeds.is_file(logs) or not isinstance(logs, Iterable)
    locator = Locator(storage_options)
    found: dict[str, dict[Any, Source]] = {}
    for item in [logs] if is_one else logs:
        given = feeds.source_of(item, locator)
        if not isinstance(given, Location):
            found.setdefault(".", {})[item] = given
            continue
        root = len(given.child("x").name) - 1 if is_one and look(given) == "folder" else 0
        for log in _logs_at(given):
            folder = os.path.dirname(log.name[root:]) or "."
            run = folder if "://" in folder else os.path.normpath(folder).replace(os.sep, "/")
            found.setdefault(run, {})[log.address if "://" in log.name else log.name] = log
    return found


def open_runs(
    logs: Any,
    storage_options: StorageOptions,
    on_damage: OnDamage,
    watch: Callable[[int], object] | None = None,
) -> list[tuple[str, list[Files]]]:
    """Each log is a read of its own, since it may end inside a record."""
    found = find_runs(logs, storage_options)
    ahead = feeds.read_ahead(log for files in found.values() for log in files.values())

    def open_log(log: Source) -> Files:
        files = feeds.in_order([Part(log)], "tfrecord", watch=watch, ahead=ahead)
        return feeds.salvaged(files, on_damage)

    # A folder's name need not be UTF-8, but a string in Arrow must.
    return [
        (os.fsencode(name).decode(errors="backslashreplace"), list(map(open_log, files.values())))
        for name, files in found.items()
    ]


def _logs_at(location: Location) -> list[Location]:
    if look(location) not in ("folder", None):
        return [location]
    found: list[Location] = []
    for match in matches(location):
        found += logs_below(match) if match.kind == "folder" else filter(_is_log, [match])
    if not found:
        raise missing(location.name, "No file with 'tfevents' in its name")
    return found


def logs_below(folder: Location, above: tuple[str, ...] = ()) -> Iterator[Location]:
    """In the order of their names, which start with their times.

    As in TensorBoard, each link to a run's folder is a run. Only a link that loops is left out.
    """
    real = (
        folder.real() if folder.is_link or not above else os.path.join(above[-1], folder.basename)
    )
    if real in above:
        return
    children = folder.children()
    yield from filter(_is_log, children)
    for child in children:
        if child.kind == "folder":
            yield from logs_below(child, (*above, real))


def _is_log(file: Location) -> bool:
    is_file = file.kind == "file" and (not file.is_link or file.look() == "file")
    return "tfevents" in file.basename and not is_hidden(file) and is_file
