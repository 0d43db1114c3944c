"""Reading fields

A first read parses anew each time, and then reads the named fields of every element from Python.
A second read runs the same loop over a message that has been read before. Times are for one
element.
"""

from functools import partial

from harness import compare
from peers import classes
from support.real_files import sample


def read_kernels(kernels):
    total = 0
    for kernel in kernels.kernel:
        total += len(kernel.op) + len(kernel.device_type) + len(kernel.label) + kernel.priority
    return total


def read_constraints(kernels):
    total = 0
    for kernel in kernels.kernel:
        for constraint in kernel.constraint:
            total += len(constraint.name)
        for name in kernel.host_memory_arg:
            total += len(name)
    return total


def read_costs(costs):
    total = 0
    for node in costs.node:
        total += len(node.name) + len(node.device) + node.id + node.compute_cost
        for source in node.input_info:
            total += source.preceding_node
    return total


def read_graph(graph):
    total = 0
    for node in graph.node:
        total += len(node.name) + len(node.op) + len(node.device)
        for name in node.input:
            total += len(name)
    return total


def read_attributes(graph):
    total = 0
    for node in graph.node:
        for name, _value in node.attr.items():
            total += len(name)
    return total


LOOPS = [
    (read_kernels, "kernels.pb", "KernelList", "op, device_type, label, priority"),
    (read_constraints, "kernels.pb", "KernelList", "constraint names, host_memory_arg"),
    (read_costs, "cost_graph.pb", "CostGraphDef", "name, device, id, compute_cost, input_info"),
    (read_graph, "graph.pb", "GraphDef", "name, op, device, input"),
    (read_attributes, "graph.pb", "GraphDef", "attr"),
]


def loop_rows(read, file, name, fields):
    ours, upb, buf = classes(f"tensorflow.{name}")
    data = sample(file).read_bytes()
    parsers = {"upb": upb.FromString, "protobuf-py": buf.from_binary}
    message = ours.parse_from(data)
    count = len(message.get_field_by_number(1))
    yield compare(
        "parse and read",
        f"{file}: {fields}",
        lambda: read(ours.parse_from(data)),
        {peer: lambda parse=parse: read(parse(data)) for peer, parse in parsers.items()},
        goal=2,
        per=count,
    )
    yield compare(
        "read again",
        f"{file}: {fields}",
        partial(read, message),
        {peer: partial(read, parse(data)) for peer, parse in parsers.items()},
        goal={"upb": 5, "protobuf-py": 0.8},
        per=count,
    )


def rows():
    for loop in LOOPS:
        yield from loop_rows(*loop)
