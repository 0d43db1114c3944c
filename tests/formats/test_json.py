import json
import math
import re

import pytest
from google.protobuf import json_format

import tfproto
from tfproto.messages import AttrValue, ConfigProto, GraphDef, KernelDef, TensorProto
from tfproto.messages.google.protobuf import Any, Duration, FieldMask, Timestamp, Value

URL = "type.googleapis.com/"


def test_layout():
    tensor = TensorProto(dtype=1, int64_val=[1], float_val=[math.nan, 0.1], tensor_content=b"\xff")
    line = '{"dtype":"DT_FLOAT","tensorContent":"/w==","floatVal":["NaN",0.1],"int64Val":["1"]}'
    assert tensor.to_json(indent=None) == line
    assert tensor.to_json() == json.dumps(json.loads(line), indent=2)
    assert tensor.to_json(indent=40) == json.dumps(json.loads(line), indent=40)


def test_the_largest_float_survives():
    message = AttrValue(f=3.4028234663852886e38)
    assert AttrValue.from_json(message.to_json()) == message


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            '\ufeff{"device_type": "\\ud83d\\ude00", "op": null}',
            KernelDef(device_type="\U0001f600"),
        ),
        ('{"i": 9007199254740993.0}', AttrValue(i=9007199254740993)),
        ('{"i": "-1.5e3"}', AttrValue(i=-1500)),
        ('{"i": 0e999999999999}', AttrValue(i=0)),
        ('{"s": "-_"}', AttrValue(s=b"\xfb")),
        ('{"s": "_-8"}', AttrValue(s=b"\xff\xef")),
        ('{"i": null, "type": 999}', AttrValue(type=999)),
    ],
)
def test_syntax(text, expected):
    assert type(expected).from_json(text) == expected


@pytest.mark.parametrize(
    ("type_", "text", "place", "reason"),
    [
        (KernelDef, "", (1, 1), "expected an object"),
        (KernelDef, '{\r\n "nope\\u001b": 1}', (2, 2), r'has no field "nope\u{1b}"'),
        (KernelDef, '{"deviceType":"","device_type":""}', (1, 18), "is given twice"),
        (ConfigProto, '{"deviceCount":{"a":1,"a":2}}', (1, 23), "is given twice"),
        (KernelDef, '{"op": "a",}', (1, 12), "a name in double quotes"),
        (KernelDef, "{\u201cop\u201d: 1}", (1, 2), "curly quote"),
        (KernelDef, '{"op": "\\ud800"}', (1, 9), "surrogate"),
        (KernelDef, "{} {}", (1, 4), "expected the end of the input"),
        (KernelDef, '{"priority": 1e10}', (1, 14), "out of range"),
        (KernelDef, '{"priority": 1e-999999999999}', (1, 14), "expected an integer"),
        (AttrValue, '{"f": 1e39}', (1, 7), "out of range"),
        (AttrValue, '{"s": [1]}', (1, 7), "a base64 string for tensorflow.AttrValue.s"),
        (GraphDef, '{"node": [null]}', (1, 11), "an object for tensorflow.NodeDef"),
        (Any, '{"op": "a"}', (1, 1), '"@type"'),
        (Timestamp, '"2023-02-29T00:00:00Z"', (1, 1), "expected a time"),
    ],
)
def test_errors_give_the_cause_and_the_place(type_, text, place, reason):
    with pytest.raises(tfproto.DecodeError, match=re.escape(reason)) as caught:
        type_.from_json(text)
    assert (caught.value.line, caught.value.column) == place


def test_ignore_unknown_skips_fields_and_enum_names():
    text = '{"new": [{"a": null}], "list": {"type": ["DT_NEW", "DT_FLOAT"]}}'
    expected = AttrValue(list=AttrValue.ListValue(type=[1]))
    assert AttrValue.from_json(text, ignore_unknown=True) == expected
    with pytest.raises(tfproto.DecodeError, match="expected a value"):
        AttrValue.from_json('{"new": [01]}', ignore_unknown=True)


@pytest.mark.parametrize(
    "fields",
    [
        {"time": "1969-12-31T23:59:59.500+01:30", "exposure": "-0.000001s"},
        {"mask": "fooBar.baz,x", "count": "0"},
        {"extra": {"a": [1.5, None, True, "x", {}, []]}},
        {"extra": None, "payload": {}},
        {"payload": {"rank": 0, "@type": URL + "frames.Frame"}},
        {"payload": {"value": "1s", "@type": URL + "google.protobuf.Duration"}},
    ],
)
def test_well_known_types_are_as_in_google(fields, schema, google_pool, google_type):
    ours = schema["frames.Frame"].from_json(json.dumps(fields))
    theirs = json_format.ParseDict(fields, google_type("frames.Frame")(), False, google_pool)
    assert ours == type(ours).parse_from(theirs.SerializeToString())
    assert ours.to_json() == json_format.MessageToJson(theirs, descriptor_pool=google_pool)


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        (Any(type_url=URL + "no.Such"), "no type for the Any"),
        (Any(type_url=URL + "tensorflow.KernelDef", value=b"\xff"), "not a valid tensorflow.Kern"),
        (Duration(seconds=1, nanos=-1), "no valid google.protobuf.Duration"),
        (Timestamp(seconds=-(2**63)), "no valid google.protobuf.Timestamp"),
        (FieldMask(paths=["a,b"]), 'the path "a,b"'),
        (Value(number_value=math.inf), "NaN or infinity"),
        (tfproto.messages.GraphDebugInfo.parse_from(b"\x0a\x01\xff"), "files: it is not UTF-8"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_what_json_cannot_hold_is_refused(message, reason):
    with pytest.raises(tfproto.EncodeError, match=re.escape(reason)):
        message.to_json()
