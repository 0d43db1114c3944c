"""Turns a path, a URL or a stream into the target that it stands for."""

from __future__ import annotations

import contextlib
import errno
import io
import os
import re
import stat
import sys
from collections.abc import Iterator

from tfproto._io.paths import Locator, Path, StorageOptions
from tfproto._io.sources import LocalPath, Location
from tfproto._io.staging import LocalStaged, stage
from tfproto._io.targets import Destination, Direct, Stream, Target


def open_target(
    destination: Destination | Location, storage_options: StorageOptions = None
) -> Target:
    """A link keeps pointing at the new file."""
    if not isinstance(destination, str | os.PathLike | Location):
        if isinstance(destination, io.TextIOBase) or not hasattr(destination, "write"):
            raise TypeError(f"expected a path or a binary stream, not {type(destination).__name__}")
        return Stream(destination)
    location = locate(destination, storage_options)
    if not isinstance(location, LocalPath):
        # In a bucket, an object with a folder's name would hide what the folder holds.
        with contextlib.suppress(PermissionError):
            location.look()
        if location.kind == "folder":
            raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), location.name)
        return stage(location)
    *_, path = hops = list(_hops(location.address))
    for hop in hops:
        if (descriptor := _descriptor_named(hop)) is not None:
            return Direct(location.name, descriptor)
    try:
        old = os.stat(path)
    except FileNotFoundError:
        old = None
    if not location.basename or (old and not stat.S_ISREG(old.st_mode)):
        return Direct(location.name, os.open(location.address, os.O_WRONLY))
    target = LocalStaged(LocalPath(path if hops[1:] else location.name, path), old)
    target.name = location.name
    return target


def locate(path: Path | Location, storage_options: StorageOptions) -> Location:
    return path if isinstance(path, Location) else Locator(storage_options).locate(path)


def _hops(path: str) -> Iterator[str]:
    """A path, and each one that its links lead to."""
    for _ in range(64):
        yield path
        if not os.path.islink(path):
            return
        path = os.path.join(os.path.dirname(path), os.readlink(path))


def _descriptor_named(path: str) -> int | None:
    """A new descriptor for `/dev/fd/N`. Opening that anew would erase what its file holds."""
    folder, name = os.path.split(path)
    if not name.isdecimal():
        return None
    if not (found := re.fullmatch(r"/dev/fd|/proc/(\d+)(/task/\d+)?/fd", os.path.realpath(folder))):
        return None
    if found[1] and found[1] != os.readlink("/proc/self"):
        return os.open(path, os.O_WRONLY | os.O_APPEND)
    if printed := {"1": sys.stdout, "2": sys.stderr}.get(name):
        printed.flush()
    return os.dup(int(name))
