"""Batches of `Example`s as tensors, for PyTorch's `DataLoader`."""

from __future__ import annotations

import operator
import os
from collections.abc import Iterable, Iterator
from multiprocessing.context import get_spawning_popen
from multiprocessing.reduction import ForkingPickler
from typing import TYPE_CHECKING, Any

import numpy as np

from tfproto import _sampling, _sources, examples
from tfproto._extras import require
from tfproto._features import Ragged, Spec, flatten
from tfproto._native.data import Parser
from tfproto._shares import Split
from tfproto._sources import Framing

if TYPE_CHECKING:
    import torch
else:
    torch = require("torch", "torch")

__all__ = ["ExampleDataset"]

# A tensor of up to this many bytes leaves a worker faster by its pipe than by shared memory.
_PIPE_LIMIT = 2 << 20
# With more integers than this, it pays to send them in a narrower type.
_NARROW_FROM = 2048


class ExampleDataset(torch.utils.data.IterableDataset[Any]):
    """Whole batches, for `DataLoader(dataset, batch_size=None)`.

    Each record comes once a pass, over all workers and ranks, and every rank gets `len(dataset)`
    batches. A batch is like that of `examples.read`, with tensors in place of numeric arrays.

    Args:
        paths: A path, a glob, or a list of those.
        spec: The features to read. With neither spec, the files are read once to infer both.
        sequence: The feature lists. With them, a batch is like that of `examples.read_sequence`.
        batch_size: The rows in a batch. Only a rank's last two batches can be short.
        shuffle: Whether each pass has a new order.
        seed: Fixes those orders.
        drop_last: Leave out the few records that would make short batches.
        rank, world_size: By default those of `torch.distributed`, at the time of each pass.
        sequential: Read files from the front, as compressed ones always are, and shuffle
            `buffer_size` bytes at a time in each worker.
        framing: How the files are framed.
    """

    def __init__(
        self,
        paths: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
        spec: Spec | None = None,
        sequence: Spec | None = None,
        *,
        batch_size: int,
        shuffle: bool = False,
        seed: int = 0,
        drop_last: bool = False,
        rank: int | None = None,
        world_size: int | None = None,
        sequential: bool = False,
        buffer_size: int = 128 << 20,
        framing: Framing = "tfrecord",
    ) -> None:
        self._batch_size = _at_least(1, "batch_size", batch_size)
        self._seed = _at_least(0, "seed", seed)
        self._shuffle, self._drop_last = shuffle, drop_last
        self._given_place = _checked_place(rank, world_size)
        self._parent_place = (0, 1)
        files = _whole_files(paths)
        buffer_size = _at_least(1, "buffer_size", buffer_size)
        self._files = _sampling.open_files(files, framing, sequential, buffer_size)
        if spec is None and sequence is None:
            found = examples.survey(files, framing=framing)
            spec, sequence = found.spec(), found.sequence_spec() or None
        self._features, self._is_sequence = flatten(spec, sequence), sequence is not None
        self._clock = _Clock()

    def set_epoch(self, epoch: int) -> None:
        """Deal the records out anew, and make the next order depend only on the seed and `epoch`.

        Call it on every rank or on none, before the pass starts.
        """
        self._clock.set(_at_least(0, "epoch", epoch), self._place()[0])

    def __len__(self) -> int:
        return self._split().steps()

    def __iter__(self) -> Iterator[Any]:
        # Not a generator, since a pass must take its epoch when it starts.
        info = torch.utils.data.get_worker_info()
        worker, workers = (info.id, info.num_workers) if info else (0, 1)
        rank = self._place()[0]
        share = self._split().share(rank, worker, workers)
        shuffle = None
        if self._shuffle:
            epoch, repeat = self._clock.start_pass(rank, rank * workers + worker, info is not None)
            # The deal depends on the epoch alone, so no record is lost or doubled when ranks have
            # seeds of their own, or one of them has made an extra pass.
            mix = np.random.SeedSequence(self._seed, spawn_key=(epoch, repeat, rank, worker))
            shuffle = _sampling.Shuffle(np.random.default_rng(epoch), np.random.default_rng(mix))
        parser = Parser(self._features, self._is_sequence, Ragged)
        batches = self._files.batches(share, shuffle, parser, torch.get_num_threads())
        return map(_sent_by_pipe if info else _tensors, batches)

    def __getstate__(self) -> dict[str, Any]:
        # A spawned worker is in no process group. Any other pickle may be loaded on any rank.
        return self.__dict__ | {"_parent_place": self._place() if get_spawning_popen() else (0, 1)}

    def _place(self) -> tuple[int, int]:
        if self._given_place:
            return self._given_place
        if torch.distributed.is_available() and torch.distributed.is_initialized():
            return torch.distributed.get_rank(), torch.distributed.get_world_size()
        return self._parent_place

    def _split(self) -> Split:
        return Split(len(self._files), self._batch_size, self._drop_last, self._place()[1])


