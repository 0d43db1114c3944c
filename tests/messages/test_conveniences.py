"""`Any`, a oneof's presence, lenient text, and what a newcomer is told."""

import json
import pydoc

import pytest
from google.protobuf import json_format, text_format

import tfproto
from support.real_files import FIXTURES
from support.reference import google_class, to_google
from tfproto.messages import AttrValue, CostGraphDef, GraphDef, KernelDef, NodeDef
from tfproto.messages.google.protobuf import Any

KERNEL = KernelDef(op="MatMul", priority=2)


def test_an_any_is_packed_as_google_packs_it():
    theirs = google_class(Any)()
    theirs.type_url = "type.googleapis.com/tensorflow.KernelDef"
    theirs.value = to_google(KERNEL).SerializeToString()
    assert Any.pack(KERNEL) == Any.from_pb2(theirs)
    assert Any.pack(KERNEL).unpack() == Any.pack(KERNEL).unpack(type=KernelDef) == KERNEL
    assert not hasattr(KERNEL, "unpack")


def test_an_any_of_a_users_type_needs_its_class(tmp_path):
    (tmp_path / "a.proto").write_text('syntax = "proto2"; message A { required int32 x = 1; }')
    cls = tfproto.Schema.compile(tmp_path / "a.proto")["A"]
    assert Any.pack(cls(x=1)).unpack(cls) == cls(x=1)
    with pytest.raises(ValueError, match="pass its class"):
        Any.pack(cls(x=1)).unpack()
    with pytest.raises(tfproto.EncodeError, match="required"):
        Any.pack(cls())


def test_an_any_refuses_another_type_and_bad_content():
    with pytest.raises(ValueError, match=r"KernelDef\", which is not a tensorflow\.NodeDef"):
        Any.pack(KERNEL).unpack(NodeDef)
    with pytest.raises(ValueError, match="no bundled type"):
        Any().unpack()
    with pytest.raises(tfproto.DecodeError):
        Any.pack(KERNEL).with_value(b"\xff").unpack()
    with pytest.raises(TypeError):
        Any.pack(b"")
    with pytest.raises(TypeError):
        Any.unpack(KERNEL)


@pytest.mark.parametrize("value", [AttrValue(), AttrValue(i=0), AttrValue(list={})])
def test_has_field_takes_the_name_of_a_oneof(value):
    expected = to_google(value).HasField("value")
    assert value.has_field("value") == value.to_builder().has_field("value") == expected


@pytest.mark.parametrize(
    "text",
    [
        "version: 1 version: 2",
        "version: 1 version: 0",
        "versions { producer: 1 min_consumer: 2 bad_consumers: 3 }"
        "versions { producer: 0 bad_consumers: 4 }",
        'node { name: "a" name: "" attr { key: "k" value { i: 1 s: "x" } } }',
        'node { attr { key: "a" key: "b" value { list { i: 1 } } value { list { i: 2 } } } }',
    ],
)
def test_text_merges_as_google_merges_it(text):
    expected = text_format.Merge(text, google_class(GraphDef)())
    assert GraphDef.from_text(text, merge=True).to_bytes() == expected.SerializeToString()
    with pytest.raises(tfproto.DecodeError, match=r"twice|second member"):
        GraphDef.from_text(text)


def test_text_can_skip_unknown_fields():
    text = 'new: 1 node { name: "a" newer { x: [1, 2] [a.b] < y: "}" > } } [c.d]: ON version: 3'
    assert GraphDef.from_text(text, ignore_unknown=True) == GraphDef(
        node=[{"name": "a"}], version=3
    )
    with pytest.raises(tfproto.DecodeError):
        GraphDef.from_text("new { x: ", ignore_unknown=True)


def test_json_can_keep_the_names_of_the_proto_file():
    costs = CostGraphDef.parse_from((FIXTURES / "cost_graph.pb").read_bytes())
    expected = json_format.MessageToDict(to_google(costs), preserving_proto_field_name=True)
    assert json.loads(costs.to_json(proto_names=True)) == expected
    assert CostGraphDef.from_json(costs.to_json(proto_names=True)) == costs


@pytest.mark.parametrize(
    ("name", "advice"),
    [("SerializeToString", r"to_bytes\(\)"), ("HasField", "has_field"), ("CopyFrom", "share")],
)
def test_a_method_of_googles_classes_names_the_call_to_use(name, advice):
    with pytest.raises(AttributeError, match=f"KernelDef has no {name}: .*{advice}"):
        getattr(KERNEL, name)
    with pytest.raises(AttributeError, match="has no attribute 'opp'"):
        _ = KERNEL.opp


@pytest.mark.parametrize(
    ("helper", "text"),
    [
        (KernelDef.with_op, "Set `op` to `value`. It returns a copy"),
        (KERNEL.add_constraint, "Append each of `values` to `constraint`"),
        (NodeDef.Builder.remove_attr, "from `attr`, if it is there. It returns the builder"),
        (AttrValue.clear_value, "the oneof `value`"),
        (Any.unpack, "The message inside"),
    ],
)
def test_help_says_what_a_helper_does(helper, text):
    assert text in pydoc.render_doc(helper, renderer=pydoc.plaintext)
