"""What shows that a message is of one of TensorFlow's usual types.

Bytes of one type often parse as another, so a parse that succeeds proves little. Against a type
speaks a field with a known number and another wire type, or a singular field that comes twice. For
it speaks content that only its writers give, such as nodes with names, ops and attributes.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from tfproto._errors import DecodeError
from tfproto._native import Message, message_type, tensors
from tfproto._native.formats import count_fields

# How many elements of a list are looked at.
_SAMPLE = 32

EXAMPLES = ("tensorflow.Example", "tensorflow.SequenceExample")
EVENT = "tensorflow.Event"


class Fit(NamedTuple):
    """What a sample of a message's levels holds."""

    known: int
    unknown: int
    # Fields with a known number and another wire type.
    clashes: int
    # Levels in which a singular field or a map key comes twice.
    repeats: int

    @classmethod
    def of(cls, message: Message) -> Fit:
        return cls(*count_fields(message))

    @property
    def is_natural(self) -> bool:
        """Whether a program that knew the message's type could have written this."""
        return self.known > 0 and not self.clashes and not self.repeats


class Candidate(NamedTuple):
    """A type that files hold.

    Attributes:
        names: A pattern for the names that such files have.
        is_typical: Whether a message has content that shows its type.
        spelled: Fields whose names show it too, in text and JSON.
    """

    full_name: str
    names: str
    is_typical: Callable[[Any], object]
    spelled: tuple[str, ...] = ()

    @property
    def type(self) -> type[Message]:
        found: type[Message] = message_type(self.full_name)
        return found

    def is_shown_by(self, message: Message, format: str) -> bool:
        is_spelled = format != "binary" and any(_has(message, path) for path in self.spelled)
        return is_spelled or bool(self.is_typical(message))


def _has(message: Any, path: str) -> bool:
    """Whether the field is set, looking into the first element of a list."""
    name, _, rest = path.partition(".")
    found = (value for field, value in message.list_fields() if field.name == name)
    return any(not rest or _has(value[0], rest) for value in found)


def _is_name(text: str) -> bool:
    return text.isprintable() and bool(text)


def _are_nodes(nodes: Sequence[Any]) -> bool:
    nodes = nodes[:_SAMPLE]
    names = {node.name for node in nodes}
    return all(
        _is_name(node.name)
        and re.fullmatch(r"[^\d\s]\S*", node.op)
        and all(map(_is_name, node.input))
        for node in nodes
    ) and any(
        any(value.which_oneof("value") for value in node.attr.values())
        or node.device.lower().startswith(("/job:", "/device:", "/cpu:", "/gpu:"))
        or names.intersection(node.input) - {node.name}
        for node in nodes
    )


def _is_function(function: Any) -> bool:
    return _is_name(function.signature.name) and _are_nodes(function.node_def)


def _is_graph(graph: Any) -> bool:
    if nodes := graph.node:
        has_version = graph.versions.producer > 0 and all(_is_name(n.op) for n in nodes[:_SAMPLE])
        return has_version or _are_nodes(nodes)
    return graph.versions.producer > 0 and any(map(_is_function, graph.library.function[:_SAMPLE]))


def _is_op_list(ops: Any) -> bool:
    ops = ops.op[:_SAMPLE]
    args = (arg for op in ops for arg in (*op.input_arg, *op.output_arg))
    return all(re.fullmatch(r"[A-Z_][\w>]*", op.name) for op in ops) and any(
        _is_name(arg.name) and (arg.type or arg.type_attr) for arg in args
    )


def _is_meta_graph(meta: Any) -> bool:
    about = meta.meta_info_def
    is_more = about.tags or about.tensorflow_version or meta.signature_def or meta.collection_def
    is_more = is_more or meta.saver_def.restore_op_name
    return _is_op_list(about.stripped_op_list) or bool(is_more and _is_graph(meta.graph_def))


