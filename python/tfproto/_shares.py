"""Decides which records each rank and each of its workers reads, and in which batches."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Integers: TypeAlias = NDArray[np.int64]


@dataclass(frozen=True)
class WorkerShare:
    """A worker's part of an epoch, in which the records stand in one row.

    Attributes:
        starts, stops: For each batch, the run of the row that it is drawn from.
        sizes: The size of each batch. Only the last can be smaller than its run.
        offset: How many records the shares before this one hold.
        of_rank: The run of the row that this rank's workers share.
    """

    starts: Integers
    stops: Integers
    sizes: Integers
    offset: int
    of_rank: slice

    def __len__(self) -> int:
        return int((self.stops - self.starts).sum())

    def positions(self) -> Integers:
        """The runs, one after another."""
        lengths = self.stops - self.starts
        shifts: Integers = np.repeat(self.stops - lengths.cumsum(), lengths)
        shifts += np.arange(len(self))
        return shifts


@dataclass(frozen=True)
class Split:
    """Cuts `records` into batches so that every rank gets the same number of them.

    A rank with one batch more would wait forever for the others' gradients.
    """

    records: int
    batch_size: int
    drop_last: bool
    ranks: int

    def steps(self) -> int:
        """How many batches each rank gets."""
        steps, rest = divmod(self.records, self.batch_size * self.ranks)
        if self.drop_last or not rest:
            return steps
        if self.records < (steps + 1) * self.ranks:
            raise ValueError(
                f"{self.records} records in batches of {self.batch_size} cannot give {self.ranks} "
                "ranks the same number of batches: change batch_size, or pass drop_last=True"
            )
        return steps + 1

    def share(self, rank: int, worker: int, workers: int) -> WorkerShare:
        """The workers take the rank's batches in turn, which is how a DataLoader collects them."""
        first, last = (self.records * at // self.ranks for at in (rank, rank + 1))
        steps = self.steps()
        bounds = first + np.arange(steps + 1) * self.batch_size
        bounds[-1] = last
        if steps > 1 and bounds[-2] == last:
            bounds[-2] = (bounds[-3] + last) // 2
        lengths = np.diff(bounds)
        mine = slice(worker, None, workers)
        offset = first + int(lengths[np.arange(steps) % workers < worker].sum())
        sizes = np.minimum(lengths[mine], self.batch_size)
        return WorkerShare(bounds[:-1][mine], bounds[1:][mine], sizes, offset, slice(first, last))
