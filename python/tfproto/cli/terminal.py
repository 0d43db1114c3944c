"""Everything that the command prints goes through here, so a file cannot act on a terminal."""

from __future__ import annotations

import contextlib
import os
import re
import sys
import time
from collections.abc import Iterable, Sequence
from typing import Any

from tfproto import DecodeError, Error
from tfproto._io.signatures import FORMATS

# Control characters, the marks that reorder or break a line, and halves of surrogate pairs.
_UNSAFE = "\x00-\x09\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff"
_UNSAFE_IN_TEXT, _UNSAFE_IN_LINE = f"[{_UNSAFE}]", f"[\n{_UNSAFE}]"
_PLAIN = b"\n" + bytes(range(0x20, 0x7F))

# The library's hints are for a programmer, and these say the same to someone at a shell.
_HINTS = {
    "inexact": "convert the column, or add --round-floats",
    "late_feature_lists": "add --type SequenceExample",
    "no_format": f"add --to and one of {', '.join(FORMATS)}",
    "too_large": "if it holds records, use --from tfrecord or --from delimited",
    "unknown_field": "use a binary format, or drop such fields with --discard-unknown",
    "unknown_type": "name the type with --type",
}

# A bar appears after this many seconds.
PROGRESS_DELAY = 0.5
# One long name does not widen its column past this.
MAX_WIDTH = 80


def _escape(found: re.Match[str]) -> str:
    """A form that the text format and JSON both read back."""
    return f"\\u{ord(found[0]):04x}"


def one_line(text: str) -> str:
    return text if text.isprintable() else re.sub(_UNSAFE_IN_LINE, _escape, text)


def write(text: str) -> None:
    """Writes whole lines as UTF-8, which is what the text format and JSON are in any locale."""
    Bar.take_down()
    data = text.encode(errors="backslashreplace")
    if data.translate(None, _PLAIN):
        data = re.sub(_UNSAFE_IN_TEXT, _escape, text).encode()
    rest = memoryview(data)
    while rest:  # Under `python -u`, one write may take only a part.
        rest = rest[sys.stdout.buffer.write(rest) :]
    if sys.stdout.line_buffering:
        sys.stdout.flush()


def write_all(texts: Iterable[str]) -> None:
    """Writes many short texts in few calls. Those before an error are written too."""
    held: list[str] = []
    size = 0
    try:
        for text in texts:
            held.append(text)
            if (size := size + len(text)) > 1 << 16:
                whole, held, size = "".join(held), [], 0
                write(whole)
    finally:
        write("".join(held))


def say(line: str = "") -> None:
    write(f"{one_line(line)}\n")


def explain(error: BaseException) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, Error):
        hint = error.hint and _HINTS.get(error.kind, error.hint)
        if isinstance(error, DecodeError) and error.kind == "wrong_format" and error.found:
            hint = f"use --from {error.found.format}"
        return f"{error.reason}; {hint}" if hint else error.reason
    return str(error) or ("out of memory" if isinstance(error, MemoryError) else repr(error))


def complain(error: BaseException, prefix: str = "") -> None:
    """Standard error may be closed, which is no reason to fail."""
    Bar.take_down()
    if sys.stderr is not None:
        with contextlib.suppress(OSError):
            print(f"tfproto: {prefix}{one_line(explain(error))}", file=sys.stderr)


def table(
    heading: str, columns: Sequence[str], rows: Sequence[Sequence[object]], top: int = 0
) -> None:
    """Prints the first `top` rows, or all of them, with numbers to the right."""
    if not rows:
        return
    shown = rows[:top] if top else rows
    more = f" ({top} of {len(rows):,}; --top 0 lists all)" if len(shown) < len(rows) else ""
    cells = [list(columns), *([_cell(value) for value in row] for row in shown)]
    widths = [min(MAX_WIDTH, max(map(len, column))) for column in zip(*cells, strict=True)]
    sides = [
        str.rjust if any(isinstance(value, int | float) for value in column) else str.ljust
        for column in zip(*shown, strict=True)
    ]

    def line(row: list[str]) -> str:
        padded = (side(cell, width) for side, cell, width in zip(sides, row, widths, strict=True))
        return f"  {'  '.join(padded)}".rstrip() + "\n"

    write(f"\n{one_line(heading)}{more}\n")
    write_all(map(line, cells))


def _cell(value: object) -> str:
    if isinstance(value, int | float):
        return format(value, "," if isinstance(value, int) else ".6g")
    return "" if value is None else one_line(str(value))


class Bar:
    """Shows a pass's progress on standard error. It is taken down before anything is printed."""

    _shown: Any = None

    def __init__(self, name: str) -> None:
        self._name, self._start = one_line(os.path.basename(name)), time.monotonic()

    def __call__(self, done: int, total: int | None) -> None:
        if (bar := Bar._shown) is not None and done >= bar.n and total == bar.total:
            bar.update(done - bar.n)
        elif time.monotonic() - self._start >= PROGRESS_DELAY:
            from tqdm import tqdm

            Bar.take_down()
            Bar._shown = tqdm(
                desc=self._name, total=total, initial=done, unit="B", unit_scale=True, leave=False
            )

    @staticmethod
    def take_down() -> None:
        if Bar._shown is not None:
            Bar._shown.close()
        Bar._shown = None
