"""Calls keep neither memory nor references, whether they succeed or fail.

Each runs alone. pyo3 puts off some frees until its next call, so a mix could hide a leak.
"""

import gc
import io
import pickle
import sys

import numpy as np
import pytest

import tfproto
from support.capped import MIB, capped, status
from support.real_files import FIXTURES
from tfproto import examples, records, tensors
from tfproto.messages import AttrValue, Example, GraphDebugInfo, GraphDef, NodeDef, TensorProto

TEXT = "a name that is too long to be shared"
BLOB = b"x" * 2000
NODE = NodeDef(name=TEXT, op="A", input=["a"], attr={"s": {"s": BLOB}, "T": {"type": 1}})
DATA = NODE.to_bytes() + b"\x78\x01"
SMALL = NodeDef(name=TEXT, attr={"T": {"type": 99}})
GRAPH = GraphDef(node=[NODE, SMALL])
ARRAY = np.arange(4, dtype=np.float32)
TENSOR = tensors.from_numpy(ARRAY)
NUMBERS = TensorProto(int_val=range(1000, 1020)).to_bytes()
EXAMPLE = Example(features={"feature": {"a": {"bytes_list": {"value": [BLOB]}}}}).to_bytes()
SPEC = {"a": examples.FixedLenFeature([], "bytes")}
BUILDER = NODE.to_builder()
records.write(STREAM := io.BytesIO(), [EXAMPLE])
FILE = STREAM.getvalue()
WATCHED = [TEXT, BLOB, NODE, DATA, SMALL, GRAPH, ARRAY, TENSOR, EXAMPLE, FILE, STREAM, BUILDER]
WATCHED += [NUMBERS, NodeDef, AttrValue, NodeDef.Builder, tfproto.DecodeError]


class Hostile:
    def __index__(self):
        raise KeyError(TEXT)


def fails(kind, call):
    def run():
        try:
            call()
        except kind:
            return
        raise AssertionError(f"no {kind.__name__}")

    return run