class _Clock:
    """The epoch, and how many passes it has had.

    Workers hold copies of a dataset, so both cross between processes in shared memory. Ranks that
    one parent started share that memory too, so each writer has a row of its own. A row carries the
    number of the `set` call that it belongs to.
    """

    ROWS = 1024

    def __init__(self) -> None:
        self.calls, self.epoch, self.is_persistent = 0, 0, False
        self.shared = torch.zeros((2, self.ROWS, 2), dtype=torch.int64).share_memory_()

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self.shared.share_memory_()

    def set(self, epoch: int, rank: int) -> None:
        self.calls, self.epoch = self.calls + 1, epoch
        self.shared.numpy()[0, rank % self.ROWS] = self.calls, epoch

    def start_pass(self, rank: int, reader: int, in_worker: bool) -> tuple[int, int]:
        epochs, passes = self.shared.numpy()
        # A new worker's copy is current, even if the parent has moved on while it started up.
        if self.is_persistent:
            latest = tuple(epochs[rank % self.ROWS].tolist())
            self.calls, self.epoch = max((self.calls, self.epoch), latest)
        self.is_persistent = in_worker
        calls, count = passes[reader % self.ROWS].tolist()
        repeat = count if calls == self.calls else 0
        passes[reader % self.ROWS] = self.calls, repeat + 1
        return self.epoch, repeat


def _at_least(least: int, name: str, value: int) -> int:
    if operator.index(value) < least:
        raise ValueError(f"{name} must be at least {least}, not {value}")
    return operator.index(value)


def _checked_place(rank: int | None, world_size: int | None) -> tuple[int, int] | None:
    if rank is None and world_size is None:
        return None
    if rank is None or world_size is None or not 0 <= rank < world_size:
        raise ValueError(f"expected 0 <= rank < world_size, not rank {rank} of {world_size}")
    return rank, world_size


def _whole_files(paths: Any) -> list[str]:
    parts = _sources.parts(paths)
    files = [os.path.abspath(file) for file, _, n in parts if isinstance(file, str) and n == 1]
    if len(files) < len(parts):
        raise TypeError("an ExampleDataset takes paths, since each worker opens the files itself")
    if not files:
        raise ValueError("an ExampleDataset needs at least one file")
    return files


def _tensors(value: Any) -> Any:
    """`value` with a tensor over the memory of each numeric array."""
    if isinstance(value, np.ndarray):
        return value if value.dtype.hasobject else torch.from_numpy(value)
    if isinstance(value, dict):
        return {name: _tensors(item) for name, item in value.items()}
    return Ragged(*map(_tensors, value)) if isinstance(value, Ragged) else (*map(_tensors, value),)


class _WorkerBatch(dict[str, Any]):
    """A dict that leaves its worker with the small tensors inline, and arrives as a plain dict.

    PyTorch makes a shared-memory file for each tensor and passes it over a new connection, which
    costs many times more than parsing a batch.
    """


def _sent_by_pipe(batch: Any) -> Any:
    batch = _tensors(batch)
    return _WorkerBatch(batch) if isinstance(batch, dict) else (*map(_WorkerBatch, batch),)


class _Inline:
    """Unpickles as a tensor."""

    def __init__(self, tensor: torch.Tensor) -> None:
        self.sent = array = tensor.numpy()
        self.dtype = array.dtype
        # Tokens and labels seldom need more than a quarter of their bytes.
        if array.dtype == np.int64 and array.size > _NARROW_FROM:
            # A negative number sets the top bit, and so keeps all 64.
            bits = np.bitwise_or.reduce(array.view(np.uint64), axis=None)
            self.sent = array.astype(np.min_scalar_type(bits))

    def __reduce__(self) -> tuple[Any, ...]:
        sent = self.sent
        return _from_bytes, (sent.tobytes(), sent.dtype.char, self.dtype.char, sent.shape)


def _from_bytes(data: bytes, sent: str, dtype: str, shape: tuple[int, ...]) -> torch.Tensor:
    return torch.from_numpy(np.ndarray(shape, sent, data).astype(dtype))


def _inlined(value: Any) -> Any:
    if type(value) is Ragged:
        return Ragged(*map(_inlined, value))
    # A `collate_fn` may have put anything into the batch.
    is_plain = (
        type(value) is torch.Tensor
        and value.dtype in (torch.int64, torch.float32)
        and value.is_cpu
        and value.layout is torch.strided
        and not (value.requires_grad or value.is_nested)
    )
    return _Inline(value) if is_plain and value.nbytes <= _PIPE_LIMIT else value


ForkingPickler.register(
    _WorkerBatch, lambda batch: (dict, ({name: _inlined(item) for name, item in batch.items()},))
)
