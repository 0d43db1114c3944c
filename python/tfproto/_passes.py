"""Which pass a dataset is in and how far it has come, across processes and restarts."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from tfproto._extras import require

if TYPE_CHECKING:
    import torch
else:
    torch = require("torch", "torch")


@dataclasses.dataclass
class Position:
    """One reader's place. It holds for every rank, since all ranks get as many batches.

    Attributes:
        repeat: How many passes this epoch had before this one.
        batches: How many this reader has given in this pass.
        workers: How many the loader has, or 0 if it reads in its own process.
        is_over: Whether the pass has ended.
    """

    epoch: int
    repeat: int
    workers: int
    worker: int
    batches: int = 0
    is_over: bool = False

    def following(self) -> Position:
        """The start of the next pass. A run that repeats an epoch is not calling `set_epoch`."""
        epoch, repeat = (self.epoch, self.repeat + 1) if self.repeat else (self.epoch + 1, 0)
        return Position(epoch, repeat, self.workers, self.worker)


class Clock:
    """The epoch, and how many passes it has had.

    Workers hold copies of a dataset, so both cross between processes in shared memory. Ranks that
    one parent started share that memory too, so each writer has a row of its own. A row carries the
    number of the `set` call that it belongs to.
    """

    ROWS = 1024
    # The tables. Each has a row for each rank, but PASSES has one for each of a rank's workers.
    EPOCH, PASSES, RESTORED_EPOCH, WORKERS = range(4)

    def __init__(self) -> None:
        self.calls, self.epoch, self.is_persistent = 0, 0, False
        self.shared = torch.zeros((4, self.ROWS, 2), dtype=torch.int64, device="cpu")
        self.shared.share_memory_()

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self.shared.share_memory_()

    def set(self, epoch: int, rank: int) -> None:
        self.calls, self.epoch = self.calls + 1, epoch
        self._write(self.EPOCH, rank, epoch)

    def next_pass(
        self, rank: int, workers: int, worker: int, resumed_epoch: int | None = None
    ) -> Position:
        # A new worker's copy is current, even if the parent has moved on while it started up.
        if self.is_persistent:
            latest = tuple(self.shared.numpy()[self.EPOCH, rank % self.ROWS].tolist())
            self.calls, self.epoch = max((self.calls, self.epoch), latest)
        elif resumed_epoch is not None and not self.calls:
            return Position(resumed_epoch, 0, workers, worker)
        epoch = self.epoch if self.calls else self._read(self.RESTORED_EPOCH, rank, 0)
        repeat = self._read(self.PASSES, _reader(rank, workers, worker), 0)
        return Position(epoch, repeat, workers, worker)

    def start(self, at: Position, rank: int) -> None:
        """Makes later passes follow `at`, unless `set` has already moved on to another epoch."""
        self.is_persistent = at.workers > 0
        self._write(self.WORKERS, rank, at.workers)
        if not self.calls:
            self._write(self.RESTORED_EPOCH, rank, at.epoch)
        if not self.calls or at.epoch == self.epoch:
            self._write(self.PASSES, _reader(rank, at.workers, at.worker), at.repeat + 1)

    def is_read_by_workers(self, rank: int) -> bool:
        return self._read(self.WORKERS, rank, 0) > 0

    def _read(self, table: int, row: int, default: int) -> int:
        calls, value = self.shared.numpy()[table, row % self.ROWS].tolist()
        return int(value) if calls == self.calls else default

    def _write(self, table: int, row: int, value: int) -> None:
        # The value goes first, so no other process sees an old one under the new number.
        cells = self.shared.numpy()[table, row % self.ROWS]
        cells[1] = value
        cells[0] = self.calls


def _reader(rank: int, workers: int, worker: int) -> int:
    return rank * max(workers, 1) + worker


@dataclasses.dataclass(frozen=True)
class Plan:
    """What fixes a reader's batches, beside its `Position`. All ranks have equal `settings`."""

    settings: dict[str, int | str]
    rank: int
    seed: int
    is_past_state: bool

    def state(self, at: Position) -> dict[str, Any]:
        return self.settings | {"rank": self.rank, "seed": self.seed} | vars(at)

    def position(self, state: Mapping[str, Any], workers: int, worker: int) -> Position:
        """Raises if going on from `state` would lose or repeat records."""
        names = [field.name for field in dataclasses.fields(Position)]
        if missing := {*self.settings, "rank", "seed", *names} - state.keys():
            raise ValueError(f"this is not an ExampleDataset's state: it has no {min(missing)!r}")
        # Lightning gives every rank the state of rank 0, whose seed may be its own.
        seed = self.seed if state["rank"] == self.rank else state["seed"]
        expected = self.settings | {"seed": seed, "workers": workers, "worker": worker}
        for name, value in expected.items():
            if state[name] != value:
                raise ValueError(
                    f"the state was saved with {name}={state[name]!r}, but here it is {value!r}: "
                    "restore that, or start the epoch anew with set_epoch and no state"
                )
        at = Position(**{name: state[name] for name in names})
        return at.following() if self.is_past_state else at


class Pass(Iterator[Any]):
    """One reader's batches. It has a state of its own, since two loaders can share a dataset."""

    def __init__(
        self, plan: Plan, at: Position, start: Callable[[Position], Iterator[Any]]
    ) -> None:
        self._plan, self._start = plan, start
        self._at, self._batches = at, start(at)

    def __next__(self) -> Any:
        try:
            batch = next(self._batches)
        except StopIteration:
            self._at.is_over = True
            raise
        self._at.batches += 1
        return batch

    def state_dict(self) -> dict[str, Any]:
        return self._plan.state(self._at)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._at = self._plan.position(state, self._at.workers, self._at.worker)
        self._batches = self._start(self._at)