def _is_saved_model(model: Any) -> bool:
    return any(
        _is_meta_graph(meta)
        or (model.saved_model_schema_version == 1 and _is_graph(meta.graph_def))
        for meta in model.meta_graphs[:_SAMPLE]
    )


def _are_kernels(kernels: Any) -> bool:
    kernels = kernels.kernel[:_SAMPLE]
    return all(
        re.fullmatch(r"[A-Za-z_][\w>]*", kernel.op)
        and re.fullmatch(r"[A-Z][A-Z\d_]*", kernel.device_type)
        for kernel in kernels
    ) and any(re.search("[CGT]PU|DEFAULT", kernel.device_type) for kernel in kernels)


def _is_cost_graph(graph: Any) -> bool:
    nodes = graph.node[:_SAMPLE]
    return all(_is_name(node.name) for node in nodes) and any(
        node.device.startswith("/") and (node.input_info or node.output_info or node.compute_cost)
        for node in nodes
    )


def _is_run_metadata(run: Any) -> bool:
    devices = run.step_stats.dev_stats[:_SAMPLE]
    graphs = (
        graph for graphs in run.function_graphs[:_SAMPLE] for graph in graphs.partition_graphs
    )
    return (
        any(
            _is_name(one.device) and _is_name(node.node_name) and node.all_start_micros
            for one in devices
            for node in one.node_stats[:_SAMPLE]
        )
        or _is_cost_graph(run.cost_graph)
        or any(
            _is_graph(graph) and graph.node and graph.node[0].device
            for graph in (*run.partition_graphs[:_SAMPLE], *graphs)
        )
    )


def _is_fingerprint(fingerprint: Any) -> bool:
    hashes = (value for field, value in fingerprint.list_fields() if field.type == "uint64")
    return sum(value >> 40 > 0 for value in hashes) >= 4 and fingerprint.has_version()


def _is_checkpoint_state(state: Any) -> bool:
    path = state.model_checkpoint_path
    return bool(re.search(r"ckpt|-\d+$", path)) and path in state.all_model_checkpoint_paths


def _is_profile(space: Any) -> bool:
    return any(
        _is_name(plane.name) and key == about.id and _is_name(about.name)
        for plane in space.planes[:_SAMPLE]
        for key, about in plane.stat_metadata.items() or plane.event_metadata.items()
    )


def _is_data_model(model: Any) -> bool:
    nodes = model.nodes
    return model.output in nodes and all(
        key == node.id and _is_name(node.name) for key, node in nodes.items()
    )


def _registers_function(op: Any) -> bool:
    # With nothing beside the function, a `FunctionDefLibrary` has the same bytes.
    return _is_function(op.function_def) and (op.is_component_function or op.has_library())


def _is_server_config(config: Any) -> bool:
    models = config.model_config_list.config[:_SAMPLE]
    return any(
        _is_name(m.name) and m.base_path and m.model_platform == "tensorflow" for m in models
    )


def _is_keras_metadata(saved: Any) -> bool:
    return any(
        node.node_path.startswith("root") and node.identifier for node in saved.nodes[:_SAMPLE]
    )


def _is_example(example: Any) -> bool:
    return _are_features(example.features.feature)


def _are_features(features: Any) -> bool:
    return any(_is_name(name) and feature.which_oneof("kind") for name, feature in features.items())


def _is_sequence_example(example: Any) -> bool:
    lists = example.feature_lists.feature_list
    return any(
        _is_name(name) and any(step.which_oneof("kind") for step in steps.feature[:_SAMPLE])
        for name, steps in lists.items()
    ) or (bool(lists) and _are_features(example.context.feature))


def _is_event(event: Any) -> bool:
    values = event.summary.value[:_SAMPLE]
    is_summary = any(_is_name(value.tag) and value.which_oneof("value") for value in values)
    is_dated = 1e9 < event.wall_time < 1e10
    return (is_summary and bool(event.wall_time or event.step)) or (
        event.file_version.startswith("brain.Event:") or (is_dated and event.has_session_log())
    )


