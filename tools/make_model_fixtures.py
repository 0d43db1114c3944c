"""Writes tests/fixtures/models: each way to store a variable, and a cost graph of two devices.

Usage: python tools/make_model_fixtures.py (needs TensorFlow)
"""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import tensorflow as tf

TARGET = Path(__file__).parent.parent / "tests" / "fixtures" / "models"
v1 = tf.compat.v1


def write_objects(words: Path) -> None:
    """Strings, a narrow type and an asset. Beside them, a checkpoint that holds a variant."""
    module = tf.Module()
    module.weight = tf.Variable([1.5, 2.5], name="weight")
    module.text = tf.Variable([b"", b"first", b"x" * 200], name="text")
    module.narrow = tf.Variable(tf.ones([3], tf.bfloat16), name="narrow")
    module.empty = tf.Variable(tf.zeros([0], tf.string), name="empty")
    module.words = tf.saved_model.Asset(str(words))
    tf.saved_model.save(module, str(TARGET / "objects"))
    tf.saved_model.save(tf.Module(), str(TARGET / "no_objects"))
    iterator = iter(tf.data.Dataset.range(3))
    tf.train.Checkpoint(iterator=iterator).write(str(TARGET / "iterator" / "variables"))


def rows(shape: list[int], dtype: tf.DType, partition_info=None) -> tf.Tensor:
    """Counts up through the whole table, however it is sliced."""
    first = partition_info.var_offset[0] * shape[1] if partition_info else 0
    return tf.constant(first + np.arange(np.prod(shape)), dtype, shape)


def write_session(name: str, parts: int) -> None:
    """A table in `parts` slices, and a data file for each of two devices. 0 gives no variables."""
    config = v1.ConfigProto(device_count={"CPU": 2})
    with tf.Graph().as_default(), v1.Session(config=config) as session:
        x = y = v1.placeholder(tf.float32, [100, 2], "x")
        if parts:
            split = v1.fixed_size_partitioner(parts) if parts > 1 else None
            y = x + v1.get_variable("table", [100, 2], initializer=rows, partitioner=split)
            with tf.device("CPU:1"):
                y *= v1.get_variable("scale", initializer=2.0)
        session.run(v1.global_variables_initializer())
        v1.saved_model.simple_save(session, str(TARGET / name), {"x": x}, {"y": y})


def write_two_devices() -> None:
    """The cost graph of a chain whose middle runs on another device."""
    config = v1.ConfigProto(device_count={"CPU": 2})
    config.graph_options.build_cost_model = 1
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    with tf.Graph().as_default(), v1.Session(config=config) as session:
        x = y = v1.placeholder(tf.float32, [200, 200], "x")
        for at, device in enumerate([0, 0, 1, 1]):
            with tf.device(f"CPU:{device}"):
                y = tf.matmul(y, y, name=f"step{at}")
        metadata = v1.RunMetadata()
        options = v1.RunOptions(trace_level="FULL_TRACE")
        session.run(y, {x: np.eye(200)}, options=options, run_metadata=metadata)
    (TARGET / "two_devices.pb").write_bytes(metadata.cost_graph.SerializeToString())


if __name__ == "__main__":
    shutil.rmtree(TARGET, ignore_errors=True)
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "words.txt").write_text("cat\ndog\n")
        write_objects(Path(folder) / "words.txt")
    for name, parts in [("whole", 1), ("thirds", 3), ("none", 0)]:
        write_session(name, parts)
    write_two_devices()
