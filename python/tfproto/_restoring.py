"""What a SavedModel reads from its checkpoint when it is loaded."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from tfproto import tensors
from tfproto.messages import MetaGraphDef, NodeDef, SavedModel

# TensorFlow 2 keeps this in every checkpoint, even in one that has no variables.
OBJECT_GRAPH = "_CHECKPOINTABLE_OBJECT_GRAPH"


def restored_keys(model: SavedModel) -> set[str]:
    """The keys that its savers ask for by name."""
    return {key for graph in model.meta_graphs for key in _saver_keys(graph)} - {OBJECT_GRAPH}


def has_variable_objects(model: SavedModel) -> bool:
    objects = (node for graph in model.meta_graphs for node in graph.object_graph_def.nodes)
    return any(node.has_field("variable") for node in objects)


def _saver_keys(graph: MetaGraphDef) -> Iterator[str]:
    # Other restore ops, such as those of a warm start, read other checkpoints. So may functions
    # that the saver's own function calls.
    nodes = _needed_for(graph.saver_def.restore_op_name, graph.graph_def.node)
    called = {node.attr["f"].func.name for node in nodes if "f" in node.attr}
    yield from _keys_in(nodes)
    for function in graph.graph_def.library.function:
        if function.signature.name in called:
            yield from _keys_in(function.node_def)


def _node_name(input: str) -> str:
    return input.removeprefix("^").partition(":")[0]


def _needed_for(target: str, nodes: Sequence[NodeDef]) -> list[NodeDef]:
    unseen, found, inputs = {node.name: node for node in nodes}, [], [target]
    while inputs:
        if (node := unseen.pop(_node_name(inputs.pop()), None)) is not None:
            found.append(node)
            inputs += node.input
    return found


def _keys_in(nodes: Sequence[NodeDef]) -> Iterator[str]:
    lists = {_node_name(key) for node in nodes if node.op == "RestoreV2" for key in node.input[1:2]}
    for node in nodes:
        if node.name in lists and node.op == "Const" and "value" in node.attr:
            keys = tensors.to_numpy(node.attr["value"].tensor).flat
            yield from (key.decode(errors="surrogateescape") for key in keys if type(key) is bytes)
