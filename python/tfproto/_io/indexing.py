"""Builds the index behind random access."""

from __future__ import annotations

from typing import TypeAlias

from tfproto._io import feeds
from tfproto._io.feeds import Framing, OnDamage, Part
from tfproto._io.sources import Cursor, Location, OpenStream, Source
from tfproto._native.data import Index, scan_headers, scan_records

# Records that follow one another: the first one's number, their offsets and their checksums.
Run: TypeAlias = tuple[int, bytes, bytes]


def build(sources: list[Source], framing: Framing, on_damage: OnDamage) -> Index:
    """Headers are enough for sound TFRecords nearby. Anything else is read from start to end."""
    runs: list[tuple[Source, Run]] = []
    for source in sources:
        if isinstance(source, Location) and source.kind == "pipe":
            raise ValueError(f"{source.name!r} can be read only from the front")
    ahead = feeds.read_ahead(sources)
    for source in sources:
        is_stream = not isinstance(source, Location)
        if framing == "tfrecord" and on_damage is None and (source.local_path or is_stream):
            runs.append((source, scan_headers(source)))
            continue
        whole = OpenStream(Cursor(source), source.name) if is_stream else source
        files = feeds.salvaged(feeds.in_order([Part(whole)], framing, ahead=ahead), on_damage)
        runs += [(source, run) for run in scan_records(source.name, files)]
    return Index(runs, framing)
