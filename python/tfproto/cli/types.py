"""Finds the message type that `--type` names, or that a file's content suggests."""

from __future__ import annotations

import contextlib
import functools
import os
from argparse import Namespace
from collections.abc import Iterable, Sequence

import tfproto
from tfproto import DecodeError, Message, _sniff, message_type
from tfproto._files import UnknownTypeError

EXAMPLES = ("tensorflow.Example", "tensorflow.SequenceExample")
# The types that records usually have. Where several fit, the first is right.
RECORD_TYPES = [
    *EXAMPLES,
    "tensorflow.Event",
    "tensorflow.TensorProto",
    "tensorflow.serving.PredictionLog",
    "tensorflow.serving.ExampleListWithContext",
]


class Types:
    """What the options say about types.

    Attributes:
        named: The class that `--type` names.
        own: The classes of `--schema` that are not TensorFlow's.
    """

    def __init__(self, options: Namespace) -> None:
        self.own = _own_types(options.schema, options.include) if options.schema else []
        self.named = _find(options.type, self.own) if options.type else None

    def of_records(
        self, path: str, samples: Sequence[bytes], format: _sniff.Format
    ) -> type[Message] | None:
        """The type of a file's records, or `None` if they seem to be no known messages."""
        if self.named:
            return self.named
        if self.own:
            return self.among_own(path, samples, format)
        if "tfevents" in os.path.basename(path):
            return message_type("tensorflow.Event")
        return next(iter(_fitting(map(message_type, RECORD_TYPES), samples, format)), None)

    def among_own(
        self, path: str, samples: Sequence[bytes], format: _sniff.Format
    ) -> type[Message]:
        found = self.own if len(self.own) == 1 else _fitting(self.own, samples, format)
        if len(found) == 1:
            return found[0]
        verdict = "could hold any of" if found else "does not seem to hold any of"
        raise UnknownTypeError(f"{path!r} {verdict} {_listed(found or self.own)}; pass its type")


def _fitting(
    types: Iterable[type[Message]], samples: Sequence[bytes], format: _sniff.Format
) -> list[type[Message]]:
    """The types that fit the most samples, and of those leave the fewest fields unknown.

    Half of the samples may be damaged. That is named when the records are read.
    """
    ranked: dict[tuple[int, int], list[type[Message]]] = {}
    for type in types:
        fits = [fit for sample in samples if (fit := _fit(sample, format, type))]
        if (misfits := len(samples) - len(fits)) <= sum(fit.known > 0 for fit in fits):
            ranked.setdefault((misfits, sum(fit.unknown for fit in fits)), []).append(type)
    return ranked[min(ranked)] if ranked else []


def _fit(sample: bytes, format: _sniff.Format, type: type[Message]) -> _sniff.Fit | None:
    try:
        message = _sniff.parse(sample, format, type)
    except DecodeError:
        return None
    fit = _sniff.Fit.of(message)
    fits = not message.serialized_size or (fit.is_natural and fit.known > fit.unknown)
    return fit if fits else None


def _own_types(files: list[str], include: list[str]) -> list[type[Message]]:
    if all(file.endswith(".proto") for file in files):
        schema = tfproto.Schema.compile(files, include)
    elif len(files) == 1:
        with open(files[0], "rb") as file:
            schema = tfproto.Schema.from_descriptor_set(file.read())
    else:
        raise ValueError("--schema takes .proto files, or else one descriptor set")
    names = [name for name in schema if name not in _bundled()]
    return [
        schema[name]
        for name in names
        if issubclass(schema[name], Message) and not name.startswith("google.protobuf.")
    ]


@functools.cache
def _bundled() -> tfproto.Schema:
    path = os.path.join(os.path.dirname(tfproto.__file__), "messages", "descriptors.binpb")
    with open(path, "rb") as file:
        return tfproto.Schema.from_descriptor_set(file.read())


def _find(name: str, own: list[type[Message]]) -> type[Message]:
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
        raise ValueError(f"--type {name} could be any of {_listed(found)}")

    import difflib

    short = {full.rpartition(".")[2].lower(): full for full in [*_bundled(), *by_name]}
    near = difflib.get_close_matches(name.rpartition(".")[2].lower(), short, 1)
    hint = f"did you mean {short[near[0]]}?" if near else "give your own types with --schema"
    raise ValueError(f"there is no message type {name!r}; {hint}")


def _listed(types: Sequence[type[Message]]) -> str:
    names = ", ".join(type.DESCRIPTOR.full_name for type in types[:20])
    return f"{names} and {len(types) - 20} more" if len(types) > 20 else names
