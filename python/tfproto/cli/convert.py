"""`tfproto convert`: writes files in another format."""

from __future__ import annotations

import glob
import os
import re
import sys
from argparse import Namespace
from typing import Any

from tfproto._io.converting import convert, refuse_overwriting
from tfproto._io.signatures import is_named_as_shard
from tfproto.cli import terminal
from tfproto.cli.context import STANDARD, Context

PRINTABLE = ("text", "json", "jsonl")


def run(options: Namespace) -> int:
    output: Any = _standard_output(options) if options.output == STANDARD else options.output
    _refuse_forgotten_output(options.files, options.output)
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


def _refuse_forgotten_output(inputs: list[str], output: str) -> None:
    """After `convert train-*`, the shell's last match would be taken for the output."""
    if len(inputs) < 2 and not is_named_as_shard(output):
        return
    names = [*inputs, output]
    is_sibling = re.sub(r"\d+", "", output) == re.sub(r"\d+", "", inputs[-1])
    start, end = os.path.commonprefix(names), os.path.splitext(output)[1]  # noqa: RUF071
    pattern = f"{glob.escape(start)}*{glob.escape(end)}"
    if os.path.isfile(output) and (is_sibling or names == sorted(glob.glob(pattern))):
        raise ValueError(
            f"{output!r} exists and looks like one of the inputs; name the output last, "
            "or remove that file first"
        )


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
