"""The binary format: what is accepted, what it reads as, and how it is written back."""

import struct

import pytest
from google.protobuf.message import DecodeError as GoogleDecodeError

import tfproto
from support.real_files import real_files
from support.reference import google_class
from support.wire import delimited, nested_attr, nested_types
from tfproto.messages import (
    AttrValue,
    ConfigProto,
    CostGraphDef,
    FullTypeDef,
    GraphDebugInfo,
    GraphDef,
    KernelDef,
    NodeDef,
    TensorProto,
)
from tfproto.messages.data.model import ModelProto

Node, Params = CostGraphDef.Node, ModelProto.OptimizationParams
SAME = None

# The input, and its deterministic encoding.
ACCEPTED = {
    "empty": (KernelDef, "", SAME),
    "varint for a string": (KernelDef, "0801", SAME),
    "bytes for a singular int": (KernelDef, "320101", SAME),
    "fixed32 for a double": (Params, "2500000000", SAME),
    "largest field number": (KernelDef, "f8ffffff0f01", SAME),
    "key padded to 5 bytes": (KernelDef, "b08080800001", "3001"),
    "value padded to 10 bytes": (KernelDef, "3081808080808080808000", "3001"),
    "length padded to 5 bytes": (KernelDef, "0a818080800041", "0a0141"),
    "int32 from 2^32+1": (KernelDef, "308180808010", "3001"),
    "int32 -1 in 5 bytes": (KernelDef, "30ffffffff0f", "30ffffffffffffffffff01"),
    "bool 2": (AttrValue, "2802", "2801"),
    "bool 2^32": (AttrValue, "288080808010", "2801"),
    "explicit defaults": (KernelDef, "30000a00", ""),
    "default in a oneof": (AttrValue, "1800", SAME),
    "unnamed enum number": (Params, "0863", SAME),
    "unknown before known": (KernelDef, "78013001", "30017801"),
    "padded unknown": (KernelDef, "f800818000", "7801"),
    "unknown fields out of order": (KernelDef, "780170027803", "700278017803"),
    "unknown group": (KernelDef, "7b08017c", SAME),
    "nested group": (KernelDef, "7b73747c", SAME),
    "group on a known number": (KernelDef, "0b0c", SAME),
    "NUL in a string": (KernelDef, "0a0100", SAME),
    "bad UTF-8 in proto2": (GraphDebugInfo, "0a01ff", SAME),
    "scalar twice": (KernelDef, "30013002", "3002"),
    "scalar, then its default": (KernelDef, "30013000", ""),
    "message twice": (AttrValue, "3a04120208013a0412020802", "3a081202080112020802"),
    "two members of a oneof": (AttrValue, "18012801", "2801"),
    "oneof set, switched and set": (AttrValue, "3a041202080118013a0412020802", "3a0412020802"),
    "packed and not": (Node, "400142020203", "4203010203"),
    "padded packed value": (Node, "42028100", "420101"),
    "empty packed run": (Node, "4200", ""),
    "map key twice": (ConfigProto, "0a050a016110010a050a01611002", "0a050a01611002"),
    "map key twice, with messages": (
        NodeDef,
        "2a090a016112040a0218012a090a016112040a021802",
        "2a0a0a016112050a031a0102",
    ),
    "value twice in an entry": (
        NodeDef,
        "2a0f0a016112040a02180112040a021802",
        "2a0b0a016112060a041a020102",
    ),
    "entry with no key": (ConfigProto, "0a021001", "0a040a001001"),
    "entry with no value": (ConfigProto, "0a030a0161", "0a050a01611000"),
    "entry with no message": (NodeDef, "2a030a0161", "2a050a01611200"),
    "empty entry": (ConfigProto, "0a00", "0a040a001000"),
    "entry with its value first": (ConfigProto, "0a0510010a0161", "0a050a01611001"),
    "entry with an unknown field": (ConfigProto, "0a070a016110011801", "0a050a01611001"),
    "entry with a wrong wire type": (ConfigProto, "0a060a0161120101", "0a050a01611000"),
    "negative zero": (Params, "210000000000000080", SAME),
    "NaN payload": (Params, "21010000000000f87f", SAME),
    "signalling float NaN": (AttrValue, "250100807f", SAME),
}

