"""Loops of edits, and whole trees

tfproto makes a new message at each step of a loop, while upb edits one in place. Each side parses
anew, and the time includes writing the result.
"""

import random

import workloads
from tfproto.messages import NodeDef
from workloads import from_sample, program, same_bytes_as

NAMES = [f"added_{at}" for at in range(2000)]


def append(parse, data):
    """`g = g.add_node(n)`, 2,000 times"""
    graph = parse(data)
    for name in NAMES:
        graph = graph.add_node(NodeDef(name=name, op="NoOp"))
    return graph.to_bytes()


def upb_append(parse, data):
    graph = parse(data)
    add = graph.node.add
    for name in NAMES:
        add(name=name, op="NoOp")
    return graph.SerializeToString()


def indexed_row(source, size, count):
    places = random.Random(0).sample(range(size), count)

    def ours(parse, data):
        graph = parse(data)
        for at in places:
            graph = graph.update(lambda g: g.node[at].device.set("/gpu:0"))  # noqa: B023
        return graph.to_bytes()

    def upb(parse, data):
        graph = parse(data)
        nodes = graph.node
        for at in places:
            nodes[at].device = "/gpu:0"
        return graph.SerializeToString()

    ours.__doc__ = f"{count:,} indexed edits, one `update` each"
    return program(source, ours, upb, same_bytes_as(source))


def deterministic(parse, data):
    """deterministic bytes"""
    return parse(data).to_bytes(deterministic=True)


def upb_deterministic(parse, data):
    return parse(data).SerializeToString(deterministic=True)


def distinct(parse, blobs):
    """`hash`, to count the distinct messages; upb hashes deterministic bytes"""
    return len({hash(parse(blob)) for blob in blobs})


def upb_distinct(parse, blobs):
    return len({hash(parse(blob).SerializeToString(deterministic=True)) for blob in blobs})


def place(parse, data):
    """`transform` that sets each node's device"""
    return parse(data).transform(NodeDef, lambda node: node.with_device("/gpu:0")).to_bytes()


def upb_place(parse, data):
    graph = parse(data)
    for node in graph.node:
        node.device = "/gpu:0"
    for function in graph.library.function:
        for node in function.node_def:
            node.device = "/gpu:0"
    return graph.SerializeToString()


def whole_rows(source):
    def same(ours, theirs):
        return source.upb.FromString(ours) == source.upb.FromString(theirs)

    yield program(source, deterministic, upb_deterministic, same)
    # The first two are one message in two encodings, and the third is another.
    message = source.ours.parse_from(source.data)
    shorter = message.update(lambda m: m[message.DESCRIPTOR.fields_by_number[1]][-1].clear())
    blobs = [source.data, message.to_bytes(deterministic=True), shorter.to_bytes()]
    yield program(source._replace(data=blobs), distinct, upb_distinct)


def rows():
    empty, long = workloads.chain(0), workloads.chain(20_000)
    yield program(empty, append, upb_append, same_bytes_as(empty))
    yield indexed_row(long, 20_000, 200)
    yield indexed_row(long, 20_000, 5000)
    graph = from_sample("graph.pb", "GraphDef")
    for source in (graph, long):
        yield program(source, place, upb_place, same_bytes_as(source))
    yield from whole_rows(graph)
    yield from whole_rows(from_sample("cost_graph.pb", "CostGraphDef"))
    yield from whole_rows(from_sample("kernels.pb", "KernelList"))
