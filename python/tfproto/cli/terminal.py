"""Everything that the command prints goes through here, so a file cannot act on a terminal."""

from __future__ import annotations

import contextlib
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeVar

T = TypeVar("T")

# Control characters, the marks that reorder or break a line, and halves of surrogate pairs.
_UNSAFE = "\x00-\x09\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff"
_UNSAFE_IN_TEXT, _UNSAFE_IN_LINE = f"[{_UNSAFE}]", f"[\n{_UNSAFE}]"
_PLAIN = b"\n" + bytes(range(0x20, 0x7F))

# The library's errors advise a programmer, and these say the same to someone at a shell.
_ADVICE = {
    r"pass (its type|that)\b": "name the type with --type",
    r"rename it or pass format='(\w+)'": r"use --from \1",
    r"discard_unknown_fields\(\)": "--discard-unknown",
    r"read it with tfproto\.records\.read": "use --from tfrecord or --from delimited",
    r"round_floats(=True)?": "--round-floats",
}

# A bar appears after this many seconds, for a file of at least this many bytes.
PROGRESS_DELAY, PROGRESS_SIZE = 0.5, 4 << 20
# One long name does not widen its column past this.
MAX_WIDTH = 80


def _escape(found: re.Match[str]) -> str:
    """A form that the text format and JSON both read back."""
    return f"\\u{ord(found[0]):04x}"


def one_line(text: str) -> str:
    return text if text.isprintable() else re.sub(_UNSAFE_IN_LINE, _escape, text)


def write(text: str) -> None:
    """Writes whole lines as UTF-8, which is what the text format and JSON are in any locale."""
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
    text = str(error) or ("out of memory" if isinstance(error, MemoryError) else repr(error))
    for advice, instead in _ADVICE.items():
        text = re.sub(advice, instead, text)
    return text


def complain(error: BaseException) -> None:
    print(f"tfproto: {one_line(explain(error))}", file=sys.stderr)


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


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _bar(**details: Any) -> Any:
    from tqdm import tqdm

    return tqdm(delay=PROGRESS_DELAY, leave=False, unit_scale=True, **details)


class _Watched:
    def __init__(self, stream: Any, bar: Any) -> None:
        self.name, self._stream, self._bar = stream.name, stream, bar

    def read(self, size: int, /) -> bytes:
        data: bytes = self._stream.read(size)
        self._bar.update(len(data))
        return data


@contextlib.contextmanager
def progress(source: Any) -> Iterator[Any]:
    """The path or the stream, or on a terminal a stream in its place that moves a bar."""
    size = os.path.getsize(source) if isinstance(source, str) else None
    if not sys.stderr.isatty() or (size is not None and size < PROGRESS_SIZE):
        yield source
        return
    with contextlib.ExitStack() as exits:
        stream = exits.enter_context(open(source, "rb")) if isinstance(source, str) else source
        name = one_line(os.path.basename(stream.name))
        yield _Watched(stream, exits.enter_context(_bar(desc=name, total=size, unit="B")))


def steps(items: Iterable[T], total: int, unit: str) -> Iterable[T]:
    """The items, under a bar if standard error is a terminal."""
    return _bar(iterable=items, total=total, unit=unit) if sys.stderr.isatty() else items
