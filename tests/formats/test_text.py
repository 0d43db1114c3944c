import math
import re

import pytest

import tfproto
from tfproto.messages import AttrValue, ConfigProto, Example, GraphDef, KernelDef, TensorProto
from tfproto.messages.google.protobuf import Any

URL = "type.googleapis.com/"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", KernelDef()),
        ("priority:0 priority:1", KernelDef(priority=1)),
        ("op:\"a\" 'b'; priority:0x10, # c", KernelDef(op="ab", priority=16)),
        ('constraint<name:"T">', KernelDef(constraint=[KernelDef.AttrConstraint(name="T")])),
        ("constraint: [{}, <>]", KernelDef(constraint=[KernelDef.AttrConstraint()] * 2)),
        ("priority:010", KernelDef(priority=8)),
        ("priority:1_0", KernelDef(priority=10)),
        ("priority: - 2147483648", KernelDef(priority=-(2**31))),
        (r'op: "\303\251\xc3\xa9\u00e9é\U0001f600\?"', KernelDef(op="éééé\U0001f600?")),
        ('\ufeff# a\rop:\u00a0"x"\r\n', KernelDef(op="x")),
        ("type:999", AttrValue(type=999)),
        ("bool_val:[t,True,0]", TensorProto(bool_val=[True, True, False])),
        (
            "float_val:[1f,-inf,Infinity,1e39,.5] int_val: 1 float_val: -0",
            TensorProto(float_val=[1, -math.inf, math.inf, math.inf, 0.5, -0.0], int_val=[1]),
        ),
        (
            'device_count{key:"a" value:1} device_count{key:"a" value:2} device_count{}',
            ConfigProto(device_count={"a": 2, "": 0}),
        ),
    ],
)
def test_syntax(text, expected):
    assert type(expected).from_text(text) == expected
    assert type(expected).from_text(text.encode()) == expected


@pytest.mark.parametrize(
    ("type_", "text", "place", "reason"),
    [
        (KernelDef, 'op:"a" op:"b"', (1, 8), "tensorflow.KernelDef.op is given twice"),
        (AttrValue, "i:1 b:true", (1, 5), 'the oneof "value"'),
        (KernelDef, '\r\n\rop: "é" nope:1', (3, 9), 'has no field "nope"'),
        (KernelDef, "priority:2147483648", (1, 10), "out of range for tensorflow.KernelDef.prio"),
        (KernelDef, "priority: 1.5", (1, 11), "expected an integer"),
        (KernelDef, "priority 1", (1, 10), 'expected ":"'),
        (AttrValue, "type:DT_NEW", (1, 6), "a value of tensorflow.DataType"),
        (KernelDef, r'op:"\xff"', (1, 4), "not UTF-8"),
        (KernelDef, b'\nop:"\xe9"', (2, 5), "not UTF-8"),
        (KernelDef, r'op:"C:\data"', (1, 7), "no valid escape"),
        (KernelDef, 'op: "a\n"', (1, 5), "not closed"),
        (KernelDef, "op: \u201ca\u201d", (1, 5), "curly quote"),
        (KernelDef, 'op: "a\u201d', (1, 5), "curly quote"),
        (GraphDef, "node {\n", (2, 1), "the end of the input"),
        (GraphDef, "node { >", (1, 8), 'or "}"'),
        (GraphDef, "\x1b[2J", (1, 1), r'"\u{1b}"'),
        (Any, "[a.com/no.Such] {}", (1, 1), "no type for the Any"),
    ],
)
def test_errors_give_the_cause_and_the_place(type_, text, place, reason):
    with pytest.raises(tfproto.DecodeError, match=re.escape(reason)) as caught:
        type_.from_text(text)
    assert (caught.value.line, caught.value.column) == place
    assert "line {}, column {}".format(*place) in str(caught.value)


def test_str_shows_unknown_fields_as_comments():
    message = KernelDef.parse_from(bytes.fromhex("1a027801" + "3001" + "7a020801"))
    assert str(message) == "constraint {\n  # 15: 1\n}\npriority: 1\n# 15 {\n#   1: 1\n# }\n"


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match="'comments' or 'fields'"):
        KernelDef().to_text(unknown="drop")
    with pytest.raises(TypeError, match="str or bytes"):
        KernelDef.from_text(None)


def test_parsed_text_is_encoded_as_tensorflow_needs():
    text = "features { feature { value { int64_list { value: 1 value: [2, 3] } } } feature {} }"
    one_run_and_whole_entries = "0a130a0b12071a050a030102030a000a040a001200"
    assert Example.from_text(text).to_bytes().hex() == one_run_and_whole_entries


def test_any_of_a_known_type_is_expanded(schema):
    frame = schema["frames.Frame"]
    message = frame(payload=Any(type_url=URL + "frames.Frame", value=frame(rank=0).to_bytes()))
    assert message.to_text() == f"payload {{\n  [{URL}frames.Frame] {{\n    rank: 0\n  }}\n}}\n"
    assert frame.from_text(message.to_text()) == message


@pytest.mark.parametrize(
    ("url", "value"),
    [
        (URL + "no.Such", b"\x08\x01"),
        (URL + "tensorflow.KernelDef", b"\xff"),
        ("a]\n/tensorflow.KernelDef", b"\x30\x01"),
    ],
)
def test_any_that_cannot_be_expanded_survives_as_bytes(url, value):
    message = Any(type_url=url, value=value)
    assert message.to_text().startswith("type_url: ")
    assert Any.from_text(message.to_text()) == message


def test_proto2_forms(schema, google_type):
    order, bag = schema["legacy.Order"], schema["legacy.Bag"]
    text = 'id: 0\nnote: "é\\377"\nLine {\n  count: 1\n}\n[legacy.courier]: "x"\n'
    assert order.from_text(text).to_text() == text
    assert order.from_text("retired: [{a: 1 [b.c] <>}] id: 1") == order(id=1)
    with pytest.raises(tfproto.DecodeError, match=r"legacy\.Color"):
        order.from_text("color: 3")
    text = '[legacy.Item] {\n  label: "a"\n}\n'
    assert bag.from_text(text).to_text() == text
    assert 'label: "a"' in str(google_type("legacy.Bag").FromString(bytes(bag.from_text(text))))


def test_merging_reaches_inside_an_any():
    any, url = tfproto.message_type("google.protobuf.Any"), "[a/tensorflow.NodeDef]"
    merged = any.from_text(url + '{ op: "old" name: "n" op: "new" device: "" }', merge=True)
    assert merged == any.from_text(url + '{ name: "n" op: "new" }')
