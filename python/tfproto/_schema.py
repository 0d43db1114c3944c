"""Users' own message types."""

from __future__ import annotations

import errno
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, final

from tfproto._errors import SchemaError
from tfproto._native.formats import SchemaTypes

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

Path = str | os.PathLike[str]


@final
class Schema(Mapping[str, Any]):
    """The message and enum classes of some .proto files, by full name.

    Schemas with the same content are equal and have the same classes. A TensorFlow file that a
    schema imports gives the bundled classes. The values are typed as `Any`, since a type checker
    cannot know their fields.
    """

    __slots__ = ("_types",)

    def __init__(self, types: SchemaTypes) -> None:
        if not isinstance(types, SchemaTypes):
            raise TypeError("use Schema.compile or Schema.from_descriptor_set")
        self._types = types

    @classmethod
    def from_descriptor_set(cls, data: ReadableBuffer) -> Schema:
        """Reads a serialized `FileDescriptorSet`, as `protoc --descriptor_set_out` writes it."""
        return cls(SchemaTypes.from_descriptor_set(bytes(memoryview(data))))

    @classmethod
    def compile(cls, files: Path | Iterable[Path], include: Path | Iterable[Path] = ()) -> Schema:
        """Compiles .proto files, each given by its path or by its name below an `include` folder.

        Imports are looked for in `include` (by default the current folder), then beside a file
        that lies outside those folders, and then among the bundled files.
        """
        folders = [os.path.abspath(folder) for folder in _listed(include) or ["."]]
        names = [_import_name(file, folders) for file in _listed(files)]
        if not names:
            raise ValueError("no .proto file was given")
        try:
            return cls(SchemaTypes.compile(names, folders))
        except SchemaError as error:
            if error.kind == "missing_import":
                error.reason += f" in {folders}"
                error.hint = "add its folder to those to include"
            raise

    @property
    def descriptor_set(self) -> bytes:
        """The serialized `FileDescriptorSet`, imports included, without services or options."""
        return self._types.descriptor_set()

    def __getitem__(self, full_name: str) -> Any:
        if not isinstance(full_name, str):
            raise KeyError(full_name)
        return self._types.find(full_name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._types.names())

    def __len__(self) -> int:
        return len(self._types.names())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Schema) and self.descriptor_set == other.descriptor_set

    def __hash__(self) -> int:
        return hash(self.descriptor_set)

    def __reduce__(self) -> tuple[object, tuple[bytes]]:
        return Schema.from_descriptor_set, (self.descriptor_set,)

    def __repr__(self) -> str:
        return f"<Schema of {len(self)} types>"


def _listed(paths: Path | Iterable[Path]) -> list[str]:
    if isinstance(paths, str | os.PathLike):
        paths = [paths]
    return [os.fspath(path) for path in paths]


def _import_name(file: str, folders: list[str]) -> str:
    """The name by which `file` would be imported. Adds its folder if none of `folders` holds it."""

    def lookup(name: str) -> str | None:
        return next(filter(os.path.isfile, (os.path.join(f, name) for f in folders)), None)

    path = os.path.abspath(file if os.path.isfile(file) else lookup(file) or file)
    if not os.path.isfile(path):
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), file)
    if not any(path.startswith(os.path.join(folder, "")) for folder in folders):
        folders.append(os.path.dirname(path))
    folder = next(folder for folder in folders if path.startswith(os.path.join(folder, "")))
    name = os.path.relpath(path, folder)
    if (first := lookup(name)) != path:
        raise SchemaError(f"{file!r} is hidden by {first!r}, which has the same import name")
    return name.replace(os.sep, "/")
