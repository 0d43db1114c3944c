"""Whole programs

Short programs as users of `*_pb2` write them. Each parses its input anew, does its work in Python,
and gives a result that is checked against upb's. upb runs the same code, with its own spelling
where that differs. tfproto was tuned on these.
"""

from collections import Counter, defaultdict

import numpy as np

import workloads
from tfproto.messages import NodeDef
from workloads import from_sample, program, same_bytes_as, with_mean


def int_arrays(parse, blobs):
    """`np.array` of an `int64_list`"""
    return [np.array(parse(blob).features.feature["values"].int64_list.value) for blob in blobs]


def float_arrays(parse, blobs):
    """`np.array` of a `float_list`"""
    return [np.array(parse(blob).features.feature["values"].float_list.value) for blob in blobs]


def count_labels(parse, blobs):
    """count the values of one feature"""
    return Counter(parse(blob).features.feature["label"].int64_list.value[0] for blob in blobs)


def examples_to_dicts(parse, blobs):
    """every feature to a dict of lists"""
    return [
        {
            name: list(getattr(feature, feature.which_oneof("kind")).value)
            for name, feature in parse(blob).features.feature.items()
        }
        for blob in blobs
    ]


def upb_examples_to_dicts(parse, blobs):
    return [
        {
            name: getattr(feature, feature.WhichOneof("kind")).value[:]
            for name, feature in parse(blob).features.feature.items()
        }
        for blob in blobs
    ]


def filter_rows(parse, blobs):
    """filter on one feature, and read three more"""
    rows = []
    for blob in blobs:
        feature = parse(blob).features.feature
        if feature["word_0"].bytes_list.value[0] != b"unknown":
            weight = feature["weight_3"].float_list.value[0]
            count = feature["count_7"].int64_list.value[0]
            rows.append((weight, count, feature["label"].int64_list.value[0]))
    return rows


def box_areas(parse, blobs):
    """the area of the box in each step"""
    areas = {}
    for blob in blobs:
        clip = parse(blob)
        steps = areas[clip.context.feature["id"].bytes_list.value[0]] = []
        for step in clip.feature_lists.feature_list["box"].feature:
            top, left, bottom, right = step.float_list.value
            steps.append((bottom - top) * (right - left))
    return areas


def count_ops(parse, data):
    """count the ops"""
    return Counter(node.op for node in parse(data).node)


def node_types(parse, data):
    """`attr["T"].type` of each node"""
    return [node.attr["T"].type for node in parse(data).node if "T" in node.attr]


def find_outputs(parse, data):
    """find the nodes that feed no other"""
    graph = parse(data)
    used = {name.lstrip("^").partition(":")[0] for node in graph.node for name in node.input}
    return [node.name for node in graph.node if node.name not in used]


def constant_shapes(parse, data):
    """the shape of each constant"""
    return {
        node.name: [dim.size for dim in node.attr["value"].tensor.tensor_shape.dim]
        for node in parse(data).node
        if node.op == "Const"
    }


def attribute_kinds(parse, data):
    """every field of each node, and each attribute's kind"""
    return [
        (
            node.name,
            node.op,
            node.device,
            list(node.input),
            {name: value.which_oneof("value") for name, value in node.attr.items()},
        )
        for node in parse(data).node
    ]


def upb_attribute_kinds(parse, data):
    return [
        (
            node.name,
            node.op,
            node.device,
            node.input[:],
            {name: value.WhichOneof("value") for name, value in node.attr.items()},
        )
        for node in parse(data).node
    ]


def prefix_names(parse, data):
    """prefix every name and input, and write"""

    def rename(node):
        inputs = [f"import/{name}" for name in node.input]
        return node.replace(name=f"import/{node.name}", input=inputs)

    return parse(data).transform(NodeDef, rename).to_bytes()


def upb_prefix_names(parse, data):
    graph = parse(data)
    functions = [node for function in graph.library.function for node in function.node_def]
    for node in [*graph.node, *functions]:
        node.name = f"import/{node.name}"
        node.input[:] = [f"import/{name}" for name in node.input]
    return graph.SerializeToString()


def strip_identities(parse, data):
    """drop the nodes of one op, and write"""
    graph = parse(data)
    return graph.with_node([node for node in graph.node if node.op != "Identity"]).to_bytes()


def upb_strip_identities(parse, data):
    graph = parse(data)
    nodes = graph.node
    for at in reversed([at for at, node in enumerate(nodes) if node.op == "Identity"]):
        del nodes[at]
    return graph.SerializeToString()


def list_signatures(parse, data):
    """list the signatures"""
    return {
        (name, key): (info.name, info.dtype, [dim.size for dim in info.tensor_shape.dim])
        for meta_graph in parse(data).meta_graphs
        for name, signature in meta_graph.signature_def.items()
        for tensors in (signature.inputs, signature.outputs)
        for key, info in tensors.items()
    }


def ops_in_functions(parse, data):
    """the ops of each function"""
    library = parse(data).meta_graphs[0].graph_def.library
    return {f.signature.name: {node.op for node in f.node_def} for f in library.function}


