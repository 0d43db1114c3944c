"""Reading tensors. The expected values are those of TensorFlow's C++ reader."""

import gc
import random
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest

from tfproto import DecodeError, tensors
from tfproto.messages import AttrValue, NodeDef, TensorProto


def tensor(dtype, shape, values=""):
    dims = " ".join(f"dim {{ size: {size} }}" for size in shape)
    return TensorProto.from_text(f"dtype: DT_{dtype} tensor_shape {{ {dims} }} {values}")


@pytest.mark.parametrize(
    ("dtype", "values", "array_dtype", "expected"),
    [
        ("FLOAT", "float_val: [1, 2]", "float32", [1, 2, 2, 2]),
        ("FLOAT", "", "float32", [0, 0]),
        ("FLOAT", "", "float32", []),
        ("FLOAT", r'float_val: 5 tensor_content: "\0\0\200?"', "float32", [1]),
        ("DOUBLE", "double_val: 0.1", "float64", [[0.1, 0.1], [0.1, 0.1]]),
        ("STRING", 'string_val: ["a", "b"]', object, [b"a", b"b", b"b"]),
        ("STRING", r'string_val: "a\0"', object, [[b"a\0"], [b"a\0"]]),
        ("STRING", "", object, [b"", b""]),
        ("STRING", "", object, []),
        ("STRING", r'tensor_content: "\2\1abc"', object, [b"ab", b"c"]),
        ("HALF", "half_val: 15360", "float16", [1, 1]),
        ("BFLOAT16", "half_val: [16256, 49152]", ml_dtypes.bfloat16, [1, -2, -2]),
        ("COMPLEX64", "scomplex_val: [1, 2]", "complex64", [1 + 2j, 1 + 2j]),
        ("COMPLEX128", "dcomplex_val: [1, 2, 3, 4]", "complex128", [1 + 2j, 3 + 4j, 3 + 4j]),
        ("BOOL", "bool_val: [false, true]", "bool", [False, True, True]),
        ("QINT8", "int_val: [-128, 2]", "int8", [-128, 2, 2]),
        ("UINT64", f"uint64_val: {2**64 - 1}", "uint64", 2**64 - 1),
        ("INT64", f"int64_val: {-(2**63)}", "int64", -(2**63)),
        ("INT4", "int_val: [-8, 7]", ml_dtypes.int4, [-8, 7]),
        ("INT4", r'tensor_content: "\370\7"', ml_dtypes.int4, [-8, 7]),
        ("FLOAT8_E4M3FN", 'float8_val: "8"', ml_dtypes.float8_e4m3fn, [1, 1, 1]),
        ("FLOAT8_E5M2", 'float8_val: "<@"', ml_dtypes.float8_e5m2, [1, 2, 2]),
    ],
)
def test_values(dtype, values, array_dtype, expected):
    array = tensors.to_numpy(tensor(dtype, np.shape(expected), values))
    assert (array.dtype, array.tolist()) == (array_dtype, expected)
    assert array.flags.aligned
    assert not array.flags.writeable


def test_a_message_cannot_be_changed_through_its_array():
    array = tensors.to_numpy(tensors.from_numpy(np.zeros(1000, np.uint8)))
    with pytest.raises(ValueError, match="WRITEABLE"):
        array.flags.writeable = True


@pytest.mark.parametrize(
    ("dtype", "shape", "values", "reason"),
    [
        ("FLOAT", [2], "float_val: [1, 2, 3]", "3 values"),
        ("FLOAT", [0], "float_val: [1, 2]", "2 values"),
        ("STRING", [1], 'string_val: ["a", "b"]', "2 values"),
        ("FLOAT", [2], r'tensor_content: "\0\0\200?"', "4 bytes, but the shape needs 8"),
        ("FLOAT", [-1], r'tensor_content: "\0\0\200?"', "size -1"),
        ("FLOAT", [2], "int_val: [1, 2]", "in int_val"),
        ("HALF", [1], "half_val: 80896", "80896"),
        ("INT8", [1], "int_val: 300", "300"),
        ("UINT8", [1], "int_val: -1", "-1"),
        ("INT4", [1], "int_val: 8", "from -8 to 7"),
        ("COMPLEX64", [2], "scomplex_val: [1, 2, 3]", "imaginary"),
        ("BOOL", [2], r'tensor_content: "\1\2"', "neither 0 nor 1"),
        ("STRING", [2], r'tensor_content: "\2\1abcd"', "2 strings"),
        ("STRING", [2], r'tensor_content: "\2\7abc"', "2 strings"),
        ("STRING", [2**50], r'tensor_content: "\0\0"', "strings"),
        ("FLOAT", [2**62, 2**62], "float_val: 1", "too large"),
        ("FLOAT", [0, 2**62, 2**62], "", "too large"),
        ("FLOAT", [1] * 300, "", "over 254 dimensions"),
    ],
)
def test_an_invalid_tensor_is_refused(dtype, shape, values, reason):
    with pytest.raises(DecodeError, match=reason):
        tensors.to_numpy(tensor(dtype, shape, values))


