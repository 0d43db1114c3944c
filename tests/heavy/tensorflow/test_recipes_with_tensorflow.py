"""TensorFlow judges the results of the scripts in examples/."""

import pytest
import tensorflow as tf
from tensorflow.core.framework import function_pb2, op_def_pb2
from tensorflow.python.eager import context
from tensorflow.python.framework import kernels, op_def_registry
from tensorflow.python.util import _pywrap_kernel_registry as registry

import tfproto
from support.docs import recipe
from support.real_files import FIXTURES, real_files
from tfproto.messages import FunctionDef, KernelList, NodeDef

MODEL = FIXTURES / "saved_model"
MODELS = [MODEL, *(f.path for f in real_files("binary") if f.type_name == "tensorflow.SavedModel")]


@pytest.mark.parametrize("device", ["CPU", "GPU"])
@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.name)
def test_missing_kernels_are_those_that_tensorflow_lacks(path, device):
    model, listed = tfproto.load(path), KernelList.from_pb2(kernels.get_all_registered_kernels())
    missing = set(recipe("missing_kernels").nodes_without_kernel(model, listed, device))
    functions = {function.signature.name for function in model.find_all(FunctionDef)}
    for node in model.find_all(NodeDef):
        if node.op in functions:
            continue
        placed = node.with_device(f"/device:{device}:0").to_pb2(tf.compat.v1.NodeDef)
        for attr in (op_def_registry.get(node.op) or op_def_pb2.OpDef()).attr:
            if attr.HasField("default_value") and attr.name not in placed.attr:
                placed.attr[attr.name].CopyFrom(attr.default_value)
        has_kernel = bool(registry.TryFindKernelClass(placed.SerializeToString()))
        assert has_kernel == (node not in missing), node


def test_tensorflow_runs_a_registered_function():
    script, graph = recipe("register_function"), tfproto.load(MODEL).meta_graphs[0]
    name = script.signatures(graph)["serving_default"]
    request = script.register_op(graph.graph_def.library, name)
    context.ensure_initialized()
    for function in (*request.library.function, request.function_def):
        context.context().add_function_def(function.to_pb2(function_pb2.FunctionDef))
    weights = tf.Variable([[1.0, 0.0], [0.0, 3.0]])
    [result] = tf.raw_ops.StatefulPartitionedCall(
        args=[tf.constant([[1.0, 2.0]]), weights.handle],
        Tout=[tf.float32],
        f=tf.compat.v1.NameAttrList(name=name),
    )
    assert result.numpy().tolist() == [[2, 12]]


def test_tensorflow_computes_with_an_edited_model(tmp_path):
    recipe("edit_saved_model").main(MODEL, tmp_path / "out", "scale", 10)
    x = tf.constant([[1.0, 1.0]])
    assert tf.saved_model.load(MODEL)(x).numpy().tolist() == [[8, 12]]
    edited = tf.saved_model.load(tmp_path / "out")
    assert edited(x).numpy().tolist() == [[40, 60]]
    assert edited.signatures["serving_default"](x)["output_0"].numpy().tolist() == [[40, 60]]


def test_the_slowest_stage_of_a_live_pipeline():
    def slow(x):
        return tf.reduce_sum(tf.linalg.inv(tf.eye(128) + tf.cast(x, tf.float32)))

    iterator = iter(tf.data.Dataset.range(400).map(slow).batch(4).prefetch(tf.data.AUTOTUNE))
    for _ in range(80):
        next(iterator)
    model = tfproto.message_type("tensorflow.data.model.ModelProto").from_pb2(
        tf.data.experimental.get_model_proto(iterator)
    )
    assert "Map" in recipe("slowest_stage").stage_times(model)[0][1].name
