"""Streams, pipes, forks, and files that change."""

import gc
import gzip
import io
import os
import pickle
import threading
import weakref
import zlib
from pathlib import Path

import pyarrow as pa
import pytest

from support.forks import in_child, needs_fork
from support.records import example, framed
from tfproto import CorruptRecordError, DecodeError, examples, records

MANY = [b"%06d" % number for number in range(100_000)]
SPEC = {"n": examples.FixedLenFeature([], "int64")}


@pytest.mark.parametrize("framing", ["tfrecord", "delimited"])
def test_a_file_written_anew_with_the_same_sizes_is_noticed(framing):
    records.write("data", [b"abc", b"def"], framing=framing)
    dataset = records.Dataset("data", framing=framing)
    copy = pickle.loads(pickle.dumps(dataset))
    records.write("data", [b"abc", b"xyz", b"new"], framing=framing)
    for one in (dataset, copy):
        assert one[0] == b"abc"
        with pytest.raises(CorruptRecordError, match="changed") as caught:
            one[1]
        assert caught.value.kind == "changed"


@needs_fork
@pytest.mark.parametrize("compression", [None, "gzip"])
def test_a_child_reads_an_inherited_reader_on_its_own(compression):
    records.write("data", MANY, compression=compression)
    reader = records.read("data")
    next(reader)
    assert in_child(lambda: list(reader)) == MANY[1:] == list(reader)


@needs_fork
def test_a_child_takes_nothing_from_an_inherited_stream():
    records.write("data", MANY)
    with open("data", "rb") as stream:
        reader = records.read(stream)
        next(reader)
        assert "before a fork" in str(in_child(lambda: list(reader)))
        assert list(reader) == MANY[1:]


@needs_fork
def test_a_dataset_of_an_open_file_shares_no_position():
    records.write("data", MANY)
    with open("data", "rb", buffering=0) as stream:
        dataset = records.Dataset(stream)
        position = stream.tell()
        assert in_child(lambda: dataset[::997]) == MANY[::997]
        assert stream.tell() == position
    with gzip.open("copy", "wb") as stream:
        records.write(stream, MANY[:3])
    with gzip.open("copy") as stream:
        dataset = records.Dataset(stream)
        assert "before a fork" in str(in_child(lambda: dataset[2]))


class Flaky(io.BytesIO):
    """Gives a little at a time, and times out at every seventh call."""

    calls = 0

    def read(self, size):
        self.calls += 1
        if self.calls % 7 == 0:
            raise TimeoutError
        return super().read(min(size, 3000))


def with_retries(reader):
    found, failures = [], 0
    while True:
        try:
            found.append(next(reader))
        except TimeoutError:
            failures += 1
        except StopIteration:
            assert failures
            return found


@pytest.mark.parametrize("compress", [bytes, lambda data: gzip.compress(data, 0)])
@pytest.mark.parametrize("threads", [1, 2])
def test_reading_goes_on_after_a_stream_has_failed(compress, threads):
    items = [example({"n": [number]}) for number in range(5000)]
    data = compress(framed(items))
    assert with_retries(records.read(Flaky(data))) == items
    batches = with_retries(examples.read(Flaky(data), SPEC, batch_size=64, threads=threads))
    assert [n for batch in batches for n in batch["n"]] == list(range(5000))


def test_any_other_failure_is_raised_again():
    def streams():
        yield io.BytesIO(framed([b"a"]))
        raise ZeroDivisionError

    reader = records.read(streams())
    assert next(reader) == b"a"
    for _ in range(3):
        with pytest.raises(ZeroDivisionError):
            next(reader)


def test_a_generator_of_streams_is_read_one_at_a_time():
    records.write("data", [example({"n": [1]})] * 2)

    def streams():
        for _ in range(1000):
            with open("data", "rb") as stream:
                yield stream

    assert records.count(streams()) == len(examples.to_arrow(streams(), SPEC)) == 2000


@pytest.mark.parametrize("buffering", [0, -1])
@pytest.mark.parametrize(
    ("framing", "compression"), [("tfrecord", None), ("tfrecord", "gzip"), ("delimited", None)]
)
def test_a_flushed_record_in_a_live_pipe_is_delivered(framing, compression, buffering):
    reading, writing = os.pipe()
    with open(reading, "rb", buffering) as source, open(writing, "wb", 0) as sink:
        # Without it, a reader that waits for more would hang the test.
        watchdog = threading.Timer(20, sink.close)
        watchdog.start()
        reader = records.read(source, framing=framing)
        with records.Writer(sink, framing=framing, compression=compression) as writer:
            for item in (b"", b"one", b"two"):
                writer.write(item)
                writer.flush()
                assert (next(reader), sink.closed) == (item, False)
        watchdog.cancel()


@pytest.mark.filterwarnings("ignore:a records.Writer was never closed")
@pytest.mark.parametrize(
    "holder",
    [
        records.read,
        records.Dataset,
        records.Writer,
        lambda stream: examples.read(stream, SPEC),
        lambda stream: records.read(records.Dataset(stream).select([0])),
        lambda stream: records.read(io.BytesIO(), on_damage=lambda _: stream),
    ],
)
def test_a_stream_that_holds_its_own_reader_is_collected(holder):
    stream = Flaky(framed([b""]))
    stream.held, alive = holder(stream), weakref.ref(stream)
    del stream
    gc.collect()
    assert alive() is None


def snappy(data, block):
    """As TensorFlow writes it: raw blocks, each after its big-endian size."""
    pieces = (data[at : at + block] for at in range(0, len(data), block))
    packed = (pa.Codec("snappy").compress(piece, asbytes=True) for piece in pieces)
    return b"".join(len(one).to_bytes(4) + one for one in packed)


@pytest.mark.parametrize("block", [12, 1000, 1 << 18])
def test_snappy_is_read(block):
    items = [*MANY[:300], bytes(5000), b""]
    Path("data").write_bytes(data := snappy(framed(items), block))
    assert list(records.read("data")) == items
    with pytest.raises(DecodeError, match="snappy data is cut short"):
        records.count(io.BytesIO(data[:-1]))
    with pytest.raises(DecodeError, match="compressed with snappy"):
        records.Dataset("data")


@pytest.mark.parametrize("compress", [bytes, gzip.compress, zlib.compress])
def test_count(compress):
    Path("a").write_bytes(compress(framed(MANY[:5000])))
    Path("b").write_bytes(compress(b""))
    assert records.count(["a", "b", records.Share("a", 1, 2)]) == 7500
    Path("b").write_bytes(compress(framed([b"abc"]).replace(b"abc", b"abd")))
    with pytest.raises(CorruptRecordError):
        records.count("*")
