"""Record files

Records as Python `bytes`, to and from TFRecord files in the page cache. TensorFlow's quickest
reader for that is `tf_record_iterator`. Both readers check every checksum, and both writers end
with `fsync`.
"""

import os
import tempfile
from collections import deque
from collections.abc import Iterator
from pathlib import Path

import tensorflow as tf

from example_shapes import IMAGES, SCALARS, generated
from harness import Row, compare
from tfproto import records


def both_ways(name: str, items: list[bytes], folder: Path, is_gzip: bool) -> Iterator[Row]:
    ours, theirs, options = folder / "ours", str(folder / "theirs"), "GZIP" * is_gzip

    def write() -> Path:
        records.write(ours, items, compression="gzip" if is_gzip else None)
        return ours

    def tf_write() -> str:
        with tf.io.TFRecordWriter(theirs, options) as writer:
            deque(map(writer.write, items), 0)
        with open(theirs, "rb+") as file:
            os.fsync(file)
        return theirs

    def tf_read(path: Path | str) -> list[bytes]:
        return list(tf.compat.v1.io.tf_record_iterator(str(path), options))

    input = f"{name} ({len(items):,}){', gzip' * is_gzip}"
    peers = {"tf.io.TFRecordWriter": tf_write}
    yield compare("write", input, write, peers, same=lambda a, b: tf_read(a) == tf_read(b))
    readers = {"tf_record_iterator": lambda: tf_read(theirs)}
    yield compare("read", input, lambda: list(records.read(theirs)), readers)


def rows() -> Iterator[Row]:
    tf.get_logger().setLevel("ERROR")
    batches = {shape.name: shape.batch for shape in generated()}
    with tempfile.TemporaryDirectory() as folder:
        yield from both_ways(SCALARS, batches[SCALARS] * 8, Path(folder), False)
        yield from both_ways(SCALARS, batches[SCALARS] * 2, Path(folder), True)
        yield from both_ways(IMAGES, batches[IMAGES] * 2, Path(folder), False)