@pytest.mark.parametrize("dtype", ["INVALID", "RESOURCE", "VARIANT", "FLOAT_REF"])
def test_some_dtypes_have_no_array_form(dtype):
    with pytest.raises(TypeError, match=f"DT_{dtype} has no array form"):
        tensors.to_numpy(tensor(dtype, [1]))


def test_only_a_tensor_is_taken():
    with pytest.raises(TypeError, match=r"not tensorflow\.AttrValue"):
        tensors.to_numpy(AttrValue())


def test_an_unknown_rank_reads_as_a_scalar():
    text = "dtype: DT_FLOAT tensor_shape { unknown_rank: true } float_val: 1"
    assert tensors.to_numpy(TensorProto.from_text(text)).tolist() == 1


@pytest.mark.parametrize(
    ("dtype", "values", "last"),
    [("FLOAT", "", 0), ("INT8", "int_val: 7", 7), ("STRING", 'string_val: "a"', b"a")],
)
def test_one_value_fills_a_huge_shape_without_memory(dtype, values, last):
    array = tensors.to_numpy(tensor(dtype, [2**20, 2**30], values))
    assert (array.shape, array.strides, array[-1, -1]) == ((2**20, 2**30), (0, 0), last)


@pytest.mark.parametrize(
    ("dtype", "values"), [("DOUBLE", "double_val: [1, 2]"), ("STRING", 'string_val: ["a", "b"]')]
)
def test_any_other_fill_is_limited(dtype, values):
    with pytest.raises(ValueError, match="max_fill"):
        tensors.to_numpy(tensor(dtype, [2**28], values))
    with pytest.raises(ValueError, match="takes 80 bytes"):
        tensors.to_numpy(tensor(dtype, [12], values), max_fill=79)
    assert len(tensors.to_numpy(tensor(dtype, [12], values), max_fill=80)) == 12
    with pytest.raises(MemoryError):
        tensors.to_numpy(tensor(dtype, [2**59], values), max_fill=2**63)


def test_a_repeated_string_is_stored_once():
    array = tensors.to_numpy(tensor("STRING", [1000], 'string_val: ["a", "long"]'))
    assert array[1] is array[-1]


def test_content_is_shared_where_it_is_aligned_and_outlives_the_message():
    values, shared = np.arange(1000.0), []
    for padding in range(1, 9):
        node = NodeDef(name="n" * padding, attr={"v": AttrValue(tensor=tensors.from_numpy(values))})
        data = node.to_bytes()
        array = tensors.to_numpy(NodeDef.parse_from(data).attr["v"].tensor)
        shared.append(np.shares_memory(array, np.frombuffer(data, np.uint8)))
        del data, node
        gc.collect(0)
        assert array.flags.aligned
        assert np.array_equal(array, values)
    assert sum(shared) == 1


def test_joined_messages_merge():
    first, second = tensor("INT32", [2], "int_val: 1"), tensor("INT32", [2], "int_val: 2")
    joined = TensorProto.parse_from(first.to_bytes() + second.to_bytes())
    assert tensors.to_numpy(joined).tolist() == [[1, 2], [2, 2]]


def test_a_changed_byte_gives_an_array_or_an_error():
    rng, arrays = random.Random(0), 0
    seeds = [
        tensor("STRING", [2], r'tensor_content: "\2\1abc"'),
        tensor("HALF", [3, 2], "half_val: [1, 2]"),
        tensor("COMPLEX64", [2], "scomplex_val: [1, 2]"),
    ]
    for _ in range(5000):
        data = bytearray(rng.choice(seeds).to_bytes())
        data[rng.randrange(len(data))] = rng.randrange(40)
        try:
            message = TensorProto.parse_from(data)
            array = tensors.to_numpy(message)
        except (DecodeError, TypeError):
            continue
        assert array.copy().shape == tuple(dim.size for dim in message.tensor_shape.dim)
        arrays += 1
    assert arrays > 500


def test_a_missing_extra_is_named():
    code = (
        "import sys; sys.modules['ml_dtypes'] = None\n"
        "from tfproto import tensors, messages\n"
        "print(tensors.to_numpy(tensors.from_numpy(7)))\n"
        "tensors.to_numpy(messages.TensorProto(dtype='DT_BFLOAT16'))"
    )
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.stdout == "7\n"
    assert 'pip install ".[dtypes]"' in result.stderr
