"""Verifies and compares what a SavedModel's folder holds beside its message."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import itertools
from collections.abc import Callable, Iterator
from typing import Literal

from tfproto import _bundle, _restoring
from tfproto._differences import Difference
from tfproto._errors import DecodeError
from tfproto._io.paths import look
from tfproto._io.sources import PIECE, Location
from tfproto._restoring import OBJECT_GRAPH
from tfproto.messages import DataType, SavedModel, TrackableObjectGraph

ASSET_FOLDERS = ("assets", "assets.extra")


def _files_in(folder: Location, prefix: str) -> dict[str, Location]:
    """The files at any depth, by their paths from `folder`, after `prefix`."""
    found: dict[str, Location] = {}
    for child in folder.children():
        key = prefix + child.basename
        found |= _files_in(child, f"{key}/") if child.kind == "folder" else {key: child}
    return found


def verify(folder: Location, model: SavedModel) -> None:
    """Reads every variable of `model`, which is in `folder`. Raises `DecodeError` for damage."""
    checkpoint, needed = _Checkpoint(folder), _restoring.restored_keys(model)
    if not checkpoint.exists and (needed or _restoring.has_variable_objects(model)):
        raise _damage(checkpoint.index, "the model has variables, but this file is missing")
    if missing := needed - checkpoint.tensors.keys():
        raise _damage(checkpoint.index, f"tensor {min(missing)!r}: missing, but the model needs it")
    for key in checkpoint.tensors:
        checkpoint.read(key, lambda piece: None)


def differences(old: Location, new: Location) -> Iterator[Difference]:
    """The variables and assets that differ between two folders, bit for bit.

    A damaged variable has no value to compare, and raises `DecodeError`.
    """
    before, after = _Checkpoint(old), _Checkpoint(new)
    names, is_same = before.names() | after.names(), True
    for key in sorted(before.tensors | after.tensors, key=lambda key: (key == OBJECT_GRAPH, key)):
        # The object graph lists the variables, so it is news only when they are all the same.
        if key == OBJECT_GRAPH and not is_same:
            break
        if change := _change(before.identity(key), after.identity(key)):
            is_same = False
            name = names.get(key, key)
            path = f"variable {name!r}" + f" (key {key!r})" * (key != name)
            yield Difference(change, path, None, None, change)
    had, has = _assets(old), _assets(new)
    for key in sorted(had | has):
        if change := _change(had.get(key), has.get(key)):
            yield Difference(change, f"asset {key!r}", None, None, change)


def _change(old: object, new: object) -> Literal["added", "removed", "changed"] | None:
    if old == new:
        return None
    return "added" if old is None else "removed" if new is None else "changed"


def _assets(folder: Location) -> dict[str, bytes]:
    """A digest of each asset."""
    found = {}
    for top in folder.children():
        if top.basename not in ASSET_FOLDERS or top.kind != "folder":
            continue
        for key, asset in _files_in(top, f"{top.basename}/").items():
            with asset.open() as file:
                found[key] = hashlib.file_digest(file, "sha256").digest()
    return found


def _damage(file: str, reason: str) -> DecodeError:
    return DecodeError(f"{file!r}: {reason}", kind="corrupt", file=file)


@contextlib.contextmanager
def _blaming(file: str, key: str | None = None) -> Iterator[None]:
    try:
        yield
    except DecodeError as error:
        raise _damage(file, str(error) if key is None else f"tensor {key!r}: {error}") from None


class _Checkpoint:
    """A model's variables. With no index, it has no tensors."""

    def __init__(self, folder: Location) -> None:
        inner = folder.child("variables")
        self._file = functools.cache(lambda suffix: inner.child(f"variables{suffix}"))
        self.index, self.exists = self._file(".index").name, bool(look(self._file(".index")))
        self.tensors: dict[str, _bundle.Tensor] = {}
        if self.exists:
            with _blaming(self.index):
                self.tensors = _bundle.tensors(self._file(".index").whole(None) or b"")

    def read(self, key: str, take: Callable[[bytes], object]) -> None:
        """Gives `take` a tensor's stored bytes in pieces. They are sound if this returns."""
        for part in self.tensors[key].parts:
            file, start = self._file(part.suffix), part.entry.offset
            with _blaming(self.index, key):
                check, end = part.check(), start + part.entry.size
            with _blaming(file.name, key):
                if not look(file):
                    raise DecodeError("the file is missing")
                if (size := file.size()) < end:
                    raise DecodeError(f"it ends at byte {end:,}, but the file has only {size:,}")
                while start < end and (piece := file.read_at(start, min(PIECE, end - start))):
                    check.update(piece)
                    take(piece)
                    start += len(piece)
                check.finish()

    def identity(self, key: str) -> object:
        """A small value that only equal tensors share. `None` if there is no such tensor."""
        if (tensor := self.tensors.get(key)) is None:
            return None
        digest = hashlib.sha256()
        self.read(key, digest.update)
        layout = None if _reads_as_whole(tensor) else [part[:2] for part in tensor.parts]
        return tensor.dtype, tensor.shape, layout, digest.digest()

    def names(self) -> dict[str, str]:
        """The variables' own names by their keys, which TensorFlow 2 makes from attribute paths."""
        tensor = self.tensors.get(OBJECT_GRAPH)
        if tensor is None or (tensor.dtype, tensor.shape) != (DataType.DT_STRING, ()):
            return {}
        stored = bytearray()
        self.read(OBJECT_GRAPH, stored.extend)
        # The one string follows a varint and a four-byte checksum.
        start = len(list(itertools.takewhile(lambda byte: byte > 127, stored))) + 5
        with _blaming(self.index, OBJECT_GRAPH):
            graph = TrackableObjectGraph.parse_from(bytes(stored[start:]))
        values = (value for node in graph.nodes for value in node.attributes)
        return {value.checkpoint_key: value.full_name for value in values if value.full_name}


def _reads_as_whole(tensor: _bundle.Tensor) -> bool:
    """Whether the parts, end to end, are the bytes of the tensor stored whole."""
    if [part.shape for part in tensor.parts] == [tensor.shape]:
        return True
    if tensor.dtype in (DataType.DT_STRING, DataType.DT_VARIANT) or not tensor.shape:
        return False
    row = 0
    for part in tensor.parts:
        if part.start[0] != row or part.shape[1:] != tensor.shape[1:]:
            return False
        row += part.shape[0]
    return row == tensor.shape[0]
