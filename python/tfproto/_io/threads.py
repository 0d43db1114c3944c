"""Threads that wait for servers."""

from __future__ import annotations

import contextlib
import functools
import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Generic, TypeVar

T = TypeVar("T")

# How many requests can be under way at once.
REQUESTS = 16

_LOCKS: dict[int, threading.RLock] = {}


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """A forked child has none of its parent's threads, and so needs its own."""
    return ThreadPoolExecutor(REQUESTS, "tfproto")


def one_at_a_time() -> threading.RLock:
    """A lock for this process. A forked child may find its parent's taken."""
    return _LOCKS.setdefault(os.getpid(), threading.RLock())


class Request(Generic[T]):
    """Work that has been started on a thread, and is cancelled if this is dropped.

    Whoever asks for the result does the work itself after a fork, and once Python has begun to
    exit. It also does if the work had failed earlier, since the server may have come back.
    """

    _future: Future[T] | None = None

    def __init__(self, work: Callable[[], T]) -> None:
        self._work, self._process = work, os.getpid()
        with contextlib.suppress(RuntimeError):
            self._future = _pool(self._process).submit(work)

    def result(self) -> T:
        future = self._future if self._process == os.getpid() else None
        if future is None or (future.done() and future.exception()):
            return self._work()
        return future.result()

    def has_succeeded(self) -> bool:
        """Waits for the thread."""
        return bool(self._future and self._process == os.getpid() and not self._future.exception())

    def __del__(self) -> None:
        if self._future and self._process == os.getpid():
            self._future.cancel()


def each(function: Callable[[Any], T], items: Iterable[Any]) -> list[T]:
    """Applies a function that waits for a server to many items at once."""
    return [
        request.result() for request in [Request(functools.partial(function, i)) for i in items]
    ]
