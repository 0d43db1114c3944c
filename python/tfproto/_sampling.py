"""Reads a worker's share of the records, from an index or in sequence."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from tfproto import records
from tfproto._errors import DecodeError, TruncatedRecordError
from tfproto._io import feeds
from tfproto._io.feeds import Framing, OnDamage, Part
from tfproto._io.sources import Location
from tfproto._io.spool import RECORD_OVERHEAD
from tfproto._native.data import Parser, Reader
from tfproto._shares import WorkerShare

# How many files a worker reads side by side when it shuffles in sequence.
OPEN_FILES = 16
# How many records are parsed at a time in the search for damage.
_SEARCH_BATCH = 256


class Shuffle(NamedTuple):
    """The random choices of one reader's pass.

    Attributes:
        deal: Gives each rank its records, so all readers must hold the same one.
        order: Orders a rank's records, so all its workers must hold the same one.
        mix: Orders one worker's records.
        is_repeat: Whether the epoch has had a pass. Workers may disagree on that, so it only
            changes the order within their shares.
    """

    deal: np.random.Generator
    order: np.random.Generator
    mix: np.random.Generator
    is_repeat: bool


class File(NamedTuple):
    """A file, and what is known to be wrong with it.

    Attributes:
        spans: The offsets of its damaged spans.
        unfit: The places, among the records outside those spans, of the ones that do not parse.
    """

    source: Location
    spans: frozenset[int | None] = frozenset()
    unfit: frozenset[int] = frozenset()


def searched(
    sources: list[Location], framing: Framing, parser: Parser, on_damage: OnDamage
) -> list[File]:
    """Finds and reports all damage at once, since every rank must know its number of batches."""
    if on_damage is None:
        return list(map(File, sources))
    found, ahead = [], feeds.read_ahead(sources)
    for source in sources:
        errors: list[DecodeError] = []
        files = feeds.in_order([Part(source)], framing, ahead=ahead)
        for _ in parser.read(feeds.salvaged(files, errors.append), _SEARCH_BATCH, None):
            pass
        spans, unfit = [], set()
        for error in errors:
            on_damage(error)
            if error.skipped is not None:
                spans.append(error.offset)
            elif error.record is not None:
                # Each span has taken one record's number.
                unfit.add(error.record - len(spans))
        found.append(File(source, frozenset(spans), frozenset(unfit)))
    return found


def _dataset(files: list[File], framing: Framing) -> records.Dataset[bytes]:
    sources: list[Any] = [file.source for file in files]
    on_damage = (lambda _: None) if any(file.spans for file in files) else None
    return records.Dataset(sources, framing=framing, on_damage=on_damage)


class Indexed:
    """Plain files, where any record can come at any step."""

    def __init__(self, files: list[File], framing: Framing) -> None:
        self.dataset, self.framing = _dataset(files, framing), framing
        # For each record that does not parse, how many that do come before it.
        self.gaps = np.zeros(0, np.int64)
        if any(file.unfit for file in files):
            starts = itertools.accumulate(_counts(files[:-1], framing), initial=0)
            unfit = [
                start + at for start, file in zip(starts, files, strict=True) for at in file.unfit
            ]
            self.gaps = np.sort(unfit) - np.arange(len(unfit))

    def __len__(self) -> int:
        return len(self.dataset) - len(self.gaps)

    def batches(
        self, share: WorkerShare, skip: int, shuffle: Shuffle | None, parser: Parser, threads: int
    ) -> Iterator[Any]:
        """The share's batches after the first `skip`."""
        rows = share.positions()
        if shuffle:
            dealt = shuffle.deal.permutation(len(self))
            shuffle.order.shuffle(dealt[share.of_rank])
            rows = dealt[rows]
            del dealt
            if shuffle.is_repeat:
                shuffle.mix.shuffle(rows)
        rows = rows[share.sizes[:skip].sum() :]
        if len(self.gaps):
            rows = rows + np.searchsorted(self.gaps, rows, "right")
        for size, alike in itertools.groupby(share.sizes[skip:].tolist()):
            chosen, rows = np.split(rows, [size * len(list(alike))])
            selection = feeds.files(self.dataset.select(chosen.data), self.framing)
            with parser.read(selection, size, threads) as reader:
                yield from reader


