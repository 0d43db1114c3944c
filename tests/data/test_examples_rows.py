"""`examples.write` of an iterable of dicts."""

import numpy as np
import pyarrow as pa
import pytest

from support.records import features_of, lists_of
from support.writing import written
from tfproto import examples

IDS = [{"ids": [1, 2, 3]}, {"ids": [4, 5]}]


def features(source, **options):
    return [features_of(item) for item in written(source, **options)]


@pytest.mark.parametrize("kind", [list, iter])
def test_an_iterable_of_dicts_must_say_what_each_is(kind, tmp_path):
    with pytest.raises(TypeError, match=r'each="row".*each="batch"'):
        examples.write(tmp_path / "data", kind(IDS))
    assert not list(tmp_path.iterdir())
    assert features(kind(IDS), each="row") == IDS
    assert features(kind(IDS), each="batch") == [{"ids": [n]} for n in range(1, 6)]


def test_one_dict_is_a_batch_unless_it_is_called_a_row():
    assert len(features(IDS[0])) == 3
    assert features(IDS[0], each="row") == IDS[:1]
    with pytest.raises(ValueError, match="each must be"):
        written(IDS, each="rows")


def test_tables_are_always_batches():
    table = pa.table({"ids": [7, 8]})
    assert len(written([table, table])) == 4
    assert features([IDS[0], table, IDS[1]], each="row") == [
        IDS[0],
        {"ids": [7]},
        {"ids": [8]},
        IDS[1],
    ]


def test_the_values_of_a_row():
    rows = [
        {"n": 1, "s": "é", "m": np.ones((2, 1), np.float32), "gone": None},
        {},
        {"n": range(2), "s": [b"a\0", "b"], "m": [], "late": np.array(5), "gone": np.ma.masked},
        {"n": pa.array([3]), "s": bytearray(b"c"), "m": np.float32(2)},
    ]
    assert features(rows, each="row") == [
        {"n": [1], "s": ["é".encode()], "m": [1.0, 1.0]},
        {},
        {"n": [0, 1], "s": [b"a\0", b"b"], "m": [], "late": [5]},
        {"n": [3], "s": [b"c"], "m": [2.0]},
    ]
    assert features([{}, {"a": None}], each="row") == [{}, {}]


def test_rows_with_feature_lists():
    rows = [
        {"n": 1, "feature_lists": {"f": [[1, 2], 3, None]}},
        {"n": 2, "feature_lists": {"f": np.arange(2)}},
        {"feature_lists": {"f": np.arange(2).reshape(1, 2)}},
        {"n": 4},
    ]
    assert [lists_of(item) for item in written(rows, each="row")] == [
        {"f": [[1, 2], [3], None]},
        {"f": [[0], [1]]},
        {"f": [[0, 1]]},
        {},
    ]


def test_a_generator_may_use_its_buffers_again():
    def rows():
        row = {"array": np.zeros(1, np.int64), "list": [0], "bytes": bytearray(1)}
        for n in range(3):
            row["array"][0] = row["list"][0] = row["bytes"][0] = n
            yield row

    expected = [{"array": [n], "list": [n], "bytes": [bytes([n])]} for n in range(3)]
    assert features(rows(), each="row") == expected


def test_a_feature_keeps_its_type_through_a_long_run_of_rows():
    pad = bytes(5 << 20)
    rows = [{"x": 0.5, "ids": [1], "pad": pad}] + [{"x": 2, "ids": [], "pad": pad}] * 4
    found = examples.parse(
        written(rows, each="row"),
        {"x": examples.FixedLenFeature([], "float32"), "ids": examples.VarLenFeature("int64")},
    )
    assert found["x"].tolist() == [0.5, 2, 2, 2, 2]
    assert found["ids"].tolist() == [[1], [], [], [], []]


@pytest.mark.parametrize("value", [{"b": 1}, [[1]], [1, None], pa.array([1, None]), object(), 0.1])
def test_a_value_that_no_feature_holds_is_named(value):
    with pytest.raises((TypeError, ValueError), match=r"feature .a.:"):
        written([{"a": value}], each="row")


def test_a_hugging_face_dataset_gives_its_rows():
    datasets = pytest.importorskip("datasets")
    data = datasets.Dataset.from_list([row | {"n": n} for n, row in enumerate(IDS)])
    rows = [row | {"n": [n]} for n, row in enumerate(IDS)]
    assert features(data) == features(data.to_iterable_dataset()) == rows
    assert features(data.with_format("numpy")) == rows
    assert features(data.select([1, 0])) == rows[::-1]
    assert features(data.with_format(columns=["ids"])) == IDS
    assert features(data.with_transform(lambda batch: {"ids": batch["ids"]})) == IDS
    assert features(data.batch(2), each="batch") == rows
