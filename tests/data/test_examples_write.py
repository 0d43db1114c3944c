import os
import random

import ml_dtypes
import numpy as np
import pyarrow as pa
import pytest

from support.records import features_of, lists_of, random_dtypes, random_sequence_example
from support.writing import written
from tfproto import examples
from tfproto.examples import Ragged


def column(data, **options):
    """Feature "a" of each record, as Google's parser sees it."""
    columns = pa.table({"a": data}) if isinstance(data, pa.Array) else {"a": data}
    return [features_of(item).get("a") for item in written(columns, **options)]


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (np.array([-(2**63), 2**63 - 1]), [[-(2**63)], [2**63 - 1]]),
        (np.array([1, 2], ">i2"), [[1], [2]]),
        (np.array([2**63 - 1], np.uint64), [[2**63 - 1]]),
        (np.array([True, False]), [[1], [0]]),
        (np.arange(8).reshape(2, 2, 2).T, [[0, 4, 2, 6], [1, 5, 3, 7]]),
        (np.zeros((2, 0), np.float32), [[], []]),
        (np.array([0.5, np.inf]), [[0.5], [np.inf]]),
        (np.array([1.5], ml_dtypes.bfloat16), [[1.5]]),
        (np.array(["é", ""]), [["é".encode()], [b""]]),
        (np.array([[b"a\0", b""]], object), [[b"a\0", b""]]),
        (np.ma.array([1, 2], mask=[True, False]), [None, [2]]),
        (range(2), [[0], [1]]),
        ([b"a\0", "b", None], [[b"a\0"], [b"b"], None]),
        ([1, 2.5], [[1.0], [2.5]]),
        ([[1, 2], [], None], [[1, 2], [], None]),
        ([np.ones((1, 2), np.float32), np.ones(0, np.float32)], [[1.0, 1.0], []]),
        ([None, None], [None, None]),
        ([], []),
        (Ragged(np.arange(3), np.array([0, 0, 3], np.int32)), [[], [0, 1, 2]]),
        (Ragged(np.arange(4).reshape(2, 2), [0, 2, 2]), [[0, 1, 2, 3], []]),
        (Ragged([b"a"], [0, 1]), [[b"a"]]),
        (pa.array([1, None, 3], pa.uint8()).slice(1), [None, [3]]),
        (pa.array([True, None]), [[1], None]),
        (pa.array([0.5, None], pa.float16()), [[0.5], None]),
        (pa.array([[0.1], [0.5], None, [], [None]]).slice(1, 3), [[0.5], None, []]),
        (pa.array([[1, 2], None, [3, 4]], pa.list_(pa.int8(), 2)).slice(1), [None, [3, 4]]),
        (pa.array([[[1], [2]], []], pa.list_(pa.list_(pa.int8(), 1))), [[1, 2], []]),
        (pa.array(["x" * 20, None], pa.string_view()), [[b"x" * 20], None]),
        (pa.array([b"a\0"], pa.binary(2)), [[b"a\0"]]),
        (pa.array(["b", None, "a", "b"]).dictionary_encode().slice(1), [None, [b"a"], [b"b"]]),
        (pa.nulls(2), [None, None]),
    ],
)
def test_columns(data, expected):
    assert repr(column(data)) == repr(expected)


@pytest.mark.parametrize(
    ("data", "error", "words"),
    [
        (np.array([2**63], np.uint64), ValueError, "does not fit int64"),
        ([2**63, -1], ValueError, "does not fit int64"),
        (np.array([0.1]), ValueError, "round_floats"),
        ([2**24 + 1, 0.5], ValueError, "round_floats"),
        ([2**53 + 1, 0.5], ValueError, "not exact"),
        (np.array([1e39]), ValueError, "too large"),
        ([b"a", 1], TypeError, "numbers or strings"),
        ([[1, None]], TypeError, "NoneType"),
        ([[1], 2], TypeError, "every row"),
        ([[], []], ValueError, "what type"),
        (np.array([1j]), TypeError, "complex"),
        (np.array([1], "datetime64[s]"), TypeError, "datetime"),
        (b"abc", TypeError, "list of rows"),
        (Ragged(np.arange(3), [0, 2]), ValueError, "row splits"),
        (Ragged(np.arange(3), [0, 4, 3]), ValueError, "row splits"),
        (pa.array([2**63], pa.uint64()), ValueError, "does not fit int64"),
        (pa.array([[0.1]]), ValueError, "round_floats"),
        (pa.array([[1, None]]), ValueError, "holds a null"),
        (pa.array([[[1]]]), TypeError, "List"),
        (pa.array([1], pa.date32()), TypeError, "Date32"),
    ],
)
def test_values_that_do_not_fit(data, error, words):
    with pytest.raises(error, match=f"[\"']a[\"'].*{words}"):
        column(data)


