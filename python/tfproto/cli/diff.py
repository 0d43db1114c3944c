"""`tfproto diff`: compares two files by value."""

from __future__ import annotations

import itertools
import os
from argparse import Namespace
from collections.abc import Iterator

from tfproto import _variables
from tfproto.cli import terminal
from tfproto.cli.differences import brief, differences
from tfproto.cli.inputs import Records, Single, open_input
from tfproto.cli.sources import STANDARD
from tfproto.cli.types import Types


def run(options: Namespace) -> int:
    if options.old == options.new == STANDARD:
        raise ValueError("only one of the two files can be standard input")
    types = Types(options)
    with (
        open_input(options.old, options, types) as old,
        open_input(options.new, options, types) as new,
    ):
        if _holds(old) != _holds(new):
            raise ValueError(f"{old.name!r} holds {_holds(old)}, but {new.name!r} {_holds(new)}")
        status, lines = 0, _lines(old, new)
        if os.path.isdir(options.old) and os.path.isdir(options.new):
            beside = _variables.differences(options.old, options.new)
            lines = itertools.chain(lines, map(str, beside))
        for line in lines:
            status = 1
            terminal.say(f"{old.name} and {new.name} differ" if options.brief else line)
            if options.brief:
                break
        return status


def _holds(input: Single | Records) -> str:
    return f"a {input.message.DESCRIPTOR.full_name}" if isinstance(input, Single) else "records"


def _lines(old: Single | Records, new: Single | Records) -> Iterator[str]:
    if isinstance(old, Single) and isinstance(new, Single):
        yield from differences("", old.message, new.message)
    elif isinstance(old, Records) and isinstance(new, Records):
        # An empty file has no type of its own, so other types are a difference and not an error.
        pairs = itertools.zip_longest(old.items(watched=False), new.items(watched=False))
        for number, (a, b) in enumerate(pairs):
            if a is None or b is None:
                sign, only = ("+", b) if a is None else ("-", a)
                yield f"{sign} record[{number}]: {brief(only)}"
            elif a != b:
                yield from differences(f"record[{number}]", a, b)