# The input, the start of the cause, the offset and the path.
REFUSED = {
    "cut in a string": (KernelDef, "0a0541", "runs past", 0, "op"),
    "cut after a key": (KernelDef, "0a014130", "runs past", 3, "priority"),
    "cut in a varint": (KernelDef, "3080", "runs past", 0, "priority"),
    "cut in a double": (Params, "210000", "runs past", 0, "model_input_time"),
    "child overruns": (KernelDef, "1a020a054141414141", "runs past", 2, "constraint[0].name"),
    "varint overruns its child": (
        Node,
        "220208800801",
        "runs past",
        2,
        "input_info[0].preceding_node",
    ),
    "field 0": (KernelDef, "0000", "key", 0, ""),
    "field 0 with bytes": (KernelDef, "0200", "key", 0, ""),
    "trailing zero": (KernelDef, "300100", "key", 2, ""),
    "wire type 6": (KernelDef, "7e", "key", 0, ""),
    "wire type 7": (KernelDef, "7f", "key", 0, ""),
    "key over 32 bits": (KernelDef, "f8ffffff1f01", "key", 0, ""),
    "key padded to 6 bytes": (KernelDef, "b0808080800001", "key", 0, ""),
    "varint of 11 bytes": (KernelDef, "308180808080808080808000", "varint", 0, "priority"),
    "length padded to 6 bytes": (KernelDef, "0a81808080800041", "length", 0, "op"),
    "length of 2^31": (KernelDef, "0a8080808008", "runs past", 0, "op"),
    "unclosed group": (KernelDef, "7b0801", "group", 0, "#15"),
    "wrong end of group": (KernelDef, "7b74", "group", 0, "#15"),
    "stray end of group": (KernelDef, "7c", "group", 0, "#15"),
    "field 0 in a group": (KernelDef, "7b00007c", "key", 0, "#15"),
    "bad UTF-8": (KernelDef, "0a01ff", "UTF-8", 0, "op"),
    "surrogate": (KernelDef, "0a03eda080", "UTF-8", 0, "op"),
    "overlong UTF-8": (KernelDef, "0a02c080", "UTF-8", 0, "op"),
    "bad UTF-8 in a key": (ConfigProto, "0a050a01ff1001", "UTF-8", 2, 'device_count["\ufffd"]'),
    "three bytes of floats": (TensorProto, "2a03000000", "packed", 0, "float_val"),
    "cut packed varint": (Node, "420180", "packed", 0, "control_input"),
    "deep in a map": (
        GraphDef,
        "0a000a092a070a015412021880",
        "runs past",
        11,
        'node[1].attr["T"].i',
    ),
}


@pytest.mark.parametrize("case", ACCEPTED)
def test_accepted_input_is_kept_and_has_one_deterministic_form(case):
    cls, given, written = ACCEPTED[case]
    data, expected = bytes.fromhex(given), bytes.fromhex(given if written is SAME else written)
    google_class(cls).FromString(data)
    message = cls.parse_from(data)
    assert message.to_bytes() == data
    assert message.to_bytes(deterministic=True) == expected
    assert message == cls.parse_from(expected)
    assert hash(message) == hash(cls.parse_from(expected))
    read = {field.name: getattr(message, field.name) for field, _ in message.list_fields()}
    assert cls(**read, unknown_fields=message.unknown_fields).to_bytes(True) == expected


@pytest.mark.parametrize("padding", [b"", b"\x78\x00" * 30])
@pytest.mark.parametrize("case", REFUSED)
def test_refused_input_names_the_cause_and_the_place(case, padding):
    cls, given, cause, offset, path = REFUSED[case]
    data = padding + bytes.fromhex(given)
    with pytest.raises(GoogleDecodeError):
        google_class(cls).FromString(data)
    with pytest.raises(tfproto.DecodeError, match=cause) as caught:
        cls.parse_from(data)
    assert (caught.value.offset, caught.value.path) == (len(padding) + offset, path)
    assert isinstance(caught.value, ValueError)
    assert cls.DESCRIPTOR.full_name in str(caught.value)


@pytest.mark.parametrize("file", real_files("binary"), ids=str)
def test_real_files_are_written_back_exactly(file):
    data = file.path.read_bytes()
    cls, google = tfproto.message_type(file.type_name), google_class(file.type_name)
    message = cls.parse_from(bytearray(data))
    assert message.to_bytes() == data
    assert message.serialized_size == len(data)
    for encoded in (
        message.to_bytes(deterministic=True),
        cls.from_dict(message.to_dict()).to_bytes(),
    ):
        assert google.FromString(encoded) == google.FromString(data)