def test_rounding_must_be_asked_for():
    assert column([0.1], round_floats=True) == [[float(np.float32(0.1))]]
    assert np.isnan(column([np.nan])[0][0])
    with pytest.raises(ValueError, match="too large"):
        column([1e39], round_floats=True)


def test_failed_write_leaves_no_file(tmp_path):
    with pytest.raises(ValueError, match="'b' has 1 rows, but 'a' has 2"):
        examples.write(tmp_path / "data", {"a": [1, 2], "b": [1]})
    batches = [{"a": np.arange(50_000)}, {"a": [None]}, {"a": [0.5]}]
    with pytest.raises(TypeError, match="int64 in an earlier batch"):
        examples.write(tmp_path / "data", batches, each="batch")
    with pytest.raises(ValueError, match="two columns"):
        examples.write(tmp_path / "data", pa.table([[1], [2]], ["a", "a"]))
    assert os.listdir(tmp_path) == []


def test_feature_lists_from_arrays():
    lists = {
        "dense": np.arange(4).reshape(2, 1, 2),
        "ragged": Ragged(Ragged(np.array([0.5]), [0, 1, 1]), [0, 0, 2]),
        "nested": [[["a"], None], None],
    }
    items = written({"n": [1, 2], "feature_lists": lists})
    assert [features_of(item) for item in items] == [{"n": [1]}, {"n": [2]}]
    assert [lists_of(item) for item in items] == [
        {"dense": [[0, 1]], "ragged": [], "nested": [[b"a"], None]},
        {"dense": [[2, 3]], "ragged": [[0.5], []]},
    ]


def through_polars(table):
    return pytest.importorskip("polars").DataFrame(table)


@pytest.mark.parametrize(
    "through", [pa.table, through_polars, lambda table: pa.table(table).to_reader(7)]
)
@pytest.mark.parametrize("seed", range(3))
def test_round_trip_through_arrow(seed, through):
    rng = random.Random(seed)
    dtypes = {name or "blank": dtype for name, dtype in random_dtypes(rng).items()}
    table = examples.to_arrow([random_sequence_example(rng, dtypes) for _ in range(60)])
    assert pa.table(examples.to_arrow(written(through(table)))) == pa.table(table)


def test_from_duckdb():
    duckdb = pytest.importorskip("duckdb")
    query = duckdb.sql("select i, [i::float, 2] as f, i::varchar as s from range(2) t(i)")
    assert features_of(written(query)[1]) == {"i": [1], "f": [1.0, 2.0], "s": [b"1"]}


def test_threads_do_not_change_the_file(tmp_path):
    columns = {"n": np.arange(200_000), "x": np.ones((200_000, 3), np.float32)}
    examples.write(tmp_path / "one", columns, threads=1)
    examples.write(tmp_path / "three", columns, threads=3)
    examples.write(tmp_path / "copy", examples.read(tmp_path / "one"), each="batch")
    assert len({path.read_bytes() for path in tmp_path.iterdir()}) == 1
    [batch] = examples.read(tmp_path / "three", batch_size=200_000)
    assert all(np.array_equal(batch[name], columns[name]) for name in columns)


@pytest.mark.parametrize("values", [[2**53 + 1, None, 3], [0.5, None], [[1, 2], None, []]])
@pytest.mark.parametrize("library", ["pyarrow", "chunked", "polars"])
def test_a_null_in_a_lone_column_is_no_feature(values, library):
    if library == "polars":
        data = pytest.importorskip("polars").Series(values)
    else:
        data = pa.array(values) if library == "pyarrow" else pa.chunked_array([values])
    assert written({"a": data}) == written({"a": values})


def test_a_null_within_the_lists_of_a_lone_column_is_refused():
    with pytest.raises(ValueError, match="holds a null"):
        written({"a": pa.array([[1, None], [2]])})


def test_a_polars_column_of_nothing_but_nulls_is_no_feature():
    frame = pytest.importorskip("polars").DataFrame({"a": [None, None], "b": [1, 2]})
    assert written(frame) == written({"b": [1, 2]})
