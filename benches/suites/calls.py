"""Every other call on messages

The inputs are a Keras transformer's `SavedModel`, one of its nodes, and a tensor of a million
floats. Where a call's result could be kept, each side parses anew. Where upb has no such call, the
peer is the shortest code that does the job with upb. The rows that write start from a message that
was just parsed: tfproto then copies the bytes that it kept, while upb has to encode.
"""

import copy
import io
import os
import pickle
import tempfile
from functools import partial
from operator import eq, itemgetter
from pathlib import Path

import numpy as np
from google.protobuf import json_format, proto

import tfproto
from harness import compare
from models import model, transformer
from peers import classes, same_encoding, same_message
from tfproto.messages import AttrValue, NodeDef, SavedModel, TensorProto

DATA = model(transformer)
MODEL = SavedModel.parse_from(DATA)
NODES = list(MODEL.find_all(NodeDef))
NODE = next(node for node in NODES if node.op == "Einsum").compact()
LARGE, SMALL = f"the model, {len(DATA) // 1000} kB", f"a node, {NODE.serialized_size} bytes"
UpbModel, UpbNode = classes("tensorflow.SavedModel").upb, classes("tensorflow.NodeDef").upb
UpbTensor = classes("tensorflow.TensorProto").upb
# Google's pickles name their class, which has to be importable.
UpbModel.__reduce__ = lambda self: (upb_model, (self.SerializePartialToString(),))
UpbNode.__reduce__ = lambda self: (upb_node, (self.SerializePartialToString(),))


def upb_model(data):
    return UpbModel.FromString(data)


def upb_node(data):
    return UpbNode.FromString(data)


def row(work, label, ours, upb, **options):
    return compare(work, label, ours, {"upb": upb}, goal=1, **options)


def changed(message, edit):
    """upb changes a message in place, so keeping the old value takes a copy."""
    result = copy.deepcopy(message)
    edit(result)
    return result


def whole_rows(label, message, upb):
    cls, data = type(message), message.to_bytes()
    theirs, messages = upb.FromString(data), {"same": same_message}
    parse, upb_parse = partial(cls.parse_from, data), partial(upb.FromString, data)
    yield row("parse (validation only)", label, parse, upb_parse, **messages)
    view = memoryview(data)
    yield row(
        "parse a `memoryview`",
        label,
        partial(cls.parse_from, view),
        partial(upb.FromString, view),
        **messages,
    )
    yield row(
        "parse a stream",
        label,
        lambda: cls.parse_from(io.BytesIO(data)),
        lambda: upb.FromString(io.BytesIO(data).read()),
        **messages,
    )
    # The second is the first in another encoding, and the third is another message.
    blobs = [data, message.to_bytes(deterministic=True), data + b"\xf8\x7f\x01"]
    yield row(
        "parse and `hash` three, against hashing deterministic bytes",
        label,
        lambda: len({hash(cls.parse_from(blob)) for blob in blobs}),
        lambda: len({hash(upb.FromString(b).SerializeToString(deterministic=True)) for b in blobs}),
    )

    def upb_merge():
        (merged := upb_parse()).MergeFromString(data)
        return merged.SerializeToString()

    yield row(
        "parse two, `merge` and write",
        label,
        lambda: parse().merge(parse()).to_bytes(),
        upb_merge,
        same=same_encoding(cls),
    )

    def discard():
        (found := upb_parse()).DiscardUnknownFields()
        return found

    yield row(
        "parse and `discard_unknown_fields`",
        label,
        lambda: parse().discard_unknown_fields(),
        discard,
        **messages,
    )
    yield row(
        "`compact`, against a copy",
        label,
        message.compact,
        partial(copy.deepcopy, theirs),
        **messages,
    )
    yield row(
        "parse, pickle and unpickle",
        label,
        lambda: pickle.loads(pickle.dumps(parse())),
        lambda: pickle.loads(pickle.dumps(upb_parse())),
        **messages,
    )
    yield compare(
        "`from_pb2` and `to_pb2`, against upb's own write and parse",
        label,
        lambda: cls.from_pb2(theirs).to_pb2(upb),
        {"the floor": lambda: upb.FromString(theirs.SerializeToString())},
        goal=0.8,
    )
    fields, json_fields = message.to_dict(), json_format.MessageToDict(theirs)
    yield row(
        "`from_dict`, against `ParseDict`",
        label,
        partial(cls.from_dict, fields),
        lambda: json_format.ParseDict(json_fields, upb()),
        **messages,
    )


