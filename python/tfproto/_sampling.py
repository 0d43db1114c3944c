"""Reads a worker's share of the records, from an index or in sequence."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from tfproto import records
from tfproto._errors import DecodeError, TruncatedRecordError
from tfproto._native.data import Parser
from tfproto._shares import WorkerShare
from tfproto._sources import Framing, files

# How many files a worker reads side by side when it shuffles in sequence.
OPEN_FILES = 16
# Roughly what a `bytes` in a list costs beside its content.
RECORD_OVERHEAD = 48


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


class Indexed:
    """Plain files, where any record can come at any step."""

    def __init__(self, paths: list[str], framing: Framing) -> None:
        self.dataset, self.framing = records.Dataset(paths, framing=framing), framing

    def __len__(self) -> int:
        return len(self.dataset)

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
        for size, alike in itertools.groupby(share.sizes[skip:].tolist()):
            chosen, rows = np.split(rows, [size * len(list(alike))])
            selection = files(self.dataset.select(chosen.data), self.framing)
            with parser.read(selection, size, threads) as reader:
                yield from reader


class Sequential:
    """Files that are read from the front. A share is one stretch of them."""

    def __init__(self, paths: list[str], framing: Framing, buffer_size: int) -> None:
        self.framing, self.buffer_size = framing, buffer_size
        self.counts = [(path, _count(path, framing)) for path in paths]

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
        for path, count in counts * 2:
            if max(start, 0) < min(stop, count):
                parts.append(self._read(path, max(start, 0), min(stop, count)))
            start, stop = start - count, stop - count
        found = self._mixed(parts, shuffle.mix) if shuffle else itertools.chain(*parts)
        found = itertools.islice(found, int(share.sizes[:skip].sum()), None)
        for size in share.sizes[skip:].tolist():
            yield parser.parse(list(itertools.islice(found, size)), threads)

    def _read(self, path: str, start: int, stop: int) -> Iterator[bytes]:
        with records.read(path, framing=self.framing) as reader:
            for record in itertools.islice(reader, start, stop):
                start += 1
                yield record
        if start < stop:
            raise TruncatedRecordError(f"{path!r} has shrunk since it was counted", file=path)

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


def _count(path: str, framing: Framing) -> int:
    indexed = _indexed([path], framing)
    return sum(1 for _ in records.read(path, framing=framing)) if indexed is None else len(indexed)


def _indexed(paths: list[str], framing: Framing) -> Indexed | None:
    """`None` if a file is compressed."""
    try:
        return Indexed(paths, framing)
    except DecodeError:
        raise
    except ValueError:
        return None


def open_files(
    paths: list[str], framing: Framing, sequential: bool, buffer_size: int
) -> Indexed | Sequential:
    indexed = None if sequential else _indexed(paths, framing)
    return Sequential(paths, framing, buffer_size) if indexed is None else indexed
