"""Descriptors, unknown fields, and conversions to dicts and to Google's classes."""

import keyword

import pytest
from google.protobuf import descriptor_pb2, empty_pb2

import tfproto
from support.random_messages import is_map
from support.real_files import sample, sample_folders
from support.reference import google_class, type_names
from tfproto import UnknownField, UnknownFieldSet
from tfproto.messages import AttrValue, DataType, GraphDef, KernelDef, NodeDef

EVERY_KIND = bytes.fromhex("78017d020000007903000000000000007a01617b08047c78057006")


def test_descriptors_agree_with_google():
    for name in type_names():
        ours, theirs = tfproto.message_type(name).DESCRIPTOR, google_class(name).DESCRIPTOR
        assert (ours.name, ours.file, ours.package) == (
            theirs.name,
            theirs.file.name,
            theirs.file.package,
        )
        for mine, field in zip(ours.fields, theirs.fields, strict=True):
            shared = [
                "name",
                "full_name",
                "number",
                "json_name",
                "has_presence",
                "is_repeated",
                "is_packed",
            ]
            assert [getattr(mine, key) for key in shared] == [getattr(field, key) for key in shared]
            assert f"TYPE_{mine.type.upper()}" == descriptor_pb2.FieldDescriptorProto.Type.Name(
                field.type
            )
            assert (mine.is_map, mine.deprecated) == (is_map(field), field.GetOptions().deprecated)
            assert mine.label == ("repeated" if field.is_repeated else "optional")
            assert mine.containing_type == ours
            assert ours.fields_by_name[field.name] == ours.fields_by_number[field.number] == mine
            if field.enum_type:
                assert mine.enum_type.values == {v.name: v.number for v in field.enum_type.values}
            if field.message_type:
                assert mine.message_type.full_name == field.message_type.full_name
            if mine.containing_oneof:
                assert mine.containing_oneof.name == field.containing_oneof.name
                assert mine in mine.containing_oneof.fields


@pytest.mark.skipif(
    not any((folder / "tensorflow.binpb").exists() for folder in sample_folders()),
    reason="needs the samples",
)
def test_every_type_of_the_sample_schema_is_bundled_unchanged():
    data = sample("tensorflow.binpb").read_bytes()
    schema = tfproto.Schema.from_descriptor_set(data)
    assert len(schema) > 400
    assert [name for name in schema if schema[name] is not tfproto.message_type(name)] == []


def test_fields_are_reached_by_name_number_or_descriptor():
    op, node = NodeDef.DESCRIPTOR.fields_by_name["op"], NodeDef(name="a", op="Add")
    assert node.get_field(op) == node.get_field("op") == node.get_field_by_number(2) == "Add"
    assert node.with_field(op, "Mul").op == node.update(lambda n: n[op].set("Mul")).op == "Mul"
    assert node.clear_field("name").list_fields() == [(op, "Add")]
    assert (op.default_value, node.has_field("experimental_type")) == ("", False)
    for attempt, text in [
        (lambda: node.has_field("op"), "has no presence"),
        (lambda: node.get_field("opp"), 'Did you mean "op"'),
        (lambda: node.get_field_by_number(99), "no field 99"),
        (lambda: KernelDef().get_field(op), "not a field of"),
    ]:
        with pytest.raises(ValueError, match=text):
            attempt()
    assert (node.is_initialized(), node.find_initialization_errors()) == (True, [])


def test_no_field_can_hide_a_method(tmp_path):
    bases = (tfproto.Message, tfproto.Builder, tfproto.Lens)
    names = {name for base in bases for name in dir(base) if not name.startswith("_")}
    # Only a lens on a repeated field has a use for `insert`, and such a lens has no fields.
    names = sorted({*names, *keyword.kwlist, "__class__"} - {"insert"})
    fields = [f'int32 {name} = {at} [json_name = "j{at}"];' for at, name in enumerate(names, 1)]
    fields += ["int32 field = 200;", "int32 op = 201;", "int32 with_op = 202;"]
    (tmp_path / "names.proto").write_text(
        f'syntax = "proto2"; message M {{ optional {" optional ".join(fields)} }}'
    )
    cls = tfproto.Schema.compile(["names.proto"], include=[tmp_path])["M"]
    for name in names:
        message = cls(**{f"{name}_": 7})
        assert getattr(message, f"{name}_") == getattr(message.to_builder(), f"{name}_") == 7
        assert cls.from_dict(message.to_dict()) == message
    assert cls(with_op=3).with_op == 3
    assert cls().with_op_(1).with_field__(2).with_field("op", 3) == cls(op=3, field=2)


