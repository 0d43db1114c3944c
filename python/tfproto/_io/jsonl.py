"""JSON Lines: each line is one record's ProtoJSON."""

from __future__ import annotations

import contextlib
import io
from collections.abc import Iterable, Iterator
from typing import Any

from tfproto._errors import DecodeError
from tfproto._io import signatures
from tfproto._io.detection import gunzipped
from tfproto._io.feeds import MAX_RECORD_SIZE, OnDamage
from tfproto._io.sources import Pieces
from tfproto._io.targets import Target, compressing
from tfproto._native import Message
from tfproto._native.formats import parse_json_line

# Lines are written in pieces of about this many bytes.
_PIECE = 256 << 10


def lines(stream: Any, name: str, is_gzip: bool) -> Iterator[tuple[int, bytes]]:
    """The lines that are not blank, as UTF-8, with their numbers."""
    with gunzipped(stream, name) if is_gzip else contextlib.nullcontext(stream) as plain:
        buffered = io.BufferedReader(Pieces(plain.read), 1 << 16)
        # The parser names the line of a byte that is not UTF-8.
        text = io.TextIOWrapper(buffered, signatures.encoding(buffered.peek(2)), "surrogateescape")
        try:
            for number, line in enumerate(iter(lambda: text.readline(MAX_RECORD_SIZE), ""), 1):
                if not line.isspace():
                    yield number, line.rstrip("\n").encode(errors="surrogateescape")
        except UnicodeError as error:
            raise DecodeError(f"{name!r}: {error}", kind="syntax", file=name) from None


def read(
    stream: Any, name: str, is_gzip: bool, type: type[Message], on_damage: OnDamage
) -> Iterator[Message]:
    """Damage to gzip is never passed over: only its last bytes show that earlier lines changed."""
    for record, (number, line) in enumerate(lines(stream, name, is_gzip)):
        try:
            message = parse_json_line(type, line, number)
        except DecodeError as error:
            error.reason, error.file, error.record = f"{name!r}: {error.reason}", name, record
            if on_damage is None:
                raise
            on_damage(error)
        else:
            yield message


class Writer:
    """Writes lines that have been printed."""

    def __init__(self, target: Target, is_gzip: bool) -> None:
        self._exits = contextlib.ExitStack()
        self._out = self._exits.enter_context(compressing(target, is_gzip))
        self.count = 0

    def write_all(self, items: Iterable[bytes], /) -> None:
        held = bytearray()
        try:
            for item in items:
                held += item
                self.count += 1
                if len(held) > _PIECE:
                    piece, held = held, bytearray()
                    self._out.write(piece)
        finally:
            self._out.write(held)

    def finish(self) -> None:
        self._exits.close()
