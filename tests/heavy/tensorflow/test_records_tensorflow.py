import random

import pytest
import tensorflow as tf

from support.real_files import real_files
from tfproto import records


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
