"""Text and JSON beside Google's `text_format` and `json_format`, on real and on random messages."""

import json
import random
import struct

import pytest
from google.protobuf import json_format, text_format

import tfproto
from support import reference
from support.random_messages import fill, mutate
from support.real_files import real_files
from tfproto.messages import GraphDef, KernelDef, TensorProto

POOL = {"descriptor_pool": reference.POOL}
# Google's pure-Python side takes a second for each of the larger files.
SMALL = 100_000


def from_google(type_, message):
    return type_.parse_from(message.SerializeToString())


def assert_same_as_google(type_, theirs, pool):
    ours = from_google(type_, theirs)
    text = text_format.MessageToString(theirs, descriptor_pool=pool)
    assert ours.to_text() == text
    assert type_.from_text(text).to_text() == text
    short = {"as_one_line": True, "use_short_repeated_primitives": True, "pointy_brackets": True}
    other_style = text_format.MessageToString(theirs, as_utf8=False, descriptor_pool=pool, **short)
    assert type_.from_text(other_style).to_text() == text
    try:
        printed = json_format.MessageToJson(theirs, descriptor_pool=pool)
    except (TypeError, ValueError, json_format.SerializeToJsonError):
        with pytest.raises(tfproto.EncodeError):
            ours.to_json()
        return
    assert json.loads(ours.to_json()) == json.loads(printed)
    assert sorted(ours.to_json().replace(",", "").splitlines()) == sorted(
        printed.replace(",", "").splitlines()
    )
    assert type_.from_json(printed).to_json() == ours.to_json()


@pytest.mark.parametrize("file", real_files("text"), ids=str)
def test_real_text_reads_and_prints_as_in_google(file):
    text, type_ = file.path.read_text("utf-8"), tfproto.message_type(file.type_name)
    theirs = text_format.Parse(text, reference.google_class(type_)(), **POOL)
    ours = type_.from_text(text)
    assert ours == from_google(type_, theirs)
    assert ours.to_text() == text_format.MessageToString(theirs, **POOL)


@pytest.mark.parametrize("file", real_files("binary"), ids=str)
def test_real_binary_survives_text_and_json(file):
    type_ = tfproto.message_type(file.type_name)
    message = type_.parse_from(file.path.read_bytes()).discard_unknown_fields()
    text = message.to_text()
    if "type.googleapis.com/" in text:
        # An Any is encoded afresh, which can reorder its bytes, and JSON needs to know its type.
        assert type_.from_text(text).to_text() == text
    else:
        assert type_.from_text(text) == type_.from_json(message.to_json()) == message
    if len(text) < SMALL:
        assert_same_as_google(type_, reference.to_google(message), reference.POOL)


@pytest.mark.parametrize("file", real_files("other"), ids=str)
def test_tensorflow_js_graph_reads_as_in_google(file):
    graph = json.loads(file.path.read_bytes())["modelTopology"]
    theirs = json_format.ParseDict(graph, reference.google_class(GraphDef)())
    assert GraphDef.from_json(json.dumps(graph)) == from_google(GraphDef, theirs)


def test_random_messages_of_every_bundled_type():
    rng = random.Random(4)
    # Google's Python library prints Durations and Timestamps that the conformance suite refuses.
    for name in [name for name in reference.type_names() if not name.startswith("google.")]:
        theirs = fill(rng, reference.google_class(name)(), depth=2)
        assert_same_as_google(tfproto.message_type(name), theirs, reference.POOL)


def test_random_proto2_messages(schema, google_pool, google_type):
    rng = random.Random(5)
    for _ in range(150):
        theirs = fill(rng, google_type("legacy.Order")(), depth=0)
        theirs.id = 1
        theirs.line.add(count=rng.randrange(9))
        theirs.by_flag[rng.random() < 0.5] = 2
        theirs.children[rng.randint(-3, 3)].id = 0
        theirs.Extensions[google_pool.FindExtensionByName("legacy.stops")].append(2**64 - 1)
        assert_same_as_google(schema["legacy.Order"], theirs, google_pool)


def test_repeats_and_disorder_on_the_wire_print_as_their_value(schema, google_type):
    rng, compared = random.Random(9), 0
    names = ["legacy.Order", "tensorflow.NodeDef", "tensorflow.AttrValue", "tensorflow.TensorProto"]
    for name in names * 300:
        type_ = schema[name]
        parts = [fill(rng, google_type(name)(), depth=2).SerializePartialToString() for _ in "ab"]
        try:
            message = type_.parse_from(parts[0] + rng.choice([parts[1], mutate(rng, parts[1])]))
        except tfproto.DecodeError:
            continue
        known = message.discard_unknown_fields()
        assert str(type_.from_text(str(message))) == str(type_.from_dict(known.to_dict()))
        compared += 1
    assert compared > 500


def test_integers_of_every_length():
    numbers = [n * scale + n % 7 for n in range(10_000) for scale in (1, 10_000)]
    numbers += [
        sign * 10**power + step for power in range(19) for step in (-1, 0) for sign in (1, -1)
    ]
    lines = TensorProto(int64_val=numbers).to_text().splitlines()
    assert lines == [f"int64_val: {number}" for number in numbers]


def test_floats_are_spelled_as_in_google():
    rng = random.Random(6)
    edges = [exponent << 23 | low for exponent in range(255) for low in (0, 1, 2**23 - 1)]
    bits = [*edges, *range(300), 0x15AE43FD, *(rng.getrandbits(32) for _ in range(5000))]
    decimals = [
        float(f"{digits}e{power}") for digits in (1, 15, 123456) for power in range(-25, 25)
    ]
    theirs = reference.google_class(TensorProto)(
        float_val=[*struct.unpack(f"{len(bits)}f", struct.pack(f"{len(bits)}I", *bits)), *decimals],
        double_val=[*struct.unpack("3000d", rng.randbytes(24_000)), *decimals, 5e-324],
    )
    expected = text_format.MessageToString(theirs).splitlines()
    assert from_google(TensorProto, theirs).to_text().splitlines() == expected


@pytest.mark.parametrize(
    "data", ["7801", "7d01000000", "790100000000000080", "7a00", "7a020801", "7a02ff00", "7b08017c"]
)
def test_unknown_fields_print_as_in_google(data):
    message = KernelDef.parse_from(bytes.fromhex(f"1a{len(data) // 2:02x}{data}3001{data}"))
    expected = text_format.MessageToString(reference.to_google(message), print_unknown_fields=True)
    assert message.to_text(unknown="fields") == expected
    assert KernelDef.from_text(message.to_text()) == message.discard_unknown_fields()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("format_", ["text", "json"])
def test_damaged_input_is_refused_or_read_as_in_google(format_):
    rng, type_ = random.Random(7), tfproto.message_type("tensorflow.NodeDef")
    google, parse = reference.google_class(type_), getattr(type_, f"from_{format_}")
    google_parse = text_format.Parse if format_ == "text" else json_format.Parse
    compared = 0
    for _ in range(150):
        printed = getattr(from_google(type_, fill(rng, google(), depth=2)), f"to_{format_}")()
        for _ in range(10):
            damaged = mutate(rng, printed[:2000].encode())
            try:
                ours = parse(damaged)
                theirs = google_parse(damaged.decode(), google())
            except (tfproto.DecodeError, text_format.ParseError, json_format.ParseError):
                continue
            assert ours.to_text() == from_google(type_, theirs).to_text(), damaged
            compared += 1
    assert compared > 100
