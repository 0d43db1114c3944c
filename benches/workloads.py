"""What the suites of whole programs share: their inputs, and how a program meets its peer."""

import random
import statistics
import tempfile
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

import tfproto
from harness import Row, compare
from support import reference
from support.real_files import FIXTURES, real_files, sample
from support.records import example
from tfproto import records


class Input(NamedTuple):
    """Serialized data, with each side's class for it."""

    label: str
    data: Any
    ours: Any
    upb: Any


def bundled(label: str, name: str, data: Any) -> Input:
    name = f"tensorflow.{name}"
    return Input(label, data, tfproto.message_type(name), reference.google_class(name))


def from_sample(file: str, name: str) -> Input:
    return bundled(file, name, sample(file).read_bytes())


def same_result(ours: Any, theirs: Any) -> bool:
    if isinstance(ours, list) and ours and isinstance(ours[0], np.ndarray):
        pairs = zip(ours, theirs, strict=True)
        return all(np.array_equal(a, b) for a, b in pairs)
    return bool(ours) and ours == theirs


def program(
    source: Input,
    ours: Callable[[Any, Any], Any],
    upb: Callable[[Any, Any], Any] | None = None,
    same: Callable[[Any, Any], bool] = same_result,
) -> Row:
    """Times a program, which takes a parsing function and the data. Its docstring names the row.

    upb runs the same code, unless it needs or does better with its own.
    """
    peer = partial(upb or ours, source.upb.FromString, source.data)
    mine = partial(ours, source.ours.parse_from, source.data)
    return compare(ours.__doc__, source.label, mine, {"upb": peer}, same=same)


def same_bytes_as(source: Input) -> Callable[[bytes, bytes], bool]:
    """Whether two outputs hold the same message, and another than the input. upb is the judge."""
    parse = source.upb.FromString
    return lambda ours, theirs: parse(ours) == parse(theirs) != parse(source.data)


def with_mean(rows: Iterable[Row]) -> Iterator[Row]:
    found = []
    for row in rows:
        found.append(row)
        yield row
    ours = statistics.geometric_mean(row.ours for row in found)
    upb = statistics.geometric_mean(row.peers["upb"] for row in found)
    yield Row(f"**geometric mean of the {len(found)}**", "", ours, {"upb": upb})


@cache
def tabular() -> Input:
    rng = random.Random(0)

    def row() -> dict[str, list[Any]]:
        counts = {f"count_{at}": [rng.randrange(10 ** (1 + at % 5))] for at in range(11)}
        weights = {f"weight_{at}": [rng.random()] for at in range(12)}
        words = {f"word_{at}": [rng.choice([b"cash", b"card", b"unknown"])] for at in range(6)}
        return counts | weights | words | {"label": [rng.randrange(10)]}

    return bundled("500 Examples of 30 features", "Example", [example(row()) for _ in range(500)])


def lists_of(kind: str, length: int) -> Input:
    rng, count = np.random.default_rng(0), min(500, 400_000 // length)
    shape = (count, length)
    rows = rng.integers(32_000, size=shape) if kind == "ints" else rng.random(shape, np.float32)
    data = [example({"values": row, "label": [1]}) for row in rows.tolist()]
    return bundled(f"{count} Examples of {length:,} {kind}", "Example", data)


@cache
def sequences() -> Input:
    rng, source = random.Random(0), bundled("100 SequenceExamples", "SequenceExample", [])
    for index in range(100):
        clip = source.upb()
        clip.context.feature["id"].bytes_list.value.append(b"clip%d" % index)
        for _ in range(20):
            lists = clip.feature_lists.feature_list
            lists["box"].feature.add().float_list.value.extend(rng.random() for _ in range(4))
            lists["class"].feature.add().int64_list.value.append(rng.randrange(80))
        source.data.append(clip.SerializeToString())
    return source


@cache
def saved_model() -> Input:
    """A Keras model from the corpus if that is there, and else the fixture."""
    found = [file.path for file in real_files("binary") if "keras_lstm" in file.path.name]
    path = found[0] if found else FIXTURES / "saved_model/saved_model.pb"
    return bundled(path.name, "SavedModel", path.read_bytes())


@cache
def event_log() -> Input:
    path = FIXTURES / "logs/pytorch/events.out.tfevents.0"
    data = list(records.read(path)) * 10
    return bundled(f"{len(data):,} events", "Event", data)


@cache
def profile() -> Input:
    rng, source = random.Random(0), bundled("an XSpace of 6,000 events", "profiler.XSpace", None)
    space = source.upb()
    for device in range(2):
        plane = space.planes.add(id=device, name=f"/device:GPU:{device}")
        for key in range(1, 200):
            plane.event_metadata[key].id, plane.event_metadata[key].name = key, f"fusion.{key}"
        for key, name in enumerate(["step", "flops", "kernel", "occupancy"], 1):
            plane.stat_metadata[key].id, plane.stat_metadata[key].name = key, name
        for stream in range(3):
            line = plane.lines.add(id=stream, name=f"Stream #{stream}", timestamp_ns=10**18)
            for at in range(1000):
                event = line.events.add(metadata_id=rng.randrange(1, 200), offset_ps=at * 10**7)
                event.duration_ps = rng.randrange(10**7)
                event.stats.add(metadata_id=1, int64_value=at // 50)
                event.stats.add(metadata_id=2, uint64_value=rng.randrange(10**9))
                event.stats.add(metadata_id=4, double_value=rng.random())
    return source._replace(data=space.SerializeToString())


FRAMES = """
syntax = "proto3";
package driving;

message Box { double x = 1; double y = 2; double length = 3; double width = 4; float heading = 5; }
message Label {
  enum Kind { UNKNOWN = 0; VEHICLE = 1; PEDESTRIAN = 2; CYCLIST = 3; }
  Box box = 1; Kind kind = 2; string id = 3; int32 points = 4; optional float speed = 5;
}
message Frame {
  int64 time = 1; repeated double pose = 2; repeated Label labels = 3; map<string, string> tags = 4;
}
"""


@cache
def frames() -> Input:
    """A schema of the user's own, after those of driving data sets."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "frames.proto").write_text(FRAMES)
        schema = tfproto.Schema.compile(Path(folder, "frames.proto"))
    pool = descriptor_pool.DescriptorPool()
    for file in descriptor_pb2.FileDescriptorSet.FromString(schema.descriptor_set).file:
        pool.Add(file)
    upb = message_factory.GetMessageClass(pool.FindMessageTypeByName("driving.Frame"))
    rng, data = random.Random(0), []
    for time in range(100):
        frame = upb(time=time, pose=[rng.random() for _ in range(16)])
        frame.tags.update(weather=rng.choice(["rain", "sun"]), city="Phoenix", hour="dusk")
        for _ in range(40):
            box = {name: rng.uniform(1, 50) for name in ["x", "y", "length", "width", "heading"]}
            label = frame.labels.add(box=box, kind=rng.randrange(1, 4), id=rng.randbytes(11).hex())
            label.points = rng.randrange(2000)
            if rng.random() < 0.5:
                label.speed = rng.random()
        data.append(frame.SerializeToString())
    return Input("100 frames of a user's schema", data, schema["driving.Frame"], upb)


@cache
def chain(count: int) -> Input:
    """A graph of small nodes, each of which feeds the next."""
    source = bundled(f"{count:,} nodes", "GraphDef", None)
    graph = source.upb()
    for at in range(count):
        node = graph.node.add(name=f"layer_{at + 1}/Relu", op="Relu", input=[f"layer_{at}/Relu"])
        node.attr["T"].type = 1
    return source._replace(data=graph.SerializeToString())
