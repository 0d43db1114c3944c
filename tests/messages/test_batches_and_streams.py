"""`parse_many`, and messages in streams."""

import io
import multiprocessing
import os

import pytest
from google.protobuf import proto

import tfproto
from support.real_files import FIXTURES
from support.reference import google_class
from tfproto.messages import AttrValue, KernelDef, KernelList

REGISTRY = (FIXTURES / "kernels.pb").read_bytes()
KERNELS = KernelList.parse_from(REGISTRY).kernel
BLOBS = [kernel.to_bytes() for kernel in KERNELS] * 3


class Trickle(io.RawIOBase):
    """Reads and writes at most three bytes a call, and fails once `room` is used up."""

    def __init__(self, data=b"", room=10**9):
        self.inner, self.room = io.BytesIO(data), room

    def read(self, size=-1):
        return self.inner.read(min(size, 3))

    def write(self, data):
        if self.inner.tell() >= self.room:
            raise OSError(28, os.strerror(28))
        return self.inner.write(data[:3])


@pytest.mark.parametrize("threads", [None, 1, 2, 7])
def test_a_batch_gives_the_same_result_on_any_threads(threads):
    assert KernelDef.parse_many(BLOBS, threads=threads) == [*KERNELS] * 3
    damaged = [*BLOBS]
    damaged[20_000] = damaged[30_000] = b"\x30\x01\x0a\x05"
    with pytest.raises(tfproto.DecodeError, match="item 20000") as caught:
        KernelDef.parse_many(damaged, threads=threads)
    assert (caught.value.index, caught.value.offset, caught.value.path) == (20_000, 2, "op")


def test_a_batch_takes_any_iterable_of_buffers():
    blob = BLOBS[0]
    assert KernelDef.parse_many(iter([blob, bytearray(blob), memoryview(blob)])) == [KERNELS[0]] * 3
    assert KernelDef.parse_many([]) == []
    with pytest.raises(TypeError, match="item 1 is str"):
        KernelDef.parse_many([blob, "x"])
    with pytest.raises(TypeError, match="iterable of buffers"):
        KernelDef.parse_many(blob)
    with pytest.raises(ValueError, match="threads"):
        KernelDef.parse_many([], threads=0)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_threads_work_after_a_fork():
    def parse():
        assert len(KernelDef.parse_many(BLOBS, threads=2)) == len(BLOBS)

    parse()
    child = multiprocessing.get_context("fork").Process(target=parse, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_a_whole_stream_is_one_message(tmp_path):
    large = KernelList.parse_from(REGISTRY * 5)
    with open(tmp_path / "kernels.pb", "wb") as file:
        large.write_to(file)
    with open(tmp_path / "kernels.pb", "rb") as file:
        assert KernelList.parse_from(file) == large
    with (
        open(tmp_path / "kernels.pb", encoding="latin-1") as file,
        pytest.raises(TypeError, match="binary mode"),
    ):
        KernelList.parse_from(file)
    with pytest.raises(TypeError, match=r"tfproto\.load"):
        KernelList.parse_from(tmp_path / "kernels.pb")


def test_delimited_messages_agree_with_google():
    ours, theirs = io.BytesIO(), io.BytesIO()
    written = [KernelDef(), KERNELS[0], KernelDef(op="x" * 300)]
    for message in written:
        message.write_delimited_to(ours)
        proto.serialize_length_prefixed(message.to_pb2(google_class(KernelDef)), theirs)
    assert ours.getvalue() == theirs.getvalue()
    stream = io.BytesIO(ours.getvalue() + b"rest")
    assert [KernelDef.parse_delimited_from(stream) for _ in written] == written
    assert stream.read() == b"rest"
    assert KernelDef.parse_delimited_from(stream) is None


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("053001", "stream ends"),
        ("80", "stream ends"),
        ("ffffffff07", "stream ends"),
        ("8080808008", "2 GiB"),
        ("808080808000", "more than 5 bytes"),
        ("010a", "runs past"),
    ],
)
def test_a_bad_delimited_message_is_an_error(data, cause):
    with pytest.raises(tfproto.DecodeError, match=cause):
        KernelDef.parse_delimited_from(io.BytesIO(bytes.fromhex(data)))


def test_short_reads_and_writes_lose_nothing():
    message, stream = AttrValue(s=bytes(range(200))), Trickle()
    message.write_delimited_to(stream)
    message.write_to(stream)
    source = Trickle(stream.inner.getvalue())
    assert AttrValue.parse_delimited_from(source) == AttrValue.parse_from(source) == message


def test_a_stream_that_fails_or_would_block_is_an_error():
    with pytest.raises(OSError, match="No space"):
        KERNELS[0].write_to(Trickle(room=4))

    class Busy(io.RawIOBase):
        read = write = lambda self, _: None

    with pytest.raises(BlockingIOError):
        KERNELS[0].write_to(Busy())
    with pytest.raises(BlockingIOError):
        KernelDef.parse_from(Busy())
