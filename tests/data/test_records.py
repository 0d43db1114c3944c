import errno
import gzip
import io
import os
import random
import signal
import zlib

import fsspec
import pytest

import tfproto
from support.real_files import real_files
from support.records import framed, header, varint
from tfproto import CorruptRecordError, TruncatedRecordError, records
from tfproto.messages import KernelDef

FRAMINGS = ["tfrecord", "delimited"]
COMPRESS = {None: bytes, "gzip": gzip.compress, "zlib": zlib.compress}
INFLATE = {None: bytes, "gzip": gzip.decompress, "zlib": zlib.decompress}
TEN = [f"record {number}".encode() * 5 for number in range(10)]
EACH = len(framed(TEN[:1]))


def read_until_error(data, **options):
    found = []
    try:
        found.extend(records.read(io.BytesIO(data), **options))
    except tfproto.DecodeError as error:
        return found, error
    return found, None


class Dribble(io.RawIOBase):
    """Reads and writes a few bytes at a time, and fails once `limit` bytes have passed."""

    def __init__(self, data=b"", limit=None):
        self.held, self.limit, self.rng = io.BytesIO(data), limit, random.Random(0)

    def step(self):
        if self.limit is not None and self.held.tell() >= self.limit:
            raise ConnectionResetError("gone")
        return self.rng.randint(1, 90)

    def read(self, size):
        return self.held.read(min(size, self.step()))

    def write(self, data):
        return self.held.write(data[: self.step()])


@pytest.mark.parametrize("compression", COMPRESS)
@pytest.mark.parametrize("framing", FRAMINGS)
def test_files_match_the_reference_both_ways(tmp_path, framing, compression):
    rng = random.Random(1)
    items = [rng.randbytes(size) for size in [0, 1, 127, 128, 4084, 300_000, 0, *range(200)]]
    expected, path = framed(items, framing), tmp_path / "data"
    assert records.write(path, items, framing=framing, compression=compression) == len(items)
    assert INFLATE[compression](path.read_bytes()) == expected
    path.write_bytes(COMPRESS[compression](expected))
    reader = records.read(path, framing=framing)
    assert list(reader) == items
    assert reader.bytes_read == path.stat().st_size


@pytest.mark.parametrize("compression", COMPRESS)
@pytest.mark.parametrize("framing", FRAMINGS)
def test_no_records(tmp_path, framing, compression):
    records.write(tmp_path / "empty", [], framing=framing, compression=compression)
    assert list(records.read(tmp_path / "empty", framing=framing)) == []


@pytest.mark.parametrize(
    ("framing", "first"),
    [
        ("tfrecord", bytes(559_903)),
        ("tfrecord", bytes(40_056)),
        ("delimited", b"\x9c" + bytes(119)),
        ("delimited", b"\x1d" + bytes(7)),
    ],
    ids=["gzip", "zlib", "delimited zlib", "delimited small window"],
)
def test_plain_file_that_starts_like_a_compressed_one(framing, first):
    stream = io.BytesIO()
    records.write(stream, [first, b"x"], framing=framing)
    assert read_until_error(stream.getvalue(), framing=framing) == ([first, b"x"], None)


@pytest.mark.parametrize("compression", ["gzip", "zlib"])
def test_joined_streams_are_read_to_the_end(compression):
    compress, data = COMPRESS[compression], framed(TEN)
    joined = compress(data[:100]) + compress(b"") + compress(data[100:]) + compress(data)
    assert read_until_error(joined) == (TEN * 2, None)


