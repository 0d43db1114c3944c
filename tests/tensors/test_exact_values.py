"""No conversion changes a value, except to round a float."""

import ml_dtypes
import numpy as np
import pyarrow as pa
import pytest

from tfproto import DecodeError, tensors
from tfproto.messages import TensorProto

MASKED = np.ma.array([1, 2], mask=[False, True])


def through(*arguments):
    return tensors.to_numpy(tensors.from_numpy(*arguments))


@pytest.mark.parametrize(
    "given",
    [
        [MASKED],
        ([[3, 4], MASKED],),
        [1.0, np.ma.masked],
        pa.array([2**60 + 1, None]),
        [pa.array([0.5, None])],
        pa.chunked_array([pa.array(["a", None, "b"]).dictionary_encode()]),
        pa.array([1, None]).dictionary_encode(null_encoding="encode"),
        pa.table({"a": [1, None]}),
    ],
)
def test_masks_and_nulls_are_refused(given):
    with pytest.raises(ValueError, match="fill them first"):
        tensors.from_numpy(given)


def test_the_nulls_of_data_frames_are_refused_but_not_their_nans():
    pd, pl = map(pytest.importorskip, ["pandas", "polars"])
    for given in (
        pd.Series([1, None], dtype="Int64"),
        pd.DataFrame({"a": [0.5, None]}, dtype="Float64"),
        pl.Series([1, None]),
        pl.Series([[1, None]], dtype=pl.Array(pl.Int64, 2)),
        pl.DataFrame({"a": [1, None]}),
    ):
        with pytest.raises(ValueError, match="nulls"):
            tensors.from_numpy(given)
    for given in (pd.Series([np.nan]), pl.Series([np.nan]), pa.array([np.nan])):
        assert np.isnan(through(given)).all()
    assert through(pl.Series([[1, 2]], dtype=pl.Array(pl.Int64, 2))).tolist() == [[1, 2]]


@pytest.mark.parametrize(
    ("given", "dtype"),
    [
        (16777217, np.float32),
        ([16777217, 0.5], None),
        ([np.array([2049]), [0.5]], np.float16),
        (np.array([2**53 + 1]), np.float64),
        (np.array([2**63 - 1]), np.float64),
        (np.array([2**64 - 1], np.uint64), np.float32),
        (np.array([257], np.int16), ml_dtypes.bfloat16),
        (np.array([5], ml_dtypes.int4), ml_dtypes.float4_e2m1fn),
        (16777217, np.complex64),
        (pa.table({"a": [2**60 + 1], "b": [0.5]}), None),
    ],
)
def test_an_integer_is_never_rounded(given, dtype):
    with pytest.raises(ValueError, match="does not fit"):
        tensors.from_numpy(given, dtype)


def test_exact_integers_become_floats_and_floats_are_rounded():
    assert through([2**24, -(2**63)], np.float32).tolist() == [2**24, -(2**63)]
    assert through([2**24, 0.1]).tolist() == [2**24, np.float32(0.1)]
    assert through(16777217.0, np.float32) == 2**24
    assert through([np.ma.array([1, 2])]).tolist() == [[1, 2]]


@pytest.mark.parametrize("value", ['dtype: DT_STRING string_val: ""', "dtype: DT_INT32 int_val: 1"])
def test_a_constant_without_elements_may_store_its_one_value(value):
    tensor = TensorProto.from_text(value + " tensor_shape { dim { size: 0 } dim { size: 2 } }")
    assert tensors.to_numpy(tensor).shape == (0, 2)
    twice = tensor.merge(tensor.clear_tensor_shape())
    with pytest.raises(DecodeError, match="2 values"):
        tensors.to_numpy(twice)
