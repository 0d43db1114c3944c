"""`tfproto info`: summarises a file."""

from __future__ import annotations

from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from tfproto import Message, events
from tfproto._io.evidence import EVENT, EXAMPLES
from tfproto._io.inputs import open_each
from tfproto._io.opened import Logs, Records, Single
from tfproto._native.formats import first_unknown_field
from tfproto._wording import counted
from tfproto.cli.context import Context
from tfproto.cli.terminal import say, table

if TYPE_CHECKING:
    from tfproto import messages as tf
    from tfproto.examples import FeatureStats


def run(options: Namespace) -> int:
    with Context(options) as context:
        for number, input in enumerate(open_each(context.sources(options.files), context.reading)):
            if number:
                say()
            if isinstance(input, Logs):
                logs: Any = input.folder
                series = events.series(logs, on_damage=context.reading.on_damage)
                say(f"{input.name}: {counted(len(input.files), 'event log')}")
                _series(series)
            elif isinstance(input, Single):
                _single(input, options.top)
            else:
                _records(input)
    return 0


def _single(input: Single, top: int) -> None:
    message = input.message
    name = message.DESCRIPTOR.full_name
    say(f"{input.name}: {name}, {counted(message.serialized_size, 'byte')} in binary")
    if unknown := first_unknown_field(message):
        say(f"It has fields that the schema lacks, such as {unknown}")
    SUMMARIES.get(name, _fields)(message, top)


def _fields(message: Message, top: int) -> None:
    def summary(value: object) -> str:
        if isinstance(value, Message):
            return f"{value.DESCRIPTOR.name}, {counted(value.serialized_size, 'byte')}"
        if isinstance(value, bytes):
            return counted(len(value), "byte")
        return repr(value[:100] if isinstance(value, str) else value)

    rows = [
        (field.name, counted(len(value), "item") if field.is_repeated else summary(value))
        for field, value in message.list_fields()
    ]
    table("Fields", ["name", "value"], rows)


def _saved_model(model: tf.SavedModel, top: int) -> None:
    for meta_graph in model.meta_graphs:
        _meta_graph(meta_graph, top)


def _meta_graph(meta_graph: tf.MetaGraphDef, top: int) -> None:
    about = meta_graph.meta_info_def
    say()
    say(f"Tags: {', '.join(about.tags) or 'none'}")
    say(f"Written by TensorFlow {about.tensorflow_version or 'of an unknown version'}")
    for name, signature in sorted(meta_graph.signature_def.items()):
        if name in ("__saved_model_init_op", "__saved_model_train_op"):
            continue
        rows = [
            (role, key, _dtype(info.dtype), _shape(info.tensor_shape), _tensor_name(info))
            for role, infos in [("input", signature.inputs), ("output", signature.outputs)]
            for key, info in sorted(infos.items())
        ]
        table(f"Signature {name}", ["", "name", "dtype", "shape", "tensor"], rows)
    _graph(meta_graph.graph_def, top)


def _tensor_name(info: tf.TensorInfo) -> str:
    return info.name or f"({info.which_oneof('encoding')})"


def _nodes(graph: tf.GraphDef) -> Iterator[tuple[str, tf.NodeDef]]:
    """Each node with the name of its function, which is empty at the top level."""
    yield from (("", node) for node in graph.node)
    for function in graph.library.function:
        yield from ((function.signature.name, node) for node in function.node_def)


def _graph(graph: tf.GraphDef, top: int) -> None:
    functions = {function.signature.name for function in graph.library.function}
    ops: Counter[str] = Counter()
    constants = []
    for function, node in _nodes(graph):
        op = node.op
        ops["(function call)" if op in functions else op] += 1
        if op == "Const" and "value" in node.attr:
            constants.append((node.attr["value"].tensor, node, function))
    say()
    inside = f"{ops.total() - len(graph.node):,} in {counted(len(functions), 'function')}"
    say(f"{counted(ops.total(), 'node')}: {len(graph.node):,} at the top level, and {inside}")
    table("Ops", ["op", "nodes"], ops.most_common(), top)
    constants.sort(key=lambda found: -found[0].serialized_size)
    rows = [
        (
            tensor.serialized_size,
            _dtype(tensor.dtype),
            _shape(tensor.tensor_shape),
            node.name,
            where,
        )
        for tensor, node, where in constants
    ]
    table("Largest constants", ["bytes", "dtype", "shape", "node", "function"], rows, top)


