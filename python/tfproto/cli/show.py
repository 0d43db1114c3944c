"""`tfproto show`: prints a message, or records."""

from __future__ import annotations

import itertools
import re
import sys
from argparse import Namespace

from tfproto import Message
from tfproto._io.inputs import open_each
from tfproto._io.opened import Logs, Records, Single
from tfproto._native.formats import first_unknown_field
from tfproto.cli import terminal
from tfproto.cli.context import Context

# On a terminal, a line of over twice this many characters is cut to this many. So are the values
# of a list.
WIDTH, VALUES = 100, 8

_LONG_LINE = rf"(?m)^( *+.{{{WIDTH}}})(.{{{WIDTH + 1},}})"
# Lines with the same field in text, and lines with a bare value in JSON.
_TEXT_LIST = rf"(?m)^(( *)\w+: ).*\n(?:\1.*\n){{{2 * VALUES},}}+"
_JSON_LIST = (
    rf'(?m)^(( +))(?:[-\w].*|"[^"\n]*",?)\n(?:\1(?:[-\w].*|"[^"\n]*",?)\n){{{2 * VALUES},}}+'
)


def shortened(text: str, is_json: bool) -> str:
    def first_values(found: re.Match[str]) -> str:
        *kept, rest = found[0].split("\n", VALUES)
        more = rest.count("\n")
        return "\n".join([*kept, f"{found[2]}# ... and {more:,} more (--full shows all)\n"])

    def start(found: re.Match[str]) -> str:
        more = found.end(2) - found.start(2)
        return f"{found[1]} ... and {more:,} more characters (--full shows all)"

    return re.sub(
        _LONG_LINE, start, re.sub(_JSON_LIST if is_json else _TEXT_LIST, first_values, text)
    )


def run(options: Namespace) -> int:
    is_short = sys.stdout.isatty() and not options.full
    unknown = None

    def shown(item: Message | bytes, is_alone: bool) -> str:
        nonlocal unknown
        if isinstance(item, bytes):
            text = f"{item!r}\n"
        elif options.json:
            unknown = unknown or first_unknown_field(item)
            text = item.to_json(indent=2 if is_alone or is_short else None) + "\n"
        else:
            text = item.to_text()
        return shortened(text, options.json) if is_short else text

    # A bar would be drawn among the records, if they go to a terminal or a pager.
    with Context(options, has_bar=False) as context:
        sources = context.sources(options.files)
        for input in open_each(sources, context.reading):
            if isinstance(input, Logs):
                raise input.refusal()
            is_only = len(sources) == (len(input.files) if isinstance(input, Records) else 1)
            if not (is_only or options.json):
                terminal.say(f"# {input.name}")
            if isinstance(input, Single):
                terminal.write(shown(input.message, True))
                continue
            heading = "# record {}\n" if input.type and not options.json else ""
            if options.json and not input.is_empty:
                input.require_type()
            items = enumerate(itertools.islice(input.items(), options.limit))
            terminal.write_all(heading.format(at) + shown(item, False) for at, item in items)
    if unknown:
        terminal.complain(ValueError(f"JSON leaves out unknown fields, such as {unknown}"))
    return 0
