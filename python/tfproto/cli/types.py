"""Finds the schema that `--schema` names, and the message type that `--type` names."""

from __future__ import annotations

import contextlib
import functools
import os

import tfproto
from tfproto import Message, message_type
from tfproto._io.guessing import type_names
from tfproto._io.paths import Locator, StorageOptions


def load_schema(files: list[str], include: list[str], options: StorageOptions) -> tfproto.Schema:
    if all(file.endswith(".proto") for file in files):
        return tfproto.Schema.compile(files, include)
    if len(files) > 1:
        raise ValueError("--schema takes .proto files, or else one descriptor set")
    return tfproto.Schema.from_descriptor_set(
        Locator(options).existing(files[0]).whole(None) or b""
    )


@functools.cache
def _bundled() -> tfproto.Schema:
    path = os.path.join(os.path.dirname(tfproto.__file__), "messages", "descriptors.binpb")
    with open(path, "rb") as file:
        return tfproto.Schema.from_descriptor_set(file.read())


def find_type(name: str, own: list[type[Message]]) -> type[Message]:
    """The type with a full name, or the only one whose full name ends so. A user's comes first."""
    by_name = {type.DESCRIPTOR.full_name: type for type in own}
    if name in by_name:
        return by_name[name]
    found = [by_name[full] for full in by_name if full.endswith(f".{name}")]
    for full in (name, f"tensorflow.{name}"):
        with contextlib.suppress(LookupError):
            found = found or [message_type(full)]
    found = found or [_bundled()[full] for full in _bundled() if full.endswith(f".{name}")]
    found = [type for type in found if issubclass(type, Message)]
    if len(found) == 1:
        return found[0]
    if found:
        raise ValueError(f"--type {name} could be any of {type_names(found)}")

    import difflib

    short = {full.rpartition(".")[2].lower(): full for full in [*_bundled(), *by_name]}
    near = difflib.get_close_matches(name.rpartition(".")[2].lower(), short, 1)
    hint = f"did you mean {short[near[0]]}?" if near else "give your own types with --schema"
    raise ValueError(f"there is no message type {name!r}; {hint}")
