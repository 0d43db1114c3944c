"""`tfproto check`: reads every byte of some files, and says which are damaged."""

from __future__ import annotations

import contextlib
import os
from argparse import Namespace

from tfproto import DecodeError, Error, Message, _variables
from tfproto._files import UnknownTypeError
from tfproto._native import tensors
from tfproto.cli import terminal
from tfproto.cli.inputs import Records, Single, is_log_folder, logs_in, open_input
from tfproto.cli.types import EXAMPLES, Types
from tfproto.messages import NodeDef, SavedModel, TensorProto

SOUND, DAMAGED, TROUBLE = 0, 1, 2


def run(options: Namespace) -> int:
    types = Types(options)
    return max(_check(path, options, types) for path in options.files)


def _check(path: str, options: Namespace, types: Types) -> int:
    try:
        if is_log_folder(path):
            return max(_check(log, options, types) for log in logs_in(path))
        with open_input(path, options, types) as input:
            found = _single(input) if isinstance(input, Single) else _records(input)
        if isinstance(input, Single) and type(input.message) is SavedModel and os.path.isdir(path):
            _variables.verify(path, input.message)
    except (Error, OSError, ValueError, TypeError) as error:
        if isinstance(error, BrokenPipeError):
            raise
        if not isinstance(error, DecodeError) or isinstance(error, UnknownTypeError):
            terminal.complain(error)
            return TROUBLE
        terminal.say(f"bad: {terminal.explain(error)}")
        return DAMAGED
    terminal.say(f"ok: {input.name}: {found}")
    return SOUND


def _single(input: Single) -> str:
    if fault := _fault(input.message):
        raise DecodeError(f"{input.name!r}: {fault}")
    return input.message.DESCRIPTOR.full_name


def _records(input: Records) -> str:
    # Parsing has checked all that there is to check in an Example.
    looks_inside = input.type is not None and input.type_name not in EXAMPLES
    count = 0
    with contextlib.closing(input.items()) as items:
        for count, item in enumerate(items, 1):
            if looks_inside and (fault := _fault(item)):
                raise DecodeError(f"{input.name!r}, record {count - 1}: {fault}")
    rest = ", and one that is not yet whole" if input.is_unfinished else ""
    return f"{terminal.counted(count, 'record')} of {input.type_name}{rest}"


def _fault(message: Message) -> str | None:
    """What is wrong with a message that parses."""
    if not message.is_initialized():
        return f"the required field {message.find_initialization_errors()[0]} is not set"
    if not (fault := _tensor_fault(message)):
        return None
    for node in message.find_all(NodeDef):
        if found := _tensor_fault(node):
            return f"node {node.name!r}: {found}"
    return fault


def _tensor_fault(message: Message) -> str | None:
    for tensor in message.find_all(TensorProto):
        try:
            with contextlib.suppress(TypeError):  # Resources and variants have no array form.
                tensors.check(tensor)
        except DecodeError as error:
            return str(error)
    return None
