"""`examples.write` takes little memory beside its input."""

import sys
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest

from support.capped import MIB, capped
from tfproto import examples

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")

ROWS, WIDTH = 1000, 50_000


def fixed(values):
    return pa.FixedSizeListArray.from_arrays(values, WIDTH)


def lists(values):
    return pa.ListArray.from_arrays(np.arange(ROWS + 1) * WIDTH, values)


SOURCES = {
    "table": lambda values: pa.table({"x": fixed(values)}),
    "lists": lambda values: pa.table({"x": lists(values)}),
    "lone column": lambda values: {"x": fixed(values), "n": np.arange(ROWS)},
    "feature list": lambda values: {
        "feature_lists": {"x": pa.FixedSizeListArray.from_arrays(fixed(values), 1)}
    },
    "dictionary": lambda values: {"x": lists(pa.DictionaryArray.from_arrays(values, [5, 6]))},
    "array": lambda values: {"x": values.reshape(ROWS, WIDTH)},
}


@pytest.mark.parametrize("name", [*SOURCES, "rows"])
def test_bytes_are_not_all_widened_at_once(name):
    def prepare():
        values, sink = np.ones(ROWS * WIDTH, np.uint8), SimpleNamespace(write=len)
        if name == "rows":
            rows = ({"x": row} for row in values.reshape(ROWS, WIDTH))
            return lambda: examples.write(sink, rows, each="row")
        source = SOURCES[name](values)
        return lambda: examples.write(sink, source)

    outcome = capped(prepare)
    assert outcome.result == ROWS
    assert outcome.memory < 64 * MIB


def test_a_slice_does_not_convert_what_it_shares_with_the_whole():
    def prepare():
        values = np.ones(ROWS * WIDTH, np.uint8)
        steps = pa.ListArray.from_arrays(np.arange(ROWS + 1), lists(values))
        columns = {
            "x": pa.DictionaryArray.from_arrays([5], values),
            "feature_lists": {"f": steps[:1]},
        }
        return lambda: examples.write(SimpleNamespace(write=len), columns)

    outcome = capped(prepare)
    assert outcome.result == 1
    assert outcome.memory < 16 * MIB
