"""Files that get their names only once they are whole, so that a failure leaves the old ones."""

from __future__ import annotations

import contextlib
import itertools
import os
import re
import stat
import sys
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from tfproto._io.sources import LocalPath, Location
from tfproto._io.targets import Target, write_descriptor
from tfproto._native.data import write_all

if sys.platform != "win32":
    import fcntl

if TYPE_CHECKING:
    from tfproto._io.urls import Url


class Staged(Target):
    """One or more hidden files beside `location`, which get their names all together."""

    def __init__(self, location: Location) -> None:
        super().__init__()
        self.name, self.location, self._folder = location.name, location, location.parent()
        # A name may have 255 bytes, and this leaves room for what is added to it.
        self._hidden = "." + os.fsencode(location.basename)[:200].decode(errors="ignore")
        self.files: list[Location] = []

    def next_file(self) -> None:
        """Ends the current file, and starts another."""
        self._end_file()
        self.files.append(self._folder.child(f"{self.files[0].basename}.{len(self.files)}"))
        self._begin_file()

    def commit(self) -> None:
        self._rename(self.location)

    def _rename(self, final: Location) -> None:
        self._end_file()
        self.files[0].move_to(final)
        self.files = []

    def commit_as(self, finals: Sequence[Location], obsolete: Sequence[Location]) -> None:
        """Names the files, and removes the `obsolete` ones. After a failure all is as it was."""
        self._end_file()
        token = os.urandom(4).hex()
        backups = [
            self._folder.child(f"{self._hidden}.{token}.{n}.old") for n in range(len(obsolete))
        ]
        # The first file goes last, since it is the claim on the others.
        moves = [
            *zip(obsolete, backups, strict=True),
            *list(zip(self.files, finals, strict=True))[::-1],
        ]
        with _termination_deferred():
            begun = 0
            try:
                for begun, (old, new) in enumerate(moves, 1):  # noqa: B007
                    old.move_to(new)
            except BaseException:
                for old, new in reversed(moves[:begun]):
                    with contextlib.suppress(Exception):
                        new.move_to(old)
                raise
            self.files = []
            for backup in backups:
                backup.remove()

    def is_backup(self, file: Location) -> bool:
        """Whether it is what a process that was killed in `commit_as` has left of an old file."""
        return bool(
            re.fullmatch(re.escape(self._hidden) + r"\.[0-9a-f]{8}\.\d+\.old", file.basename)
        )

    def keep_partial(self) -> str:
        """Keeps the file under a hidden name of its own, and gives that."""
        names = (f"{self._hidden}{f'.{n}' if n else ''}.partial" for n in itertools.count())
        partial = next(file for file in map(self._folder.child, names) if not file.look())
        self._rename(partial)
        return partial.name

    def discard(self) -> None:
        for file in reversed(self.files):
            with contextlib.suppress(Exception):
                file.remove()
        self.files = []

    def _begin_file(self) -> None:
        raise NotImplementedError

    def _end_file(self) -> None:
        raise NotImplementedError


