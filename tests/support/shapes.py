"""Awkward inputs of any size, and the calls whose time and memory must be linear in it.

Each of `JOBS` takes a count, makes its input, and returns a call. That gives the count back from
its result, so a call that skips its work fails.
"""

import functools
import io

import numpy as np
import pyarrow as pa

import tfproto
from support.wire import delimited, nested_types
from tfproto import events, examples, records, tensors
from tfproto.messages import (
    ConfigProto,
    Event,
    FullTypeDef,
    GraphDef,
    NodeDef,
    Summary,
    TensorProto,
)

DIGITS = 8


def numbered(template, count):
    """`count` copies of `template`, in each of which `########` is another number, in no order."""
    start = template.index(b"#" * DIGITS)
    rows = np.tile(np.frombuffer(template, np.uint8), (count, 1))
    numbers = np.random.default_rng(0).permutation(count)
    for place in range(DIGITS):
        rows[:, start + place] = ord("0") + numbers // 10**place % 10
    return rows.tobytes()


def map_keys(count):
    return numbered(delimited(1, delimited(1, b"########") + b"\x10\x01"), count)


def unknown_numbers(count):
    """Fields with falling numbers, each with a key of five bytes."""
    keys = (2**29 - 1 - np.arange(count)) << 3
    rows = np.stack([keys >> shift & 127 | 128 for shift in range(0, 35, 7)] + [keys * 0], axis=1)
    rows[:, 4] &= 127
    return rows.astype(np.uint8).tobytes()


def feature_names(count):
    feature = delimited(3, delimited(1, b"\x07"))
    return delimited(
        1, numbered(delimited(1, delimited(1, b"########") + delimited(2, feature)), count)
    )


def innermost(message):
    while message.args[0].args:
        message = message.args[0]
    return message


# A type, its bytes, and how to count what they hold.
MESSAGES = {
    "empty elements": (GraphDef, lambda n: b"\x0a\x00" * n, lambda m: len(m.node)),
    "map keys": (ConfigProto, map_keys, lambda m: len(m.device_count)),
    "unknown fields": (NodeDef, unknown_numbers, lambda m: len(m.unknown_fields)),
    "pieces of one field": (
        GraphDef,
        lambda n: delimited(4, b"\x18\x01") * n,
        lambda m: len(m.versions.bad_consumers),
    ),
    "elements at depth 100": (
        FullTypeDef,
        lambda n: nested_types(99, b"\x12\x00" * n),
        lambda m: len(innermost(m).args),
    ),
}


def _through_text(message):
    return type(message).from_text(message.to_text()).with_unknown_fields(message.unknown_fields)


def _through_json(message):
    again = type(message).from_json(message.to_json(indent=None))
    return again.with_unknown_fields(message.unknown_fields)


def _compared(message):
    again = type(message).parse_from(message.to_bytes(deterministic=True))
    return again if again == message else None


USES = {
    "read": lambda m: m,
    "compare": _compared,
    "merge": lambda m: type(m)().merge(m).transform(type(m), lambda found: found),
    "dict": lambda m: type(m).from_dict(m.to_dict()),
    "text": _through_text,
    "JSON": _through_json,
}


def _message_job(shape, use, count):
    cls, make, size = MESSAGES[shape]
    data = make(count)
    return lambda: size(USES[use](cls.parse_from(data)))


def _remove_keys(count):
    message = ConfigProto.parse_from(map_keys(count))
    keys = list(message.device_count)

    def rename():
        builder = message.to_builder()
        for key in keys:
            builder.remove_device_count(key).put_device_count(key + "/", 2)
        return len(builder.build().device_count)

    return rename


def _append(count):
    def append():
        builder = NodeDef.new_builder().set_device("cpu")
        for _ in range(count):
            builder.add_input("x")
        return len(builder.build().input)

    return append


def _append_to_messages(count):
    def append():
        graph, node = GraphDef(), NodeDef(name="a")
        for _ in range(count):
            graph = graph.add_node(node)
        return len(graph.node)

    return append


