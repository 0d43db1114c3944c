"""Writing tensors."""

import ml_dtypes
import numpy as np
import pytest

from support.arrays import DTYPE_NAMES, random_array
from tfproto import EncodeError, tensors
from tfproto.messages import DataType, TensorProto


@pytest.mark.parametrize("name", DTYPE_NAMES)
def test_every_dtype_survives(name):
    for shape in [(), (1,), (0, 3), (2, 1, 5), (300,)]:
        array = random_array(name, shape)
        back = tensors.to_numpy(TensorProto.parse_from(tensors.from_numpy(array).to_bytes()))
        assert (back.dtype, back.shape, back.tolist()) == (array.dtype, shape, array.tolist())


@pytest.mark.parametrize(
    ("given", "text"),
    [
        (1, "dtype: DT_INT32 tensor_shape {} int_val: 1"),
        (2**31, "dtype: DT_INT64 tensor_shape {} int64_val: 2147483648"),
        (2**63, f"dtype: DT_UINT64 tensor_shape {{}} uint64_val: {2**63}"),
        (1.5, "dtype: DT_FLOAT tensor_shape {} float_val: 1.5"),
        (-0.0, "dtype: DT_FLOAT tensor_shape {} float_val: -0.0"),
        (np.float64(1), "dtype: DT_DOUBLE tensor_shape {} double_val: 1"),
        (np.float16(1), "dtype: DT_HALF tensor_shape {} half_val: 15360"),
        (True, "dtype: DT_BOOL tensor_shape {} bool_val: true"),
        ("é", r'dtype: DT_STRING tensor_shape {} string_val: "\303\251"'),
        ([], "dtype: DT_FLOAT tensor_shape { dim {} }"),
        ([b"a\0"], r'dtype: DT_STRING tensor_shape { dim { size: 1 } } string_val: "a\0"'),
        (
            np.array([1, 2], ">i2"),
            r'dtype: DT_INT16 tensor_shape { dim { size: 2 } } tensor_content: "\1\0\2\0"',
        ),
    ],
)
def test_the_message_is_tensorflows(given, text):
    assert tensors.from_numpy(given) == TensorProto.from_text(text)


@pytest.mark.parametrize(
    ("given", "dtype", "array_dtype", "expected"),
    [
        ([1, 2.5], None, "float32", [1, 2.5]),
        ([1, 2**63 + 1], None, "uint64", [1, 2**63 + 1]),
        ([np.float64(0.1)], None, "float64", [0.1]),
        ([np.arange(2), np.arange(2)], None, "int64", [[0, 1], [0, 1]]),
        (np.asfortranarray([[1, 2], [3, 4]]), None, "int64", [[1, 2], [3, 4]]),
        (np.arange(6)[::-2], None, "int64", [5, 3, 1]),
        (np.array([0, 2], np.uint8).view(bool), None, "bool", [False, True]),
        (np.array(["é", "ab"]), None, object, ["é".encode(), b"ab"]),
        (0.1, np.float64, "float64", 0.1),
        (0.1, DataType.DT_HALF, "float16", float(np.float16(0.1))),
        ([2.0, -3.0], DataType.DT_QINT8, "int8", [2, -3]),
        ([-8, 7], ml_dtypes.int4, ml_dtypes.int4, [-8, 7]),
        ([1, np.inf], DataType.DT_BFLOAT16, ml_dtypes.bfloat16, [1, np.inf]),
        ([], DataType.DT_STRING, object, []),
    ],
)
def test_conversions(given, dtype, array_dtype, expected):
    tensor = tensors.from_numpy(given, dtype)
    array = tensors.to_numpy(tensor)
    assert (array.dtype, array.tolist()) == (array_dtype, expected)
    assert tensor.dtype == dtype or not isinstance(dtype, DataType)


@pytest.mark.parametrize(
    ("given", "dtype", "error", "reason"),
    [
        (300, np.int8, ValueError, "300 does not fit int8"),
        (np.array([1.5]), DataType.DT_INT32, ValueError, "1.5 does not fit"),
        (-1, np.uint64, ValueError, "-1 does not fit"),
        (float("nan"), np.int32, ValueError, "nan does not fit"),
        (2, bool, ValueError, "2 does not fit"),
        (8, DataType.DT_INT4, ValueError, "8 does not fit"),
        (1e300, None, ValueError, "does not fit float32"),
        (1e3, DataType.DT_FLOAT8_E4M3FN, ValueError, "does not fit"),
        (100.0, DataType.DT_FLOAT4_E2M1FN, ValueError, "does not fit"),
        ([-1, 2**63], None, ValueError, "neither int64 nor uint64"),
        ([[1], [1, 2]], None, ValueError, "differ in length"),
        (np.ma.array([1, 2], mask=[0, 1]), None, ValueError, "masked"),
        ([1.0, np.ma.masked], None, ValueError, "masked"),
        (1j, np.float32, TypeError, "complex"),
        ([1, "a"], None, TypeError, "not int"),
        (None, None, TypeError, "not NoneType"),
        ("1", np.int32, TypeError, "strings"),
        (np.array(["2020"], "datetime64[Y]"), None, TypeError, "no dtype for datetime64"),
        (1, DataType.DT_VARIANT, TypeError, "no array form"),
        (np.broadcast_to(np.float32(0), 2**40), None, EncodeError, "2 GiB"),
        (np.broadcast_to(np.array(b"", object), 2**40), None, EncodeError, "2 GiB"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_no_value_changes_silently(given, dtype, error, reason):
    with pytest.raises(error, match=reason):
        tensors.from_numpy(given, dtype)


def test_the_tensor_does_not_follow_the_array():
    array = np.zeros(1000)
    tensor = tensors.from_numpy(array)
    array += 1
    assert not tensors.to_numpy(tensor).any()


@pytest.mark.parametrize("dtype", [None, np.uint64])
def test_integers_of_mixed_types_stay_exact(dtype):
    tensor = tensors.from_numpy([[1, np.uint64(2**63 + 1)]], dtype)
    assert tensors.to_numpy(tensor).tolist() == [[1, 2**63 + 1]]


def test_an_integer_among_floats_is_never_rounded_on_the_way():
    with pytest.raises(ValueError, match="not exact"):
        tensors.from_numpy([2**53 + 1, 1.0], np.int64)


def test_a_list_of_arrays_without_axes_is_a_vector():
    assert tensors.from_numpy([np.array(1.5), np.array(2.5)]) == tensors.from_numpy(
        np.array([1.5, 2.5])
    )
    assert tensors.from_numpy([np.array(b"a"), b"b\0"]).string_val == (b"a", b"b\0")
