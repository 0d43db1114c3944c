"""URLs on an S3 server."""

import itertools
import json
import multiprocessing
import operator
import random

import fsspec
import numpy as np
import pytest

import tfproto
from support.local_s3 import local_s3, options, relay
from support.real_files import FIXTURES
from tfproto import events, examples, records
from tfproto._io import read_ahead, urls
from tfproto.cli import main

SMALL = [b"%d" % number for number in range(1000)]
LARGE = [random.Random(number).randbytes(300_000) for number in range(40)]
BUCKETS = (f"bucket-{number}" for number in itertools.count())


@pytest.fixture(scope="module")
def port():
    with local_s3() as port:
        yield port


@pytest.fixture
def s3(port):
    """Another client than tfproto's, so that neither sees the other's cache of listings."""
    return fsspec.filesystem(
        "s3", skip_instance_cache=True, use_listings_cache=False, **options(port)
    )


@pytest.fixture
def url(s3):
    s3.mkdir(bucket := next(BUCKETS))
    return f"s3://{bucket}"


@pytest.fixture
def on(port):
    return {"storage_options": options(port)}


def test_shards_by_every_kind_of_name(s3, url, on):
    assert records.write(f"{url}/run[1]/d.gz", SMALL, shards=5, **on) == 1000
    assert len(s3.find(url)) == 5
    s3.pipe_file(f"{url}/run[1]/_SUCCESS", b"")
    for name in [
        "run[1]/d.gz@5",
        "run[1]",
        "run[1]/",
        "run[1]/d*",
        "**/d*",
        "*/d.gz-0000[^9]*",
        "",
    ]:
        assert list(records.read(f"{url}/{name}", **on)) == SMALL
    s3.rm_file(f"{url}/run[1]/d.gz-00003-of-00005")
    assert records.count(f"{url}/run[1]/d*", **on) == 800
    with pytest.raises(FileNotFoundError, match="00003-of-00005"):
        records.read(f"{url}/run[1]/d.gz@5", **on)


def test_an_empty_object_that_marks_a_folder_hides_nothing(s3, url, on):
    records.write(f"{url}/top/r/d", SMALL, shards=2, **on)
    s3.pipe_file(f"{url}/top/r", b"")
    assert [records.count(f"{url}/{name}", **on) for name in ("top/r", "top/r/", "top")] == [
        1000
    ] * 3


def test_a_server_that_cannot_be_reached_is_an_os_error():
    unreachable = options(1) | {"config_kwargs": {"retries": {"total_max_attempts": 1}}}
    with pytest.raises(OSError, match="The request failed"):
        records.read("s3://bucket/d", storage_options=unreachable)


def test_models_examples_and_logs(s3, url, on):
    s3.put(f"{FIXTURES}/", url, recursive=True)
    model = tfproto.load(f"{url}/saved_model", **on)
    tfproto.save(f"{url}/saved_model", model, **on)
    assert tfproto.diff(f"{url}/saved_model", FIXTURES / "saved_model", **on) == []
    assert tfproto.detect(f"{url}/graph.pb", **on) == tfproto.detect(FIXTURES / "graph.pb")
    assert events.series(f"{url}/logs", **on) == events.series(FIXTURES / "logs")
    examples.write(f"{url}/rows", {"n": np.arange(99)}, shard_size=1000, **on)
    assert next(examples.read(f"{url}/rows-*", **on))["n"].tolist() == list(range(99))


def test_the_command(url, on, capsys):
    values = {
        k: v if isinstance(v, str) else json.dumps(v) for k, v in on["storage_options"].items()
    }
    given = [f"--storage-option={key}={value}" for key, value in values.items()]
    local = str(FIXTURES / "examples.tfrecord")
    assert main(["convert", local, f"{url}/d.parquet", "--shards", "2", *given]) == 0
    assert main(["diff", f"{url}/d.parquet@2", local, *given]) == 0
    assert main(["check", url, *given]) == 0
    assert capsys.readouterr().out.count("5 rows") == 2


@pytest.mark.parametrize("split", [{}, {"shard_size": 2_000_000}])
def test_a_failed_write_leaves_the_old_objects(s3, url, on, split):
    records.write(f"{url}/d", SMALL, **split, **on)
    before = s3.find(url)
    with pytest.raises(TypeError):
        records.write(f"{url}/d", [*LARGE * 5, None], **split, **on)
    assert (s3.find(url), s3.list_multipart_uploads(url[5:])) == (before, [])
    assert list(records.read(f"{url}/d*", **on)) == SMALL


def test_a_writer_keeps_its_records(url, on):
    with pytest.raises(ZeroDivisionError), records.Writer(f"{url}/d", **on) as writer:  # noqa: PT012
        writer.write(b"a")
        raise ZeroDivisionError
    assert list(records.read(f"{url}/.d.partial", **on)) == [b"a"]


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_workers_open_their_own_connections(url, on, method):
    records.write(f"{url}/d", SMALL, shards=3, **on)
    dataset = records.Dataset(f"{url}/d@3", **on)
    parts = [slice(start, None, 97) for start in range(4)]
    with multiprocessing.get_context(method).Pool(2) as pool:
        found = pool.starmap(operator.getitem, [(dataset, part) for part in parts])
    assert found == [SMALL[part] for part in parts]


def test_a_dropped_connection_is_resumed_or_raised(port, url, on, monkeypatch):
    # With no checksums, only the transport can notice a short read.
    records.write(f"{url}/d", LARGE, framing="delimited", **on)
    monkeypatch.setattr(urls, "_PAUSES", (0,))
    monkeypatch.setattr("s3fs.S3FileSystem.retries", 2)
    with relay(port) as between:

        def read():
            return records.read(
                f"{url}/d", framing="delimited", storage_options=options(between.port)
            )

        between.drops = 3
        assert (list(read()), between.drops) == (LARGE, 0)
        between.drops = 10**9
        with pytest.raises(OSError):  # noqa: PT011
            list(read())


def test_an_object_that_is_replaced_meanwhile_is_an_error(url, on, monkeypatch):
    monkeypatch.setattr(read_ahead, "CHUNK", 300_016)
    records.write(f"{url}/d", LARGE, **on)
    reader = records.read(f"{url}/d", **on)
    next(reader)
    records.write(f"{url}/d", LARGE[::-1], **on)
    with pytest.raises(tfproto.DecodeError, match="has changed"):
        list(reader)
