"""Examples to Arrow

A list of `bytes` to a pyarrow table, with one thread on both sides. Neither side is told the
features. tfx-bsl pins an older `protobuf`, so this suite runs in an environment of its own.
"""

from collections.abc import Iterator

import pyarrow as pa
from tfx_bsl.coders.example_coder import ExamplesToRecordBatchDecoder

from example_shapes import RAGGED, Shape, from_corpus, generated
from harness import Row, compare
from tfproto import examples


def row(shape: Shape) -> Row:
    decoder = ExamplesToRecordBatchDecoder()
    return compare(
        "`bytes` to Arrow",
        str(shape),
        lambda: pa.table(examples.to_arrow(shape.batch, threads=1)),
        {"tfx-bsl": lambda: decoder.DecodeBatch(shape.batch)},
        same=lambda ours, theirs: ours.to_pydict() == theirs.to_pydict(),
        goal=8,
    )


def rows() -> Iterator[Row]:
    yield from (row(shape) for shape in [*generated(), *from_corpus()] if shape.name != RAGGED)