def test_map_keys_ascend_in_deterministic_output():
    config = ConfigProto(device_count=dict.fromkeys(["b", "a", "ab", "", "é", "B"], 1))
    assert list(config.device_count) == ["b", "a", "ab", "", "é", "B"]
    assert list(ConfigProto.parse_from(config.to_bytes(True)).device_count) == sorted(
        config.device_count
    )
    model = ModelProto(nodes=dict.fromkeys([2, -1, 0, 300, 1], ModelProto.Node()))
    assert list(ModelProto.parse_from(model.to_bytes(True)).nodes) == [-1, 0, 1, 2, 300]


def test_special_floats_survive_an_edit():
    tensor = TensorProto.parse_from(bytes.fromhex("2a080100807f00000080"))
    assert tensor.with_version_number(1).clear_version_number().to_bytes() == tensor.to_bytes()
    assert TensorProto(float_val=tensor.float_val) == tensor
    (nan,) = struct.unpack("<d", bytes.fromhex("010000000000f87f"))
    assert Params(model_input_time=nan).to_bytes().hex() == "21010000000000f87f"
    assert Params(model_input_time=-0.0).with_cpu_budget(0).to_bytes().hex() == "210000000000000080"


def test_bad_utf8_in_proto2_reads_with_surrogates_and_is_written_back():
    info = GraphDebugInfo.parse_from(b"\n\x01\xff")
    assert info.files == ("\udcff",)
    assert GraphDebugInfo(files=info.files).to_bytes() == b"\n\x01\xff"


@pytest.mark.parametrize(
    ("cls", "make", "deepest"),
    [
        (FullTypeDef, nested_types, 100),
        (AttrValue, nested_attr, 33),
        (KernelDef, lambda depth: b"\x7b" * depth + b"\x7c" * depth, 100),
    ],
)
def test_depth_is_limited_as_in_upb(cls, make, deepest):
    google_class(cls).FromString(make(deepest))
    assert cls.parse_from(make(deepest)).to_bytes(True) == make(deepest)
    with pytest.raises(GoogleDecodeError):
        google_class(cls).FromString(make(deepest + 1))
    with pytest.raises(tfproto.DecodeError, match="deeper than 100"):
        cls.parse_from(make(deepest + 1))


@pytest.mark.parametrize("text", ["", "x" * 5000])
@pytest.mark.parametrize(
    "enclose",
    [
        lambda child: FullTypeDef(args=[child]),
        lambda child: FullTypeDef().add_args(child),
        lambda child: FullTypeDef.Builder().add_args(child).build(),
        lambda child: FullTypeDef().update(lambda t: t.args.append(child)),
    ],
)
def test_nothing_too_deep_to_read_can_be_built(enclose, text):
    message = FullTypeDef(s=text)
    for _ in range(100):
        message = enclose(message)
    assert FullTypeDef.parse_from(message.to_bytes()) == message
    with pytest.raises(tfproto.EncodeError, match="deeper than 100"):
        enclose(message)


def test_a_shallow_part_of_a_deep_message_can_be_nested():
    deep = FullTypeDef.parse_from(delimited(2, b"") + nested_types(100))
    message = deep.args[0]
    for _ in range(100):
        message = FullTypeDef(args=[message])
    assert message.to_bytes() == nested_types(100)


def test_a_dict_that_holds_itself_is_refused():
    fields = {"args": []}
    fields["args"].append(fields)
    with pytest.raises(tfproto.EncodeError, match="deeper than 100"):
        FullTypeDef.from_dict(fields)


def test_a_million_repeats_of_one_message_field_merge():
    value = AttrValue.parse_from(bytes.fromhex("3a0412020801") * 1_000_000)
    assert len(value.shape.dim) == 1_000_000
    assert len(value.to_bytes(deterministic=True)) == 4_000_005


def test_a_large_payload_is_shared_through_a_hundred_levels():
    data = nested_types(100, delimited(3, b"x" * 20_000_000))
    message = inner = FullTypeDef.parse_from(data)
    for _ in range(100):
        (inner,) = inner.args
    assert len(inner.s) == 20_000_000
    assert (
        message.transform(FullTypeDef, lambda t: t.with_type_id(1)).serialized_size
        == len(data) + 202
    )
    assert message.to_bytes(deterministic=True) == data


def test_messages_over_two_gibibytes_are_refused():
    # Pages that are never touched take no memory.
    with pytest.raises(tfproto.DecodeError, match="2 GiB"):
        KernelDef.parse_from(bytes(2**31))
    part = NodeDef(attr={"value": AttrValue(s=bytes(2**28))})
    with pytest.raises(tfproto.EncodeError, match="2 GiB"):
        GraphDef(node=[part] * 8)
