"""Tensors

Every constant of a parsed graph as an array, and arrays as tensors. `tf.make_ndarray` always gives
a full array of its own, so the rows "and copy" add that copy to tfproto's read-only views.
"""

from collections.abc import Iterator

import numpy as np
import tensorflow as tf
from tensorflow.core.framework import tensor_pb2

import tfproto
from harness import Row, compare
from support.real_files import real_files, sample
from tfproto import tensors
from tfproto.messages import NodeDef, TensorProto

GRAPHS = ("frozen_autoencoder", "inception_v3", "keras_lstm")


def same_arrays(ours: list[np.ndarray], theirs: list[np.ndarray]) -> bool:
    pairs = zip(ours, theirs, strict=True)
    return all(a.dtype == b.dtype and np.array_equal(a, b, a.dtype.kind == "f") for a, b in pairs)


def reading(name: str, ours: list[TensorProto], goal: float | None) -> Iterator[Row]:
    theirs = [tensor.to_pb2(tensor_pb2.TensorProto) for tensor in ours]
    peers = {"tf.make_ndarray": lambda: list(map(tf.make_ndarray, theirs))}

    def views() -> list[np.ndarray]:
        return list(map(tensors.to_numpy, ours))

    def copies() -> list[np.ndarray]:
        return [tensors.to_numpy(tensor).copy() for tensor in ours]

    yield compare("to_numpy", name, views, peers, same=same_arrays, goal=goal)
    yield compare("to_numpy and copy", name, copies, peers, same=same_arrays)


def writing(name: str, array: np.ndarray, goal: float | None) -> Row:
    peers = {"tf.make_tensor_proto": lambda: tf.make_tensor_proto(array)}

    def same(ours: TensorProto, theirs: object) -> bool:
        return ours == TensorProto.from_pb2(theirs)

    return compare(
        "from_numpy", name, lambda: tensors.from_numpy(array), peers, same=same, goal=goal
    )


def rows() -> Iterator[Row]:
    found = [file.path for file in real_files("binary") if any(n in file.path.name for n in GRAPHS)]
    for path in [sample("graph.pb"), *found]:
        nodes = tfproto.load(path).find_all(NodeDef)
        constants = [node.attr["value"].tensor for node in nodes if node.op == "Const"]
        yield from reading(f"{path.name} ({len(constants):,} constants)", constants, 5)
    rng = np.random.default_rng(0)
    typed = TensorProto.from_pb2(
        tf.make_tensor_proto(rng.integers(2**16, size=100_000, dtype="u2"))
    )
    yield from reading("100,000 numbers in int_val", [typed], None)
    words = np.array([rng.bytes(12) for _ in range(100_000)], object)
    yield from reading("100,000 strings", [tensors.from_numpy(words)], None)

    weights = rng.random((4096, 4096), np.float32)
    yield writing("a scalar", np.array(1.5, np.float32), None)
    yield writing("4 by 4 floats", weights[:4, :4].copy(), None)
    yield writing("4 MB of floats", weights[:256], 1.5)
    yield writing("67 MB of floats", weights, 1.5)
    yield writing("4 MB of floats, transposed", weights[:1000, :1000].copy().T, None)
    yield writing("100,000 strings", words, None)
