"""`tfproto check`: says of each file whether it is sound."""

from __future__ import annotations

import contextlib
from argparse import Namespace
from collections.abc import Iterator

from tfproto._io.checking import Verdict, verdicts
from tfproto.cli import terminal
from tfproto.cli.context import Context

STATUSES = {"ok": 0, "bad": 1, "unknown": 2}
TROUBLE = 2


def run(options: Namespace) -> int:
    statuses = [0]

    @contextlib.contextmanager
    def going_on() -> Iterator[None]:
        """A file that cannot be read does not stop the others from being checked."""
        try:
            yield
        except BrokenPipeError:
            raise
        except (OSError, ValueError, TypeError, ImportError) as error:
            terminal.complain(error)
            statuses.append(TROUBLE)

    with Context(options) as context:
        for name in options.files:
            with going_on():
                for source in context.sources([name], wants_all=True):
                    with going_on():
                        statuses += map(_print, verdicts(source, context.reading))
    return max(statuses)


def _print(verdict: Verdict) -> int:
    error = verdict.error
    found = terminal.explain(error) if error else f"{verdict.name}: {verdict.summary}"
    terminal.say(f"{verdict.status}: {found}")
    return STATUSES[verdict.status]
