"""Tensors against TensorFlow's two readers and its writer, and scalars against TensorBoard."""

import numpy as np
import pyarrow as pa
import pytest
import tensorflow as tf
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator
from tensorflow.core.framework import tensor_pb2

import tfproto
from support.arrays import DTYPE_NAMES, random_array
from support.real_files import FIXTURES, real_files
from tfproto import events, records, tensors
from tfproto.messages import TensorProto

LOGS = [
    *(FIXTURES / "logs").rglob("*tfevents*"),
    *(file.path for file in real_files("tfrecord") if file.type_name == "tensorflow.Event"),
]


def assert_same(ours, theirs):
    theirs = np.asarray(theirs, object if isinstance(theirs, bytes) else None)
    assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
    # Objects and integers of under eight bits can be equal in different bytes.
    assert ours.tobytes() == theirs.tobytes() or ours.tolist() == theirs.tolist()


def test_every_tensor_in_the_real_files():
    found = set()
    for file in real_files("binary", "text", "tfrecord", "tfrecord-gzip"):
        if file.type_name == "tensorflow.Event":
            messages = records.read(file.path, tfproto.message_type(file.type_name))
        elif not file.kind.startswith("tfrecord"):
            type = tfproto.message_type(file.type_name)
            messages = [tfproto.load(file.path, type, format=file.kind)]
        else:
            continue
        found.update(tensor for message in messages for tensor in message.find_all(TensorProto))
    found = {tensor for tensor in found if tensor.dtype.name not in ("DT_VARIANT", "DT_RESOURCE")}
    assert len(found) > 20
    for tensor in found:
        theirs = tf.io.parse_tensor(tensor.to_bytes(), tf.as_dtype(int(tensor.dtype)))
        assert_same(tensors.to_numpy(tensor), theirs.numpy())


@pytest.mark.parametrize("name", DTYPE_NAMES)
@pytest.mark.parametrize("shape", [(), (1,), (0, 2), (3, 4)])
def test_each_reads_what_the_other_writes(name, shape):
    array = random_array(name, shape)
    ours = tensors.from_numpy(array)
    assert_same(array, tf.io.parse_tensor(ours.to_bytes(), tf.as_dtype(int(ours.dtype))).numpy())
    # TensorFlow's Python code handles these types in `tensor_content` only.
    if array.size > 0 or not name.endswith("fnuz"):
        assert_same(array, tf.make_ndarray(ours.to_pb2(tensor_pb2.TensorProto)))
    if array.size > 1 or not name.endswith("fnuz"):
        assert_same(tensors.to_numpy(TensorProto.from_pb2(tf.make_tensor_proto(array))), array)


@pytest.mark.parametrize("dtype", [tf.qint8, tf.quint8, tf.qint16, tf.quint16, tf.qint32])
@pytest.mark.parametrize("values", [[5], [1, 2, 127]])
def test_quantized_tensors(dtype, values):
    theirs = TensorProto.from_pb2(tf.make_tensor_proto([(value,) for value in values], dtype))
    assert tensors.to_numpy(theirs).tolist() == values
    ours = tensors.from_numpy(values, theirs.dtype)
    assert tf.io.parse_tensor(ours.to_bytes(), dtype).numpy().tolist() == values


@pytest.mark.parametrize("log", LOGS, ids=lambda log: f"{log.parent.name}/{log.name}")
def test_scalars_are_tensorboards(log):
    board = EventAccumulator(str(log), size_guidance={"tensors": 0}).Reload()
    expected = [
        (tag, point.step, point.wall_time, tf.make_ndarray(point.tensor_proto).item())
        for tag in sorted(board.Tags()["tensors"])
        if board.SummaryMetadata(tag).plugin_data.plugin_name == "scalars"
        for point in board.Tensors(tag)
    ]
    found = [tuple(row.values())[1:] for row in pa.table(events.scalars(log)).to_pylist()]
    assert sorted(found, key=lambda row: row[0]) == expected


def test_a_log_is_read_while_tensorflow_writes_it(tmp_path):
    with (writer := tf.summary.create_file_writer(str(tmp_path))).as_default():
        for step in range(3):
            tf.summary.scalar("loss", step, step)
            writer.flush()
            assert len(events.scalars(tmp_path)) == step + 1
