"""Writes a file so that a failure leaves the old one whole."""

from __future__ import annotations

import contextlib
import os
import stat
from collections.abc import Iterator
from typing import BinaryIO


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Opens a new file that takes the place of `path` once the block ends without an error.

    An existing file's permissions carry over, and a symbolic link keeps pointing at the new file.
    A device or a pipe cannot be replaced, so it is written directly.
    """
    try:
        old_mode = os.stat(path).st_mode
    except FileNotFoundError:
        old_mode = None
    if old_mode is not None and not stat.S_ISREG(old_mode):
        with open(path, "wb") as stream:
            yield stream
        return

    target = os.path.realpath(path)
    temporary = os.path.join(os.path.dirname(target), f".tfproto-{os.urandom(8).hex()}.tmp")
    # Created with the old permissions, so a private file is never readable by others meanwhile.
    mode = 0o666 if old_mode is None else stat.S_IMODE(old_mode)
    try:
        stream = open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, mode))  # noqa: SIM115
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    try:
        with stream:
            if old_mode is not None:
                os.chmod(temporary, mode)  # The umask may have removed some bits.
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        os.replace(temporary, target)
    except BaseException:
        os.unlink(temporary)
        raise
