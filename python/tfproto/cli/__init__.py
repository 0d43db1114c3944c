"""The `tfproto` command. Each subcommand is a module with a `run`, imported only when used."""

from __future__ import annotations

import argparse
import importlib
import os
import re
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

from tfproto import __version__
from tfproto._io.signatures import FORMATS
from tfproto.cli import terminal

# A shell reports 128 plus the signal's number for a program that the signal ended.
INTERRUPTED, PIPE_CLOSED = 130, 141


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"expected a whole number from 0 up, not {text!r}")
    return min(int(text), sys.maxsize - 1)


def _size(text: str) -> int:
    if not (found := re.fullmatch(r"(?i)(\d+(?:\.\d+)?) ?(?:([kmgt])(i?))?b?", text)):
        raise argparse.ArgumentTypeError(f"expected a size such as 200MB or 1GiB, not {text!r}")
    power = " kmgt".index((found[2] or " ").lower())
    return int(float(found[1]) * (1024 if found[3] else 1000) ** power)


def _storage_option(text: str) -> tuple[str, object]:
    import json

    key, is_pair, value = text.partition("=")
    if not is_pair:
        raise argparse.ArgumentTypeError("expected KEY=VALUE")
    # A key of digits must stay text, so only what cannot be one is read as JSON.
    if value.lower() in ("true", "false"):
        return key, value.lower() == "true"
    return key, json.loads(value) if value.startswith(("{", "[")) else value


def _help_formatter(prog: str) -> argparse.HelpFormatter:
    """argparse would import `shutil` for the width, which takes a tenth of a short command."""
    try:
        width = os.get_terminal_size().columns
    except OSError:
        width = 0
    return argparse.HelpFormatter(prog, width=(width or 80) - 2)


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(formatter_class=_help_formatter, **options)

    def error(self, message: str) -> NoReturn:
        """The message may quote a file's name."""
        super().error(terminal.one_line(message))


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="tfproto",
        description="Work with TensorFlow's models, records and event logs, without TensorFlow.",
        epilog="An input is a path, a URL, a glob, a folder or name@N. Its format and type are "
        "found from its name and content. - stands for standard input or output.",
    )
    parser.add_argument("--version", action="version", version=f"tfproto {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, purpose: str) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=purpose, description=f"tfproto {name}: {purpose}.")
        reading = added.add_argument_group("reading").add_argument
        reading("--type", help="the message type, such as GraphDef or my.package.Frame")
        reading(
            "--schema",
            action="append",
            metavar="FILE",
            help="a .proto file (may be repeated) or a descriptor set, for your own types",
        )
        reading(
            "-I",
            "--include",
            action="append",
            default=[],
            metavar="DIR",
            help="where to look for the imports of .proto files",
        )
        reading("--from", dest="format", choices=FORMATS, help="the input's format")
        reading(
            "--round-floats",
            action="store_true",
            help="let Parquet's doubles be rounded to the float32 of an Example",
        )
        reading(
            "--skip-damaged",
            action="store_true",
            help="go on at the next sound record after damage, and report what was skipped",
        )
        reading(
            "--storage-option",
            action="append",
            default=[],
            type=_storage_option,
            metavar="KEY=VALUE",
            help="an option for the file system of a URL, such as anon=true (may be repeated)",
        )
        return added

    show = command("show", "print a message or records").add_argument
    show("files", nargs="+", metavar="FILE")
    show("--json", action="store_true", help="print JSON, with one record a line")
    show("-n", "--limit", type=_count, metavar="N", help="stop after N records")
    show("--full", action="store_true", help="do not shorten long values on a terminal")

    info = command("info", "summarise a model, records or event logs").add_argument
    info("files", nargs="+", metavar="FILE")
    info("--top", type=_count, default=10, metavar="N", help="rows in a ranking (10; 0 for all)")

    convert = command(
        "convert", "write files in another format, or split, merge and shuffle records"
    ).add_argument
    convert("files", nargs="+", metavar="IN")
    convert("output", metavar="OUT")
    convert("--to", choices=FORMATS, help="the output's format, if its suffix does not say")
    convert("--compression", choices=["gzip", "zlib"], help="if no suffix says")
    convert("--discard-unknown", action="store_true", help="drop fields that the schema lacks")
    convert("--shards", type=_count, metavar="N", help="write OUT-00000-of-0000N and its fellows")
    convert("--shard-size", type=_size, metavar="SIZE", help="the same, of at most 200MB, say")
    convert("--shuffle", action="store_true", help="put the records in a random order")
    convert("--seed", type=_count, default=0, metavar="N", help="what fixes that order (0)")
    convert("-n", "--limit", type=_count, metavar="N", help="keep the first N, after any shuffle")

    diff = command("diff", "compare two files by field; exit with 1 if they differ").add_argument
    diff("files", nargs=2, metavar="FILE")
    diff("-q", "--brief", action="store_true", help="say only whether they differ")

    check = command("check", "say ok, bad (exit with 1) or unknown (2) of each file").add_argument
    check("files", nargs="+", metavar="FILE")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs a command. The status is 1 for a difference or damage, and 2 for trouble."""
    try:
        options = _parser().parse_args(arguments)
        if sys.stdout is None:
            raise OSError("standard output is closed")
        try:
            status: int = importlib.import_module(f"{__name__}.{options.command}").run(options)
        finally:
            _flush()
        return status
    except BrokenPipeError:
        return PIPE_CLOSED
    except KeyboardInterrupt:
        return INTERRUPTED
    except Exception as error:  # Python's own status would be 1, which means something else here.
        terminal.complain(error)
        return 2


def _flush() -> None:
    try:
        sys.stdout.flush()
    except OSError:
        # Python would try again at exit, and print a traceback.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise
