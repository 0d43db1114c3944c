"""What training frameworks do to a loader, which a dataset must know to stay correct.

Neither Accelerate nor Lightning tells a dataset that it is in charge, so each is recognised by its
frames on the call stack. A forked worker inherits those. Neither is imported.
"""

from __future__ import annotations

import sys
from types import FrameType
from typing import Any, NamedTuple, NoReturn

from tfproto._features import Ragged

_UNPREPARED = (
    "leave the loader out of accelerator.prepare(), and move each batch with "
    "accelerate.utils.send_to_device(batch, accelerator.device)"
)


class Driver(NamedTuple):
    """What the framework that starts a pass will do with it.

    Attributes:
        dispatched: How many batches Accelerate joins for one step and then cuts by rows, which it
            does even for one process. 0 if it does not.
        resumed_epoch: The epoch in which Lightning resumes. It often does not call
            `on_train_epoch_start` for that one.
        is_past_state: Whether that epoch comes after the one in the loader's saved state.
    """

    dispatched: int = 0
    resumed_epoch: int | None = None
    is_past_state: bool = False


def driver() -> Driver:
    loop = _lightning_loop("setup_data")
    if loop is None or not loop.restarting:
        return Driver(_dispatched_batches())
    begun, has_ended = (
        loop.epoch_progress.current.ready,
        loop.epoch_loop.batch_progress.is_last_batch,
    )
    return Driver(0, begun if has_ended else max(begun - 1, 0), has_ended)


def _caller(module: str, *names: str) -> FrameType | None:
    """The nearest frame from a module whose name ends so, in one of these classes or methods."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        is_named = frame.f_code.co_qualname.startswith(names)
        if is_named and frame.f_globals.get("__name__", "").endswith(module):
            break
        frame = frame.f_back
    return frame


def _in_accelerate(*names: str) -> bool:
    return _caller("accelerate.data_loader", *names) is not None


def is_under_accelerate() -> bool:
    return _in_accelerate("DataLoaderDispatcher.", "DataLoaderShard.")


def accelerate_starts_pass() -> bool:
    return _in_accelerate("DataLoaderDispatcher.__iter__", "DataLoaderShard.__iter__")


def _dispatched_batches() -> int:
    if (frame := _caller("accelerate.data_loader", "DataLoaderDispatcher.")) is None:
        return 0
    loader = frame.f_locals["self"]
    takes_one = any(getattr(loader, name, None) for name in ("split_batches", "submesh_tp"))
    return 1 if takes_one else _accelerate_processes()


def _accelerate_processes() -> int:
    return int(sys.modules["accelerate"].PartialState().num_processes)


def refuse_second_split(ranks: int) -> None:
    """Raises if Accelerate would split what is already one rank's share."""
    if (
        ranks > 1
        and _in_accelerate("DataLoaderDispatcher.", "IterableDatasetShard.")
        and _accelerate_processes() > 1
    ):
        raise ValueError(
            f"this ExampleDataset splits its records over {ranks} ranks, and Accelerate would "
            f"split one rank's share again and lose the rest: {_UNPREPARED}"
        )


def batches_used(saved: int, dispatched: int, workers: int) -> int:
    """Accelerate saves a loader's state when it has read all but one of the next step's batches."""
    if dispatched <= 1 or not saved:
        return saved
    if workers:
        raise ValueError(
            "Accelerate saved this state after reading ahead in workers, so resuming would lose "
            f"batches: use num_workers=0, or drop rank= and world_size=, {_UNPREPARED}"
        )
    return saved - saved % dispatched


class GuardedRagged(Ragged):
    """A `Ragged` for a loader that Accelerate rebuilds from slices of `values` and `row_splits`.

    A `collate_fn` that pads makes that harmless, and Accelerate also takes slices that it never
    hands out. So the error waits until a cut one is used.
    """

    __slots__ = ()

    def __new__(cls, values: Any, row_splits: Any) -> Any:
        is_sliced = _caller("accelerate.utils.operations", "slice_tensors") is not None
        if is_sliced and any(map(_is_cut, (values, row_splits))):
            return _CutRagged()
        return super().__new__(cls, values, row_splits)


def _is_cut(part: Any) -> bool:
    if hasattr(type(part), "untyped_storage"):
        return bool(part.nbytes < part.untyped_storage().nbytes())
    return isinstance(part, _CutRagged)


class _CutRagged:
    def _refuse(self, *_: object) -> NoReturn:
        raise ValueError(
            "Accelerate has cut a Ragged apart, since it slices every tensor by the batch's rows: "
            f"pad the feature in a collate_fn, or drop rank= and world_size=, {_UNPREPARED}"
        )

    __getitem__ = __iter__ = __len__ = _refuse
    values = row_splits = row_lengths = tolist = property(_refuse)


def restart_lightning_pass() -> None:
    """Starts Lightning's pass anew, if it started one before `on_train_epoch_start`.

    It does so for the first epoch of a run, resumed or not. Workers have then already read ahead in
    the old order. For every later epoch, it makes this same call after the hook.
    """
    loop = _lightning_loop("on_advance_start")
    # While Lightning asks for the loaders, there is no pass yet.
    if loop is None or _lightning_loop("setup_data") is not None:
        return
    is_resumed = loop.epoch_loop.restarting or getattr(loop, "is_resuming", False)
    if is_resumed or loop.trainer.current_epoch == 0:
        iter(loop._data_fetcher)


def _lightning_loop(method: str) -> Any:
    frame = _caller(".loops.fit_loop", f"_FitLoop.{method}")
    return frame.f_locals["self"] if frame else None
