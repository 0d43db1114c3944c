"""The sets of Examples that the benchmarks share: four generated shapes, and the corpus files."""

import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from support.real_files import real_files
from support.records import example
from tfproto import examples, records
from tfproto.examples import FixedLenFeature, VarLenFeature

SCALARS, SHUFFLED, TOKENS, RAGGED, IMAGES = (
    "40 scalars",
    "40 scalars, shuffled, 10% missing",
    "512 tokens",
    "512 tokens, read as ragged",
    "100 kB images",
)
NUMERIC = (SCALARS, SHUFFLED, TOKENS, RAGGED)


class Shape(NamedTuple):
    name: str
    # One batch of serialized Examples.
    batch: list[bytes]
    spec: dict[str, Any]
    # The corpus file that it came from.
    path: Path | None = None

    def __str__(self) -> str:
        return f"{self.name} ({len(self.batch):,} a batch)"


def scalar_columns(rows: int) -> dict[str, np.ndarray]:
    """Twenty integers, each with a range of its own from 2 to 2**39, and twenty floats."""
    rng = np.random.default_rng(0)
    integers = {f"count_{at}": rng.integers(2 ** (1 + 2 * at), size=rows) for at in range(20)}
    return integers | {f"weight_{at}": rng.random(rows, np.float32) for at in range(20)}


def image_columns(rows: int) -> dict[str, Any]:
    rng = random.Random(0)
    return {"image": [rng.randbytes(100_000) for _ in range(rows)], "label": np.arange(rows)}


def generated() -> Iterator[Shape]:
    rng, columns = random.Random(0), scalar_columns(4096)
    rows = [{name: [held[row].item()] for name, held in columns.items()} for row in range(4096)]
    spec = {name: FixedLenFeature([], held.dtype) for name, held in columns.items()}
    yield Shape(SCALARS, [example(row) for row in rows], spec)

    def shuffled(row: dict[str, Any]) -> bytes:
        # Google's classes choose their own order, so each entry is encoded alone.
        parts = [example({name: row[name]})[2:] for name in rng.sample(list(row), 36)]
        size = sum(map(len, parts))
        return bytes([0x0A, size & 127 | 128, size >> 7]) + b"".join(parts)

    spec = {name: FixedLenFeature([], held.dtype, 0) for name, held in columns.items()}
    yield Shape(SHUFFLED, [shuffled(row) for row in rows], spec)

    tokens = np.random.default_rng(0).integers(32_000, size=(1024, 512)).tolist()
    batch = [example({"tokens": row}) for row in tokens]
    yield Shape(TOKENS, batch, {"tokens": FixedLenFeature([512], "int64")})
    yield Shape(RAGGED, batch, {"tokens": VarLenFeature("int64")})

    images = enumerate(image_columns(128)["image"])
    batch = [example({"image": [image], "label": [label]}) for label, image in images]
    yield Shape(IMAGES, batch, examples.infer_spec(batch))


def from_corpus() -> Iterator[Shape]:
    """The files of Examples that are large enough to time."""
    for file in real_files("tfrecord", "tfrecord-gzip"):
        if file.path.name.startswith("example_") and file.path.stat().st_size > 100_000:
            batch = list(records.read(file.path))[:4096]
            yield Shape(file.path.name, batch, examples.infer_spec(file.path), file.path)


def same_arrays(ours: Any, theirs: Any) -> bool:
    """Compares arrays, or dicts, lists or tuples of them."""
    if isinstance(ours, dict):
        return ours.keys() == theirs.keys() and all(same_arrays(ours[k], theirs[k]) for k in ours)
    if isinstance(ours, list | tuple):
        return len(ours) == len(theirs) and all(map(same_arrays, ours, theirs))
    return bool(np.array_equal(ours, theirs))
