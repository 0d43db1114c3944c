"""Seeded random messages of every bundled type, and damaged ones, beside Google's `protobuf`."""

import pickle
import random
import struct

import pytest
from google.protobuf.message import DecodeError as GoogleDecodeError
from google.protobuf.unknown_fields import UnknownFieldSet as GoogleUnknownFields

import tfproto
from support.random_messages import fill, is_map, mutate
from support.reference import google_class, type_names


def plain(value):
    if isinstance(value, float):
        return "nan" if value != value else struct.pack("<d", value)
    return value.encode("utf-8", "surrogateescape") if isinstance(value, str) else value


def assert_same_value(ours, theirs):
    if isinstance(ours, tfproto.Message):
        assert_same_reads(ours, theirs)
    else:
        assert plain(ours) == plain(theirs)


def assert_same_reads(ours, theirs):
    for field in theirs.DESCRIPTOR.fields:
        mine = getattr(ours, ours.DESCRIPTOR.fields_by_name[field.name].python_name)
        reference = getattr(theirs, field.name)
        if is_map(field):
            assert len(mine) == len(reference)
            for key, value in mine.items():
                assert_same_value(value, reference[key])
        elif field.is_repeated:
            for pair in zip(mine, reference, strict=True):
                assert_same_value(*pair)
        elif field.has_presence and not theirs.HasField(field.name):
            assert not ours.has_field(field.name)
            assert mine == (type(mine)() if field.message_type else reference)
        else:
            assert not field.has_presence or ours.has_field(field.name)
            assert_same_value(mine, reference)
    for oneof in ours.DESCRIPTOR.oneofs:
        assert ours.which_oneof(oneof.name) == theirs.WhichOneof(oneof.name)
    assert set(ours.unknown_fields) == {field.field_number for field in GoogleUnknownFields(theirs)}


def differs_on_purpose(message):
    """upb moves a map entry that has an unknown field out of its map, and cannot look up a key
    that is not UTF-8."""
    unknown = {(field.field_number, field.wire_type) for field in GoogleUnknownFields(message)}
    if any(is_map(field) and (field.number, 2) in unknown for field in message.DESCRIPTOR.fields):
        return True
    for field, value in message.ListFields():
        if is_map(field) and any(isinstance(key, bytes) for key in value):
            return True
        children = value.values() if is_map(field) else value if field.is_repeated else [value]
        if any(hasattr(child, "ListFields") and differs_on_purpose(child) for child in children):
            return True
    return False


def assert_consistent(message):
    """Every way to the value gives the same deterministic bytes."""
    cls, canonical = type(message), message.to_bytes(deterministic=True)
    again = cls.parse_from(canonical)
    for other in (again, cls.from_dict(message.to_dict()), cls().merge(message)):
        assert other == message
        assert other.to_bytes(deterministic=True) == canonical
        assert other.serialized_size == len(other.to_bytes())
    assert hash(again) == hash(message)
    assert repr(message).startswith(cls.__qualname__)


@pytest.mark.parametrize("name", type_names())
def test_random_and_damaged_messages_read_as_in_upb(name):
    rng = random.Random(name)
    cls, google = tfproto.message_type(name), google_class(name)
    for _ in range(4):
        first, second = fill(rng, google()), fill(rng, google())
        data, other = first.SerializeToString(), second.SerializeToString()
        ours = cls.parse_from(data)
        assert pickle.loads(pickle.dumps(ours)) == ours
        assert (ours == cls.parse_from(other)) == (first == second)
        first.MergeFrom(second)
        assert_same_reads(ours.merge(cls.parse_from(other)), first)

        for encoded in [data, data + other, *(mutate(rng, data + other) for _ in range(6))]:
            try:
                expected = google.FromString(encoded)
            except GoogleDecodeError:
                with pytest.raises(tfproto.DecodeError):
                    cls.parse_from(encoded)
                continue
            try:
                found = cls.parse_from(encoded)
            except tfproto.DecodeError as error:
                # upb drops the bits of a tenth byte that overflow, and prost refuses them.
                assert "more than 64 bits" in str(error) or "packed" in str(error)  # noqa: PT017
                continue
            assert found.to_bytes() == encoded
            assert_consistent(found)
            if not differs_on_purpose(expected):
                assert_same_reads(found, expected)
                assert google.FromString(found.to_bytes(deterministic=True)) == expected


