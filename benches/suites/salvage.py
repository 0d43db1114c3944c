"""Counting, and reading past damage

Files of 100 MB in the page cache. tf.data counts by `reduce` over batches, and checks the checksums
too. Garbage is passed with `on_damage`, beside `records.read` of as many bytes of sound records.
"""

import random
import tempfile
from collections import deque
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tensorflow as tf

from harness import Row, compare
from tfproto import records

SIZE = 100_000_000
RECORD_SIZES = [100, 1000, 100_000]


def garbage() -> Iterator[tuple[str, bytes]]:
    rng = np.random.default_rng(0)
    yield "random bytes", rng.bytes(SIZE)
    yield "zeros", bytes(SIZE)
    yield "lines of text", b"INFO: step 100, loss 0.250000001\n" * (SIZE // 33)
    yield "small int64s, each like a length", rng.integers(50_000, size=SIZE // 8).tobytes()


def count_with_tensorflow(path: Path) -> int:
    batches = tf.data.TFRecordDataset(str(path), buffer_size=1 << 20).batch(1024)
    return int(batches.reduce(0, lambda count, batch: count + tf.shape(batch)[0]))


def last_record(path: Path) -> bytes:
    return deque(records.read(path, on_damage=lambda _: None), 1)[0]


def rows() -> Iterator[Row]:
    tf.get_logger().setLevel("ERROR")
    with tempfile.TemporaryDirectory() as folder:
        sound = {size: Path(folder, str(size)) for size in RECORD_SIZES}
        for size, path in sound.items():
            items = [random.Random(0).randbytes(size)] * (SIZE // (size + 16))
            records.write(path, [*items, b"last"])
            peers = {"tf.data": lambda path=path: count_with_tensorflow(path)}
            input = f"records of {size:,} bytes"
            yield compare("`records.count`", input, lambda path=path: records.count(path), peers)
        damaged = Path(folder, "damaged")
        readers = {
            f"records of {size:,} bytes": lambda path=path: deque(records.read(path), 1)[0]
            for size, path in sound.items()
        }
        for name, content in garbage():
            with open(damaged, "wb") as file:
                records.write(file, [b"first"])
                file.write(content)
                records.write(file, [b"last"])
            yield compare("pass garbage", name, lambda: last_record(damaged), readers)
