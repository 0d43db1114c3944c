"""Where a write goes, and what a failed one leaves."""

import gzip
import io
import os
import signal
import stat
import subprocess
import sys
import zlib
from pathlib import Path

import pytest

import tfproto
from support.forks import in_child, needs_fork
from support.records import framed
from tfproto import examples, records
from tfproto.messages import KernelDef

ITEMS = [b"%d" % number * 900 for number in range(500)]
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


def python(code):
    prelude = "import os, sys; from tfproto import records\n"
    return subprocess.run([sys.executable, "-c", prelude + code], capture_output=True, text=True)


@linux_only
@pytest.mark.parametrize("name", ["/dev/fd/{}", "/proc/self/fd/{}", "link"])
def test_a_descriptor_is_written_where_it_stands(name):
    with open("all", "ab") as file:
        os.symlink(f"/dev/fd/{file.fileno()}", "link")
        for item in (b"a", b"b"):
            records.write(name.format(file.fileno()), [item])
    assert list(records.read("all")) == [b"a", b"b"]
    assert sorted(os.listdir()) == ["all", "link"]


@pytest.mark.parametrize("name", ["data", "data.gz"])
@pytest.mark.parametrize("kind", [ZeroDivisionError, KeyboardInterrupt])
def test_an_error_keeps_a_writers_records_beside_the_old_file(name, kind):
    records.write(name, [b"old"])
    for partial in (f".{name}.partial", f".{name}.1.partial"):
        with pytest.raises(kind) as caught, records.Writer(name) as writer:  # noqa: PT012
            for item in ITEMS:
                writer.write(item)
            raise kind
        assert partial in caught.value.__notes__[0]
        assert list(records.read(partial)) == ITEMS
    assert list(records.read("*")) == [b"old"]


@pytest.mark.parametrize(
    "code",
    [
        "with records.Writer('data') as w: w.write(b'a'); sys.exit()",
        "w = records.Writer('data'); w.write(b'a')",
        "w = records.Writer('data'); w.write(b'a'); w.cycle = w",
        "records.Writer('data').write(b'a')",
    ],
)
def test_a_writer_that_is_left_names_its_records(code):
    assert "'.data.partial'" in python(code).stderr
    assert (os.listdir(), list(records.read(".data.partial"))) == ([".data.partial"], [b"a"])


def test_a_writer_without_records_leaves_nothing():
    with pytest.raises(ZeroDivisionError), records.Writer("data"):
        raise ZeroDivisionError
    assert os.listdir() == []


def test_an_error_hands_a_stream_its_whole_records():
    def items():
        yield from ITEMS
        raise ZeroDivisionError

    first, second = io.BytesIO(), io.BytesIO()
    with pytest.raises(ZeroDivisionError), records.Writer(first) as writer:  # noqa: PT012
        for item in items():
            writer.write(item)
    with pytest.raises(ZeroDivisionError):
        records.write(second, items())
    assert first.getvalue() == second.getvalue() == framed(ITEMS)


@needs_fork
@pytest.mark.parametrize(
    "code",
    [
        "w = records.Writer('data'); w.write(b'a'); leave(); w.write(b'b'); w.close()",
        "with records.Writer('data') as w: w.write(b'a'); leave(); w.write(b'b')",
        "records.write('data', (leave() or item for item in [b'a', b'b']))",
        "records.write('data', (leave() or item for item in [b'a', b'b']), shard_size=1)",
    ],
)
def test_a_child_that_exits_leaves_its_parents_file_alone(code):
    result = python(f"def leave(): os.wait() if os.fork() else sys.exit()\n{code}")
    assert (result.returncode, result.stderr) == (0, "")
    assert list(records.read("data*")) == [b"a", b"b"]
    assert not [name for name in os.listdir() if name.startswith(".")]


@needs_fork
def test_a_child_cannot_write_through_its_parents_writer():
    with records.Writer("data") as writer:
        assert "before a fork" in str(in_child(lambda: writer.write(b"lost")))


@pytest.mark.parametrize(
    ("suffix", "inflate"), [(".gz", gzip.decompress), (".ZLIB", zlib.decompress)]
)
def test_the_suffix_decides_the_compression(suffix, inflate):
    path = Path(f"x.tfrecord{suffix}")
    records.write(path, [b"a"])
    assert inflate(path.read_bytes()) == framed([b"a"])
    with records.Writer(path) as writer:
        writer.write(b"b")
    assert inflate(path.read_bytes()) == framed([b"b"])
    examples.write(path, {"n": [1]})
    assert records.count(io.BytesIO(inflate(path.read_bytes()))) == 1
    records.write(path, [b"a"], compression=None)
    assert path.read_bytes() == framed([b"a"])


@pytest.mark.parametrize("name", ["k.pb.gz", "k.pbtxt.gz", "k.json.gz"])
def test_a_message_file_can_be_compressed(name):
    tfproto.save(name, KernelDef(op="Add"))
    tfproto.save(name[:-3], KernelDef(op="Add"))
    assert gzip.decompress(Path(name).read_bytes()) == Path(name[:-3]).read_bytes()
    assert tfproto.load(name, KernelDef) == KernelDef(op="Add")


@pytest.mark.skipif(not hasattr(os, "geteuid") or os.geteuid() != 0, reason="needs root")
def test_the_owner_is_kept():
    records.write("data", [])
    os.chown("data", 1234, 5678)
    os.chmod("data", 0o640)
    records.write("data", [b"a"])
    found = os.stat("data")
    assert (found.st_uid, found.st_gid, stat.S_IMODE(found.st_mode)) == (1234, 5678, 0o640)


@linux_only
@pytest.mark.parametrize("options", [{}, {"shard_size": 1}])
def test_the_next_write_clears_what_a_killed_one_left(options):
    items = "(os.kill(os.getpid(), 15) if n == 3 else b'a' for n in range(5))"
    assert python(f"records.write('data', {items}, **{options})").returncode == -signal.SIGTERM
    assert os.listdir()
    records.write("data", [b"b"])
    assert os.listdir() == ["data"]


def test_a_write_leaves_a_living_writer_alone():
    with records.Writer("data") as writer:
        writer.write(b"slow")
        records.write("data", [b"quick"])
        assert list(records.read("data")) == [b"quick"]
    assert (os.listdir(), list(records.read("data"))) == (["data"], [b"slow"])


def test_the_longest_name_can_be_written():
    records.write("é" * 127, [b"a"])
    assert os.listdir() == ["é" * 127]
