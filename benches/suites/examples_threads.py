"""Examples on two threads

tfproto on two threads, against itself on one. Files are plain, and in the page cache.
"""

import tempfile
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from example_shapes import NUMERIC, Shape, generated, same_arrays
from harness import Row, compare
from tfproto import examples, records


def scaling(work: str, input: str, run: Callable[..., Any]) -> Row:
    one = {"one thread": partial(run, threads=1)}
    return compare(work, input, partial(run, threads=2), one, same=same_arrays, goal=1.7)


def last_batch(path: Path, shape: Shape, threads: int) -> Any:
    reader = examples.read(path, shape.spec, batch_size=len(shape.batch), threads=threads)
    return deque(reader, 1).pop()


def rows() -> Iterator[Row]:
    shapes = [shape for shape in generated() if shape.name in NUMERIC]
    for shape in [*shapes, *(shape._replace(batch=shape.batch * 8) for shape in shapes)]:
        yield scaling(
            "`bytes` to NumPy", str(shape), partial(examples.parse, shape.batch, shape.spec)
        )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "data")
        for shape in shapes:
            records.write(path, shape.batch * 48)
            yield scaling("file to batches", str(shape), partial(last_batch, path, shape))
