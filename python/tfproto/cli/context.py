"""Turns the options that every command has into the library's arguments."""

from __future__ import annotations

import errno
import io
import sys
from argparse import Namespace
from typing import Any, Self

from tfproto import DecodeError
from tfproto._io.inputs import entries
from tfproto._io.opened import Reading, own_types
from tfproto._io.sources import OpenStream, Source
from tfproto._wording import counted
from tfproto.cli import terminal
from tfproto.cli.types import find_type, load_schema

STANDARD = "-"


class Context:
    """A context manager, which ends by summing up the damage that was skipped."""

    def __init__(self, options: Namespace, *, has_bar: bool = True) -> None:
        storage_options = dict(options.storage_option)
        self.schema = options.schema and load_schema(
            options.schema, options.include, storage_options
        )
        own = own_types(self.schema)
        has_bar = has_bar and sys.stderr is not None and sys.stderr.isatty()
        self.reading = Reading(
            type=find_type(options.type, own) if options.type else None,
            own=own,
            format=options.format,
            round_floats=options.round_floats,
            on_damage=self._skip if options.skip_damaged else None,
            progress=terminal.Bar(options.files[0] if len(options.files) == 1 else "")
            if has_bar
            else None,
        )
        self.storage_options = storage_options
        self._faults, self._has_read_stdin = 0, False

    def inputs(self, names: list[str]) -> list[Any]:
        return [self._stdin() if name == STANDARD else name for name in names]

    def sources(self, names: list[str], *, wants_all: bool = False) -> list[Source]:
        return entries(
            self.inputs(names), self.storage_options, self.reading.format, wants_all=wants_all
        )

    def _stdin(self) -> Source:
        if sys.stdin is None:
            raise OSError(errno.EBADF, "standard input is closed")
        if self._has_read_stdin:
            raise ValueError("only one of the files can be standard input")
        self._has_read_stdin = True
        return OpenStream(io.FileIO(sys.stdin.fileno(), closefd=False), "<stdin>")

    def _skip(self, error: DecodeError) -> None:
        self._faults += 1
        terminal.complain(error, "skipped: ")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        terminal.Bar.take_down()
        if self._faults > 1:
            terminal.complain(ValueError(f"{counted(self._faults, 'fault')} were skipped in all"))
