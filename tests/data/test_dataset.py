import io
import pickle
import random

import numpy as np
import pytest

from support.records import example, framed
from tfproto import CorruptRecordError, DecodeError, Schema, TruncatedRecordError, examples, records
from tfproto.messages import KernelDef


@pytest.fixture(params=["tfrecord", "delimited"])
def shards(request, tmp_path):
    """A dataset over files of which some are empty, and its records."""
    rng, items = random.Random(0), []
    for shard, count in enumerate([0, 300, 1, 0, 0, 40, 0]):
        held = [rng.randbytes(rng.choice([0, 3, 200, 200, 20_000])) for _ in range(count)]
        records.write(tmp_path / f"part-{shard}", held, framing=request.param)
        items += held
    return records.Dataset(tmp_path / "part-*", framing=request.param), items


def test_acts_as_a_list(shards):
    dataset, items = shards
    assert len(dataset) == len(items)
    assert [dataset[at] for at in range(-len(items), len(items))] == items * 2
    assert list(dataset) == items
    assert dataset[np.int64(5)] == items[5]
    assert dataset[310:5:-7] == items[310:5:-7]
    for index in [len(items), -len(items) - 1, 2**70]:
        with pytest.raises(IndexError, match=str(index)):
            dataset[index]
    with pytest.raises(TypeError):
        dataset[1.0]


def test_selection_keeps_its_order_and_repeats(shards):
    dataset, items = shards
    indices = random.Random(1).choices(range(len(items)), k=1000)
    expected = [items[at] for at in indices]
    assert dataset.__getitems__(indices) == expected
    assert list(records.read(dataset.select(np.array(indices)))) == expected


def test_pickle_works_from_another_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    records.write("kernels", [KernelDef(op="Add"), KernelDef(op="Mul")])
    pickled = pickle.dumps(records.Dataset("kernels", KernelDef))
    monkeypatch.chdir("..")
    assert pickle.loads(pickled)[1] == KernelDef(op="Mul")


def test_streams():
    dataset = records.Dataset([io.BytesIO(framed([b"a", b"b"])), io.BytesIO(framed([b"c"]))])
    assert dataset[::-1] == [b"c", b"b", b"a"]
    with pytest.raises(TypeError, match="streams"):
        pickle.dumps(dataset)


def test_damaged_framing_is_found_on_opening():
    data = framed([b"abc", b"def"])
    for size in range(20, len(data)):
        with pytest.raises(TruncatedRecordError, match="record 1 at byte 19"):
            records.Dataset(io.BytesIO(data[:size]))
    with pytest.raises(CorruptRecordError, match="record 2 at byte 38"):
        records.Dataset(io.BytesIO(data + bytes(20)))


def test_damaged_data_is_found_on_reading():
    items = [b"%03d" % number for number in range(100)]
    dataset, found = records.Dataset(io.BytesIO(framed(items).replace(b"077", b"o77"))), []
    assert dataset[78] == b"078"
    with pytest.raises(CorruptRecordError, match="record 77"):
        found.extend(dataset)
    assert found == items[:77]


def test_changed_file_is_noticed(tmp_path):
    records.write(tmp_path / "data", [b"abc", b"def"])
    dataset = records.Dataset(tmp_path / "data")
    records.write(tmp_path / "data", [b"a"])
    with pytest.raises(CorruptRecordError, match="changed"):
        dataset[0]
    with pytest.raises(TruncatedRecordError):
        dataset[1]


def test_compressed_file_is_refused(tmp_path):
    records.write(tmp_path / "data", [b"abc"], compression="gzip")
    with pytest.raises(ValueError, match="compressed with gzip"):
        records.Dataset(tmp_path / "data")


def test_selection_reads_as_batches_that_know_their_files(tmp_path):
    records.write(tmp_path / "a", [example({"n": [n]}) for n in range(5)])
    records.write(tmp_path / "b", [example({"n": [5]}), example({})])
    dataset, spec = records.Dataset(tmp_path / "*"), {"n": examples.FixedLenFeature([], "int64")}
    reader = examples.read(dataset.select([5, 0, 3, 6]), spec, batch_size=3)
    assert next(reader)["n"].tolist() == [5, 0, 3]
    with pytest.raises(DecodeError) as caught:
        next(reader)
    assert (caught.value.file, caught.value.record) == (str(tmp_path / "b"), 1)


def test_a_dataset_of_a_users_type_can_be_pickled(tmp_path):
    (tmp_path / "p.proto").write_text('syntax = "proto3"; message Point { sint32 x = 1; }')
    point = Schema.compile(["p.proto"], include=[tmp_path])["Point"]
    records.write(tmp_path / "points", [point(x=-1)])
    copy = pickle.loads(pickle.dumps(records.Dataset(tmp_path / "points", point)))
    assert list(copy) == [point(x=-1)]
