"""Ray Data

From the call to a dataset in Ray's object store, on a local Ray whose two workers are warm. There
are four files, in the page cache, and both sides check every checksum. `read_tfrecords` parses with
TensorFlow's classes. With no spec, tfproto reads the files twice.
"""

import logging
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from example_shapes import IMAGES, SCALARS, TOKENS, image_columns, scalar_columns
from harness import Row, compare
from support.local_ray import local_ray, ray
from tfproto import examples
from tfproto.ray import read_examples

FILES = 4


def sorted_rows(dataset: Any) -> list[list[Any]]:
    tables = dataset.iter_batches(batch_size=None, batch_format="pyarrow")
    return sorted(sorted(row.items()) for table in tables for row in table.to_pylist())


def read_row(name: str, folder: Path, spec: Any) -> Row:
    options = {"paths": str(folder), "override_num_blocks": FILES}
    ours = partial(read_examples, spec=spec, **options)
    return compare(
        f"files to blocks, {'with a' if spec else 'no'} spec",
        name,
        lambda: ours().materialize(),
        {"read_tfrecords": lambda: ray.data.read_tfrecords(**options).materialize()},
        same=lambda first, second: sorted_rows(first) == sorted_rows(second),
        goal=5,
    )


def rows() -> Iterator[Row]:
    tokens = {"tokens": np.random.default_rng(0).integers(32_000, size=(2000, 512))}
    shapes = [(SCALARS, scalar_columns(500)), (TOKENS, tokens), (IMAGES, image_columns(500))]
    with local_ray(), tempfile.TemporaryDirectory() as folder:
        logging.getLogger("ray.data").setLevel(logging.ERROR)
        for name, columns in shapes:
            count = sum(examples.write(Path(folder, str(at)), columns) for at in range(FILES))
            for spec in (examples.infer_spec(Path(folder, "0")), None):
                yield read_row(f"{name} ({count:,})", Path(folder), spec)
