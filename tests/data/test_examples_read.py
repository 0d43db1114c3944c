import io
import multiprocessing
import os
import random
import threading

import pyarrow as pa
import pytest

from support.real_files import FIXTURES, real_files
from support.records import (
    example,
    features_of,
    framed,
    lists_of,
    random_dtypes,
    random_sequence_example,
    sequence_example,
    varint,
)
from tfproto import DecodeError, TruncatedRecordError, examples, records
from tfproto.examples import FeatureStats, FixedLenFeature, FixedLenSequenceFeature, VarLenFeature

NUMBERED = [example({"n": [number]}) for number in range(1000)]
SPEC = {"n": FixedLenFeature([], "int64")}
# With these, a file is several chunks of a table.
FILLER = [example({"pad": [bytes(100_000)]})] * 50
REAL = [file for file in real_files("tfrecord", "tfrecord-gzip") if "Example" in file.type_name]


def rows_of(table):
    table = pa.table(table)
    table.validate(full=True)
    return table.to_pylist()


def without_nulls(row):
    return {name: values for name, values in row.items() if values is not None}


def assert_holds(table, items):
    rows = rows_of(table)
    lists = [without_nulls(row.pop("feature_lists", {})) for row in rows]
    assert lists == [lists_of(item) for item in items]
    assert list(map(without_nulls, rows)) == [without_nulls(features_of(item)) for item in items]


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("batch_size", [1, 7, 1000, 5000])
def test_batches_run_across_files(tmp_path, batch_size, threads):
    for shard, (start, end) in enumerate([(0, 10), (10, 10), (10, 600), (600, 1000)]):
        compression = [None, "gzip"][shard % 2]
        records.write(tmp_path / f"{shard}", NUMBERED[start:end], compression=compression)
    reader = examples.read(tmp_path / "*", SPEC, batch_size=batch_size, threads=threads)
    expected = [list(range(1000)[at : at + batch_size]) for at in range(0, 1000, batch_size)]
    assert [batch["n"].tolist() for batch in reader] == expected
    assert reader.bytes_read == sum(path.stat().st_size for path in tmp_path.iterdir())


@pytest.mark.parametrize("threads", [1, 3])
def test_whole_records_come_before_a_cut(tmp_path, threads):
    (tmp_path / "cut").write_bytes(framed(NUMBERED)[:-1])
    found = []
    reader = examples.read(tmp_path / "cut", SPEC, batch_size=64, threads=threads)
    with pytest.raises(TruncatedRecordError, match="record 999"):
        found.extend(number for batch in reader for number in batch["n"])
    assert found == list(range(999))


@pytest.mark.parametrize("threads", [1, 3])
def test_error_names_the_file_record_and_feature(tmp_path, threads):
    records.write(tmp_path / "a", NUMBERED)
    records.write(tmp_path / "b", [*NUMBERED[:3], example({"n": [b"x"]}), *NUMBERED])
    batches = []
    with pytest.raises(DecodeError, match=r'b", record 3 .* feature "n" is bytes') as caught:
        batches.extend(examples.read(tmp_path / "*", SPEC, batch_size=100, threads=threads))
    assert len(batches) == 10
    assert (caught.value.file, caught.value.record) == (str(tmp_path / "b"), 3)


def test_streams_are_read_on_the_callers_thread():
    readers = set()

    class Watched(io.BytesIO):
        def read(self, size):
            readers.add(threading.get_ident())
            return super().read(size)

    reader = examples.read(Watched(framed(NUMBERED) * 100), SPEC, batch_size=500, threads=4)
    assert sum(len(batch["n"]) for batch in reader) == 100_000
    assert readers == {threading.get_ident()}


def test_bad_options():
    with pytest.raises(ValueError, match="batch_size"):
        examples.read(io.BytesIO(), SPEC, batch_size=0)
    with pytest.raises(ValueError, match="threads"):
        examples.read(io.BytesIO(), SPEC, threads=0)


def test_inferred_spec():
    rows = [
        example({"id": [1], "pair": [1.0, 2.0], "tags": [b"a"], "rare": [1], "blank": None}),
        example({"id": [2], "pair": [3.0, 4.0], "tags": [b"b", b"c"], "rare": None}),
    ]
    assert examples.infer_spec(rows) == {
        "blank": VarLenFeature("bytes"),
        "id": FixedLenFeature([], "int64"),
        "pair": FixedLenFeature([2], "float32"),
        "rare": VarLenFeature("int64"),
        "tags": VarLenFeature("bytes"),
    }
    found = examples.survey(rows)
    assert found.features["tags"] == FeatureStats("bytes", 2, 1, 2)
    assert found.features["blank"] == FeatureStats(None, 0, 0, 0)


def test_inferring_reads_a_stream_twice_or_refuses_it():
    stream = io.BytesIO(b"skip" + framed(NUMBERED))
    stream.seek(4)
    assert next(examples.read(stream))["n"].tolist() == list(range(1000))
    source, sink = os.pipe()
    os.close(sink)
    with open(source, "rb") as pipe, pytest.raises(ValueError, match="needs a spec"):
        examples.read(pipe)


@pytest.mark.parametrize("threads", [1, 3])
def test_late_features_are_kept(tmp_path, threads):
    early = sequence_example({"blank": None, "never": None}, {"steps": [None], "none": []})
    late = sequence_example({"late": [1.5], "blank": [1]}, {"steps": [[b"a"]], "none": [None]})
    items = [early, *FILLER, early, *NUMBERED[:100], late]
    records.write(tmp_path / "data", items)
    assert examples.infer_spec(tmp_path / "data", threads=threads)["late"] == VarLenFeature(
        "float32"
    )
    for source in [tmp_path / "data", items]:
        table = examples.to_arrow(source, threads=threads)
        assert table.column_names == ["blank", "late", "n", "never", "pad", "feature_lists"]
        assert pa.table(table)["never"].type == pa.null()
        assert_holds(table, items)
    tables = examples.read_arrow(tmp_path / "data", batch_size=40, threads=threads)
    assert_holds(pa.concat_tables(map(pa.table, tables)), items)


@pytest.mark.parametrize("dtype", ["int64", "float32"])
def test_kind_first_seen_late_in_a_chunk(dtype):
    items = [example({"a": None})] * 100 + [example({"a": []}, {"a": dtype})]
    table = examples.to_arrow(items)
    assert pa.schema(table).field("a").type == pa.large_list(pa.type_for_alias(dtype))
    assert_holds(table, items)


@pytest.mark.parametrize("between", [[], NUMBERED, FILLER], ids=["next", "later", "another chunk"])
@pytest.mark.parametrize("read", [examples.infer_spec, examples.to_arrow])
def test_feature_with_two_kinds(read, between):
    items = [example({"a\x1b": [1]}), *between, example({"a\x1b": [1.0]})]
    words = rf'item {len(items) - 1}: feature "a\\u\{{1b\}}" is float32 here, but int64 in item 0'
    with pytest.raises(DecodeError, match=words):
        read(items)


def test_many_distinct_names():
    def entry(name):
        body = b"\x0a" + varint(len(name)) + name + b"\x12\x00"
        return b"\x0a" + varint(len(body) + 2) + b"\x0a" + varint(len(body)) + body

    items = [entry(b"%d" % number) for number in range(30_000)]
    assert len(examples.survey(items).features) == 30_000
    with pytest.raises(ValueError, match="30000 features in 30000 records"):
        examples.to_arrow(items)


def test_sequences_are_not_read_as_their_context_by_accident(tmp_path):
    items = [
        sequence_example({"n": [1]}, {"even": [[1, 2]], "odd": [[1.0], [2.0, 3.0]]}),
        NUMBERED[2],
    ]
    records.write(tmp_path / "data", items)
    with pytest.raises(ValueError, match="read_sequence"):
        examples.read(tmp_path / "data")
    [(context, lists, lengths)] = examples.read_sequence(tmp_path / "data")
    assert context["n"].tolist() == [1, 2]
    assert lists["even"].tolist() == [[[1, 2]], [[0, 0]]]
    assert lists["odd"].tolist() == [[[1.0], [2.0, 3.0]], []]
    assert lengths["even"].tolist() == [1, 0]


@pytest.mark.parametrize("seed", range(5))
def test_random_records_to_arrow(seed):
    rng = random.Random(seed)
    dtypes = random_dtypes(rng)
    items = [random_sequence_example(rng, dtypes) * rng.choice([1, 1, 2]) for _ in range(100)]
    assert_holds(examples.to_arrow(items), items)


def test_arrow_with_a_spec():
    items = [example({"n": [1], "grid": [1.0, 2.0], "tags": [b"a\0"], "other": [1]}), NUMBERED[2]]
    spec = SPEC | {
        "grid": FixedLenFeature([1, 2], "float32", [0, 0]),
        "tags": FixedLenSequenceFeature([], "bytes", allow_missing=True),
    }
    assert rows_of(examples.to_arrow(items, spec)) == [
        {"n": 1, "grid": [[1.0, 2.0]], "tags": [b"a\0"]},
        {"n": 2, "grid": [[0.0, 0.0]], "tags": None},
    ]
    assert pa.table(examples.to_arrow([], spec)).schema == pa.schema(examples.to_arrow(items, spec))


@pytest.mark.parametrize("names", [("a\0b", "c"), ("feature_lists", "c")])
def test_names_that_arrow_cannot_hold(names):
    with pytest.raises(ValueError, match="name"):
        examples.to_arrow([sequence_example({names[0]: [1]}, {names[1]: [[1]]})])


@pytest.mark.parametrize(
    "file", [file for file in REAL if "notexample" not in file.path.name], ids=str
)
def test_real_files_match_google(file):
    items = list(records.read(file.path))[:1500]
    assert_holds(pa.table(examples.to_arrow(file.path)).slice(0, 1500), items)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
# Other tests leave the threads of their libraries running.
@pytest.mark.filterwarnings("ignore:.*fork")
def test_threads_work_after_fork(tmp_path):
    def total():
        return sum(batch["n"].sum() for batch in examples.read(tmp_path / "data", SPEC, threads=3))

    records.write(tmp_path / "data", NUMBERED * 50)
    expected = total()
    child = multiprocessing.get_context("fork").Process(
        target=lambda: os._exit(int(total() != expected))
    )
    child.start()
    child.join(30)
    child.kill()
    assert (expected, child.exitcode) == (sum(range(1000)) * 50, 0)


@pytest.mark.parametrize("read", [examples.read, examples.to_arrow, examples.infer_spec])
def test_records_of_another_type_are_not_read_as_empty_rows(read):
    with pytest.raises(DecodeError, match=r"record 0 .* another type"):
        read(FIXTURES / "logs/tf1/events.out.tfevents.0")
