import random

import numpy as np
import pytest
import tensorflow as tf

import tfproto
from support.real_files import real_files
from tfproto import records, tensors
from tfproto.messages import TensorProto


def read_by_tensorflow(path, compression):
    dataset = tf.data.TFRecordDataset(str(path), (compression or "").upper())
    return [item for batch in dataset.batch(4096) for item in batch.numpy()]


@pytest.mark.parametrize("compression", [None, "gzip", "zlib"])
def test_each_reads_what_the_other_writes(tmp_path, compression):
    rng = random.Random(0)
    items = [rng.randbytes(size) for size in [0, 1, 700_000, *range(300)]]
    with tf.io.TFRecordWriter(str(tmp_path / "theirs"), (compression or "").upper()) as writer:
        for item in items:
            writer.write(item)
    assert list(records.read(tmp_path / "theirs")) == items
    with records.Writer(tmp_path / "ours", compression=compression) as writer:
        for item in items:
            writer.write(item)
            writer.flush()
    assert read_by_tensorflow(tmp_path / "ours", compression) == items


@pytest.mark.parametrize("file", real_files("tfrecord", "tfrecord-gzip"), ids=str)
def test_real_files(file):
    compression = "gzip" if file.kind == "tfrecord-gzip" else None
    assert list(records.read(file.path)) == read_by_tensorflow(file.path, compression)


@pytest.mark.parametrize("compression", ["SNAPPY", "GZIP", None])
@pytest.mark.parametrize("width", [1, 200_000])
def test_a_saved_dataset_is_read(tmp_path, compression, width):
    rows = np.random.default_rng(0).integers(0, 9, (7, width))
    tf.data.Dataset.from_tensor_slices(rows).save(str(tmp_path), compression=compression)
    found = tfproto.detect(tmp_path)
    assert (found.compression, found.type) == (compression and compression.lower(), TensorProto)
    assert np.array_equal([tensors.to_numpy(t) for t in records.read(tmp_path, TensorProto)], rows)


@pytest.mark.parametrize("pattern", ["t-[^0]", "t-[!0]", "t-[0^]", "t-[0-1]", "?-*"])
def test_globs_match_the_same_files(tmp_path, pattern):
    for name in ["t-0", "t-1", "t-^", "t-!"]:
        records.write(path := str(tmp_path / name), [path.encode()])
    found = [name.decode() for name in records.read(tmp_path / pattern)]
    assert found == sorted(tf.io.gfile.glob(str(tmp_path / pattern)))


def test_tensorflow_reads_a_set_that_its_suffix_compressed(tmp_path):
    records.write(tmp_path / "d.tfrecord.gz", [b"a", b"b"], shards=2)
    assert read_by_tensorflow(tmp_path / "d.tfrecord.gz-00001-of-00002", "gzip") == [b"b"]
