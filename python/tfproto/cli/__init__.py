"""The `tfproto` command. Each subcommand is a module with a `run`, imported only when used."""

from __future__ import annotations

import argparse
import importlib
import os
import sys
from collections.abc import Sequence

from tfproto import Error, __version__
from tfproto.cli import terminal
from tfproto.cli.formats import FORMATS

# A shell reports 128 plus the signal's number for a program that the signal ended.
INTERRUPTED, PIPE_CLOSED = 130, 141


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"expected a whole number from 0 up, not {text!r}")
    return min(int(text), sys.maxsize - 1)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="tfproto",
        description="Work with TensorFlow's models, records and event logs, without TensorFlow.",
        epilog="A file's format and type are found from its name and content. "
        "- stands for standard input or output.",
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
        return added

    show = command("show", "print a message or records").add_argument
    show("file", metavar="FILE")
    show("--json", action="store_true", help="print JSON, with one record a line")
    show("-n", "--limit", type=_count, metavar="N", help="stop after N records")
    show("--full", action="store_true", help="do not shorten long values on a terminal")

    info = command("info", "summarise a model, records or event logs").add_argument
    info("file", metavar="FILE")
    info("--top", type=_count, default=10, metavar="N", help="rows in a ranking (10; 0 for all)")

    convert = command("convert", "write a file in another format").add_argument
    convert("input", metavar="IN")
    convert("output", metavar="OUT")
    convert("--to", choices=FORMATS, help="the output's format, if its suffix does not say")
    convert("--compression", choices=["gzip", "zlib"], help="for records, if no suffix says")
    convert("--discard-unknown", action="store_true", help="drop fields that the schema lacks")

    diff = command("diff", "compare two files by field; exit with 1 if they differ").add_argument
    diff("old", metavar="A")
    diff("new", metavar="B")
    diff("-q", "--brief", action="store_true", help="say only whether they differ")

    check = command("check", "look for damage; exit with 1 if there is any").add_argument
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
    except (Error, OSError, ValueError, TypeError, ImportError, MemoryError) as error:
        terminal.complain(error)
        return 2


def _flush() -> None:
    try:
        sys.stdout.flush()
    except OSError:
        # Python would try again at exit, and print a traceback.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise
