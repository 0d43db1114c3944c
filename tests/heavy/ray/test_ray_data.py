import gzip
import io
import ipaddress
import os
import signal
import time

import fsspec
import numpy as np
import pyarrow as pa
import pytest

import tfproto
from support.docs import run_page
from support.local_ray import local_ray, ray
from support.real_files import FIXTURES
from support.records import example, features_of, framed, lists_of, sequence_example
from support.web import serving
from tfproto import examples, records
from tfproto.examples import FixedLenFeature, VarLenFeature
from tfproto.messages import GraphDef, KernelDef, KernelList, NodeDef
from tfproto.ray import read_examples, read_messages, write_examples

SPEC = {"id": FixedLenFeature([], "int64")}


@pytest.fixture(scope="module", autouse=True)
def cluster():
    with local_ray():
        yield


def rows_of(dataset, key="id"):
    tables = dataset.iter_batches(batch_size=None, batch_format="pyarrow")
    return sorted((row for table in tables for row in table.to_pylist()), key=lambda row: row[key])


def written(folder):
    return sorted(map(features_of, records.read(folder / "*")), key=lambda row: row["id"])


def test_the_cluster_stays_on_loopback_with_no_dashboard():
    import psutil  # Ray brings it.

    assert ray.data.range(2).count() == 2
    processes = psutil.Process().children(recursive=True)
    commands = [" ".join(process.cmdline()) for process in processes]
    assert any("raylet" in command for command in commands)
    assert not any(command.endswith("dashboard.py") for command in " ".join(commands).split())
    sockets = [found for process in processes for found in process.net_connections()]
    hosts = {end.ip for found in sockets for end in (found.laddr, found.raddr) if end}
    assert hosts
    assert all(ipaddress.ip_address(host.removeprefix("::ffff:")).is_loopback for host in hosts)


def test_every_block_has_the_features_of_every_file(tmp_path):
    (tmp_path / "a").write_bytes(framed([example({"id": [0], "n": [1], "late": None})]))
    (tmp_path / "b.gz").write_bytes(gzip.compress(framed([example({"id": [1], "n": [2, 3]})])))
    last = example({"id": [2], "n": [4], "late": [0.5], "rare": [b"\xff"]})
    records.write(tmp_path / "c", [last], compression="zlib")
    (tmp_path / "empty").touch()
    dataset = read_examples(tmp_path, override_num_blocks=4).materialize()
    assert rows_of(dataset) == [
        {"id": 0, "late": None, "n": [1], "rare": None},
        {"id": 1, "late": None, "n": [2, 3], "rare": None},
        {"id": 2, "late": [0.5], "n": [4], "rare": [b"\xff"]},
    ]
    schemas = {block.schema for block in ray.get(dataset.to_arrow_refs()) if len(block)}
    assert schemas == {pa.table(examples.to_arrow([], examples.infer_spec(tmp_path / "*"))).schema}


def test_records_without_features_do_not_pass_for_an_empty_file(tmp_path):
    records.write(tmp_path / "a", [])
    assert read_examples(tmp_path).take_all() == []
    records.write(tmp_path / "a", [b""])
    with pytest.raises(ValueError, match="gives no columns"):
        read_examples(tmp_path).take_all()


def test_files_that_disagree_on_a_kind_are_named(tmp_path):
    records.write(tmp_path / "ints", [example({"x": [1]})])
    records.write(tmp_path / "floats", [example({"x": [1.0]})])
    with pytest.raises(tfproto.DecodeError, match=r"'x' is float32 in .*floats.*int64 in .*ints"):
        read_examples(tmp_path)


def test_a_damaged_file_is_named(tmp_path):
    (tmp_path / "cut").write_bytes(framed([example({"id": [1]})] * 3)[:-2])
    with pytest.raises(tfproto.TruncatedRecordError, match=r"cut.*record 2|record 2.*cut"):
        read_examples(tmp_path, SPEC).take_all()


def test_mistakes_fail_before_any_task_runs(tmp_path):
    records.write(tmp_path / "a", [])
    with pytest.raises(TypeError, match="unknown option 'include_path'"):
        read_examples(tmp_path, SPEC, include_path=True)
    with pytest.raises(TypeError, match="needs tfproto's"):
        read_examples(tmp_path, {"id": "int64"})
    with pytest.raises(ValueError, match="nope"):
        read_messages(tmp_path, NodeDef, fields=["nope"])
    with pytest.raises(ValueError, match="compression must be"):
        write_examples(ray.data.range(1), tmp_path, compression="lz4")


def test_rays_own_options_and_codecs_work(tmp_path):
    (tmp_path / "day=3").mkdir()
    path = tmp_path / "day=3/a.zst"
    with pa.output_stream(path) as stream:
        records.write(stream, [example({"id": [5]})], framing="delimited")
    hive = ray.data.datasource.Partitioning("hive")
    dataset = read_examples(
        tmp_path.as_uri(), framing="delimited", include_paths=True, partitioning=hive, num_cpus=1
    )
    assert rows_of(dataset) == [{"id": 5, "day": "3", "path": str(path)}]


def test_any_filesystem_works(tmp_path):
    # The names mean nothing to the local filesystem.
    files = pa.fs.SubTreeFileSystem(str(tmp_path), pa.fs.LocalFileSystem())
    write_examples(ray.data.range(10), "bucket/out", filesystem=files)
    assert len(written(tmp_path / "bucket/out")) == 10
    through_fsspec = fsspec.filesystem("dir", path=str(tmp_path), target_protocol="file")
    for filesystem in (files, through_fsspec):
        dataset = read_examples("bucket/out", filesystem=filesystem)
        assert rows_of(dataset) == [{"id": at} for at in range(10)]


def test_messages_of_bundled_types(tmp_path):
    kernels = tfproto.load(FIXTURES / "kernels.pb", KernelList).kernel
    records.write(tmp_path / "k", kernels)
    dataset = read_messages(tmp_path / "k", KernelDef, fields=iter(["op", "device_type"]))
    found = sorted((row["op"], row["device_type"]) for row in rows_of(dataset, "op"))
    assert found == sorted((kernel.op, kernel.device_type) for kernel in kernels)

    nodes = tfproto.load(FIXTURES / "graph.pb", GraphDef).node
    records.write(tmp_path / "nodes", nodes, framing="delimited")
    dataset = read_messages(tmp_path / "nodes", NodeDef, framing="delimited", batch_size=50)
    expected = pa.table(tfproto.to_arrow(NodeDef, nodes)).to_pylist()
    assert rows_of(dataset, "name") == sorted(expected, key=lambda row: row["name"])
    assert len(dataset.take_batch(10)["name"]) == 10


def test_messages_of_a_users_schema(tmp_path):
    (tmp_path / "p.proto").write_text('syntax = "proto3"; message Point { sint32 id = 1; }')
    point = tfproto.Schema.compile(["p.proto"], include=[tmp_path])["Point"]
    records.write(tmp_path / "points", [point(id=-1), point(id=4)])
    assert rows_of(read_messages(tmp_path / "points", point)) == [{"id": -1}, {"id": 4}]


@pytest.mark.parametrize(("compression", "suffix"), [(None, ".tfrecord"), ("gzip", ".gz")])
def test_written_files_hold_what_google_reads(tmp_path, compression, suffix):
    rows = [{"id": at, "name": f"é{at}", "some": [0.5] * at or None} for at in range(6)]
    dataset = ray.data.from_arrow(pa.Table.from_pylist(rows)).repartition(2)
    write_examples(dataset, tmp_path, compression=compression)
    assert [path.suffix for path in tmp_path.iterdir()] == [suffix] * 2
    assert written(tmp_path) == [
        {"id": [at], "name": [f"é{at}".encode()]} | ({"some": [0.5] * at} if at else {})
        for at in range(6)
    ]
    write_examples(ray.data.range(1), tmp_path, mode="overwrite")
    assert written(tmp_path) == [{"id": [0]}]


def test_sequence_examples_survive_a_round_trip(tmp_path):
    blobs = [sequence_example({"id": [at]}, {"steps": [[at, 1]] * at}) for at in (1, 2)]
    records.write(tmp_path / "in", blobs)
    write_examples(read_examples(tmp_path / "in"), tmp_path / "out")
    found = sorted(records.read(tmp_path / "out/*"), key=len)
    assert list(map(lists_of, found)) == list(map(lists_of, blobs))
    assert list(map(features_of, found)) == list(map(features_of, blobs))


def test_what_map_batches_makes_can_be_written(tmp_path):
    examples.write(
        tmp_path / "in", {"id": [1, 2], "tokens": [[1], [2, 3]], "pair": [[1, 2], [3, 4]]}
    )

    def add(batch):
        uneven = [np.full((at, 2), at) for at in batch["id"]]
        return batch | {"grid": np.ones((2, 2, 2), np.float32), "uneven": uneven}

    spec = SPEC | {"tokens": VarLenFeature("int64"), "pair": FixedLenFeature([2], "int64")}
    dataset = read_examples(tmp_path / "in", spec, override_num_blocks=1)
    write_examples(dataset.map_batches(add, batch_size=2), tmp_path / "out")
    assert written(tmp_path / "out") == [
        {"id": [1], "tokens": [1], "pair": [1, 2], "grid": [1.0] * 4, "uneven": [1] * 2},
        {"id": [2], "tokens": [2, 3], "pair": [3, 4], "grid": [1.0] * 4, "uneven": [2] * 4},
    ]


def test_values_that_would_change_are_refused(tmp_path):
    doubles = ray.data.from_items([{"id": 0.1}])
    with pytest.raises(ValueError, match="round_floats"):
        write_examples(doubles, tmp_path / "refused")
    write_examples(doubles, tmp_path / "rounded", round_floats=True)
    assert written(tmp_path / "rounded") == [{"id": [np.float32(0.1)]}]
    with pytest.raises(TypeError, match="Python objects"):
        write_examples(ray.data.from_items([{"id": range(3)}]), tmp_path / "objects")


def fatal_filesystem(notes, name, after):
    """Kills one worker, once it has moved `after` bytes of a file with `name` in its name.

    The worker first waits for the note `go`, and leaves the note `killed`.
    """

    class File(io.FileIO):
        def read(self, *args):
            self.die_if_due()
            return super().read(*args)

        def write(self, data):
            self.die_if_due()
            return super().write(data)

        def die_if_due(self):
            if name in self.name and self.tell() > after and not (notes / "killed").exists():
                deadline = time.monotonic() + 60
                while not (notes / "go").exists():
                    assert time.monotonic() < deadline
                    time.sleep(0.02)
                (notes / "killed").touch()
                os.kill(os.getpid(), signal.SIGKILL)

    class Handler(pa.fs.FSSpecHandler):
        def open_input_stream(self, path):
            return pa.PythonFile(File(path, "r"), "r")

        def open_output_stream(self, path, metadata):
            return pa.PythonFile(File(path, "w"), "w")

    return pa.fs.PyFileSystem(Handler(fsspec.filesystem("file")))


def test_no_row_is_lost_or_doubled_when_a_reader_is_killed(tmp_path, monkeypatch):
    context = ray.data.DataContext.get_current()
    monkeypatch.setattr(context, "target_max_block_size", 32 << 10)
    monkeypatch.setattr(context, "streaming_read_buffer_size", 64 << 10)
    paths = [tmp_path / "doomed", tmp_path / "other"]
    for at, path in enumerate(paths):
        examples.write(path, {"id": np.arange(100_000) + 100_000 * at})
    files = fatal_filesystem(tmp_path, "doomed", paths[0].stat().st_size // 2)
    dataset = read_examples(paths, SPEC, filesystem=files, override_num_blocks=2)
    found = []
    for batch in dataset.iter_batches(batch_size=None):
        found += batch["id"].tolist()
        if batch["id"][0] < 100_000:
            # The worker dies only after some of its rows have arrived.
            (tmp_path / "go").touch()
    assert (tmp_path / "killed").exists()
    assert sorted(found) == list(range(200_000))


def test_no_row_is_lost_or_doubled_when_a_writer_is_killed(tmp_path):
    (tmp_path / "go").touch()
    files = fatal_filesystem(tmp_path, "000001.tfrecord", 1)
    dataset = ray.data.range(400_000, override_num_blocks=2)
    write_examples(dataset, tmp_path / "out", filesystem=files)
    assert (tmp_path / "killed").exists()
    found = np.concatenate([batch["id"] for batch in examples.read(tmp_path / "out/*", SPEC)])
    assert np.array_equal(np.sort(found), np.arange(400_000))


def test_the_docs_page_runs(tmp_path):
    run_page("ray.md", tmp_path)


def test_patterns_and_urls(tmp_path):
    examples.write(tmp_path / "d", {"id": np.arange(9)}, shards=3)
    wanted = [{"id": number} for number in range(9)]
    assert rows_of(read_examples(tmp_path / "d@3")) == wanted
    assert rows_of(read_examples(tmp_path / "d-0000[^0]*", SPEC)) == wanted[3:]
    with serving(tmp_path) as server:
        assert rows_of(read_examples(f"{server.url}/d@3", SPEC, storage_options={})) == wanted
    with pytest.raises(TypeError, match="schema="):
        read_examples(tmp_path, SPEC, schema=pa.schema([]))


@pytest.mark.parametrize("spec", [SPEC, None])
def test_damage_is_reported_to_the_caller(tmp_path, spec):
    items = [example({"id": [number]}) for number in range(6)]
    (tmp_path / "a").write_bytes(framed(items[:2]) + b"junk" + framed([items[2], items[3][:-1]]))
    (tmp_path / "b").write_bytes(framed(items[4:]))
    errors = []
    dataset = read_examples(tmp_path, spec, on_damage=errors.append)
    assert [(os.path.basename(error.file), error.skipped) for error in errors] == [
        ("a", 4),
        ("a", None),
    ]
    assert [row["id"] for row in rows_of(dataset)] == [0, 1, 2, 4, 5]
