"""Input past a limit is refused with its cause, under caps on memory and time."""

import io
import itertools
import zlib

import numpy as np
import pytest

import tfproto
from support.capped import MIB, capped
from support.records import example, header
from support.shapes import feature_names
from support.wire import delimited, nested_types, varint
from tfproto import DecodeError, EncodeError, SchemaError, cli, events, examples, records, tensors
from tfproto.messages import AttrValue, FullTypeDef, GraphDef, NodeDef, TensorProto
from tfproto.messages.eager import EnqueueRequest
from tfproto.messages.google.protobuf import Value

DEEP = 1_000_000
LARGE = AttrValue(s=bytes(MIB))
PADDED = {"a": examples.FixedLenSequenceFeature([], "int64", allow_missing=True)}


def bomb(head, megabytes):
    """A gzip file of `head` and then zeros, in a thousandth of the space."""
    return zlib.compress(head, wbits=31) + zlib.compress(bytes(MIB), wbits=31) * megabytes


def sparse(folder, name, size):
    with open(folder / name, "wb") as file:
        file.truncate(size)
    return folder / name


def compile_source(folder, source):
    (folder / "a.proto").write_text(source)
    return tfproto.Schema.compile(["a.proto"], include=[folder])


def huge_tensor(**values):
    return TensorProto(dtype="DT_FLOAT", tensor_shape={"dim": [{"size": 2**40}]}, **values)


def nested_descriptors():
    message = b""
    for _ in range(5000):
        message = delimited(1, b"A") + delimited(3, message)
    return delimited(1, delimited(1, b"a.proto") + delimited(4, message))


def read(data, **options):
    return list(records.read(io.BytesIO(data), **options))


def endless_lens(lens):
    while True:
        lens = lens.args[0]


def cycle():
    fields = {}
    fields["args"] = [fields]
    return fields