@pytest.mark.parametrize("framing", FRAMINGS)
def test_every_cut_raises_after_the_whole_records(framing):
    data, each = framed(TEN, framing), len(framed(TEN[:1], framing))
    for size in range(len(data)):
        found, error = read_until_error(data[:size], framing=framing)
        assert found == TEN[: size // each]
        if size % each:
            assert type(error) is TruncatedRecordError
            assert (error.record, error.offset) == (len(found), len(found) * each)
        else:
            assert error is None


def test_every_flip_raises_after_the_whole_records():
    data = framed(TEN)
    for at in range(len(data)):
        found, error = read_until_error(data[:at] + bytes([data[at] ^ 4]) + data[at + 1 :])
        assert found == TEN[: at // EACH]
        assert type(error) is CorruptRecordError
        assert (error.record, error.offset) == (len(found), len(found) * EACH)


@pytest.mark.parametrize("compression", ["gzip", "zlib"])
def test_every_cut_of_a_compressed_file_raises(compression):
    data = COMPRESS[compression](framed(TEN))
    for size in range(1, len(data)):
        found, error = read_until_error(data[:size])
        inflated = zlib.decompressobj(wbits=47).decompress(data[:size])
        assert found == TEN[: len(inflated) // EACH]
        assert type(error) is TruncatedRecordError


@pytest.mark.parametrize("compression", ["gzip", "zlib"])
def test_damage_after_the_last_compressed_record(compression):
    data = COMPRESS[compression](framed(TEN))
    for damaged in [data[:-1] + bytes([data[-1] ^ 1]), data + b"a line of text\n"]:
        found, error = read_until_error(damaged)
        assert (found, type(error)) == (TEN, CorruptRecordError)
        assert compression in str(error)


@pytest.mark.parametrize("junk", [bytes(16), b"INFO: step 100\n"])
def test_junk_between_records_is_corruption(junk):
    found, error = read_until_error(framed(TEN) + junk + framed(TEN))
    assert (found, type(error)) == (TEN, CorruptRecordError)


def test_error_names_the_file_among_several(tmp_path):
    (tmp_path / "a").write_bytes(framed(TEN))
    (tmp_path / "b").write_bytes(framed(TEN)[:-1])
    found = []
    with pytest.raises(TruncatedRecordError, match=f'b", record 9 at byte {9 * EACH}') as caught:
        found.extend(records.read(tmp_path / "*"))
    assert found == TEN + TEN[:9]
    assert caught.value.file == str(tmp_path / "b")


@pytest.mark.parametrize(("framing", "prefix"), [("tfrecord", header), ("delimited", varint)])
def test_claimed_sizes(framing, prefix):
    _, error = read_until_error(prefix(2**63) + b"abc", framing=framing)
    assert type(error) is CorruptRecordError
    assert "over the limit" in str(error)
    _, error = read_until_error(prefix(2**31 - 1) + b"abc", framing=framing)
    assert type(error) is TruncatedRecordError
    data = framed([b"abc", b"abcd"], framing)
    found, error = read_until_error(data, framing=framing, max_record_size=3)
    assert (found, type(error)) == ([b"abc"], CorruptRecordError)


def test_messages(tmp_path):
    kernels = [KernelDef(op="Add"), KernelDef(), KernelDef(op="x" * 5000, priority=3)]
    records.write(tmp_path / "kernels", [*kernels, bytearray(b"\x0a\x05A")])
    found = []
    with pytest.raises(tfproto.DecodeError, match=r"record 3 .* tensorflow\.KernelDef") as caught:
        found.extend(records.read(tmp_path / "kernels", KernelDef))
    assert found == kernels
    assert (type(caught.value), caught.value.path) == (tfproto.DecodeError, "op")


def test_paths_globs_and_streams(tmp_path):
    for name in ["b-1", "b-0", "a[1]"]:
        records.write(tmp_path / name, [name.encode()])
    paths = [str(tmp_path / "b-*"), tmp_path / "a[1]", io.BytesIO(framed([b"stream"]))]
    assert list(records.read(paths)) == [b"b-0", b"b-1", b"a[1]", b"stream"]
    with pytest.raises(FileNotFoundError, match="c-"):
        records.read([tmp_path / "b-0", tmp_path / "c-*"])
    with pytest.raises(TypeError, match="binary"):
        records.read(io.StringIO())
    with pytest.raises(ValueError, match="framing"):
        records.read(paths, framing="riegeli")


def test_file_that_goes_missing_raises_after_the_earlier_files(tmp_path):
    for name in "ab":
        records.write(tmp_path / name, TEN)
    reader, found = records.read(tmp_path / "*"), []
    (tmp_path / "b").unlink()
    with pytest.raises(FileNotFoundError):
        found.extend(reader)
    assert found == TEN


def test_fsspec_files():
    with fsspec.open("memory://shards/0", "wb") as stream:
        records.write(stream, TEN, compression="gzip")
    with fsspec.open("memory://shards/0", "rb") as stream:
        assert list(records.read(stream)) == TEN


@pytest.mark.parametrize("compression", COMPRESS)
def test_short_reads_and_writes(compression):
    target = Dribble()
    records.write(target, TEN * 20, compression=compression)
    assert list(records.read(Dribble(target.held.getvalue()))) == TEN * 20


@pytest.mark.parametrize("limit", [500, 10_000])
def test_stream_that_raises_loses_no_record(limit):
    stream, found = Dribble(framed(TEN) * 50, limit), []
    with pytest.raises(ConnectionResetError, match="gone"):
        found.extend(records.read(stream))
    assert found == (TEN * 50)[: stream.held.tell() // EACH]


@pytest.mark.parametrize("compression", COMPRESS)
def test_shares_hold_each_record_once(tmp_path, compression):
    rng = random.Random(2)
    items = [rng.randbytes(rng.choice([0, 10, 5000, 70_000])) for _ in range(60)]
    records.write(tmp_path / "data", items, compression=compression)
    for count in [1, 3, 100]:
        for index in {0, count // 2, count - 1}:
            share = records.Share(tmp_path / "data", index, count)
            assert list(records.read([share, share])) == items[index::count] * 2


def test_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "data"
    records.write(path, TEN)
    with pytest.raises(TypeError, match="record 2 is str"):
        records.write(path, [bytes(300_000), b"", "text"])
    with pytest.raises(ValueError, match="compression"):
        records.Writer(path, compression="zstd")
    assert os.listdir(tmp_path) == ["data"]
    assert list(records.read(path)) == TEN


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_full_disk():
    with pytest.raises(OSError, match=os.strerror(errno.ENOSPC)):
        records.write("/dev/full", TEN)


def test_writer_cannot_be_finished_after_it_lost_bytes():
    stream = Dribble(limit=1000)
    writer = records.Writer(stream)
    with pytest.raises(ConnectionResetError):
        writer.write(bytes(300_000))
    stream.limit = None
    with pytest.raises(ValueError, match="earlier write failed"):
        writer.close()


@pytest.mark.parametrize("compression", COMPRESS)
def test_flush_makes_the_records_readable(compression):
    stream = io.BytesIO()
    with records.Writer(stream, compression=compression) as writer:
        for count, item in enumerate(TEN, 1):
            writer.write(item)
            writer.flush()
            assert read_until_error(stream.getvalue())[0] == TEN[:count]
    assert read_until_error(stream.getvalue()) == (TEN, None)
    with pytest.raises(ValueError, match="closed"):
        writer.write(b"")


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs setitimer")
def test_signal_stops_a_read_that_never_ends():
    def stop(*_):
        raise KeyboardInterrupt

    # Zeros are empty delimited records, and this share is too far off to be reached.
    reader = records.read(records.Share("/dev/zero", 2**62, 2**63), framing="delimited")
    before = signal.signal(signal.SIGALRM, stop)
    signal.setitimer(signal.ITIMER_REAL, 0.05)
    try:
        with pytest.raises(KeyboardInterrupt):
            next(reader)
    finally:
        signal.signal(signal.SIGALRM, before)


@pytest.mark.parametrize("file", real_files("tfrecord", "tfrecord-gzip"), ids=str)
def test_real_files_are_written_back_unchanged(file):
    stream = io.BytesIO()
    records.write(stream, records.read(file.path))
    inflate = gzip.decompress if file.kind == "tfrecord-gzip" else bytes
    assert stream.getvalue() == inflate(file.path.read_bytes())
