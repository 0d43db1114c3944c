"""Reads every byte of some files, and says which are sound."""

from __future__ import annotations

import builtins
import contextlib
import re
from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple

from tfproto._errors import DecodeError
from tfproto._io.detection import NOT_UNDERSTOOD
from tfproto._io.evidence import EXAMPLES
from tfproto._io.feeds import OnDamage
from tfproto._io.inputs import Inputs, entries, open_one
from tfproto._io.opened import Logs, Progress, Reading, Records, Single
from tfproto._io.paths import StorageOptions
from tfproto._io.sources import Source
from tfproto._native import Message, tensors
from tfproto._wording import counted
from tfproto.messages import NodeDef, SavedModel, TensorProto


class Verdict(NamedTuple):
    """What `check` found of one file.

    Attributes:
        status: `"ok"` if it is understood and sound, `"bad"` if it is understood and damaged, and
            else `"unknown"`.
        summary: What an `"ok"` file holds.
        error: Why any other is not.
    """

    name: str
    status: Literal["ok", "bad", "unknown"]
    summary: str | None = None
    error: DecodeError | None = None


Verdict.__module__ = "tfproto"


def check(
    inputs: Inputs,
    type: builtins.type[Message] | None = None,
    *,
    schema: Mapping[str, Any] | None = None,
    format: str | None = None,
    on_damage: OnDamage = None,
    progress: Progress = None,
    storage_options: StorageOptions = None,
) -> list[Verdict]:
    """Validates files, and gives a verdict on each. One that cannot be read raises `OSError`.

    It covers checksums, compression, every message's encoding, required fields, tensors' sizes and
    a SavedModel's variables. With `on_damage` it goes on after damage, and so finds all of it.
    """
    reading = Reading.checked(type, schema, format, on_damage=on_damage, progress=progress)
    sources = entries(inputs, storage_options, format, wants_all=True)
    return [verdict for source in sources for verdict in verdicts(source, reading)]


def verdicts(source: Source, reading: Reading) -> Iterator[Verdict]:
    """One, or else one for each log in a folder."""
    name, report, damage = source.name, reading.on_damage, _Tally()

    def on_damage(error: DecodeError) -> None:
        damage.first, damage.count = damage.first or error, damage.count + 1
        if report:
            report(error)

    try:
        opened = open_one(source, reading._replace(on_damage=report and on_damage))
        if isinstance(opened, Logs):
            yield from (one for log in opened.files for one in verdicts(log, reading))
            return
        name = opened.name
        summary = _single(opened) if isinstance(opened, Single) else _records(opened)
    except DecodeError as error:
        yield Verdict(name, "unknown" if error.kind in NOT_UNDERSTOOD else "bad", None, error)
        return
    if damage.first:
        reason = f"{name!r}: {counted(damage.count, 'fault')}, beside {summary}"
        yield Verdict(name, "bad", None, DecodeError(reason, kind=damage.first.kind, file=name))
    else:
        yield Verdict(name, "ok", summary)


class _Tally:
    first: DecodeError | None = None
    count = 0


def _single(input: Single) -> str:
    if error := _fault(input.message):
        error.reason, error.file = f"{input.name!r}: {error.reason}", input.name
        raise error
    if input.folder and isinstance(input.message, SavedModel):
        from tfproto import _variables

        _variables.verify(input.folder, input.message)
    return input.message.DESCRIPTOR.full_name


def _records(input: Records) -> str:
    if input.files[0].found.format == "parquet":
        from tfproto._io import parquet

        batches = parquet.batches(
            source := input.files[0].source, input.reading.watch(source.size())
        )
        return f"{counted(sum(batch.num_rows for batch in batches), 'row')} of Parquet"
    # Parsing has checked all that there is to check in an Example.
    looks_inside = input.type is not None and input.type_name not in EXAMPLES
    count = 0
    with _doubting_a_guess(input):
        for count, item in enumerate(input.items(), 1):
            if looks_inside and (error := _fault(item)):
                error.reason = f"{input.name!r}, record {count - 1}: {error.reason}"
                error.file, error.record = input.name, count - 1
                raise error
    rest = ", and one that is not yet whole" if input.is_unfinished else ""
    return f"{counted(count, 'record')} of {input.type_name}{rest}"


@contextlib.contextmanager
def _doubting_a_guess(input: Records) -> Iterator[None]:
    """A whole record with nothing of the guessed type, such as a header, is no sign of damage."""
    try:
        yield
    except DecodeError as error:
        if error.kind == "invalid" and input.type and not input.reading.type:
            field = re.split(r"[.[]", error.path or "")[0]
            if field not in input.type.DESCRIPTOR.fields_by_name:
                error.kind = "wrong_type"
        raise


def _fault(message: Message) -> DecodeError | None:
    """What is wrong with a message that parses."""
    if not message.is_initialized():
        path = message.find_initialization_errors()[0]
        return DecodeError(f"the required field {path} is not set", kind="missing_field", path=path)
    if not (error := _tensor_fault(message)):
        return None
    for node in message.find_all(NodeDef):
        if found := _tensor_fault(node):
            found.reason = f"node {node.name!r}: {found.reason}"
            return found
    return error


def _tensor_fault(message: Message) -> DecodeError | None:
    for tensor in message.find_all(TensorProto):
        try:
            with contextlib.suppress(TypeError):  # Resources and variants have no array form.
                tensors.check(tensor)
        except DecodeError as error:
            return error
    return None
