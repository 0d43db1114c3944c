"""PyTorch's DataLoader

One epoch of tensors from a file in the page cache. Both sides have the same workers, of one thread
each, and their start is not timed. The `tfrecord` package has its index file and checks no
checksum; the `DataLoader` collates its rows. Its shuffle mixes 1,024 records at a time as it reads
in order, while tfproto's mixes all of them and reads each by its offset.
"""

import tempfile
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tfrecord.tools.tfrecord2idx import create_index
from tfrecord.torch.dataset import TFRecordDataset
from torch.utils.data import DataLoader

from example_shapes import IMAGES, SCALARS, TOKENS, image_columns, scalar_columns
from harness import Row, compare
from tfproto import examples
from tfproto.torch import ExampleDataset

KINDS = {"int64": "int", "float32": "float", "bytes": "byte"}


def sorted_rows(loader: DataLoader) -> list[tuple[Any, ...]]:
    def values(column: Any) -> list[Any]:
        is_tensor = isinstance(column, torch.Tensor)
        return column.reshape(len(column), -1).tolist() if is_tensor else list(column)

    batches = ([values(batch[name]) for name in sorted(batch)] for batch in loader)
    return sorted(row for columns in batches for row in zip(*columns, strict=True))


def epoch_row(name: str, path: str, batch_size: int, workers: int, shuffle: bool) -> Row:
    spec = examples.infer_spec(path)
    kinds = {key: KINDS[feature.dtype] for key, feature in spec.items()}
    options = {"num_workers": workers, "persistent_workers": workers > 0}
    dataset = ExampleDataset(path, spec, batch_size=batch_size, shuffle=shuffle)
    ours = DataLoader(dataset, None, **options)
    dataset = TFRecordDataset(path, f"{path}.index", kinds, 1024 if shuffle else None)
    theirs = DataLoader(dataset, batch_size, **options)
    assert sorted_rows(ours) == sorted_rows(theirs)
    return compare(
        f"{'shuffled' if shuffle else 'in order'}, {workers or 'no'} workers",
        f"{name} ({batch_size} a batch)",
        lambda: deque(ours, 0),
        {"tfrecord": lambda: deque(theirs, 0)},
        goal=10,
    )


def rows() -> Iterator[Row]:
    torch.set_num_threads(1)
    tokens = {"tokens": np.random.default_rng(0).integers(32_000, size=(16_384, 512))}
    shapes = [(SCALARS, scalar_columns(8192), 256), (TOKENS, tokens, 256)]
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "examples"))
        for name, columns, batch_size in [*shapes, (IMAGES, image_columns(2560), 32)]:
            examples.write(path, columns)
            create_index(path, f"{path}.index")
            for workers, shuffle in [(0, False), (0, True), (2, True)]:
                yield epoch_row(name, path, batch_size, workers, shuffle)