def devices_by_op(parse, data):
    """the devices of each op"""
    devices = defaultdict(set)
    for kernel in parse(data).kernel:
        devices[kernel.op].add(kernel.device_type)
    return devices


def kernel_table(parse, data):
    """every field of each kernel"""
    return [
        (
            kernel.op,
            kernel.device_type,
            kernel.label,
            kernel.priority,
            list(kernel.host_memory_arg),
            {each.name: list(each.allowed_values.list.type) for each in kernel.constraint},
        )
        for kernel in parse(data).kernel
    ]


def upb_kernel_table(parse, data):
    return [
        (
            kernel.op,
            kernel.device_type,
            kernel.label,
            kernel.priority,
            kernel.host_memory_arg[:],
            {each.name: each.allowed_values.list.type[:] for each in kernel.constraint},
        )
        for kernel in parse(data).kernel
    ]


def cost_table(parse, data):
    """13 fields of each node"""
    return [
        (
            node.name,
            node.device,
            node.id,
            len(node.input_info),
            len(node.output_info),
            node.temporary_memory_size,
            node.persistent_memory_size,
            node.compute_cost,
            node.compute_time,
            node.memory_time,
            node.is_final,
            len(node.control_input),
            node.inaccurate,
        )
        for node in parse(data).node
    ]


def memory_by_device(parse, data):
    """output bytes by device, and the edges"""
    memory, edges = Counter(), []
    for node in parse(data).node:
        memory[node.device] += sum(output.size for output in node.output_info)
        edges += [(source.preceding_node, node.id) for source in node.input_info]
    return memory, edges


def time_by_kernel(parse, data):
    """time by event name"""
    times = defaultdict(int)
    for plane in parse(data).planes:
        names = plane.event_metadata
        for line in plane.lines:
            for event in line.events:
                times[names[event.metadata_id].name] += event.duration_ps
    return times


def every_stat(parse, data):
    """every event and stat"""
    return [
        (
            event.metadata_id,
            event.offset_ps,
            event.duration_ps,
            [(stat.metadata_id, getattr(stat, stat.which_oneof("value"))) for stat in event.stats],
        )
        for plane in parse(data).planes
        for line in plane.lines
        for event in line.events
    ]


def upb_every_stat(parse, data):
    return [
        (
            event.metadata_id,
            event.offset_ps,
            event.duration_ps,
            [(stat.metadata_id, getattr(stat, stat.WhichOneof("value"))) for stat in event.stats],
        )
        for plane in parse(data).planes
        for line in plane.lines
        for event in line.events
    ]


def scalar_series(parse, blobs):
    """the scalars of each tag"""
    series = defaultdict(list)
    for blob in blobs:
        event = parse(blob)
        for value in event.summary.value:
            if value.has_field("simple_value"):
                series[value.tag].append((event.step, event.wall_time, value.simple_value))
    return series


def upb_scalar_series(parse, blobs):
    series = defaultdict(list)
    for blob in blobs:
        event = parse(blob)
        for value in event.summary.value:
            if value.HasField("simple_value"):
                series[value.tag].append((event.step, event.wall_time, value.simple_value))
    return series


def near_vehicles(parse, blobs):
    """the boxes of one kind of label"""
    found = []
    for blob in blobs:
        frame = parse(blob)
        for label in frame.labels:
            if label.kind == 1 and label.points > 5:
                box = label.box
                found.append(
                    (frame.tags["weather"], label.id, box.x, box.y, box.length * box.width)
                )
    return found


def programs():
    for length in (8, 512, 100_000):
        yield program(workloads.lists_of("ints", length), int_arrays)
        yield program(workloads.lists_of("floats", length), float_arrays)
    yield program(workloads.tabular(), count_labels)
    yield program(workloads.tabular(), filter_rows)
    yield program(workloads.tabular(), examples_to_dicts, upb_examples_to_dicts)
    yield program(workloads.sequences(), box_areas)

    graph = from_sample("graph.pb", "GraphDef")
    for read in (count_ops, node_types, find_outputs, constant_shapes):
        yield program(graph, read)
    yield program(graph, attribute_kinds, upb_attribute_kinds)
    yield program(graph, prefix_names, upb_prefix_names, same_bytes_as(graph))
    yield program(graph, strip_identities, upb_strip_identities, same_bytes_as(graph))
    yield program(workloads.saved_model(), list_signatures)
    yield program(workloads.saved_model(), ops_in_functions)

    kernels = from_sample("kernels.pb", "KernelList")
    yield program(kernels, devices_by_op)
    yield program(kernels, kernel_table, upb_kernel_table)
    costs = from_sample("cost_graph.pb", "CostGraphDef")
    yield program(costs, cost_table)
    yield program(costs, memory_by_device)
    yield program(workloads.profile(), time_by_kernel)
    yield program(workloads.profile(), every_stat, upb_every_stat)
    yield program(workloads.event_log(), scalar_series, upb_scalar_series)
    yield program(workloads.frames(), near_vehicles)


def rows():
    return with_mean(programs())
