"""Whole programs that tfproto was not tuned on

A second set, timed in the same way. It was written after the tuning, so it is the better guide to
what your own program will get.
"""

import math
from collections import Counter, defaultdict

import numpy as np

import workloads
from tfproto.messages import Feature
from workloads import from_sample, program, same_bytes_as, with_mean


def vocabulary(parse, blobs):
    """the vocabulary of each string feature"""
    words = defaultdict(set)
    for blob in blobs:
        feature = parse(blob).features.feature
        for name in ("word_0", "word_1", "word_2", "word_3"):
            words[name].update(feature[name].bytes_list.value)
    return words


def feature_names(parse, blobs):
    """how often each feature is there"""
    return Counter(name for blob in blobs for name in parse(blob).features.feature)


def token_statistics(parse, blobs):
    """the length, start and largest of each list of tokens"""
    found = []
    for blob in blobs:
        tokens = parse(blob).features.feature["values"].int64_list.value
        found.append((len(tokens), list(tokens[:4]), max(tokens)))
    return found


def mean_embedding(parse, blobs):
    """stack embeddings, and take their mean"""
    rows = [parse(blob).features.feature["values"].float_list.value for blob in blobs]
    return [np.stack([np.asarray(row, np.float32) for row in rows]).mean(axis=0)]


def relabel(parse, blobs):
    """replace one feature, and write"""
    written = []
    for blob in blobs:
        example = parse(blob)
        label = example.features.feature["label"].int64_list.value[0]
        new = Feature(int64_list={"value": [label + 100]})
        written.append(example.with_features(example.features.put_feature("label", new)).to_bytes())
    return written


def upb_relabel(parse, blobs):
    written = []
    for blob in blobs:
        example = parse(blob)
        example.features.feature["label"].int64_list.value[0] += 100
        written.append(example.SerializeToString())
    return written


def class_sequences(parse, blobs):
    """the class of each step"""
    return [
        [step.int64_list.value[0] for step in clip.feature_lists.feature_list["class"].feature]
        for clip in map(parse, blobs)
    ]


def ancestors(parse, data):
    """the nodes that an output needs"""
    graph = parse(data)
    by_name = {node.name: node for node in graph.node}
    needed, pending = set(), [graph.node[-1].name]
    while pending:
        name = pending.pop().lstrip("^").split(":")[0]
        if name not in needed:
            needed.add(name)
            pending.extend(by_name[name].input)
    return needed


def convolutions(parse, data):
    """the strides and padding of each convolution"""
    return [
        (node.name, list(node.attr["strides"].list.i), node.attr["padding"].s)
        for node in parse(data).node
        if "Conv" in node.op
    ]


def rename_op(parse, data):
    """change the op of some nodes, and write"""
    graph = parse(data)
    nodes = [node.with_op("Snapshot") if node.op == "Identity" else node for node in graph.node]
    return graph.with_node(nodes).to_bytes()


def upb_rename_op(parse, data):
    graph = parse(data)
    for node in graph.node:
        if node.op == "Identity":
            node.op = "Snapshot"
    return graph.SerializeToString()


def call_graph(parse, data):
    """which function calls which"""
    return {
        (function.signature.name, node.attr["f"].func.name)
        for function in parse(data).meta_graphs[0].graph_def.library.function
        for node in function.node_def
        if node.op.endswith("PartitionedCall")
    }


def function_arguments(parse, data):
    """the arguments and results of each function"""
    return [
        (
            [(argument.name, argument.type) for argument in function.signature.input_arg],
            sorted(function.ret.items()),
        )
        for function in parse(data).meta_graphs[0].graph_def.library.function
    ]


def object_paths(parse, data):
    """the path of each saved object"""
    nodes = parse(data).meta_graphs[0].object_graph_def.nodes
    paths, pending = {0: ""}, [0]
    for parent in pending:
        for child in nodes[parent].children:
            if child.node_id not in paths:
                paths[child.node_id] = f"{paths[parent]}/{child.local_name}"
                pending.append(child.node_id)
    return paths


def half_kernels(parse, data):
    """the ops with a CPU kernel for one type"""
    return {
        kernel.op
        for kernel in parse(data).kernel
        if kernel.device_type == "CPU"
        and any(19 in each.allowed_values.list.type for each in kernel.constraint)
    }


def costliest(parse, data):
    """the ten costliest nodes"""
    nodes = sorted(parse(data).node, key=lambda node: node.compute_cost, reverse=True)
    return [(node.name, node.compute_cost) for node in nodes[:10]]


def output_elements(parse, data):
    """the elements of each output"""
    return [
        math.prod(dim.size for dim in output.shape.dim)
        for node in parse(data).node
        for output in node.output_info
    ]


def slowest_ops(parse, data):
    """time by node, from step statistics"""
    times = Counter()
    for device in parse(data).step_stats.dev_stats:
        for node in device.node_stats:
            times[device.device, node.node_name] += node.all_end_rel_micros
    return times


def idle_time(parse, data):
    """the gaps in each line"""
    idle = {}
    for plane in parse(data).planes:
        for line in plane.lines:
            end = gaps = 0
            for event in line.events:
                gaps += max(0, event.offset_ps - end)
                end = event.offset_ps + event.duration_ps
            idle[plane.name, line.name] = gaps
    return idle


def total_flops(parse, data):
    """the sum of one stat"""
    total = 0
    for plane in parse(data).planes:
        wanted = next(key for key, meta in plane.stat_metadata.items() if meta.name == "flops")
        for line in plane.lines:
            for event in line.events:
                total += sum(s.uint64_value for s in event.stats if s.metadata_id == wanted)
    return total


def last_steps(parse, blobs):
    """the last step of each tag"""
    return {value.tag: event.step for event in map(parse, blobs) for value in event.summary.value}


def poses(parse, blobs):
    """each frame's pose as a matrix, at dusk"""
    frames = map(parse, blobs)
    return [np.reshape(frame.pose, (4, 4)) for frame in frames if frame.tags.get("hour") == "dusk"]


def programs():
    tabular, graph = workloads.tabular(), from_sample("graph.pb", "GraphDef")

    def same_examples(ours, theirs):
        ours, theirs, given = (
            [*map(tabular.upb.FromString, x)] for x in (ours, theirs, tabular.data)
        )
        return ours == theirs != given

    yield program(tabular, vocabulary)
    yield program(tabular, feature_names)
    yield program(tabular, relabel, upb_relabel, same_examples)
    yield program(workloads.lists_of("ints", 128), token_statistics)
    yield program(workloads.lists_of("floats", 256), mean_embedding)
    yield program(workloads.sequences(), class_sequences)
    yield program(graph, ancestors)
    yield program(graph, convolutions)
    yield program(graph, rename_op, upb_rename_op, same_bytes_as(graph))
    for read in (call_graph, function_arguments, object_paths):
        yield program(workloads.saved_model(), read)
    yield program(from_sample("kernels.pb", "KernelList"), half_kernels)
    for read in (costliest, output_elements):
        yield program(from_sample("cost_graph.pb", "CostGraphDef"), read)
    yield program(from_sample("run_metadata.pb", "RunMetadata"), slowest_ops)
    for read in (idle_time, total_flops):
        yield program(workloads.profile(), read)
    yield program(workloads.event_log(), last_steps)
    yield program(workloads.frames(), poses)


def rows():
    return with_mean(programs())
