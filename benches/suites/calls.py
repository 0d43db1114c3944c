"""Every other call on messages

The inputs are a Keras transformer's `SavedModel`, one of its nodes, and a tensor of a million
floats. Where a call's result could be kept, each side parses anew. Where upb has no such call, the
peer is the shortest code that does the job with upb. A repeated field is a tuple, so reading one
makes every element, and its floor is NumPy's `tolist`. `tensors.to_numpy` avoids that cost.
"""

import copy
import io
import os
import pickle
import tempfile
from functools import partial
from operator import itemgetter
from pathlib import Path

import numpy as np
from google.protobuf import json_format, proto

import tfproto
from harness import compare
from models import model, transformer
from peers import classes, same_encoding, same_message
from tfproto.messages import NodeDef, SavedModel, TensorProto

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
    yield row("parse", label, parse, upb_parse, **messages)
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
    yield row(
        "parse and `hash`, against hashing deterministic bytes",
        label,
        lambda: hash(parse()) is not None,
        lambda: hash(upb_parse().SerializeToString(deterministic=True)) is not None,
    )
    yield row(
        "`merge` and write",
        label,
        lambda: message.merge(message).to_bytes(),
        lambda: changed(theirs, lambda m: m.MergeFrom(theirs)).SerializeToString(),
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
        "pickle and unpickle",
        label,
        lambda: pickle.loads(pickle.dumps(message)),
        lambda: pickle.loads(pickle.dumps(theirs)),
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
    yield row("`has_type`", SMALL, lambda: value.has_type(), lambda: upb_value.HasField("type"))
    yield row(
        "`which_oneof`",
        SMALL,
        lambda: value.which_oneof("value"),
        lambda: upb_value.WhichOneof("value"),
    )
    yield row("`get_field`", SMALL, lambda: NODE.get_field("op"), lambda: getattr(theirs, "op"))  # noqa: B009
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

    def read_all(read):
        return list(iter(partial(read, io.BytesIO(delimited)), None))

    label = f"{len(NODES):,} nodes"
    delimited = write_all(NODES, NodeDef.write_delimited_to)
    yield row(
        "`write_delimited_to`",
        label,
        partial(write_all, NODES, NodeDef.write_delimited_to),
        partial(write_all, upb_nodes(), proto.serialize_length_prefixed),
        same=lambda mine, theirs: len(mine) == len(theirs),
    )
    yield row(
        "`parse_delimited_from`",
        label,
        partial(read_all, NodeDef.parse_delimited_from),
        partial(read_all, partial(proto.parse_length_prefixed, UpbNode)),
        same=all_same,
    )
    path, theirs = Path(folder, "model.pb"), UpbModel.FromString(DATA)
    path.write_bytes(DATA)
    for work, type_ in [("`load`", SavedModel), ("`load`, finding the type", None)]:
        yield row(
            work,
            LARGE,
            partial(tfproto.load, path, type_),
            lambda: UpbModel.FromString(path.read_bytes()),
            same=same_message,
        )

    def upb_save():
        with open(path.with_suffix(".tmp"), "wb") as file:
            file.write(theirs.SerializeToString())
            file.flush()
            os.fsync(file.fileno())
        path.with_suffix(".tmp").replace(path)

    yield row("`save`", LARGE, partial(tfproto.save, path, MODEL), upb_save)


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
            yield compare(
                work,
                label,
                partial(use_field, use, TensorProto.parse_from, data, name),
                {
                    "upb": partial(use_field, use, UpbTensor.FromString, data, name),
                    "the floor": lambda use=use, values=values: use(values.tolist()),
                },
                goal={"upb": 1, "the floor": 0.8},
            )


def rows():
    yield from whole_rows(SMALL, NODE, UpbNode)
    yield from whole_rows(LARGE, MODEL, UpbModel)
    yield from node_rows()
    with tempfile.TemporaryDirectory() as folder:
        yield from model_rows(folder)
    yield from number_rows()
