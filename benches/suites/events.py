"""Event logs

Every scalar of a log in the page cache, on one thread. TensorBoard's `EventAccumulator` has
TensorFlow's record reader, and is told to keep every point. It is timed for `Reload()` alone, which
leaves a TF2 scalar as a tensor.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import tensorflow as tf
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from harness import Row, compare
from support.real_files import FIXTURES, real_files
from tfproto import events, records
from tfproto.messages import Event

POINTS = 50_000


def lengthened(run: str, folder: Path) -> Path:
    """A writer's own events for one tag, over many more steps."""
    logged = records.read(events.runs(FIXTURES / "logs")[run], Event)
    first, *rest = logged
    point = next(event for event in rest if event.summary.value[0].tag == "loss")
    path = folder / f"events.out.tfevents.{Path(run).name}"
    records.write(path, [first, *map(point.with_step, range(POINTS))])
    return path


def same(ours: records.Table, board: EventAccumulator) -> bool:
    theirs = [
        *((tag, p.step, p.value) for tag in board.Tags()["scalars"] for p in board.Scalars(tag)),
        *(
            (tag, point.step, tf.make_ndarray(point.tensor_proto).item())
            for tag in board.Tags()["tensors"]
            if board.SummaryMetadata(tag).plugin_data.plugin_name == "scalars"
            for point in board.Tensors(tag)
        ),
    ]
    columns = pa.table(ours).select(["tag", "step", "value"]).to_pydict().values()
    return sorted(zip(*columns, strict=True)) == sorted(theirs)


def row(name: str, path: Path) -> Row:
    keep = {"scalars": 0, "tensors": 0}
    peers = {"EventAccumulator": lambda: EventAccumulator(str(path), keep).Reload()}
    input = f"{name} ({len(events.scalars(path)):,} points)"
    return compare("scalars", input, lambda: events.scalars(path), peers, same=same, goal=20)


def rows() -> Iterator[Row]:
    tf.get_logger().setLevel("ERROR")
    yield row("a short TF2 log", next((FIXTURES / "logs/tf2").rglob("*tfevents*")))
    for file in real_files("tfrecord"):
        if file.type_name == "tensorflow.Event" and len(events.scalars(file.path)):
            yield row(file.path.name, file.path)
    with tempfile.TemporaryDirectory() as folder:
        yield row("TF2's tensors", lengthened("tf2/train", Path(folder)))
        yield row("PyTorch's simple values", lengthened("pytorch", Path(folder)))