def _is_tensor(tensor: Any) -> bool:
    try:
        tensors.check(tensor)
    except (DecodeError, TypeError):
        return False
    has_values = any(field.number > 3 for field, _ in tensor.list_fields())
    return has_values and bool(tensor.has_tensor_shape())


def _is_prediction_log(log: Any) -> bool:
    if not (kind := log.which_oneof("log_type")):
        return False
    inner = getattr(log, kind)
    requests = inner.request if isinstance(inner.request, Sequence) else [inner.request]
    return any(
        _is_name(request.model_spec.name or request.model_spec.signature_name)
        or any(tensor.dtype for tensor in getattr(request, "inputs", {}).values())
        or any(map(_is_example, getattr(request, "input", log).find_all(message_type(EXAMPLES[0]))))
        for request in requests
        if hasattr(request, "model_spec")
    )


def _is_example_list(examples: Any) -> bool:
    # One example and no context has the bytes of any message that wraps an `Example`.
    listed = examples.examples[:_SAMPLE]
    return (len(listed) > 1 or examples.has_context()) and any(map(_is_example, listed))


# The types of files that hold one message.
MESSAGES = [
    Candidate(
        "tensorflow.SavedModel",
        r"saved_?model",
        _is_saved_model,
        ("saved_model_schema_version", "meta_graphs"),
    ),
    Candidate(
        "tensorflow.MetaGraphDef",
        r"meta_?graph|\.meta$",
        _is_meta_graph,
        ("meta_info_def", "collection_def"),
    ),
    Candidate("tensorflow.CostGraphDef", r"cost_?graph", _is_cost_graph, ("node.compute_cost",)),
    Candidate("tensorflow.GraphDef", r"graph|frozen", _is_graph, ("node.op",)),
    Candidate("tensorflow.OpList", r"\bops\b|op_?list", _is_op_list),
    Candidate("tensorflow.KernelList", r"kernel", _are_kernels, ("kernel.device_type",)),
    Candidate("tensorflow.RunMetadata", r"run_?meta", _is_run_metadata, ("function_graphs",)),
    Candidate(
        "tensorflow.FingerprintDef", r"fingerprint", _is_fingerprint, ("saved_model_checksum",)
    ),
    Candidate(
        "tensorflow.CheckpointState",
        r"^checkpoint$",
        _is_checkpoint_state,
        ("model_checkpoint_path",),
    ),
    Candidate("tensorflow.profiler.XSpace", r"xplane|xspace", _is_profile),
    Candidate("tensorflow.data.model.ModelProto", r"model_?proto", _is_data_model),
    Candidate(
        "tensorflow.eager.RegisterFunctionOp",
        r"register_?function",
        _registers_function,
        ("function_def",),
    ),
    Candidate(
        "tensorflow.serving.ModelServerConfig",
        r"models\.config",
        _is_server_config,
        ("model_config_list",),
    ),
    Candidate(
        "third_party.tensorflow.python.keras.protobuf.SavedMetadata",
        r"keras_metadata",
        _is_keras_metadata,
    ),
]
# The types of records.
RECORDS = [
    Candidate(
        EXAMPLES[0], r"(?<!sequence)(?<!sequence_)(?<!seq)example", _is_example, ("features",)
    ),
    Candidate(EXAMPLES[1], r"seq(uence)?_?example", _is_sequence_example, ("feature_lists",)),
    Candidate(EVENT, r"tfevents", _is_event, ("wall_time",)),
    Candidate("tensorflow.TensorProto", r"\.snapshot$", _is_tensor, ("tensor_shape",)),
    Candidate(
        "tensorflow.serving.PredictionLog",
        r"warmup_requests",
        _is_prediction_log,
        ("predict_log", "classify_log", "regress_log"),
    ),
    Candidate("tensorflow.serving.ExampleListWithContext", r"elwc", _is_example_list),
]


def named(candidates: list[Candidate], name: str) -> Candidate | None:
    """The type that a file with this name usually holds."""
    return next((one for one in candidates if re.search(one.names, name)), None)
