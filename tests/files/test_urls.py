"""URLs, on fsspec's memory and on a web server. tests/heavy/s3 has a real object store."""

import contextlib
import os
import pickle
import random
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import fsspec
import pyarrow as pa
import pytest

import tfproto
from support.forks import in_child, needs_fork
from support.real_files import FIXTURES
from support.web import serving
from tfproto import events, examples, records
from tfproto._io import read_ahead, threads, urls

ITEMS = [random.Random(n).randbytes(n % 500) for n in range(600)]


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(read_ahead, "CHUNK", 10_000)
    monkeypatch.setattr(urls, "_PAUSES", (0, 0, 0))


@pytest.fixture
def memory():
    system = fsspec.filesystem("memory")
    system.store.clear()
    return system


@pytest.fixture
def server(tmp_path):
    with serving(tmp_path) as server:
        yield server


def test_every_kind_of_path_is_a_url_too(memory):
    assert records.write("memory://b/run[1]/d", ITEMS, shards=3) == len(ITEMS)
    assert len(memory.store) == 3
    for paths in ["run[1]/d@3", "run[1]", "run[1]/d-*", "**/d-0000[^3]*", "*/*"]:
        assert list(records.read(f"memory://b/{paths}")) == ITEMS
    dataset = pickle.loads(pickle.dumps(records.Dataset("memory://b/run[1]/d@3")))
    assert dataset[::-7] == ITEMS[::-7]
    for missing in ["run1/d-*", "run[1]/d@4", "none"]:
        with pytest.raises(FileNotFoundError):
            records.read(f"memory://b/{missing}")


def test_models_examples_and_logs(memory):
    memory.put(str(FIXTURES), "/f", recursive=True)
    model = tfproto.load("memory://f/saved_model")
    assert model == tfproto.load(FIXTURES / "saved_model")
    tfproto.save("memory://f/saved_model", model.with_saved_model_schema_version(2))
    assert len(tfproto.diff(FIXTURES / "saved_model", "memory://f/saved_model")) == 1
    assert events.series("memory://f/logs") == events.series(FIXTURES / "logs")
    assert list(events.runs("memory://f/logs/tf*")) == [
        "memory://f/logs/tf1",
        "memory://f/logs/tf2/train",
    ]
    tfproto.convert("memory://f/examples.tfrecord", "memory://f/e.parquet")
    tfproto.convert("memory://f/e.parquet", "memory://f/e.tfrecord.gz")
    table = pa.table(examples.to_arrow("memory://f/e.tfrecord.gz"))
    assert table == pa.table(examples.to_arrow(FIXTURES / "examples.tfrecord"))
    assert {one.status for one in tfproto.check(["memory://f/e.*", "memory://f/saved_model"])} == {
        "ok"
    }


def test_a_failed_write_leaves_the_old_objects(memory):
    records.write("memory://b/one", [b"old"])
    records.write("memory://b/set", [b"old"], shards=2)
    before = {name: memory.cat(name) for name in memory.store}
    for name, options in [("one", {}), ("set", {"shard_size": 1000})]:
        with pytest.raises(TypeError):
            records.write(f"memory://b/{name}", [*ITEMS, None], **options)
    assert {name: memory.cat(name) for name in memory.store} == before


def test_files_inside_an_archive():
    records.write("d", ITEMS, shards=2)
    with zipfile.ZipFile("all.zip", "w") as archive:
        for name in Path().glob("d-*"):
            archive.write(name)
    assert list(records.read("zip://d-*::all.zip")) == ITEMS


def test_a_web_server(server):
    os.mkdir("data")
    records.write("data/d", ITEMS, shards=3)
    for paths in ["data/d@3", "data/", "data/d-*"]:
        assert list(records.read(f"{server.url}/{paths}")) == ITEMS
    assert records.Dataset(f"{server.url}/data/d@3")[::-5] == ITEMS[::-5]


def test_nothing_is_fetched_before_it_is_needed(server):
    records.write("d", ITEMS, shards=100)
    reader = records.read(f"{server.url}/d@100")

    def fetched():
        return sum(method == "GET" and "-of-" in name for method, name in server.requests)

    assert fetched() == 0
    next(reader)
    assert 1 <= fetched() <= threads.REQUESTS


