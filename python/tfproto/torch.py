"""Batches of `Example`s as tensors, for PyTorch's `DataLoader`."""

from __future__ import annotations

import hashlib
import operator
import os
from collections.abc import Iterable, Iterator, Mapping
from multiprocessing.context import get_spawning_popen
from multiprocessing.reduction import ForkingPickler
from typing import TYPE_CHECKING, Any

import numpy as np

from tfproto import _frameworks, _sampling, examples
from tfproto._extras import require
from tfproto._features import Ragged, Spec, flatten
from tfproto._io import feeds
from tfproto._io.feeds import Framing, OnDamage
from tfproto._io.paths import StorageOptions
from tfproto._io.sources import Location
from tfproto._native.data import Parser
from tfproto._passes import Clock, Pass, Plan, Position
from tfproto._shares import Split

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
        paths: A path, a URL, a glob, a folder, `name@N`, or a list of those.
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
        on_damage: With it, the files are first read once. It is called with each `DecodeError`,
            and every pass leaves out those records.
        storage_options: For the file system of a URL.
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
        on_damage: OnDamage = None,
        storage_options: StorageOptions = None,
    ) -> None:
        self._batch_size = _at_least(1, "batch_size", batch_size)
        self._seed = _at_least(0, "seed", seed)
        self._shuffle, self._drop_last = shuffle, drop_last
        self._given_place = _checked_place(rank, world_size)
        self._parent_place = (0, 1)
        self._parent_driver: _frameworks.Driver | None = None
        sources = _whole_files(paths, framing, storage_options)
        self._buffer_size = buffer_size = _at_least(1, "buffer_size", buffer_size)
        if spec is None and sequence is None:
            given: Any = sources
            found = examples.survey(given, framing=framing, on_damage=feeds.unreported(on_damage))
            spec, sequence = found.spec(), found.sequence_spec() or None
        self._features, self._is_sequence = flatten(spec, sequence), sequence is not None
        parser = Parser(self._features, self._is_sequence, Ragged)
        files = _sampling.searched(sources, framing, parser, on_damage)
        self._files = _sampling.open_files(files, framing, sequential, buffer_size)
        self._records, self._names = len(self._files), _digest_of_names(sources)
        self._clock = Clock()
        # The latest pass in this process, and a loaded one that has not started.
        self._position: Position | None = None
        self._loaded: Position | None = None
        # Whether the user has called `set_epoch` since Accelerate last did.
        self._is_chosen = False
        # Whether Accelerate drives the latest pass, which it keeps ahead of the training loop.
        self._is_read_ahead = False

    def set_epoch(self, epoch: int) -> None:
        """Deal the records out anew, and make the next order depend only on the seed and `epoch`.

        Call it on every rank or on none, before the pass starts.
        """
        epoch, (rank, ranks) = _at_least(0, "epoch", epoch), self._place()
        _frameworks.refuse_second_split(ranks)
        # Accelerate passes on its own count of passes, which starts at 0 again in a resumed run.
        was_chosen, self._is_chosen = self._is_chosen, not _frameworks.accelerate_starts_pass()
        if (was_chosen or self._loaded) and not self._is_chosen:
            return
        is_first = epoch == self._clock.epoch == 0
        self._clock.set(epoch, rank)
        self._position = None
        if self._loaded and self._loaded.epoch != epoch:
            self._loaded = None
        if not is_first:
            _frameworks.restart_lightning_pass()

    def state_dict(self) -> dict[str, Any]:
        """The place after the last batch that this process read, as a few numbers and strings.

        Workers read ahead in their own processes. With them, use torchdata's `StatefulDataLoader`,
        which calls this in each.
        """
        (workers, worker), rank = _worker(), self._place()[0]
        if not (workers or self._loaded) and self._clock.is_read_by_workers(rank):
            raise RuntimeError(
                "only the DataLoader's workers know how far they have read: use torchdata's "
                "StatefulDataLoader, and save the loader's state_dict()"
            )
        at = self._loaded or self._position
        # A worker that has ended stays so, since the others may not have.
        if at is None or (at.is_over and not workers):
            at = self._clock.next_pass(rank, workers, worker)
        elif at is self._position and self._is_read_ahead and not _frameworks.is_under_accelerate():
            raise RuntimeError(
                "Accelerate has read ahead of the training loop: set use_stateful_dataloader=True "
                "in its DataLoaderConfiguration, and save the loader's state_dict()"
            )
        return self._plan().state(at)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Make the next pass go on from `state`.

        Raises:
            ValueError: The state is from other files, other settings, or another number of ranks
                or workers.
        """
        self._loaded = self._plan().position(state, *_worker())

    def __len__(self) -> int:
        return self._split().steps()

    def __iter__(self) -> Iterator[Any]:
        # Not a generator, since a pass must take its epoch when it starts.
        (workers, worker), (rank, ranks) = _worker(), self._place()
        _frameworks.refuse_second_split(ranks)
        at, self._loaded = self._loaded, None
        if at and at.workers != workers:
            raise ValueError(
                "a state that is loaded into the dataset cannot be split over workers: use "
                "torchdata's StatefulDataLoader, and load the loader's own state"
            )
        at = at or self._clock.next_pass(rank, workers, worker, self._driver().resumed_epoch)
        return Pass(self._plan(), at, self._start)

    def __getstate__(self) -> dict[str, Any]:
        # A spawned worker is in no process group, and has none of its parent's stack. Any other
        # pickle may be loaded on any rank.
        if not get_spawning_popen():
            return self.__dict__ | {"_parent_place": (0, 1), "_parent_driver": None}
        place = self._place()
        _frameworks.refuse_second_split(place[1])
        return self.__dict__ | {"_parent_place": place, "_parent_driver": self._driver()}

    def _start(self, at: Position) -> Iterator[Any]:
        rank, dispatched = self._place()[0], self._driver().dispatched
        at.batches = _frameworks.batches_used(at.batches, dispatched, at.workers)
        share = self._split().share(rank, at.worker, max(at.workers, 1))
        self._clock.start(at, rank)
        self._position, self._is_read_ahead = at, _frameworks.is_under_accelerate()
        shuffle = None
        if self._shuffle:
            # The deal depends on the epoch alone, so no record is lost or doubled when ranks have
            # seeds of their own, or one of them has made an extra pass.
            shuffle = _sampling.Shuffle(
                deal=np.random.default_rng(at.epoch),
                order=_generator(self._seed, at.epoch, rank),
                mix=_generator(self._seed, at.epoch, at.repeat, rank, at.worker),
                is_repeat=at.repeat > 0,
            )
        parser = Parser(self._features, self._is_sequence, Ragged)
        batches = self._files.batches(share, at.batches, shuffle, parser, torch.get_num_threads())
        ragged = _frameworks.GuardedRagged if dispatched else Ragged
        tensors = (_tensors(batch, ragged) for batch in batches)
        return map(_sent_by_pipe, tensors) if at.workers else tensors

    def _driver(self) -> _frameworks.Driver:
        return self._parent_driver or _frameworks.driver()

    def _plan(self) -> Plan:
        rank, ranks = self._place()
        is_sequential = isinstance(self._files, _sampling.Sequential)
        settings: dict[str, int | str] = {
            "records": self._records,
            "files": self._names,
            "batch_size": self._batch_size,
            "shuffle": bool(self._shuffle),
            "drop_last": bool(self._drop_last),
            "world_size": int(ranks),
            "sequential": is_sequential,
            "buffer_size": self._buffer_size if is_sequential and self._shuffle else 0,
        }
        return Plan(settings, int(rank), self._seed, self._driver().is_past_state)

    def _place(self) -> tuple[int, int]:
        if self._given_place:
            return self._given_place
        if torch.distributed.is_available() and torch.distributed.is_initialized():
            return torch.distributed.get_rank(), torch.distributed.get_world_size()
        return self._parent_place

    def _split(self) -> Split:
        return Split(self._records, self._batch_size, self._drop_last, self._place()[1])


def _worker() -> tuple[int, int]:
    """How many workers the loader has, and which this is. Outside a worker, both are 0."""
    info = torch.utils.data.get_worker_info()
    return (info.num_workers, info.id) if info else (0, 0)


def _generator(seed: int, *key: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))


def _digest_of_names(files: list[Location]) -> str:
    """Folders are left out, since a resumed run may have the files mounted elsewhere."""
    names = "/".join(file.basename for file in files)
    return hashlib.sha256(os.fsencode(names)).hexdigest()[:16]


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


def _whole_files(paths: Any, framing: Framing, storage_options: StorageOptions) -> list[Location]:
    parts = feeds.all_parts(paths, framing, storage_options)
    files = [file for file, _, shares in parts if isinstance(file, Location) and shares == 1]
    if len(files) < len(parts):
        raise TypeError("an ExampleDataset takes paths, since each worker opens the files itself")
    if not files:
        raise ValueError("an ExampleDataset needs at least one file")
    return files


def _tensors(value: Any, ragged: type[Ragged]) -> Any:
    """`value` with a tensor over the memory of each numeric array."""
    if isinstance(value, np.ndarray):
        return value if value.dtype.hasobject else torch.from_numpy(value)
    if isinstance(value, dict):
        return {name: _tensors(item, ragged) for name, item in value.items()}
    parts = [_tensors(part, ragged) for part in value]
    return ragged(*parts) if isinstance(value, Ragged) else tuple(parts)


class _WorkerBatch(dict[str, Any]):
    """A dict that leaves its worker with the small tensors inline, and arrives as a plain dict.

    PyTorch makes a shared-memory file for each tensor and passes it over a new connection, which
    costs many times more than parsing a batch.
    """


def _sent_by_pipe(batch: Any) -> Any:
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
    if type(value) in (Ragged, _frameworks.GuardedRagged):
        return type(value)(*map(_inlined, value))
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
