"""Write the files in tests/fixtures with TensorFlow. Needs the `tensorflow` dependency group.

Usage: python tools/make_fixtures.py [kernels | graph | pipeline | saved_model | logs | examples]...
"""

import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import tensorflow as tf
from fixture_logs import log_folder
from tensorboard.plugins.scalar.summary_v2 import scalar_pb
from tensorflow.python.framework import convert_to_constants, kernels

from tfproto.messages import FunctionDef, FunctionDefLibrary
from tfproto.messages.eager import RegisterFunctionOp

TARGET = Path(__file__).parent.parent / "tests/fixtures"


class Affine(tf.Module):
    """Computes `(x @ weights) * scale`, with the product in a function of its own, on a device."""

    def __init__(self) -> None:
        super().__init__()
        self.weights = tf.Variable([[1.0, 2.0], [3.0, 4.0]], name="weights")

    @tf.function
    def product(self, x: tf.Tensor) -> tf.Tensor:
        with tf.device("/CPU:0"):
            return tf.matmul(x, self.weights)

    @tf.function(input_signature=[tf.TensorSpec([None, 2], tf.float32)])
    def __call__(self, x: tf.Tensor) -> tf.Tensor:
        return self.product(x) * tf.constant(2.0, name="scale")


def convolutions(image: tf.Tensor) -> tf.Tensor:
    rng = np.random.default_rng(0)
    for block in range(24):
        with tf.name_scope(f"block_{block}"):
            weights = rng.normal(size=(3, 3, 4, 4)).astype(np.float32)
            features = tf.nn.bias_add(tf.nn.conv2d(image, weights, 1, "SAME"), tf.zeros(4))
            image = image + tf.nn.relu6(features)
    return tf.nn.softmax(tf.reduce_mean(image, [1, 2]), name="scores")


def write_graph_and_costs() -> None:
    function = tf.function(convolutions).get_concrete_function(tf.TensorSpec([1, 16, 16, 4]))
    graph_def = convert_to_constants.convert_variables_to_constants_v2(
        function
    ).graph.as_graph_def()
    (TARGET / "graph.pb").write_bytes(graph_def.SerializeToString())

    config = tf.compat.v1.ConfigProto(graph_options={"build_cost_model": 1})
    metadata = tf.compat.v1.RunMetadata()
    with tf.Graph().as_default(), tf.compat.v1.Session(config=config) as session:
        tf.import_graph_def(graph_def, name="")
        options = tf.compat.v1.RunOptions(trace_level="FULL_TRACE")
        feed = {"image:0": np.ones((1, 16, 16, 4))}
        session.run("scores:0", feed, options=options, run_metadata=metadata)
    (TARGET / "cost_graph.pb").write_bytes(metadata.cost_graph.SerializeToString())
    metadata.ClearField("cost_graph")
    (TARGET / "run_metadata.pb").write_bytes(metadata.SerializeToString())


def write_pipeline_model() -> None:
    def slow(x: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(tf.linalg.inv(tf.eye(96) + tf.cast(x, tf.float32)))

    stages = tf.data.Dataset.range(4000).map(slow, num_parallel_calls=tf.data.AUTOTUNE)
    iterator = iter(stages.batch(8).prefetch(tf.data.AUTOTUNE))
    for _ in range(400):
        next(iterator)
    model = tf.data.experimental.get_model_proto(iterator)
    (TARGET / "model_proto.pb").write_bytes(model.SerializeToString())


def write_saved_model() -> None:
    module = Affine()
    with tempfile.TemporaryDirectory() as folder:
        tf.saved_model.save(module, folder, signatures=module.__call__)
        shutil.rmtree(TARGET / "saved_model", ignore_errors=True)
        shutil.copytree(folder, TARGET / "saved_model", ignore=shutil.ignore_patterns("assets"))
    # TensorFlow has no Python class for this message, so only its parts are TensorFlow's output.
    function = module.__call__.get_concrete_function()
    request = RegisterFunctionOp(
        function_def=FunctionDef.from_pb2(function.function_def),
        library=FunctionDefLibrary.from_pb2(function.graph.as_graph_def().library),
    )
    (TARGET / "register_function_op.pb").write_bytes(request.to_bytes())


def write_kernels() -> None:
    (TARGET / "kernels.pb").write_bytes(kernels.get_all_registered_kernels().SerializeToString())


def write_logs() -> None:
    with log_folder("tf2/train") as folder:
        with (writer := tf.summary.create_file_writer(folder)).as_default():
            for step in range(20):
                tf.summary.scalar("loss", 1 / (step + 1), step)
                tf.summary.scalar("accuracy", step / 20, step)
            tf.summary.histogram("weights", [1.0, 2.0, 2.0], 19, buckets=2)
            tf.summary.text("note", "done", 19)
        writer.close()
    # This writer leaves out the metadata of a tag that it has seen.
    with (
        log_folder("tf1") as folder,
        tf.Graph().as_default(),
        tf.compat.v1.summary.FileWriter(folder) as old_writer,
    ):
        for step in range(5):
            simple = tf.compat.v1.Summary(value=[{"tag": "loss", "simple_value": 5 - step}])
            old_writer.add_summary(simple, step)
            old_writer.add_summary(scalar_pb("rate", 0.5**step).SerializeToString(), step)


def write_examples() -> None:
    with tf.io.TFRecordWriter(str(TARGET / "examples.tfrecord")) as writer:
        for row in range(10):
            feature = {
                "label": {"int64_list": {"value": [row % 3]}},
                "name": {"bytes_list": {"value": [f"row {row}".encode()]}},
                "scores": {"float_list": {"value": [row / 4] * (row % 4)}},
            }
            example = tf.train.Example(features={"feature": feature})
            writer.write(example.SerializeToString(deterministic=True))


WRITERS = {
    "kernels": write_kernels,
    "graph": write_graph_and_costs,
    "pipeline": write_pipeline_model,
    "saved_model": write_saved_model,
    "logs": write_logs,
    "examples": write_examples,
}


def main() -> None:
    TARGET.mkdir(exist_ok=True)
    for name in sys.argv[1:] or WRITERS:
        WRITERS[name]()


if __name__ == "__main__":
    main()