def _dtype(dtype: tf.DataType) -> str:
    return dtype.name.removeprefix("DT_").lower() if dtype.name else str(dtype.value)


def _shape(shape: tf.TensorShapeProto) -> str:
    sizes = ("?" if dim.size < 0 else str(dim.size) for dim in shape.dim)
    return "unknown" if shape.unknown_rank else f"[{', '.join(sizes)}]"


def _kernels(kernels: tf.KernelList, top: int) -> None:
    pairs = [(kernel.device_type, kernel.op) for kernel in kernels.kernel]
    ops = Counter(device for device, _ in set(pairs))
    devices = Counter(device for device, _ in pairs).most_common()
    say(f"{counted(len(pairs), 'kernel')} for {counted(len({op for _, op in pairs}), 'op')}")
    table("Kernels by device", ["device", "kernels", "ops"], [(d, n, ops[d]) for d, n in devices])


def _costs(graph: tf.CostGraphDef, top: int) -> None:
    nodes = sorted(graph.node, key=lambda node: -node.compute_cost)
    total = sum(node.compute_cost for node in nodes)
    say(f"{counted(len(nodes), 'node')}, which take {total:,} µs in all")
    rows = [
        (node.compute_cost, sum(out.size for out in node.output_info), node.name, node.device)
        for node in nodes
    ]
    table("Costliest nodes", ["µs", "output bytes", "node", "device"], rows, top)


def _run_metadata(metadata: tf.RunMetadata, top: int) -> None:
    _fields(metadata, top)
    rows = [
        (node.all_end_rel_micros, node.node_name, device.device)
        for device in metadata.step_stats.dev_stats
        for node in device.node_stats
    ]
    table("Slowest steps", ["µs", "node", "device"], sorted(rows, reverse=True), top)


SUMMARIES: dict[str, Callable[[Any, int], None]] = {
    "tensorflow.SavedModel": _saved_model,
    "tensorflow.MetaGraphDef": _meta_graph,
    "tensorflow.GraphDef": _graph,
    "tensorflow.KernelList": _kernels,
    "tensorflow.CostGraphDef": _costs,
    "tensorflow.RunMetadata": _run_metadata,
}


def _records(input: Records) -> None:
    if input.type_name in EXAMPLES:
        found = input.survey()
        say(f"{input.name}: {counted(found.records, 'record')} of {input.type_name}")
        _features("Features", "values", found.features)
        _features("Feature lists", "values a step", found.feature_lists)
    elif input.type_name == EVENT and all(file.found.format == "tfrecord" for file in input.files):
        series, is_one = input.series(), len(input.files) == 1
        what = "an event log" if is_one else "event logs"
        say(f"{input.name}: {what} with {counted(len(series), 'tag')}")
        _series(series, has_runs=not is_one)
    else:
        count = size = 0
        for item in input.items():
            count, size = count + 1, size + (item.serialized_size if input.type else len(item))
        in_all = counted(size, "byte")
        say(f"{input.name}: {counted(count, 'record')} of {input.type_name}, {in_all}")


def _features(heading: str, unit: str, features: dict[str, FeatureStats]) -> None:
    rows = [
        (name, dtype or "none", present, f"{least:,}" + f" to {most:,}" * (most > least))
        for name, (dtype, present, least, most) in features.items()
    ]
    table(heading, ["name", "dtype", "records", unit], rows)


def _series(series: list[events.Series], has_runs: bool = True) -> None:
    columns = ["run", "tag", "kind", "points", "last step", "last value"]
    first = 0 if has_runs else 1
    table("Tags", columns[first:], [row[first:] for row in series])
