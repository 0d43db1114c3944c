"""Compares messages, or files of any format, by value."""

from __future__ import annotations

import builtins
import itertools
from collections.abc import Iterator, Mapping
from typing import Any

from tfproto._differences import Difference, between, one_sided
from tfproto._io.feeds import OnDamage
from tfproto._io.inputs import Inputs, entries, open_all
from tfproto._io.opened import Input, Logs, Reading, Records, Single
from tfproto._io.paths import StorageOptions
from tfproto._native import Message


def diff(
    old: Message | Inputs,
    new: Message | Inputs,
    type: builtins.type[Message] | None = None,
    *,
    schema: Mapping[str, Any] | None = None,
    format: str | None = None,
    round_floats: bool = False,
    on_damage: OnDamage = None,
    storage_options: StorageOptions = None,
) -> list[Difference]:
    """The differences between two messages of one type. There are none if they are equal.

    Given files in their place, it compares what those hold, and two SavedModels' folders with their
    variables and assets. The other arguments are for files, as in `convert`.
    """
    if isinstance(old, Message) != isinstance(new, Message):
        raise TypeError("diff takes two messages, or two files")
    if isinstance(old, Message) and isinstance(new, Message):
        if builtins.type(old) is not builtins.type(new):
            names = old.DESCRIPTOR.full_name, new.DESCRIPTOR.full_name
            raise TypeError(f"a {names[0]} cannot be compared with a {names[1]}")
        return list(between("", old, new))
    reading = Reading.checked(type, schema, format, round_floats=round_floats, on_damage=on_damage)
    return list(
        in_files(*(open_all(entries(one, storage_options, format), reading) for one in (old, new)))
    )


def in_files(old: Input, new: Input) -> Iterator[Difference]:
    if _holds(old) != _holds(new):
        raise ValueError(f"{old.name!r} holds {_holds(old)}, but {new.name!r} {_holds(new)}")
    if isinstance(old, Single) and isinstance(new, Single):
        yield from between("", old.message, new.message)
        if old.folder and new.folder:
            from tfproto import _variables

            yield from _variables.differences(old.folder, new.folder)
    elif isinstance(old, Records) and isinstance(new, Records):
        # An empty file has no type of its own, so other types are a difference and not an error.
        for number, (a, b) in enumerate(itertools.zip_longest(old.items(), new.items())):
            if a is None or b is None:
                yield one_sided(f"record[{number}]", a, b)
            elif a != b:
                yield from between(f"record[{number}]", a, b)


def _holds(input: Input) -> str:
    if isinstance(input, Logs):
        raise input.refusal()
    return f"a {input.message.DESCRIPTOR.full_name}" if isinstance(input, Single) else "records"