def test_the_file_that_is_being_read_has_the_first_claim_on_requests(server):
    records.write("d", [bytes(9984)] * 400, shards=10)
    reader = records.read(f"{server.url}/d@10")
    for _ in range(10):
        next(reader)
    assert {name for method, name in server.requests if method == "GET"} <= {
        "d@10",
        "d-00000-of-00010",
    }


@pytest.mark.parametrize("lacks", ["has_ranges", "has_lengths"])
def test_a_plain_web_server(server, lacks):
    setattr(server, lacks, False)
    records.write("d", ITEMS)
    shutil.copy(FIXTURES / "kernels.pb", "kernels.pb")
    assert list(records.read(f"{server.url}/d")) == ITEMS
    assert tfproto.load(f"{server.url}/kernels.pb") == tfproto.load("kernels.pb")
    with pytest.raises((OSError, ValueError), match=r"parts of a file|only from the front"):
        records.Dataset(f"{server.url}/d")[5]


def test_a_dropped_connection_is_resumed_or_raised(server):
    records.write("d", ITEMS, framing="delimited")
    server.drops = 3
    assert list(records.read(f"{server.url}/d", framing="delimited")) == ITEMS
    reader = records.read(f"{server.url}/d", framing="delimited")
    found, server.drops = [next(reader)], 10**9
    with pytest.raises(OSError, match="/d"):
        found.extend(reader)
    server.drops = 0
    # A request that was under way as the server came back may still fail.
    for _ in range(threads.REQUESTS):
        with contextlib.suppress(OSError):
            found.extend(reader)
    assert found == ITEMS


def test_a_file_that_is_replaced_meanwhile_is_an_error(server):
    records.write("d", [bytes(9984)] * 50)
    for new in ([b"x" * 9984] * 50, [bytes(9984)] * 51, [bytes(9984)] * 30):
        reader = records.read(f"{server.url}/d")
        next(reader)
        records.write("d", new)
        with pytest.raises(tfproto.DecodeError, match="has changed"):
            list(reader)


def test_a_refusal_is_no_missing_file_and_names_no_secret(server):
    server.status = 403
    url = server.url.replace("://", "://user:secret@") + "/d?signature=secret"
    with pytest.raises(OSError, match="Forbidden") as caught:
        records.read(url)
    assert type(caught.value) is OSError
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize("status", [403, 404, 503])
@pytest.mark.parametrize("name", ["d", ""])
def test_a_later_failure_names_no_secret_either(server, status, name):
    records.write("d", ITEMS)
    reader = records.read(f"{server.url}/d?token=secret")
    server.status = status
    with pytest.raises(OSError, match=server.url) as caught:
        list(reader if name else records.read(f"{server.url}/?token=secret"))
    assert "secret" not in f"{caught.value} {caught.value.__cause__}"


def test_a_clients_own_error_is_an_os_error():
    Path("all.zip").write_text("no archive")
    with pytest.raises(OSError, match="not a zip file"):
        records.read("zip://d::all.zip")


def test_a_folder_is_no_target(memory):
    records.write("memory://b/p/d", ITEMS)
    for name in ("memory://b/p/", "memory://b/p"):
        with pytest.raises(IsADirectoryError):
            records.write(name, [b"z"])


def test_a_thread_reads_after_the_main_one_has_ended():
    code = """
import threading
from tfproto import records
records.write("memory://d", [b"a"] * 3, shards=2)
def count():
    threading.main_thread().join()
    print(records.count("memory://d@2"))
records.count("memory://d@2")
threading.Thread(target=count).start()
"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).stdout.split() == [
        b"3"
    ]


@needs_fork
def test_a_child_reads_on_its_own(server):
    records.write("d", ITEMS, shards=3)
    reader, dataset = records.read(f"{server.url}/d@3"), records.Dataset(f"{server.url}/d@3")
    next(reader)
    assert in_child(lambda: (list(reader), dataset[::9])) == (ITEMS[1:], ITEMS[::9])
    assert list(reader) == ITEMS[1:]
