"""`examples.write` of the tables and columns of pyarrow, Polars and pandas."""

import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.records import features_of, lists_of
from support.writing import written
from tfproto import examples


def features(source, **options):
    return [features_of(item) for item in written(source, **options)]


def as_rows(values):
    return [{} if v is None else {"x": v if isinstance(v, list) else [v]} for v in values]


COLUMNS = [
    pa.array([b"a", None, b"b"]).dictionary_encode(),
    pa.array([2**60 + 1, None, 7]).dictionary_encode(),
    pa.array([2**60 + 1, None, 7]),
    pa.array([True, None, False]),
    pa.array([[b"a"], None, []], pa.list_(pa.dictionary(pa.int8(), pa.binary()))),
    pa.array([[], None, []], pa.list_(pa.int8())),
    pa.array([[1, 2], None, [3, 4]], pa.list_(pa.int8(), 2)),
    pa.nulls(3),
]


@pytest.mark.parametrize("column", COLUMNS, ids=lambda column: str(column.type))
@pytest.mark.parametrize("library", ["pyarrow", "polars", "pandas"])
def test_a_column_gives_the_same_records_alone_as_in_its_table(column, library):
    table = pa.table({"x": pa.chunked_array([column[:1], column[:0], column[1:]])})
    if library == "polars":
        table = pytest.importorskip("polars").DataFrame(table)
    elif library == "pandas":
        table = table.to_pandas(types_mapper=pytest.importorskip("pandas").ArrowDtype)
    assert features(table) == as_rows(column.to_pylist())
    assert written({"x": table["x"]}) == written({"x": column}) == written(table)


@pytest.mark.parametrize("has_pyarrow", [True, False])
@pytest.mark.parametrize(
    ("values", "dtype"),
    [([b"a", None], "category"), ([2**60 + 1, None], "Int64"), ([0.5, None], "float64")],
)
def test_what_pandas_calls_missing_is_no_feature(values, dtype, has_pyarrow, monkeypatch):
    frame = pytest.importorskip("pandas").DataFrame({"x": values}, dtype=dtype)
    assert features(frame) == as_rows(values)
    if not has_pyarrow:
        monkeypatch.setitem(sys.modules, "pyarrow", None)
    assert features({"x": frame["x"]}) == features({"x": frame["x"].array}) == as_rows(values)


def test_columns_of_several_libraries_and_chunk_sizes_line_up():
    steps = pa.chunked_array([[[[1], [2]]], [None, [[3]]]])
    columns = {"a": pa.chunked_array([[1, 2], [3]]), "b": np.arange(3), "c": [[7], None, [8, 9]]}
    items = written(columns | {"feature_lists": {"f": steps}})
    assert list(map(features_of, items)) == [
        {"a": [1], "b": [0], "c": [7]},
        {"a": [2], "b": [1]},
        {"a": [3], "b": [2], "c": [8, 9]},
    ]
    assert list(map(lists_of, items)) == [{"f": [[1], [2]]}, {}, {"f": [[3]]}]
    assert written(columns | {"feature_lists": pa.table({"f": steps}).to_struct_array()}) == items
    with pytest.raises(ValueError, match="'b' has 1 rows, but 'a' has 3"):
        written(columns | {"b": pa.array([1])})


def test_a_ragged_of_a_dictionary_with_a_null_is_refused():
    with pytest.raises(TypeError, match="NoneType"):
        written({"x": examples.Ragged(pa.chunked_array([COLUMNS[0]]), [0, 3])})


def test_only_the_values_of_a_dictionary_that_are_used_must_fit():
    assert features({"x": pa.array([0.1, 0.5]).dictionary_encode()[1:]}) == as_rows([0.5])


@pytest.mark.parametrize("axes", [(0, 1, 2), (0, 2, 1), (1, 0, 2), (2, 1, 0)])
def test_a_permuted_tensor_is_written_in_the_order_of_its_array(axes):
    array = np.arange(3 * 24).reshape(3, 2, 3, 4).transpose(0, *(axis + 1 for axis in axes))
    column = pa.FixedShapeTensorArray.from_numpy_ndarray(array)
    assert np.array_equal(column.to_numpy_ndarray(), array)
    assert written(pa.table({"x": column})[1:]) == written({"x": array[1:]})
    assert written({"x": column}) == written({"x": array})
    lists = pa.ListArray.from_arrays([0, 3], column)
    assert written({"x": lists}) == written({"x": array[None]})
    assert written({"feature_lists": {"x": lists}}) == written(
        {"feature_lists": {"x": array[None]}}
    )


def test_a_permutation_that_is_read_in_two_ways_is_refused():
    array = np.arange(24).reshape(1, 2, 3, 4).transpose(0, 3, 1, 2)
    with pytest.raises(ValueError, match="C-contiguous"):
        written({"x": pa.FixedShapeTensorArray.from_numpy_ndarray(array)})
    column = pa.FixedShapeTensorArray.from_numpy_ndarray(np.ascontiguousarray(array))
    assert written({"x": column}) == written({"x": array})


def test_an_unnamed_index_is_no_feature(tmp_path):
    frame = pytest.importorskip("pandas").DataFrame({"x": [3, 1, 4, 2]})
    for changed in (
        frame.sort_values("x"),
        frame[frame.x != 4],
        frame.set_index([frame.index] * 2),
    ):
        changed.to_parquet(tmp_path / "file")
        batches = pq.ParquetFile(tmp_path / "file").iter_batches(2)
        for source in (changed, pq.read_table(tmp_path / "file"), batches):
            assert features(source) == as_rows(changed.x.tolist())


@pytest.mark.parametrize("ids", [[0, 1, 2], [5, 0, 1]])
def test_a_named_index_is_a_feature(ids):
    frame = pytest.importorskip("pandas").DataFrame({"x": [7, 8, 9], "id": ids})
    assert features(frame.set_index("id")) == features(frame)


def test_a_column_that_is_only_named_like_an_index_stays():
    frame = pytest.importorskip("pandas").DataFrame({"__index_level_0__": [7]})
    assert (
        features(frame) == features(pa.table(frame.to_dict("list"))) == [{"__index_level_0__": [7]}]
    )


def test_pandas_periods_are_refused():
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame({"x": pd.period_range("2020", periods=2)})
    for source in (frame, {"x": frame["x"]}):
        with pytest.raises(TypeError, match="periods"):
            written(source)


def test_a_frame_as_one_column_keeps_its_values():
    pd = pytest.importorskip("pandas")
    assert features({"x": pd.DataFrame({"a": [1], "b": [0.5]})}) == [{"x": [1, 0.5]}]
    with pytest.raises(ValueError, match="does not fit"):
        written({"x": pd.DataFrame({"a": [2**60 + 1], "b": [0.5]})})


def test_polars_objects_are_refused():
    pl = pytest.importorskip("polars")
    frame = pl.DataFrame({"x": pl.Series([object()], dtype=pl.Object)})
    for source in (frame, [frame], {"x": frame["x"]}, {"feature_lists": {"x": frame["x"]}}):
        with pytest.raises(TypeError, match="'x' holds Python objects"):
            written(source)


def test_nested_polars_nulls_are_read_as_through_pyarrow():
    pl = pytest.importorskip("polars")
    frame = pl.DataFrame({"feature_lists": [{"a": None, "b": [None]}]})
    assert [lists_of(item) for item in written(frame)] == [{"b": [None]}]
    assert written({"feature_lists": frame["feature_lists"]}) == written(frame)
    with pytest.raises(TypeError, match="what type"):
        written(pl.DataFrame({"x": [[], []]}))


def test_a_null_row_of_structs_has_no_features():
    """What lies behind the null would be refused if it were read."""
    columns = {
        "n": pa.array([1, 2, 3]),
        "x": pa.array([[0.5], [0.1, None], [1.5]]),
        "feature_lists": pa.array([{"f": [[1]]}, {"f": [[None]]}, {"f": []}]),
    }
    mask = pa.array([False, True, False])
    rows = pa.StructArray.from_arrays(list(columns.values()), list(columns), mask=mask)
    for source in (rows, pa.chunked_array([rows[:1], rows[1:]])):
        assert features(source) == [{"n": [1], "x": [0.5]}, {}, {"n": [3], "x": [1.5]}]
        assert list(map(lists_of, written(source))) == [{"f": [[1]]}, {}, {"f": []}]


def test_a_column_is_no_table():
    with pytest.raises(TypeError, match="give it a name"):
        written(pa.chunked_array([[1]]))


@pytest.mark.parametrize("library", ["numpy", "pyarrow"])
def test_no_value_is_lost_between_the_windows_of_a_large_column(library):
    rng = np.random.default_rng(0)
    splits = np.cumsum([0, *rng.integers(0, 20_000, 500)])
    values = rng.integers(0, 256, splits[-1], np.uint8)
    is_numpy = library == "numpy"
    x = examples.Ragged(values, splits) if is_numpy else pa.ListArray.from_arrays(splits, values)
    spec = {"x": examples.VarLenFeature("int64"), "n": examples.FixedLenFeature([], "int64")}
    found = examples.parse(written({"x": x, "n": np.arange(500)}), spec)
    assert np.array_equal(found["x"].values, values)
    assert np.array_equal(found["x"].row_splits, splits)
    assert found["n"].tolist() == list(range(500))