class Sequential:
    """Files that are read from the front. A share is one stretch of them."""

    def __init__(self, files: list[File], framing: Framing, buffer_size: int) -> None:
        self.framing, self.buffer_size = framing, buffer_size
        counted = zip(files, _counts(files, framing), strict=True)
        self.counts = [(file, count - len(file.unfit)) for file, count in counted]

    def __len__(self) -> int:
        return sum(count for _, count in self.counts)

    def batches(
        self, share: WorkerShare, skip: int, shuffle: Shuffle | None, parser: Parser, threads: int
    ) -> Iterator[Any]:
        """The share's batches after the first `skip`."""
        counts = _shuffled(self.counts, shuffle.deal) if shuffle else self.counts
        start, total = share.offset, len(self)
        # The files form a ring. Turning it moves each stretch, which a single file needs.
        if shuffle and share.sizes.sum() < total:
            start = (start + int(shuffle.deal.integers(total))) % total
        stop, parts = start + len(share), []
        for file, count in counts * 2:
            if max(start, 0) < min(stop, count):
                parts.append(self._read(file, max(start, 0), min(stop, count)))
            start, stop = start - count, stop - count
        found = self._mixed(parts, shuffle.mix) if shuffle else itertools.chain(*parts)
        found = itertools.islice(found, int(share.sizes[:skip].sum()), None)
        for size in share.sizes[skip:].tolist():
            yield parser.parse(list(itertools.islice(found, size)), threads)

    def _read(self, file: File, start: int, stop: int) -> Iterator[bytes]:
        name, ahead = file.source.name, feeds.read_ahead([file.source], OPEN_FILES)
        files = feeds.in_order([Part(file.source)], self.framing, ahead=ahead)
        with Reader[bytes](feeds.salvaged(files, feeds.only_at(file.spans)), None) as reader:
            fit = (record for at, record in enumerate(reader) if at not in file.unfit)
            for record in itertools.islice(fit if file.unfit else reader, start, stop):
                start += 1
                yield record
        if start < stop:
            raise TruncatedRecordError(f"{name!r} has shrunk since it was counted", file=name)

    def _mixed(self, parts: list[Iterator[bytes]], rng: np.random.Generator) -> Iterator[bytes]:
        held: list[bytes] = []
        size = 0
        for record in _side_by_side(_shuffled(parts, rng)):
            held.append(record)
            size += len(record) + RECORD_OVERHEAD
            if size >= self.buffer_size:
                yield from _shuffled(held, rng)
                held, size = [], 0
        yield from _shuffled(held, rng)


def _shuffled(items: list[Any], rng: np.random.Generator) -> list[Any]:
    return [items[at] for at in rng.permutation(len(items)).tolist()]


def _side_by_side(parts: list[Iterator[bytes]]) -> Iterable[bytes]:
    for start in range(0, len(parts), OPEN_FILES):
        for row in itertools.zip_longest(*parts[start : start + OPEN_FILES]):
            yield from (record for record in row if record is not None)


def _counts(files: list[File], framing: Framing) -> Iterator[int]:
    """How many records each has outside its damaged spans. Nearby, the headers may be enough."""
    ahead = feeds.read_ahead(file.source for file in files)
    for file in files:
        if (
            file.source.local_path
            and (indexed := _indexed([file._replace(unfit=frozenset())], framing)) is not None
        ):
            yield len(indexed)
        else:
            opened = feeds.in_order([Part(file.source)], framing, ahead=ahead)
            yield feeds.salvaged(opened, feeds.only_at(file.spans)).count()


def _indexed(files: list[File], framing: Framing) -> Indexed | None:
    """`None` if a file allows no random access."""
    try:
        return Indexed(files, framing)
    except DecodeError as error:
        if error.kind != "compressed":
            raise
        return None


def open_files(
    files: list[File], framing: Framing, sequential: bool, buffer_size: int
) -> Indexed | Sequential:
    is_sequential = sequential or any(file.source.kind == "pipe" for file in files)
    indexed = None if is_sequential else _indexed(files, framing)
    return Sequential(files, framing, buffer_size) if indexed is None else indexed
