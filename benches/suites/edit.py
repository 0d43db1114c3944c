"""Building, editing and comparing

Every row that starts from a file parses it anew each time, but for `==` and `to_dict`, which work
on messages that are already parsed and keep no result.
"""

import random
from functools import partial

from google.protobuf import json_format

from harness import compare
from peers import classes, same_encoding
from support.real_files import real_files, sample
from tfproto.messages import GraphDef, KernelDef, NodeDef

_, UpbGraph, BufGraph = classes("tensorflow.GraphDef")
_, UpbKernel, BufKernel = classes("tensorflow.KernelDef")
BufNode = classes("tensorflow.NodeDef").buf
SAME_GRAPH = same_encoding(GraphDef)
FROM_CORPUS = ["graphdef_regression_training_rust.pb", "graphdef_frozen_lstm_tf2onnx.pb"]


def construct_row():
    def loop(cls, write):
        for priority in range(1000):
            data = write(
                cls(op="MatMul", device_type="GPU", host_memory_arg=["axis"], priority=priority)
            )
        return data

    return compare(
        "construct and write",
        "a `KernelDef` with 4 fields",
        partial(loop, KernelDef, KernelDef.to_bytes),
        {
            "upb": partial(loop, UpbKernel, UpbKernel.SerializeToString),
            "protobuf-py": partial(loop, BufKernel, BufKernel.to_binary),
        },
        goal=2,
        per=1000,
    )


def build_row(count):
    names = [f"layer_{at}/Relu" for at in range(count + 1)]
    edges = list(zip(names[1:], names, strict=False))

    def ours():
        graph = GraphDef.new_builder()
        for name, source in edges:
            graph.add_node(
                NodeDef.Builder().set_name(name).set_op("Relu").add_input(source).build()
            )
        return graph.build().to_bytes()

    def upb():
        graph = UpbGraph()
        add = graph.node.add
        for name, source in edges:
            node = add()
            node.name, node.op = name, "Relu"
            node.input.append(source)
        return graph.SerializeToString()

    def buf():
        nodes = [BufNode(name=name, op="Relu", input=[source]) for name, source in edges]
        return BufGraph(node=nodes).to_binary()

    peers = {"upb": upb, "protobuf-py": buf}
    return compare(
        "build and write, for each node", f"{count:,} nodes", ours, peers, goal=2, per=count
    )


def graph_rows(path):
    graph = GraphDef.parse_from(path.read_bytes())
    label = f"{path.name}, {len(graph.node):,} nodes"
    data = graph.to_bytes()
    placed = graph.update(lambda g: g.node.each().device.set("/device:GPU:0")).to_bytes()

    def in_place(source, edit):
        def run(parse, write):
            edit(message := parse(source))
            return write(message)

        return {
            "upb": partial(run, UpbGraph.FromString, UpbGraph.SerializeToString),
            "protobuf-py": partial(run, BufGraph.from_binary, BufGraph.to_binary),
        }

    def row(work, source, ours, edit, goal):
        def run():
            return ours(GraphDef.parse_from(source)).to_bytes()

        return compare(work, label, run, in_place(source, edit), same=SAME_GRAPH, goal=goal)

    def rename(message):
        message.node[5].name = "renamed"

    def clear_devices(message):
        for node in message.node:
            node.device = ""

    def with_lens(function):
        return lambda message: message.update(function)

    yield row(
        "change one node", data, with_lens(lambda g: g.node[5].name.set("renamed")), rename, 2
    )
    lens = with_lens(lambda g: g.node.each().device.clear())
    yield row("clear devices with a lens", placed, lens, clear_devices, 2)
    yield row(
        "clear devices with `transform`",
        placed,
        lambda message: message.transform(NodeDef, lambda node: node.clear_device()),
        clear_devices,
        1,
    )

    rng = random.Random(0)
    shuffled = graph.transform(
        NodeDef, lambda node: node.with_attr(dict(rng.sample([*node.attr.items()], len(node.attr))))
    )
    for work, other, goal in [
        ("`==`, same bytes", bytes(bytearray(data)), 2),
        ("`==`, another map order", shuffled.to_bytes(), 1),
    ]:

        def equality(parse, other=other):
            first, second = parse(data), parse(other)
            return lambda: first == second

        peers = {
            "upb": equality(UpbGraph.FromString),
            "protobuf-py": equality(BufGraph.from_binary),
        }
        yield compare(work, label, equality(GraphDef.parse_from), peers, goal=goal)


def whole_message_rows(path, type_name):
    ours, upb, _ = classes(type_name)
    data = path.read_bytes()
    yield compare(
        "parse and write deterministically",
        path.name,
        lambda: ours.parse_from(data).to_bytes(deterministic=True),
        {"upb": lambda: upb.FromString(data).SerializeToString(deterministic=True)},
        same=same_encoding(ours),
        goal=1,
    )
    to_dict = partial(json_format.MessageToDict, preserving_proto_field_name=True)
    yield compare(
        "`to_dict`",
        path.name,
        ours.parse_from(data).to_dict,
        {"MessageToDict": partial(to_dict, upb.FromString(data))},
        same=partial(same_dict, ours),
        goal=5,
    )


def same_dict(cls, mine, theirs):
    """Google's dict holds JSON's spelling of each value, so both are read back."""
    upb = classes(cls.DESCRIPTOR.full_name).upb
    return cls.from_dict(mine) == cls.from_pb2(json_format.ParseDict(theirs, upb()))


def rows():
    yield construct_row()
    yield build_row(10_000)
    yield build_row(100_000)
    corpus = [file.path for file in real_files("binary") if file.path.name in FROM_CORPUS]
    for path in [sample("graph.pb"), *corpus]:
        yield from graph_rows(path)
    for name, type_name in [
        ("register_function_op.pb", "tensorflow.eager.RegisterFunctionOp"),
        ("cost_graph.pb", "tensorflow.CostGraphDef"),
        ("graph.pb", "tensorflow.GraphDef"),
        ("kernels.pb", "tensorflow.KernelList"),
    ]:
        yield from whole_message_rows(sample(name), type_name)
