"""`tfproto convert`: writes files in another format."""

from __future__ import annotations

import sys
from argparse import Namespace
from typing import Any

from tfproto._io.converting import convert, refuse_overwriting
from tfproto.cli import terminal
from tfproto.cli.context import STANDARD, Context

PRINTABLE = ("text", "json", "jsonl")


def run(options: Namespace) -> int:
    output: Any = _standard_output(options) if options.output == STANDARD else options.output
    with Context(options) as context:
        reading, storage_options = context.reading, context.storage_options
        refuse_overwriting(context.sources(options.schema or []), output, storage_options, False)
        convert(
            context.inputs(options.files),
            output,
            reading.type,
            schema=context.schema,
            format=reading.format,
            to=options.to,
            compression=options.compression or "infer",
            shards=options.shards,
            shard_size=options.shard_size,
            shuffle=options.shuffle,
            seed=options.seed,
            limit=options.limit,
            discard_unknown=options.discard_unknown,
            round_floats=reading.round_floats,
            on_damage=reading.on_damage,
            progress=reading.progress,
            storage_options=storage_options,
        )
    return 0


def _standard_output(options: Namespace) -> Any:
    if options.to is None or (options.to in PRINTABLE and not options.compression):
        return _Screen()
    if sys.stdout.isatty():
        raise ValueError("binary output would go to a terminal; name a file, or redirect it")
    return sys.stdout.buffer


class _Screen:
    name = STANDARD

    def write(self, data: bytes) -> None:
        terminal.write(data.decode())

    def fileno(self) -> int:
        return sys.stdout.fileno()