def node_rows():
    data = NODE.to_bytes()
    theirs, messages = UpbNode.FromString(data), {"same": same_message}
    value, upb_value = NODE.attr["T"], theirs.attr["T"]
    value_data, upb_attr = value.to_bytes(), type(upb_value)
    yield row(
        "`with_name`",
        SMALL,
        lambda: NODE.with_name("x"),
        lambda: changed(theirs, lambda m: setattr(m, "name", "x")),
        **messages,
    )
    yield row(
        "`replace`",
        SMALL,
        lambda: NODE.replace(name="x"),
        lambda: changed(theirs, lambda m: setattr(m, "name", "x")),
        **messages,
    )
    yield row(
        "`put_attr`",
        SMALL,
        lambda: NODE.put_attr("T", value),
        lambda: changed(theirs, lambda m: m.attr["T"].CopyFrom(upb_value)),
        **messages,
    )
    yield row(
        "`update` with one lens",
        SMALL,
        lambda: NODE.update(lambda n: n.attr["T"].type.set(2)),
        lambda: changed(theirs, lambda m: setattr(m.attr["T"], "type", 2)),
        **messages,
    )
    yield row(
        "parse and `has_type`",
        "an attribute",
        lambda: AttrValue.parse_from(value_data).has_type(),
        lambda: upb_attr.FromString(value_data).HasField("type"),
    )
    yield row(
        "parse and `which_oneof`",
        "an attribute",
        lambda: AttrValue.parse_from(value_data).which_oneof("value"),
        lambda: upb_attr.FromString(value_data).WhichOneof("value"),
    )
    yield row(
        "parse and `get_field`",
        SMALL,
        lambda: NodeDef.parse_from(data).get_field("op"),
        lambda: getattr(UpbNode.FromString(data), "op"),  # noqa: B009
    )
    yield row("`serialized_size`", SMALL, lambda: NODE.serialized_size, lambda: theirs.ByteSize())
    yield row(
        "parse and `list_fields`",
        SMALL,
        lambda: NodeDef.parse_from(data).list_fields(),
        lambda: UpbNode.FromString(data).ListFields(),
        same=lambda mine, other: [f.name for f, _ in mine] == [f.name for f, _ in other],
    )


def model_rows(folder):
    def upb_nodes():
        graph = UpbModel.FromString(DATA).meta_graphs[0].graph_def
        return [*graph.node, *(node for f in graph.library.function for node in f.node_def)]

    def all_same(mine, theirs):
        return all(same_message(*pair) for pair in zip(mine, theirs, strict=True))

    yield row(
        "parse and `find_all`",
        LARGE,
        lambda: list(SavedModel.parse_from(DATA).find_all(NodeDef)),
        upb_nodes,
        same=all_same,
    )

    def write_all(nodes, write):
        stream = io.BytesIO()
        for node in nodes:
            write(node, stream)
        return stream.getvalue()

    def read_all(read, data):
        return list(iter(partial(read, io.BytesIO(data)), None))

    label = f"{len(NODES):,} nodes"
    delimited = write_all(NODES, NodeDef.write_delimited_to)
    yield row(
        "parse, and `write_delimited_to` for each node",
        label,
        lambda: write_all(
            SavedModel.parse_from(DATA).find_all(NodeDef), NodeDef.write_delimited_to
        ),
        lambda: write_all(upb_nodes(), proto.serialize_length_prefixed),
        same=lambda *both: eq(*(read_all(NodeDef.parse_delimited_from, data) for data in both)),
    )
    yield row(
        "`parse_delimited_from`",
        label,
        partial(read_all, NodeDef.parse_delimited_from, delimited),
        partial(read_all, partial(proto.parse_length_prefixed, UpbNode), delimited),
        same=all_same,
    )
    path = Path(folder, "model.pb")
    path.write_bytes(DATA)
    for work, type_ in [("`load`", SavedModel), ("`load`, finding the type", None)]:
        yield row(
            work,
            LARGE,
            partial(tfproto.load, path, type_),
            lambda: UpbModel.FromString(path.read_bytes()),
            same=same_message,
        )

    def save():
        tfproto.save(target := Path(folder, "ours.pb"), SavedModel.parse_from(DATA))
        return target

    def upb_save():
        with open(temporary := Path(folder, "upb.tmp"), "wb") as file:
            file.write(UpbModel.FromString(DATA).SerializeToString())
            file.flush()
            os.fsync(file.fileno())
        return temporary.replace(Path(folder, "upb.pb"))

    def same_file(mine, theirs):
        return same_encoding(SavedModel)(mine.read_bytes(), theirs.read_bytes())

    yield row("parse and `save`", LARGE, save, upb_save, same=same_file)


def use_field(use, parse, data, name):
    return use(getattr(parse(data), name))


def number_rows():
    array = np.random.default_rng(0).normal(size=1_000_000).astype(np.float32)
    integers = (array * 1000).astype(np.int64)
    for name, values in [("float_val", array), ("int64_val", integers)]:
        label = f"a million in `{name}`"
        data = TensorProto(**{name: values}).to_bytes()
        for source, given in [("an array", values), ("a list", values.tolist())]:
            yield row(
                f"construct from {source} and write",
                label,
                lambda fields={name: given}: TensorProto(**fields).to_bytes(),
                lambda fields={name: given}: UpbTensor(**fields).SerializeToString(),
            )
        for work, use in [("parse and sum", sum), ("parse and read one", itemgetter(0))]:
            yield row(
                work,
                label,
                partial(use_field, use, TensorProto.parse_from, data, name),
                partial(use_field, use, UpbTensor.FromString, data, name),
            )


def rows():
    yield from whole_rows(SMALL, NODE, UpbNode)
    yield from whole_rows(LARGE, MODEL, UpbModel)
    yield from node_rows()
    with tempfile.TemporaryDirectory() as folder:
        yield from model_rows(folder)
    yield from number_rows()
