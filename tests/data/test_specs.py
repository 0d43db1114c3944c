"""Specs take the other spellings that TensorFlow's do."""

from types import SimpleNamespace

import numpy as np
import pytest

from tfproto import examples
from tfproto.examples import FixedLenFeature, FixedLenSequenceFeature, VarLenFeature


def test_a_number_is_a_shape_of_one_axis():
    assert FixedLenFeature(2, "int64") == FixedLenFeature([2], "int64")
    assert FixedLenSequenceFeature(np.int64(2), "int64").shape == (2,)


@pytest.mark.parametrize(
    ("dtype", "name"),
    [(float, "float32"), ("float", "float32"), (object, "bytes"), (np.dtype(object), "bytes")],
)
def test_other_names_of_dtypes(dtype, name):
    assert VarLenFeature(dtype).dtype == name


def test_a_default_may_be_a_tensor():
    tensor = SimpleNamespace(numpy=lambda: np.array([1, 2]))
    spec = {"a": FixedLenFeature(2, "int64", tensor)}
    assert examples.parse([b""], spec)["a"].tolist() == [[1, 2]]