CALLS = {
    "parse": lambda: NodeDef.parse_from(DATA),
    "parse a buffer": lambda: NodeDef.parse_from(memoryview(DATA)),
    "parse a stream": lambda: NodeDef.parse_from(io.BytesIO(DATA)),
    "parse many": lambda: NodeDef.parse_many([DATA, DATA]),
    "read": lambda: (m := NodeDef.parse_from(DATA)).name and m.input and m.attr["T"].type,
    "read numbers": lambda: (n := TensorProto.parse_from(NUMBERS).int_val)[-1] + sum(n),
    "slice numbers": lambda: TensorProto.parse_from(NUMBERS).int_val[np.int8(1) :],
    "read a whole map": lambda: [*NodeDef.parse_from(DATA).attr.items()],
    "look up odd keys": lambda: "\udcff" in NODE.attr or BLOB in NODE.attr,
    "missing key": fails(KeyError, lambda: NODE.attr[TEXT]),
    "missing index": fails(IndexError, lambda: TENSOR.int_val[1000]),
    "missing attribute": fails(AttributeError, lambda: NODE.CopyFrom),
    "read unknown fields": lambda: NodeDef.parse_from(DATA).unknown_fields,
    "construct": lambda: NodeDef(name=TEXT, input=(TEXT,), attr={TEXT: {"s": BLOB}}),
    "construct from a huge int": lambda: TensorProto(uint64_val=[2**63]),
    "construct from an iterator": lambda: TensorProto(int_val=iter([1])),
    "construct from an array": lambda: TensorProto(float_val=ARRAY),
    "construct a bool from an int": lambda: AttrValue(b=2),
    "construct an enum from NumPy": lambda: AttrValue(type=np.int32(1)),
    "edit": lambda: NodeDef.parse_from(DATA).with_op(TEXT).remove_attr("T"),
    "edit with an int for a bool": lambda: NODE.attr["T"].with_b(2),
    "build": lambda: BUILDER.put_attr(TEXT, NODE.attr["s"]).remove_attr(TEXT).build(),
    "lens": lambda: GRAPH.update(lambda g: g.node[1].name.modify(str.upper)),
    "transform": lambda: GRAPH.transform(NodeDef, lambda node: SMALL),
    "write and hash": lambda: hash(NodeDef.parse_from(DATA).merge(SMALL)),
    "bad bytes": fails(tfproto.DecodeError, lambda: NodeDef.parse_from(DATA[:-1])),
    "wrong type": fails(TypeError, lambda: NodeDef(attr={TEXT: NODE})),
    "out of range": fails(ValueError, lambda: AttrValue(i=2**200)),
    "argument that raises": fails(KeyError, lambda: AttrValue().with_i(Hostile())),
    "callback that raises": fails(KeyError, lambda: GRAPH.transform(NodeDef, lambda n: {}[n])),
}
SLOWER_CALLS = {
    "construct from a mapping": lambda: NodeDef(attr=SMALL.attr, experimental_type={"i": 1}),
    "construct a bool from NumPy": lambda: TensorProto(bool_val=[np.True_], half_val=range(2)),
    "construct from NumPy's scalars": lambda: TensorProto(
        float_val=[ARRAY[0]], int_val=[np.int8(1)]
    ),
    "construct from surrogates": lambda: GraphDebugInfo(files=["\udcff"]),
    "text": lambda: NodeDef.from_text(SMALL.to_text()),
    "JSON": lambda: NodeDef.from_json(SMALL.to_json()),
    "bad text": fails(tfproto.DecodeError, lambda: NodeDef.from_text("name: 1")),
    "bad JSON": fails(tfproto.DecodeError, lambda: NodeDef.from_json('{"name": 1}')),
    "dict": lambda: NodeDef.from_dict(NODE.to_dict()),
    "pickle": lambda: pickle.loads(pickle.dumps(NODE)),
    "numbers to an array": lambda: np.array(TensorProto.parse_from(NUMBERS).int_val),
    "update a builder": lambda: BUILDER.update(
        lambda n: n.input.insert(0, TEXT), lambda n: n.input[0].clear()
    ),
    "repr": lambda: repr(SMALL),
    "tensor": lambda: tensors.from_numpy(tensors.to_numpy(TENSOR)),
    "read records": lambda: list(records.read(io.BytesIO(FILE), Example)),
    "cut records": fails(tfproto.DecodeError, lambda: list(records.read(io.BytesIO(FILE[:-1])))),
    "write records": lambda: records.write(io.BytesIO(), [EXAMPLE, NODE]),
    "Examples": lambda: examples.parse([EXAMPLE], SPEC),
    "bad Examples": fails(tfproto.DecodeError, lambda: examples.parse([EXAMPLE, b""], SPEC)),
    "Arrow": lambda: examples.to_arrow([EXAMPLE]).__arrow_c_stream__(),
    "load": lambda: tfproto.load(FIXTURES / "saved_model/fingerprint.pb"),
}


def growth(call, rounds):
    """How many more blocks, bytes and references there are after `rounds` calls."""

    def after(count):
        for _ in range(count):
            call()
        gc.collect()
        return sys.getallocatedblocks(), status("RssAnon"), sum(map(sys.getrefcount, WATCHED))

    before = after(rounds // 50)
    return [new - old for new, old in zip(after(rounds), before, strict=True)]


@pytest.mark.parametrize("name", [*CALLS, *SLOWER_CALLS])
def test_nothing_is_kept(name):
    call, rounds = (CALLS[name], 1_000_000) if name in CALLS else (SLOWER_CALLS[name], 50_000)
    blocks, memory, references = capped(lambda: lambda: growth(call, rounds)).result
    assert blocks < 1000
    assert memory < 4 * MIB
    assert references == 0


def test_a_leak_would_be_seen():
    kept = []
    blocks, memory, references = capped(
        lambda: lambda: growth(lambda: kept.append([NodeDef.parse_from(DATA)]), 200_000)
    ).result
    assert blocks > 1000
    assert memory > 4 * MIB
    assert references > 0