class LocalStaged(Staged):
    """The first file is locked while it is written. So one that is not was left by a dead writer.

    The files get the permissions and the owner of `old`.
    """

    def __init__(self, location: LocalPath, old: os.stat_result | None) -> None:
        super().__init__(location)
        self.spool_folder, self._old = self._folder.address, old
        self._descriptor: int | None = None
        self._lock: int | None = None
        try:
            self._claim()
        except BaseException as error:
            self.discard()
            if isinstance(error, OSError):
                raise OSError(error.errno, error.strerror, self.name) from None
            raise

    def _claim(self) -> None:
        for slot in itertools.count():
            file = self._folder.child(f"{self._hidden}.tfproto-{slot}.tmp")
            was_there = _clear_if_dead(file.address)
            if self.files:
                if not was_there:
                    return
                continue
            try:
                self._descriptor = self._create(file)
            except FileExistsError:
                continue
            # Another writer may have taken it for dead before it was locked.
            if _lock(self._descriptor) is False or not _names(file.address, self._descriptor):
                os.close(self._descriptor)
                self._descriptor = None
                continue
            self.files = [file]
            # Windows cannot rename a file that is open.
            self._lock = None if sys.platform == "win32" else os.dup(self._descriptor)

    def _create(self, file: Location) -> int:
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
        # Until it has the old file's group, only its owner may open it.
        descriptor = os.open(file.address, flags, 0o600 if self._old else 0o666)
        if self._old:
            _take_over(descriptor, file.address, self._old)
        return descriptor

    def write(self, data: bytes, /) -> int:
        if self._descriptor is None:
            raise ValueError("the file is closed")
        return write_descriptor(self._descriptor, data)

    def _begin_file(self) -> None:
        self._descriptor = self._create(self.files[-1])

    def _end_file(self) -> None:
        if self._descriptor is not None:
            os.fsync(self._descriptor)
            descriptor, self._descriptor = self._descriptor, None
            os.close(descriptor)
        # Some network file systems lock only within one machine.
        if self._lock is not None and not _names(self.files[0].address, self._lock):
            self.files = []
            raise OSError(f"the unfinished file for {self.name!r} was removed by another process")

    def discard(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
        super().discard()
        if self._lock is not None:
            os.close(self._lock)
        self._descriptor = self._lock = None


class _RemoteStaged(Staged):
    def __init__(self, location: Url) -> None:
        super().__init__(location)
        self.files = [self._folder.child(f"{self._hidden}.tfproto-{os.urandom(8).hex()}.tmp")]
        self._stream: Any = None
        self._url = location
        if location.is_web:
            raise ValueError(f"{self.name!r} is a web address, which can only be read")
        self._begin_file()

    def write(self, data: bytes, /) -> int:
        with self._url.system():
            write_all(self._stream, bytes(data))
        return len(data)

    def _begin_file(self) -> None:
        file: Any = self.files[-1]
        with self._url.system(), file.system() as (system, path):
            self._stream = system.open(path, "wb")

    def _end_file(self) -> None:
        if self._stream is not None:
            with self._url.system():
                self._stream.close()
        self._stream = None

    def discard(self) -> None:
        with contextlib.suppress(Exception):
            # Closing one of fsspec's buffered files would upload it.
            if hasattr(self._stream, "forced"):
                self._stream.closed = True
                self._stream.discard()
            self._end_file()
        self._stream = None
        super().discard()


def stage(location: Any, like: Location | None = None) -> Staged:
    """Hidden files beside a location. Local ones get the permissions of the file `like`."""
    if isinstance(location, LocalPath):
        return LocalStaged(location, os.stat(like.address) if like else None)
    return _RemoteStaged(location)


@contextlib.contextmanager
def _termination_deferred() -> Iterator[None]:
    """SIGTERM ends the process only after the block, if it has no handler of its own."""
    import signal
    import threading

    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    arrived: list[int] = []
    signal.signal(signal.SIGTERM, lambda number, _: arrived.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        if arrived:
            signal.raise_signal(signal.SIGTERM)


def _take_over(descriptor: int, path: str, old: os.stat_result) -> None:
    mode, new = stat.S_IMODE(old.st_mode), os.fstat(descriptor)
    if sys.platform != "win32" and (new.st_uid, new.st_gid) != (old.st_uid, old.st_gid):
        for owner in (old.st_uid, -1):
            with contextlib.suppress(OSError):
                os.fchown(descriptor, owner, old.st_gid)
                break
        else:
            # Another group gets only what everyone had.
            mode &= ~0o070 | mode << 3
    os.chmod(descriptor if os.chmod in os.supports_fd else path, mode)


def _lock(descriptor: int) -> bool | None:
    """Whether the lock was had. `None` where there are no locks."""
    if sys.platform == "win32":
        return None
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError:
        return None
    return True


def _names(path: str, descriptor: int) -> bool:
    try:
        return os.path.samestat(os.lstat(path), os.fstat(descriptor))
    except FileNotFoundError:
        return False


def _clear_if_dead(path: str) -> bool:
    """Removes a dead writer's files, and says whether the path was there."""
    if not os.path.lexists(path):
        return False
    with contextlib.suppress(OSError), contextlib.ExitStack() as exits:
        flags = os.O_WRONLY | getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0)
        exits.callback(os.close, descriptor := os.open(path, flags))
        if _lock(descriptor) and _names(path, descriptor):
            others = itertools.takewhile(
                os.path.lexists, (f"{path}.{n}" for n in itertools.count(1))
            )
            for file in reversed([path, *others]):
                os.unlink(file)
    return True
