"""Calls that take a second or so, or never end. Each job makes its input, and returns one."""

import functools
import io
import itertools
import os
import zlib

import tfproto
from support.capped import MIB
from support.records import example, framed
from support.shapes import map_keys
from support.wire import delimited
from tfproto import events, examples, records
from tfproto.messages import ConfigProto, GraphDef, NodeDef, TensorProto

NODE = NodeDef(name="a", op="B", input=["c"], attr={"T": {"type": 1}})
SPEC = {"a": examples.VarLenFeature("int64")}


def on(make, use):
    return lambda: functools.partial(use, make())


def many_nodes():
    """One level of a hundred million elements."""
    return GraphDef.parse_from(b"\x0a\x00" * 100_000_000)


def many_functions():
    """Fifty million small levels, which share a few kilobytes."""
    function = GraphDef(library={"function": [{"node_def": [NODE] * 1000}]}).library.function[0]
    return GraphDef(library={"function": [function] * 50_000})


def many_numbers(count=60_000_000):
    return TensorProto.parse_from(delimited(7, b"\x81\x00" * count))


def endless_file(record):
    return io.BytesIO(zlib.compress(framed([record]) * 50_000, wbits=31) * 5000)


ON_MESSAGES = {
    "hash": hash,
    "text": str,
    "JSON": GraphDef.to_json,
    "dict": GraphDef.to_dict,
    "find_all": lambda m: m.find_all(NodeDef),
    "transform": lambda m: m.transform(NodeDef, NodeDef.compact),
    "discard_unknown_fields": GraphDef.discard_unknown_fields,
}
ON_A_LEVEL = {
    "read": lambda m: m.node,
    "has": GraphDef.has_library,
    "repr": repr,
    "edit": lambda m: m.with_version(1),
    "lens": lambda m: m.update(lambda g: g.node.each().op.set("A")),
    "merge": lambda m: m.merge(m),
    "compare": lambda m: m == GraphDef(version=1),
    "Arrow": lambda m: tfproto.to_arrow(GraphDef, [m], fields=["node.op", "node.attr"]),
}
JOBS = {
    **{f"many levels: {name}": on(many_functions, use) for name, use in ON_MESSAGES.items()},
    **{
        f"one level: {name}": on(many_nodes, use)
        for name, use in (ON_MESSAGES | ON_A_LEVEL).items()
    },
    "numbers: read": on(many_numbers, lambda m: m.int_val[:]),
    "numbers: sum": on(many_numbers, lambda m: sum(m.int_val)),
    "numbers: array": on(lambda: many_numbers(400_000_000), lambda m: m.int_val.__array__()),
    "numbers: dict": on(many_numbers, TensorProto.to_dict),
    "numbers: hash": on(lambda: many_numbers(400_000_000), hash),
    "numbers: lens": on(many_numbers, lambda m: m.update(lambda t: t.int_val.each().set(1))),
    "map: read": on(
        lambda: ConfigProto.parse_from(map_keys(10**5) * 80), lambda m: len(m.device_count)
    ),
    "unknown fields: hash": on(lambda: NodeDef.parse_from(b"\x78\x00\x70\x00" * 50_000_000), hash),
    "parse": on(lambda: b"\xf8\x01\x80\x01" * 150_000_000, GraphDef.parse_from),
    "parse a batch": on(lambda: [b"\x0a\x00" * MIB] * 100_000, GraphDef.parse_many),
    "parse an endless batch": on(lambda: itertools.repeat(b""), GraphDef.parse_many),
    "parse text": on(lambda: "node{}" * 50_000_000, GraphDef.from_text),
    "parse JSON": on(lambda: '{"node":[' + "{}," * 100_000_000, GraphDef.from_json),
    "construct from a list": on(lambda: [""] * 100_000_000, lambda all: NodeDef(input=all)),
    "construct from an iterator": on(lambda: itertools.repeat(1), lambda i: TensorProto(int_val=i)),
    "write records": on(lambda: itertools.repeat(b""), lambda all: records.write(os.devnull, all)),
    "read records": on(lambda: endless_file(b""), lambda file: sum(map(len, records.read(file)))),
    "read events": on(lambda: endless_file(b""), events.scalars),
    "survey Examples": on(lambda: endless_file(example({"a": [1]})), examples.survey),
    "parse an endless batch of Examples": on(
        lambda: itertools.repeat(b""), lambda batch: examples.parse(batch, SPEC)
    ),
    "endless messages to Arrow": on(
        lambda: itertools.repeat(b""), lambda batch: tfproto.to_arrow(NodeDef, batch)
    ),
}
