"""Every reader and writer, on streams that are slow or fail at any byte, and on a full disk."""

import contextlib
import errno
import io
import os
import signal
import threading

import pyarrow as pa
import pytest

import tfproto
from tfproto import events, examples, records
from tfproto.messages import Event, Example

ROWS = [Example(features={"feature": {"a": {"int64_list": {"value": [n]}}}}) for n in range(3)]
EVENT = Event(step=1, summary={"value": [{"tag": "loss", "simple_value": 0.5}]})
SPEC = {"a": examples.FixedLenFeature([], "int64")}


class Faulty(io.RawIOBase):
    """Moves at most two bytes a call, and raises once it has moved `room` bytes."""

    def __init__(self, data=b"", room=10**9):
        self.held, self.room = io.BytesIO(data), room

    def step(self):
        if self.held.tell() >= self.room:
            raise ConnectionResetError("gone")
        return min(2, self.room - self.held.tell())

    def read(self, size):
        return self.held.read(min(size, self.step()))

    def write(self, data):
        return self.held.write(data[: self.step()])


def column(table, name):
    return pa.table(table)[name].to_pylist()


def write_rows(stream):
    records.write(stream, ROWS)


# A writer, a reader, and what that gives.
PAIRS = {
    "message": (EVENT.write_to, Event.parse_from, EVENT),
    "delimited": (EVENT.write_delimited_to, Event.parse_delimited_from, EVENT),
    "records": (write_rows, lambda stream: list(records.read(stream, Example)), ROWS),
    "gzip": (
        lambda stream: records.write(stream, ROWS, compression="gzip"),
        lambda stream: list(records.read(stream, Example)),
        ROWS,
    ),
    "Examples": (
        lambda stream: examples.write(stream, {"a": [0, 1, 2]}),
        lambda stream: [n for batch in examples.read(stream, SPEC) for n in batch["a"]],
        [0, 1, 2],
    ),
    "Arrow": (write_rows, lambda stream: column(examples.to_arrow(stream), "a"), [[0], [1], [2]]),
    "events": (
        lambda stream: records.write(stream, [EVENT]),
        lambda stream: column(events.scalars(stream), "value"),
        [0.5],
    ),
}


@pytest.mark.parametrize("name", PAIRS)
def test_short_calls_lose_nothing_and_every_failure_is_raised(name):
    write, read, expected = PAIRS[name]
    write(stream := Faulty())
    data = stream.held.getvalue()
    assert read(Faulty(data)) == expected
    for room in range(len(data)):
        with pytest.raises(ConnectionResetError):
            write(stream := Faulty(room=room))
        assert stream.held.getvalue() == data[:room]
        with pytest.raises(ConnectionResetError):
            read(Faulty(data, room))


@contextlib.contextmanager
def disk_with_room(size):
    resource = pytest.importorskip("resource")
    old_limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    old_handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, old_limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, old_limits)
        signal.signal(signal.SIGXFSZ, old_handler)


SAVES = {
    "a.pb": lambda path: tfproto.save(path, EVENT),
    "a.json": lambda path: tfproto.save(path, EVENT),
    "short.tfrecord": write_rows,
    "long.tfrecord": lambda path: records.write(path, [bytes(300_000)] * 3),
    "a.tfrecord.gz": lambda path: records.write(path, ROWS, compression="gzip"),
    "columns.tfrecord": lambda path: examples.write(path, {"a": [0, 1, 2]}),
}


@pytest.mark.parametrize("name", SAVES)
def test_a_full_disk_leaves_the_old_file_and_no_other(name, tmp_path):
    (tmp_path / name).write_bytes(b"old")
    with pytest.raises(OSError, match=os.strerror(errno.EFBIG)), disk_with_room(10):
        SAVES[name](tmp_path / name)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {name: b"old"}


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_load_reads_a_pipe_to_its_end(tmp_path):
    event, pipe = Event(graph_def=bytes(3 << 20)), tmp_path / "event.pb"
    os.mkfifo(pipe)
    threading.Thread(target=tfproto.save, args=(pipe, event), daemon=True).start()
    assert tfproto.load(pipe, Event) == event
