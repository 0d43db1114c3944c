"""Pickles that earlier releases wrote. Each folder is one version of the format."""

import pickle
from pathlib import Path

import pytest

import tfproto
from tfproto import events, examples, records
from tfproto.messages import CostGraphDef, DataType, KernelDef, NodeDef
from tfproto.messages.data.model import ModelProto
from tfproto.messages.eager import RegisterFunctionOp

HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def stored():
    return pickle.loads((HERE / "1/values.pickle").read_bytes())


def test_messages_and_enums(stored):
    assert stored["kernel"] == KernelDef(op="MatMul", device_type="GPU", host_memory_arg=["axis"])
    assert stored["kernel_with_unknown"].to_bytes() == KernelDef(op="Add").to_bytes() + b"\x78\x07"
    assert stored["cost_node"] == CostGraphDef.Node(name="n", id=3, control_input=[1, 2])
    assert stored["register"] == RegisterFunctionOp(is_component_function=True)
    assert stored["params"] == ModelProto.OptimizationParams(algorithm="HILL_CLIMB", cpu_budget=8)
    assert stored["enum"] is DataType.DT_HALF
    assert stored["unnamed_enum"] == DataType(999)
    assert dict(stored["unknown_set"]) == {99: tfproto.UnknownField(varint=(7,))}


def test_a_users_schema(stored):
    frame, side = stored["schema"]["my.Frame"], stored["schema"]["my.Side"]
    assert stored["frame"] == frame(name="f", nodes=[NodeDef(op="Add")], side="RIGHT", xs=[1.5])
    assert stored["own_enum"] is side.RIGHT


def test_specs_and_results(stored):
    assert stored["spec"] == {
        "a": examples.FixedLenFeature([2], "int64", [1, 2]),
        "b": examples.VarLenFeature("bytes"),
        "c": examples.FixedLenSequenceFeature([], "float32", allow_missing=True),
    }
    assert examples.parse([b""], stored["spec"])["a"].tolist() == [[1, 2]]
    assert stored["survey"] == (2, {"a": ("int64", 2, 1, 1), "t": ("int64", 2, 1, 2)}, {})
    assert stored["survey"].spec()["t"] == examples.VarLenFeature("int64")
    assert stored["series"] == events.Series("pytorch", "double", "scalars", 10, 9, 9.1)
    assert stored["ragged"].tolist() == [[1], [2, 3]]
    assert repr(stored["share"]) == repr(records.Share("a.tfrecord", 1, 4))


def test_an_error(stored):
    error = stored["error"]
    assert str(error).endswith("runs past the end of its message (at byte 0, in node[0])")
    assert (error.offset, error.path, error.kind, error.hint) == (0, "node[0]", "invalid", None)


@pytest.mark.parametrize("format", ["1", "2"])
def test_a_dataset(format, monkeypatch):
    monkeypatch.chdir(HERE / "1")
    dataset = pickle.loads((HERE / format / "dataset.pickle").read_bytes())
    for copy in (dataset, pickle.loads(pickle.dumps(dataset))):
        assert [kernel.op for kernel in copy] == ["Add", "Mul", "Sub"]
        assert copy[-2] == KernelDef(op="Mul")