def random_edit(rng, google):
    """Edit a Google message, and give the same edit as a helper's name and arguments."""
    field = rng.choice(google.DESCRIPTOR.fields)
    donor = type(google)()
    while not any(found is field for found, _ in donor.ListFields()) and rng.random() < 0.97:
        donor = fill(rng, type(google)(), 2)
    ours = tfproto.message_type(google.DESCRIPTOR.full_name).from_pb2(donor)
    value, held, given = (
        ours.get_field(field.name),
        *(getattr(m, field.name) for m in (google, donor)),
    )
    action = rng.choice(["clear", "set", "set", "grow", "grow", "grow all", "remove"])
    if action == "clear":
        # upb would clear whichever member of a oneof is set.
        if not field.has_presence or google.HasField(field.name):
            google.ClearField(field.name)
        return "clear", field.name, ()
    if is_map(field) and action == "remove" and held:
        key = rng.choice(sorted(held))
        del held[key]
        return "remove", field.name, (key,)
    if action == "set" or not field.is_repeated:
        google.ClearField(field.name)
        held = getattr(google, field.name)
        if field.is_repeated or field.message_type:
            held.MergeFrom(given)
            if not field.is_repeated:
                held.SetInParent()
        else:
            setattr(google, field.name, given)
        return (
            "set",
            field.name,
            (list(value) if isinstance(value, tuple | tfproto.Numbers) else value,),
        )
    if is_map(field):
        keys = list(value) if action == "grow all" else list(value)[:1]
        for key in keys:
            if hasattr(given[key], "CopyFrom"):
                held[key].CopyFrom(given[key])
            else:
                held[key] = given[key]
        if len(keys) == 1:
            return "put", field.name, (keys[0], value[keys[0]])
        return "put_all", field.name, ({key: value[key] for key in keys},)
    held.extend(given if action == "grow all" else given[:1])
    return (
        ("add_all", field.name, (value,))
        if action == "grow all"
        else ("add", field.name, value[:1])
    )


def through_lens(action, name, arguments):
    def update(message):
        place = getattr(message, name)
        match action, arguments:
            case "add", ():
                return place.extend(())
            case "put", (key, value):
                return place[key].set(value)
            case "remove", (key,):
                return place[key].clear()
        method = {"add": "append", "add_all": "extend", "put_all": "extend"}.get(action, action)
        return getattr(place, method)(*arguments)

    return update


EDITED = "KernelDef NodeDef AttrValue TensorProto ConfigProto CostGraphDef.Node GraphDebugInfo"
EDITED += " data.model.ModelProto eager.RegisterFunctionOp SavedObject profiler.XEvent"


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("name", EDITED.split())
def test_random_edits_give_what_upb_gives_and_change_no_earlier_value(name, seed):
    rng = random.Random(f"{name} {seed}")
    cls = tfproto.message_type(f"tensorflow.{name}")
    google = fill(rng, google_class(cls)(), seed % 3)
    by_helper = by_lens = cls.from_pb2(google)
    builder, history = by_helper.to_builder(), []
    for step in range(25):
        action, field, arguments = random_edit(rng, google)
        helper = f"{'with' if action == 'set' else action}_{field}"
        by_helper = getattr(by_helper, helper)(*arguments)
        by_lens = by_lens.update(through_lens(action, field, arguments))
        assert getattr(builder, f"{action}_{field}")(*arguments) is builder
        expected = cls.from_pb2(google).to_bytes(deterministic=True)
        for result in (by_helper, by_lens, builder.build()):
            assert result.to_pb2(type(google)) == google, (step, action, field)
            history.append((result, result.to_bytes(), expected))
        assert by_helper.to_bytes() == by_lens.to_bytes() == builder.build().to_bytes()
    assert_same_reads(by_helper, google)
    for message, written, canonical in history:
        assert (message.to_bytes(), message.to_bytes(deterministic=True)) == (written, canonical)