def _edit_each_index(count):
    def edit():
        graph = GraphDef.parse_from(b"\x0a\x00" * count)
        for at in range(count):
            graph = graph.update(lambda g: g.node[at].op.set("A"))  # noqa: B023
        return sum(node.op == "A" for node in graph.node)

    return edit


def _move_each(count):
    def move():
        builder = GraphDef.parse_from(b"\x0a\x00" * count).to_builder()
        for _ in range(count):
            builder.update(lambda g: g.node[-1].clear(), lambda g: g.node.insert(0, {"op": "A"}))
        return sum(node.op == "A" for node in builder.node)

    return move


def _merge_nested(count):
    def merge():
        builder, one = GraphDef.Builder(), GraphDef(library={"function": [{}]})
        for _ in range(count):
            builder.merge_from(one)
        return len(builder.library.function)

    return merge


def _each_key(count):
    message = ConfigProto.parse_from(map_keys(count))
    return lambda: sum(message.device_count[f"{key:0{DIGITS}}"[::-1]] for key in range(count))


def _each_number(count):
    message = TensorProto.parse_from(delimited(7, b"\x81\x00" * count))
    return lambda: sum(message.int_val[at] for at in range(count))


def _each_unknown(count):
    message = NodeDef.parse_from(unknown_numbers(count))
    return lambda: sum(len(message.unknown_fields[n].varint) for n in message.unknown_fields)


def _lens(count):
    graph = GraphDef.parse_from(b"\x0a\x00" * count)
    return lambda: len(list(graph.update(lambda g: g.node.each().op.set("A")).find_all(NodeDef)))


def _arrow(count):
    data = b"\x0a\x00" * count
    return lambda: len(pa.table(tfproto.to_arrow(GraphDef, [data], fields=["node.op"]))[0][0])


def _survey(count):
    record = feature_names(count)
    return lambda: len(examples.infer_spec([record]))


def _one_feature(count):
    record, spec = feature_names(count) * 2, {"0" * DIGITS: examples.FixedLenFeature([], "int64")}
    return lambda: count * int(examples.parse([record], spec)["0" * DIGITS][0]) // 7


def _empty_records(count):
    stream = io.BytesIO()
    records.write(stream, [b""] * count, compression="gzip")
    return lambda: sum(1 for _ in records.read(io.BytesIO(stream.getvalue())))


def _tags(count):
    event = Event(summary=Summary(value=[{"tag": "########", "simple_value": 1.0}])).to_bytes()
    data, stream = numbered(event, count), io.BytesIO()
    records.write(stream, (data[at : at + len(event)] for at in range(0, len(data), len(event))))
    return lambda: len(events.series(io.BytesIO(stream.getvalue())))


def _strings(count):
    head = TensorProto(dtype="DT_STRING", tensor_shape={"dim": [{"size": count}]}).to_bytes()
    data = head + delimited(8, b"ab") * count
    return lambda: len(tensors.to_numpy(TensorProto.parse_from(data)))


JOBS = {
    **{
        f"{shape}: {use}": functools.partial(_message_job, shape, use)
        for shape in MESSAGES
        for use in USES
    },
    "empty elements: lens and find_all": _lens,
    "empty elements: add each to a message": _append_to_messages,
    "empty elements: edit each by its index": _edit_each_index,
    "empty elements: remove and insert each": _move_each,
    "empty elements: merge each into a nested list": _merge_nested,
    "map keys: look up each": _each_key,
    "numbers: read each by its index": _each_number,
    "empty elements: Arrow": _arrow,
    "map keys: rename each in a builder": _remove_keys,
    "unknown fields: look up each": _each_unknown,
    "strings: append in a builder": _append,
    "strings: tensor": _strings,
    "feature names: infer a spec": _survey,
    "feature names: each twice, parse one": _one_feature,
    "empty records: read from gzip": _empty_records,
    "event tags: list": _tags,
}