# The error, a part of its message, and a call that is given an empty folder.
CASES = {
    "buffer over 2 GiB": (
        DecodeError,
        "2 GiB",
        lambda _: GraphDef.parse_from(np.zeros(2**31, "u1")),
    ),
    "file over 2 GiB": (DecodeError, "2 GiB", lambda f: tfproto.load(sparse(f, "a.pb", 2**40))),
    "length prefix over 2 GiB": (
        DecodeError,
        "2 GiB",
        lambda _: GraphDef.parse_delimited_from(io.BytesIO(varint(2**31))),
    ),
    "length prefix with no data": (
        DecodeError,
        "stream ends",
        lambda _: GraphDef.parse_delimited_from(io.BytesIO(varint(2**31 - 1))),
    ),
    "endless elements": (
        EncodeError,
        "2 GiB",
        lambda _: TensorProto(string_val=itertools.repeat(LARGE.s)),
    ),
    "map of one shared value": (
        EncodeError,
        "2 GiB",
        lambda _: NodeDef(attr=dict.fromkeys(map(str, range(100_000)), LARGE)),
    ),
    "broadcast array": (
        EncodeError,
        "2 GiB",
        lambda _: TensorProto(float_val=np.broadcast_to(np.float32(1), 2**40)),
    ),
    "broadcast tensor": (
        ValueError,
        "2 GiB",
        lambda _: tensors.from_numpy(np.broadcast_to(np.float32(1), 2**40)),
    ),
    "deep binary": (DecodeError, "deeper", lambda _: FullTypeDef.parse_from(nested_types(100_000))),
    "deep groups": (DecodeError, "deeper", lambda _: NodeDef.parse_from(b"\x7b" * DEEP)),
    "deep text": (DecodeError, "deeper", lambda _: FullTypeDef.from_text("args{" * DEEP)),
    "deep JSON": (DecodeError, "deeper", lambda _: Value.from_json("[" * DEEP)),
    "deep ignored JSON": (
        DecodeError,
        "deeper",
        lambda _: NodeDef.from_json('{"a":' + "[" * DEEP, ignore_unknown=True),
    ),
    "deep dict": (EncodeError, "deeper", lambda _: FullTypeDef.from_dict(cycle())),
    "deep lens": (EncodeError, "deeper", lambda _: FullTypeDef().update(endless_lens)),
    "deep descriptors": (
        SchemaError,
        "recursion",
        lambda _: tfproto.Schema.from_descriptor_set(nested_descriptors()),
    ),
    "deep .proto": (SchemaError, "nest", lambda f: compile_source(f, "message A{" * DEEP)),
    "deep .proto groups": (
        SchemaError,
        "nest",
        lambda f: compile_source(f, "message A{" + "optional group A=1{" * DEEP),
    ),
    "deep .proto option": (
        SchemaError,
        "a.proto: expected '}'",
        lambda f: compile_source(f, "option (a)={" + "a{" * DEEP),
    ),
    "record that claims a terabyte": (DecodeError, "claims", lambda _: read(header(2**40))),
    "record that claims 2 GiB": (DecodeError, "ends after", lambda _: read(header(2**31 - 1))),
    "event that claims a terabyte": (
        DecodeError,
        "claims",
        lambda _: events.scalars(io.BytesIO(header(2**40))),
    ),
    "gzip bomb of zeros": (DecodeError, "checksum", lambda _: read(bomb(b"", 10_000))),
    "gzip bomb of one record": (DecodeError, "claims", lambda _: read(bomb(header(2**33), 10_000))),
    "gzip bomb over a lowered limit": (
        DecodeError,
        "claims",
        lambda _: read(bomb(header(2**30), 1025), max_record_size=MIB),
    ),
    "tensor that repeats its last value": (
        ValueError,
        "max_fill",
        lambda _: tensors.to_numpy(huge_tensor(float_val=[1, 2])),
    ),
    "tensor that lacks its content": (
        DecodeError,
        "shape needs",
        lambda _: tensors.to_numpy(huge_tensor(tensor_content=b"1234")),
    ),
    "padding": (
        ValueError,
        "limit",
        lambda _: examples.parse([example({"a": [0] * 100_000})] + [b""] * 100_000, PADDED),
    ),
    "a column for each of many names": (
        ValueError,
        "limit",
        lambda _: examples.to_arrow([feature_names(50_000)] + [b""] * 50_000),
    ),
    "wide rows of nothing": (
        DecodeError,
        "limit",
        lambda _: tfproto.to_arrow(EnqueueRequest, [b"\x1a\x00" * 1_000_000]),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_refused(name, tmp_path):
    kind, cause, call = CASES[name]
    outcome = capped(lambda: lambda: call(tmp_path), seconds=10)
    assert isinstance(outcome.result, kind)
    assert cause in str(outcome.result)
    assert outcome.memory < 256 * MIB


def test_a_large_text_file_is_read_to_its_end(tmp_path):
    with open(tmp_path / "a.pbtxt", "w") as file:
        file.writelines(["#" * 999 + "\n"] * 300_000 + ['op: "A"'])
    assert tfproto.load(tmp_path / "a.pbtxt", NodeDef) == NodeDef(op="A")
    (tmp_path / "a.pbtxt").unlink()


def test_a_tensor_of_one_value_takes_no_memory():
    outcome = capped(lambda: lambda: tensors.to_numpy(huge_tensor(float_val=[1]))[-1])
    assert outcome.result == 1
    assert outcome.memory < 16 * MIB


@pytest.mark.parametrize("command", ["show", "info", "check"])
@pytest.mark.parametrize("name", ["a.pb", "a.tfrecord.gz"])
def test_commands_refuse_huge_claims(command, name, tmp_path):
    path = sparse(tmp_path, name, 2**40)
    if name.endswith("gz"):
        path.write_bytes(bomb(header(2**33), 10_000))
    outcome = capped(lambda: lambda: cli.main([command, str(path)]), seconds=10)
    # A record that claims too much is damage. A huge file of zeros is of no known kind.
    assert outcome.result == (1 if command == "check" and name.endswith("gz") else 2)
    assert outcome.memory < 256 * MIB


# These can be told from valid input only once 2 GiB have come.
ENDLESS = {
    "copied strings": lambda: NodeDef(input=["x" * MIB] * 100_000),
    "short strings": lambda: NodeDef(input=["x" * 1000] * 3_000_000 + [None]),
    "stream": lambda: GraphDef.parse_from(open("/dev/zero", "rb")),  # noqa: SIM115
    "file": lambda: tfproto.load("/dev/zero", GraphDef),
}


@pytest.mark.parametrize("name", ENDLESS)
def test_endless_input_stops_at_the_limit(name):
    outcome = capped(lambda: ENDLESS[name], memory=8000 * MIB)
    assert isinstance(outcome.result, tfproto.Error)
    assert "2 GiB" in str(outcome.result)
    assert outcome.memory < 4500 * MIB


GREEDY = {
    "read": lambda m: m.args[0].args,
    "repr": repr,
    "edit": lambda m: m.args[0].with_i(1),
    "find_all": lambda m: m.find_all(FullTypeDef),
    "text": str,
}


@pytest.mark.parametrize("name", GREEDY)
def test_a_lack_of_memory_is_an_error(name):
    def prepare():
        message = FullTypeDef.parse_from(delimited(2, b"\x12\x00" * 100_000_000))
        return lambda: GREEDY[name](message) and None

    assert isinstance(capped(prepare, memory=200 * MIB).result, MemoryError)
