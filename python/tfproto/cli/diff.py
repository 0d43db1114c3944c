"""`tfproto diff`: compares two files by value."""

from __future__ import annotations

from argparse import Namespace

from tfproto._io.comparing import in_files
from tfproto._io.inputs import open_all
from tfproto.cli import terminal
from tfproto.cli.context import Context


def run(options: Namespace) -> int:
    with Context(options, has_bar=False) as context:
        sides = [context.sources([name]) for name in options.files]
        old, new = (open_all(sources, context.reading) for sources in sides)
        status = 0
        for difference in in_files(old, new):
            status = 1
            terminal.say(f"{old.name} and {new.name} differ" if options.brief else str(difference))
            if options.brief:
                break
        return status
