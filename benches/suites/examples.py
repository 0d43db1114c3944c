"""Examples to and from NumPy

Both sides have one thread, and results end as NumPy arrays. `tf.io.parse_example` runs in a traced
function, and is also timed on input that is already a tensor. `tf.data` reads with a 256 kB buffer,
batches before it parses, and has prefetching and autotuning off. Files are in the page cache, and
both sides check every checksum. To write, upb reuses one message. Both writers end with `fsync`.
"""

import os
import tempfile
from collections import deque
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import tensorflow as tf

from example_shapes import (
    IMAGES,
    SCALARS,
    Shape,
    from_corpus,
    generated,
    image_columns,
    same_arrays,
    scalar_columns,
)
from harness import Row, compare
from support.records import LISTS, Example, features_of
from support.tf_specs import plain, tf_spec, to_numpy
from tfproto import examples, records

BATCHES = 8


def tf_parser(shape: Shape) -> Any:
    spec = tf_spec(shape.spec)
    return lambda batch: {k: plain(v) for k, v in tf.io.parse_example(batch, spec).items()}


def parse_row(shape: Shape) -> Row:
    traced = tf.function(tf_parser(shape)).get_concrete_function(tf.TensorSpec([None], tf.string))
    tensor = tf.constant(shape.batch)
    peers = {
        "tf.io.parse_example": lambda: to_numpy(traced(tf.constant(shape.batch, tf.string))),
        "the same from a tensor": lambda: to_numpy(traced(tensor)),
    }
    ours = partial(examples.parse, shape.batch, shape.spec, threads=1)
    goal = {"tf.io.parse_example": 3 if shape.name == SCALARS else 2}
    return compare("`bytes` to NumPy", str(shape), ours, peers, same=same_arrays, goal=goal)


def read_row(shape: Shape, path: Path, is_gzip: bool) -> Row:
    options = tf.data.Options()
    options.threading.private_threadpool_size = 1
    options.threading.max_intra_op_parallelism = 1
    options.autotune.enabled = False
    options.experimental_optimization.inject_prefetch = False
    dataset = tf.data.TFRecordDataset(str(path), "GZIP" if is_gzip else "", buffer_size=256 << 10)
    dataset = dataset.batch(len(shape.batch)).map(tf_parser(shape)).with_options(options)

    ours = partial(examples.read, path, shape.spec, batch_size=len(shape.batch), threads=1)
    assert same_arrays(list(ours()), list(map(to_numpy, dataset)))
    # Like a training loop, each side drops a batch once it has the next.
    return compare(
        f"{'gzip' if is_gzip else 'plain'} file to batches",
        str(shape),
        lambda: deque(ours(), 1).pop(),
        {"tf.data": lambda: deque(map(to_numpy, dataset), 1).pop()},
        same=same_arrays,
        goal=1.5 if is_gzip else 4 if shape.name == SCALARS else 2,
    )


def write_rows(name: str, columns: dict[str, Any], folder: Path, goal: float) -> Iterator[Row]:
    def ours(path: str) -> str:
        examples.write(path, columns, threads=1)
        return path

    def theirs(path: str) -> str:
        message, lists, values = Example(), [], []
        for key, held in columns.items():
            is_bytes = isinstance(held, list)
            kind = LISTS["bytes" if is_bytes else held.dtype.name]
            lists.append(getattr(message.features.feature[key], kind).value)
            values.append(held if is_bytes else held.tolist())
            lists[-1].append(values[-1][0])
        with tf.io.TFRecordWriter(path) as writer:
            for row in zip(*values, strict=True):
                for held, value in zip(lists, row, strict=True):
                    held[0] = value
                writer.write(message.SerializeToString())
        if path != os.devnull:
            with open(path, "rb+") as file:
                os.fsync(file)
        return path

    def same(*paths: str) -> bool:
        first, second = (list(map(features_of, records.read(path))) for path in paths)
        return first == second

    rows = len(next(iter(columns.values())))
    input, peer = f"{name} ({rows:,})", "upb and tf.io.TFRecordWriter"
    mine, peers = partial(ours, str(folder / "a")), {peer: partial(theirs, str(folder / "b"))}
    yield compare("columns to a file", input, mine, peers, same=same, goal=goal)
    # The row above has compared the records.
    peers = {peer: partial(theirs, os.devnull)}
    yield compare("the same with no disk", input, partial(ours, os.devnull), peers)


def rows() -> Iterator[Row]:
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    shapes = [*generated(), *from_corpus()]
    yield from map(parse_row, shapes)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for shape in shapes:
            if shape.path:
                yield read_row(shape, shape.path, shape.path.suffix == ".gz")
                continue
            records.write(folder / "plain", shape.batch * BATCHES)
            yield read_row(shape, folder / "plain", False)
            records.write(folder / "gzip", shape.batch * 2, compression="gzip")
            yield read_row(shape, folder / "gzip", True)
        yield from write_rows(SCALARS, scalar_columns(20_000), folder, 10)
        yield from write_rows(IMAGES, image_columns(256), folder, 1)
