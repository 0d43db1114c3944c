"""The reader keeps its place in a type with many fields, and in a level that it reads in pieces."""

import random

import pytest
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

import tfproto
from support.wire import delimited, varint

FIELDS = 90
# The first oneof lies on both sides of the 64th field.
ONEOFS = {"across": [3, 62, 63, 64, 65], "beyond": [80, 81]}


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    """Each number leaves a remainder by 3 that gives its field's type."""

    def field(number, label=""):
        return f"{label} {['int32', 'Wide', 'string'][number % 3]} f{number} = {number};"

    members = {number for numbers in ONEOFS.values() for number in numbers}
    body = [f"oneof {name} {{ {' '.join(map(field, ns))} }}" for name, ns in ONEOFS.items()]
    for number in set(range(1, FIELDS)) - members:
        body.append(field(number, "repeated" if number % 5 == 0 else ""))
    path = tmp_path_factory.mktemp("wide") / "wide.proto"
    path.write_text(f'syntax = "proto3"; message Wide {{ {" ".join(body)} }}')
    schema, pool = tfproto.Schema.compile(path), descriptor_pool.DescriptorPool()
    pool.Add(descriptor_pb2.FileDescriptorSet.FromString(schema.descriptor_set).file[0])
    return schema["Wide"], message_factory.GetMessageClass(pool.FindMessageTypeByName("Wide"))


def record(rng, number):
    if number % 3 == 0:
        return varint(number << 3) + varint(rng.choice([0, 1, 300, 1 << 32]))
    choices = [b"", b"\x30\x01", b"\x48\x02"] if number % 3 == 1 else [b"", b"a", b"bc"]
    return delimited(number, rng.choice(choices))


def assert_reads_as_upb(classes, data):
    ours, theirs = classes[0].parse_from(data), classes[1].FromString(data)
    read = {field.name: value for field, value in ours.list_fields()}
    assert list(read) == [field.name for field, _ in theirs.ListFields()]
    for name in ONEOFS:
        assert ours.which_oneof(name) == theirs.WhichOneof(name)
    expected = theirs.SerializeToString(deterministic=True)
    assert classes[0](**read).to_bytes(deterministic=True) == expected
    assert ours.to_bytes(deterministic=True) == expected
    assert ours == classes[0].parse_from(expected)


def test_repeats_and_oneofs_combine_as_in_upb_past_64_fields(classes):
    rng = random.Random(0)
    for _ in range(300):
        numbers = rng.sample(range(1, FIELDS), 4) + [n for ns in ONEOFS.values() for n in ns]
        picked = rng.choices(numbers, k=rng.randrange(12))
        assert_reads_as_upb(classes, b"".join(record(rng, number) for number in picked))


@pytest.mark.parametrize("numbers", [[5, 10, 15], [2, 3, 5, 10], range(1, FIELDS)])
def test_a_level_of_megabytes_reads_as_in_upb(classes, numbers):
    rng = random.Random(1)
    block = b"".join(record(rng, number) for number in rng.choices(numbers, k=5000))
    assert_reads_as_upb(classes, block * 100 + record(rng, 64))