def test_unknown_fields_are_listed_by_number_and_kind():
    fields = KernelDef.parse_from(b"\x30\x01" + EVERY_KIND).unknown_fields
    group = UnknownFieldSet({1: UnknownField(varint=(4,))})
    assert dict(fields) == {
        15: UnknownField((1, 5), (2,), (3,), (b"a",), (group,)),
        14: UnknownField(varint=(6,)),
    }
    assert fields == UnknownFieldSet.parse_from(EVERY_KIND)
    assert dict(UnknownFieldSet(fields)) == dict(fields)
    assert fields.merge(group).to_bytes() == EVERY_KIND + b"\x08\x04"
    assert not KernelDef().unknown_fields


def test_unknown_fields_survive_edits_until_they_are_discarded():
    node = NodeDef.parse_from(EVERY_KIND)
    graph = GraphDef(node=[node.with_name("a").to_builder().set_op("A").build()])
    graph = graph.update(lambda g: g.node[0].attr["k"].set(AttrValue.parse_from(b"\x78\x01")))
    assert graph.node[0].unknown_fields.to_bytes() == EVERY_KIND
    assert graph.discard_unknown_fields() == GraphDef(
        node=[{"name": "a", "op": "A", "attr": {"k": {}}}]
    )
    fields = node.unknown_fields
    assert NodeDef(unknown_fields=fields) == NodeDef().with_unknown_fields(fields) == node
    assert NodeDef.Builder().set_unknown_fields(fields).unknown_fields == fields
    assert node.replace(unknown_fields=None) == NodeDef()


@pytest.mark.parametrize(
    ("fields", "text"),
    [
        ({0: UnknownField(varint=(1,))}, "field number"),
        ({20: UnknownField(varint=(-1,))}, "64 bits"),
        ({20: UnknownField(fixed32=(2**32,))}, "32 bits"),
        ({1: UnknownField(length_delimited=(b"\xff",))}, r"read as tensorflow\.KernelDef\.op"),
    ],
)
def test_invalid_unknown_fields_are_refused(fields, text):
    with pytest.raises(ValueError, match=text):
        KernelDef(unknown_fields=UnknownFieldSet(fields))


def test_a_dict_has_the_set_fields_as_native_values():
    fields = {"name": "a", "input": ["b"], "attr": {"T": {"type": 1}, "v": {"s": b"\xff"}}}
    node = NodeDef.from_dict(fields)
    assert node.to_dict() == fields
    assert node.to_dict()["attr"]["T"]["type"] is DataType.DT_FLOAT
    assert list(NodeDef.parse_from(EVERY_KIND).to_dict()) == ["unknown_fields"]
    with pytest.raises(TypeError, match='no field "nme"'):
        NodeDef.from_dict({"nme": "a"})
    with pytest.raises(TypeError, match="mapping"):
        NodeDef.from_dict([])


def test_google_messages_convert_only_to_the_same_type():
    google = google_class(KernelDef)
    assert KernelDef.from_pb2(google(op="A")) == KernelDef(op="A")
    assert KernelDef(op="A").to_pb2(google) == google(op="A")
    for attempt in (
        lambda: KernelDef.from_pb2(empty_pb2.Empty()),
        lambda: KernelDef.from_pb2(KernelDef()),
        lambda: KernelDef().to_pb2(google_class(NodeDef)),
    ):
        with pytest.raises(TypeError, match=r"class for tensorflow\.KernelDef, not"):
            attempt()
