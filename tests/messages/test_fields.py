"""Constructors, field reads, and the values that each kind of field takes."""

import array
import inspect
import math
from collections.abc import Mapping

import numpy as np
import pytest

import tfproto
from support.real_files import FIXTURES
from tfproto.messages import (
    AttrValue,
    ConfigProto,
    CostGraphDef,
    DataType,
    FunctionDef,
    FunctionDefLibrary,
    KernelDef,
    KernelList,
    NodeDef,
    TensorProto,
    TensorShapeProto,
)
from tfproto.messages.data.model import AutotuneAlgorithm, ModelProto
from tfproto.messages.eager import RegisterFunctionOp

Node, Params = CostGraphDef.Node, ModelProto.OptimizationParams
FLOAT_ONLY = AttrValue(list=AttrValue.ListValue(type=[DataType.DT_FLOAT]))

EVERY_FIELD = {
    KernelDef: {
        "op": "MatMul",
        "device_type": "GPU",
        "constraint": (KernelDef.AttrConstraint(name="T", allowed_values=FLOAT_ONLY),),
        "host_memory_arg": ("axis", "shape"),
        "label": "fast",
        "priority": -3,
    },
    KernelList: {"kernel": (KernelDef(op="Add"), KernelDef())},
    RegisterFunctionOp: {
        "function_def": FunctionDef(ret={"y": "x:0"}),
        "is_component_function": True,
        "library": FunctionDefLibrary(function=[FunctionDef()]),
    },
    Params: {
        "algorithm": AutotuneAlgorithm.HILL_CLIMB,
        "cpu_budget": 8,
        "ram_budget": 2**40,
        "model_input_time": 0.25,
    },
    Node: {
        "name": "n",
        "device": "/cpu:0",
        "id": 4,
        "input_info": (Node.InputInfo(preceding_node=1, preceding_port=2),),
        "output_info": (Node.OutputInfo(size=8, alias_input_port=-1, dtype=DataType.DT_HALF),),
        "temporary_memory_size": 1,
        "persistent_memory_size": 2,
        "host_temp_memory_size": 3,
        "device_temp_memory_size": 4,
        "device_persistent_memory_size": 5,
        "compute_cost": 6,
        "compute_time": 7,
        "memory_time": 8,
        "is_final": True,
        "control_input": (3, -1),
        "inaccurate": True,
    },
}


@pytest.mark.parametrize("cls", EVERY_FIELD)
def test_each_field_of_the_lead_types_is_set_read_cleared_and_documented(cls):
    fields = EVERY_FIELD[cls]
    assert list(fields) == [field.name for field in cls.DESCRIPTOR.fields]
    message, one_by_one = cls.parse_from(cls(**fields).to_bytes()), cls()
    for name, value in fields.items():
        found = getattr(message, name)
        reads_as = tfproto.Numbers if name == "control_input" else type(value)
        assert (found, type(found)) == (value, reads_as)
        assert getattr(message, name) is found
        cleared = getattr(message, f"clear_{name}")()
        assert cleared == cls(**fields | {name: None}) == message.replace(**{name: None})
        assert getattr(cleared, name) == getattr(cls.default_instance(), name) != value
        one_by_one = getattr(one_by_one, f"with_{name}")(value)
        number = getattr(cls, f"{name.upper()}_FIELD_NUMBER")
        assert message.get_field_by_number(number) == value
        assert len(getattr(cls, name).__doc__) > 15
    assert one_by_one == message
    assert "The message" not in cls.__doc__


def test_a_real_registry_reads():
    kernels = KernelList.parse_from((FIXTURES / "kernels.pb").read_bytes()).kernel
    matmuls = [k for k in kernels if (k.op, k.device_type) == ("MatMul", "CPU")]
    assert FLOAT_ONLY in [c.allowed_values for k in matmuls for c in k.constraint]


@pytest.mark.parametrize("size", [1, 2000])
def test_presence_and_oneofs(size):
    op = RegisterFunctionOp(function_def=FunctionDef(ret={"y": "x" * size}))
    assert (op.has_function_def(), op.has_library()) == (True, False)
    assert op.library is FunctionDefLibrary.default_instance()
    assert op.with_library(FunctionDefLibrary()).has_library()
    assert not hasattr(op, "has_is_component_function")

    value = AttrValue.parse_from(AttrValue(s=b"x" * size).to_bytes())
    assert (value.which_oneof("value"), value.has_s(), value.has_i()) == ("s", True, False)
    assert value.with_i(0).which_oneof("value") == "i"
    assert value.with_i(0).s == b""
    assert value.clear_i() == value
    assert value.clear_value().which_oneof("value") is None
    with pytest.raises(ValueError, match=r'no oneof "vlaue".*"value"'):
        value.which_oneof("vlaue")
    with pytest.raises(ValueError, match="i and b are in the same oneof"):
        AttrValue(i=1, b=True)
    assert AttrValue(i=None, b=True).b


def test_maps_are_read_only_and_reading_adds_nothing():
    node = NodeDef(attr={"b": AttrValue(i=1), "a": AttrValue(i=2)})
    assert isinstance(node.attr, Mapping)
    assert node.attr == {"a": AttrValue(i=2), "b": AttrValue(i=1)}
    with pytest.raises(KeyError):
        node.attr["x"]
    with pytest.raises(TypeError):
        node.attr["x"] = AttrValue()
    assert list(node.put_attr("b", AttrValue()).put_all_attr({"c": AttrValue()}).attr) == list(
        "bac"
    )
    assert list(node.remove_attr("b").remove_attr("absent").attr) == ["a"]
    assert list(node.attr) == ["b", "a"]


def test_enums_keep_numbers_that_the_schema_lacks():
    assert AttrValue(type="DT_FLOAT").type is AttrValue(type=1).type is DataType.DT_FLOAT
    unnamed = AttrValue(type=999).type
    assert isinstance(unnamed, DataType)
    assert (unnamed, unnamed.name, unnamed.value, repr(unnamed)) == (
        999,
        None,
        999,
        "DataType(999)",
    )
    assert AttrValue(type=unnamed).to_bytes() == b"\x30\xe7\x07"
    assert 999 not in [member.value for member in DataType]


@pytest.mark.parametrize(
    ("cls", "name", "given", "read"),
    [
        (KernelDef, "priority", -(2**31), -(2**31)),
        (KernelDef, "priority", np.int64(3), 3),
        (KernelDef, "op", b"x", "x"),
        (KernelDef, "op", np.str_("é"), "é"),
        (KernelDef, "host_memory_arg", iter(["a", "b"]), ("a", "b")),
        (KernelDef, "host_memory_arg", ["a", b"b", "c"], ("a", "b", "c")),
        (KernelDef, "host_memory_arg", np.array(["a", "b"]), ("a", "b")),
        (AttrValue, "b", 2, True),
        (AttrValue, "b", np.True_, True),
        (AttrValue, "f", True, 1.0),
        (AttrValue, "f", 1e39, math.inf),
        (AttrValue, "f", 0.1, 0.10000000149011612),
        (AttrValue, "f", np.float16(0.5), 0.5),
        (AttrValue, "s", bytearray(b"x"), b"x"),
        (AttrValue, "s", memoryview(b"abcd")[::2], b"ac"),
        (AttrValue, "s", np.array([[1, 2], [3, 4]], "u1").T, b"\1\3\2\4"),
        (AttrValue, "shape", {"dim": [{"size": 2}]}, TensorShapeProto(dim=[{"size": 2}])),
        (TensorProto, "uint64_val", [2**64 - 1], (2**64 - 1,)),
        (TensorProto, "uint64_val", np.array([2**64 - 1], "u8"), (2**64 - 1,)),
        (TensorProto, "int_val", np.array([-1, 2], "i8"), (-1, 2)),
        (TensorProto, "int_val", np.array([-1, 2], ">i4"), (-1, 2)),
        (TensorProto, "int_val", np.arange(6, dtype="i2")[::-2], (5, 3, 1)),
        (TensorProto, "int64_val", np.arange(6)[::-2], (5, 3, 1)),
        (TensorProto, "float_val", np.array([0.5, -2], "f8"), (0.5, -2.0)),
        (TensorProto, "float_val", np.array([1, 2]), (1.0, 2.0)),
        (TensorProto, "double_val", array.array("f", [0.5]), (0.5,)),
        (TensorProto, "bool_val", np.array([True, False]), (True, False)),
    ],
)
def test_accepted_values(cls, name, given, read):
    found = getattr(cls(**{name: given}), name)
    is_numbers = cls is TensorProto and isinstance(read, tuple) and name != "string_val"
    assert (found, type(found)) == (read, tfproto.Numbers if is_numbers else type(read))


@pytest.mark.parametrize(
    ("cls", "name", "given", "error"),
    [
        (KernelDef, "priority", 2**31, ValueError),
        (KernelDef, "priority", 10**5000, ValueError),
        (Params, "cpu_budget", 2**63, ValueError),
        (TensorProto, "uint32_val", [-1], ValueError),
        (TensorProto, "int_val", np.array([2**31]), ValueError),
        (TensorProto, "int_val", np.array([1.5]), TypeError),
        (TensorProto, "int_val", np.zeros((2, 2), "i4"), TypeError),
        (TensorProto, "int_val", 3, TypeError),
        (TensorProto, "string_val", b"abc", TypeError),
        (KernelDef, "priority", True, TypeError),
        (KernelDef, "priority", np.True_, TypeError),
        (KernelDef, "priority", 1.0, TypeError),
        (KernelDef, "priority", "1", TypeError),
        (KernelDef, "op", 1, TypeError),
        (KernelDef, "op", b"\xff", ValueError),
        (KernelDef, "op", "\ud800", ValueError),
        (KernelDef, "host_memory_arg", "abc", TypeError),
        (KernelDef, "host_memory_arg", ["a", None], TypeError),
        (KernelDef, "constraint", [KernelDef()], TypeError),
        (AttrValue, "b", 1.0, TypeError),
        (AttrValue, "f", "1", TypeError),
        (AttrValue, "f", 10**400, ValueError),
        (AttrValue, "s", "x", TypeError),
        (AttrValue, "s", 3, TypeError),
        (AttrValue, "s", np.array([b"x"], object), TypeError),
        (AttrValue, "type", "float", ValueError),
        (AttrValue, "type", True, TypeError),
        (AttrValue, "type", AutotuneAlgorithm.HILL_CLIMB, TypeError),
        (ConfigProto, "device_count", {1: 1}, TypeError),
        (ConfigProto, "device_count", {"a": 2**31}, ValueError),
        (ConfigProto, "device_count", [("a", 1)], TypeError),
    ],
    ids=lambda value: value if isinstance(value, str) and value.isascii() else "",
)
def test_refused_values_name_the_field(cls, name, given, error):
    attempts = [
        lambda: cls(**{name: given}),
        lambda: getattr(cls(), f"with_{name}")(given),
        lambda: getattr(cls.Builder(), f"set_{name}")(given),
        lambda: cls().update(lambda lens: getattr(lens, name).set(given)),
    ]
    for attempt in attempts:
        with pytest.raises(error, match=f"{cls.DESCRIPTOR.full_name}.{name}"):
            attempt()


def test_a_buffer_that_changes_later_does_not_change_the_message():
    content = bytearray(b"\x12\xe8\x07" + b"a" * 1000)
    built, parsed = AttrValue(s=content), AttrValue.parse_from(content)
    expected = bytes(content)
    content[-1] = 0
    assert (built.s, parsed.to_bytes()) == (expected, expected)


def test_a_mapping_that_changes_while_it_is_read_is_safe():
    class Meddler:
        def __index__(self):
            counts.clear()
            return 1

    counts = {"a": Meddler(), "b": 2}
    assert ConfigProto(device_count=counts).device_count == {"a": 1, "b": 2}


def test_wrong_calls_say_what_is_wrong():
    with pytest.raises(TypeError, match=r'no field "deviceType".*"device_type"'):
        KernelDef(deviceType="x")
    with pytest.raises(TypeError, match="keywords only"):
        KernelDef("MatMul")
    for call in (
        lambda: KernelDef().with_op(),
        lambda: KernelDef().with_op(value="x"),
        lambda: KernelDef.with_op(NodeDef(), "x"),
        lambda: KernelDef.with_op(),
    ):
        with pytest.raises(TypeError, match=r"KernelDef.with_op\(self, value, /\)"):
            call()
    assert str(inspect.signature(NodeDef().put_attr)) == "(key, value, /)"


def test_names_that_python_or_the_api_has_take_an_underscore():
    request = tfproto.message_type("tensorflow.eager.CreateContextRequest")
    assert request(async_=True).async_
    assert request().with_async(True).to_dict() == {"async": True}
    assert request.from_dict({"async": True}).get_field("async")
    logging = tfproto.message_type("tensorflow.LoggingRequest")
    assert logging.Builder().set_clear(True).clear_
    assert not logging.Builder().set_clear(True).clear().clear_
    assert logging().update(lambda lens: lens.clear_.set(True)) == logging(clear_=True)


def test_strings_that_differ_in_one_byte_are_not_taken_for_each_other():
    names = [
        "a" * at + letter + "a" * (length - at - 1)
        for length in range(1, 34)
        for at in range(length)
        for letter in "ab\0"
    ]
    assert NodeDef.parse_from(NodeDef(input=names).to_bytes()).input == tuple(names)


@pytest.mark.parametrize("value", [np.str_("SAME"), np.array(["a"]), np.int64(1), np.array(1.5)])
def test_numpys_strings_and_numbers_are_not_bytes(value):
    with pytest.raises(TypeError, match=r"AttrValue\.s takes bytes"):
        AttrValue(s=value)


@pytest.mark.parametrize("value", [np.bytes_(b"ab"), np.array(b"ab"), np.array([97, 98], np.uint8)])
def test_numpys_bytes_are_bytes(value):
    assert AttrValue(s=value).s == b"ab"
