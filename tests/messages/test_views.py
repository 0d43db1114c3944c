"""Repeated numbers act as tuples do, and maps as read-only dicts do."""

import copy
import gc
import io
import json
import operator
import pickle
import random
from collections.abc import Mapping, Sequence

import numpy as np
import pytest

import tfproto
from support.reference import google_class
from support.wire import delimited
from tfproto import Numbers, examples, tensors
from tfproto.messages import AttrValue, ConfigProto, GraphDebugInfo, NodeDef, TensorProto
from tfproto.messages.profiler import XPlane

DTYPES = {
    "double": np.float64,
    "float": np.float32,
    "bool": np.bool_,
    **dict.fromkeys(["int32", "sint32", "sfixed32"], np.int32),
    **dict.fromkeys(["int64", "sint64", "sfixed64"], np.int64),
    **dict.fromkeys(["uint32", "fixed32"], np.uint32),
    **dict.fromkeys(["uint64", "fixed64"], np.uint64),
}


@pytest.fixture(scope="module")
def lists(tmp_path_factory):
    """A class with a packed field `a_KIND` and an unpacked one `b_KIND` of each kind."""
    fields = "".join(
        f"repeated {kind} a_{kind} = {2 * at + 1};"
        f"repeated {kind} b_{kind} = {2 * at + 2} [packed = false];"
        for at, kind in enumerate(DTYPES)
    )
    path = tmp_path_factory.mktemp("views") / "lists.proto"
    path.write_text(f'syntax = "proto3"; message Lists {{ {fields} }}')
    return tfproto.Schema.compile(path)["Lists"]


def random_array(rng, dtype, length):
    if dtype in (np.float32, np.float64, np.bool_):
        return (rng.normal(size=length) * rng.integers(2, size=length)).astype(dtype)
    limits = np.iinfo(dtype)
    values = rng.integers(limits.min, limits.max, length, dtype, endpoint=True)
    return values >> rng.integers(rng.integers(limits.bits), limits.bits, length).astype(dtype)


@pytest.mark.parametrize("kind", DTYPES)
@pytest.mark.parametrize("prefix", ["a", "b"])
def test_numbers_hold_what_was_written(lists, prefix, kind):
    rng, name = np.random.default_rng(0), f"{prefix}_{kind}"
    for length in [0, 1, 15, 16, 17, 100, 2000]:
        array = random_array(rng, DTYPES[kind], length)
        built, expected = lists(**{name: array.tolist()}), tuple(array.tolist())
        halves = [lists(**{name: part}).to_bytes() for part in (expected[:7], expected[7:])]
        for message in (
            built,
            lists.parse_from(built.to_bytes()),
            lists.parse_from(b"".join(halves)),
        ):
            numbers = getattr(message, name)
            assert (type(numbers), len(numbers), tuple(numbers)) == (Numbers, length, expected)
            assert [numbers[at] for at in range(-length, length)] == [*expected, *expected]
            assert np.array(numbers).dtype == array.dtype
            assert np.array(numbers).tobytes() == array.tobytes()
            assert lists(**{name: numbers}) == built


def test_a_long_run_of_varints_becomes_an_array():
    array = random_array(np.random.default_rng(1), np.int64, 2_000_000)
    numbers = TensorProto(int64_val=array).int64_val
    assert np.array_equal(np.asarray(numbers), array)
    assert (numbers[-1], numbers[1_234_567]) == (array[-1], array[1_234_567])


def outcome(use, *arguments):
    try:
        result = use(*arguments)
    except (TypeError, LookupError, ValueError) as error:
        return type(error)
    return result, type(result)


def matched(values):
    match values:
        case [first, *rest]:
            return first, rest
        case {"a": found, **rest}:
            return found, rest


SEQUENCE_USES = [
    *(len, bool, hash, repr, str, list, sorted, sum, max, matched, bytes, copy.copy, copy.deepcopy),
    *map(operator.itemgetter, [0, -1, 4, -5, 2**70, True, np.int8(1), "a", 1.0, None]),
    *(operator.itemgetter(slice(*s)) for s in [(None,), (1, 3), (9, 2), (None, None, -2), ("a",)]),
    lambda values: list(reversed(values)),
    lambda values: (1 in values, 1.0 in values, 9 in values, "a" in values),
    lambda values: (values.index(1), values.index(1, 2), values.count(1)),
    lambda values: values.index(1, 2, 3),
    lambda values: (values * 2, 2 * values),
    lambda values: pickle.loads(pickle.dumps(values)),
    lambda values: isinstance(values, Sequence),
    lambda values: operator.setitem(values, 0, 1),
]
OPERATORS = [operator.eq, operator.ne, operator.lt, operator.ge, operator.add]


@pytest.mark.parametrize("values", [(), (3, 1, 4, 1)])
def test_numbers_act_as_their_tuple(values):
    def numbers(values):
        return TensorProto.parse_from(TensorProto(int_val=values).to_bytes()).int_val

    for use in SEQUENCE_USES:
        assert outcome(use, numbers(values)) == outcome(use, values)
    for use in OPERATORS:
        for other in [values, (3, 2), (3.0, 1.0, 4.0, 1.0), list(values), None]:
            assert outcome(use, numbers(values), other) == outcome(use, values, other)
            assert outcome(use, other, numbers(values)) == outcome(use, other, values)
        assert outcome(use, numbers(values), numbers([3, 2])) == outcome(use, values, (3, 2))


def test_numbers_with_a_nan_equal_themselves():
    numbers = TensorProto(float_val=[float("nan")]).float_val
    assert numbers == numbers
    assert numbers in {numbers}


def test_an_array_is_a_copy():
    numbers = TensorProto(float_val=[1.5, 2.5]).float_val
    np.asarray(numbers)[0] = 9
    assert numbers == (1.5, 2.5)
    assert np.array(numbers, np.int8).tolist() == [1, 2]
    assert np.array([numbers, numbers]).shape == (2, 2)
    with pytest.raises(ValueError, match="always a copy"):
        numbers.__array__(copy=False)


def test_numbers_are_converted_for_a_field_of_another_kind():
    assert TensorProto(double_val=TensorProto(int_val=[-1]).int_val).double_val == (-1.0,)
    with pytest.raises(ValueError, match="out of range"):
        TensorProto(uint32_val=TensorProto(int_val=[-1]).int_val)


def test_numbers_serve_as_rows_columns_tensors_and_defaults():
    def uses(wrap):
        def written(data, **options):
            examples.write(stream := io.BytesIO(), data, **options)
            return stream.getvalue()

        two, three = wrap([1, 2]), wrap([3, 4, 5])
        with pytest.raises(ValueError, match="differ in length"):
            tensors.from_numpy([two, three])
        spec = {"x": examples.FixedLenFeature([2], "int64", two)}
        return (
            written({"x": [two, three], "y": two, "feature_lists": {"z": [[two], [two, three]]}}),
            written([{"x": two}, {"x": three}, {"x": wrap([])}], each="row"),
            tensors.to_numpy(tensors.from_numpy([two, two])).tolist(),
            tensors.from_numpy(three, np.int8),
            examples.parse([b""], spec)["x"].tolist(),
        )

    assert uses(lambda values: TensorProto(int64_val=values).int64_val) == uses(tuple)


def test_only_a_field_makes_a_view():
    numbers = TensorProto().int_val
    assert json.dumps(tuple(numbers)) == "[]"
    assert Numbers[int].__origin__ is Numbers
    for cls in map(type, [numbers, iter(numbers), NodeDef().attr]):
        for make in (
            cls,
            lambda cls=cls: object.__new__(cls),
            lambda cls=cls: type("S", (cls,), {}),
        ):
            with pytest.raises(TypeError):
                make()


def test_views_outlive_their_message_and_its_input():
    node = NodeDef(attr={"a": {"list": {"i": range(1000)}}, "b": {"s": b"x" * 1000}})
    attr = NodeDef.parse_from(bytearray(node.to_bytes())).attr
    numbers = iter(NodeDef.parse_from(bytearray(node.to_bytes())).attr["a"].list.i)
    gc.collect()
    filler = [bytes([255]) * node.serialized_size for _ in range(100)]
    assert (attr["b"].s, list(numbers), len(filler)) == (b"x" * 1000, list(range(1000)), 100)


MAPPING_USES = [
    *(len, bool, hash, repr, list, dict, matched, copy.copy, copy.deepcopy),
    *map(operator.itemgetter, ["a", "", "z", "\udcff", b"a", 0, None, [], (), np.str_("a")]),
    lambda m: ("a" in m, "z" in m, 1 in m, m.get("a"), m.get("z"), m.get("z", 7)),
    lambda m: (list(m.keys()), list(m.values()), list(m.items()), list(reversed(m))),
    lambda m: (m.keys() & {"a"}, m.copy(), m | {"z": 1}, {"z": 1} | m, m | m, {**m}),
    lambda m: (m == {"b": 0, "a": 1, "": 2}, {} == m, m != {}, m == m, m == 1),  # noqa: SIM300
    lambda m: pickle.loads(pickle.dumps(m)),
    lambda m: isinstance(m, Mapping),
]


@pytest.mark.parametrize("entries", [{}, {"b": 0, "a": 1, "": 2}, {"a": 1, "n" * 2000: 2}])
def test_a_map_acts_as_its_dict(entries):
    for use in MAPPING_USES:
        built = ConfigProto(device_count=entries)
        for message in built, ConfigProto.parse_from(built.to_bytes()):
            assert outcome(use, message.device_count) == outcome(use, entries)


def test_no_operator_exposes_a_map_to_change():
    class Greedy:
        def __eq__(self, other):
            return getattr(other, "clear", list)()

        __or__ = __ror__ = __eq__

    counts = ConfigProto(device_count={"a": 1}).device_count
    _ = (counts == Greedy(), counts | Greedy(), Greedy() | counts)
    with pytest.raises(TypeError):
        counts["a"] = 2
    assert dict(counts) == {"a": 1}


def test_a_map_of_messages_pickles_and_keeps_its_values():
    node = NodeDef.parse_from(NodeDef(attr={"T": {"type": 1}, "N": {"i": 2}}).to_bytes())
    first = node.attr["T"]
    assert node.attr["T"] is first is next(iter(node.attr.values()))
    expected = {"T": AttrValue(type=1), "N": AttrValue(i=2)}
    assert pickle.loads(pickle.dumps(node.attr)) == copy.deepcopy(node.attr) == expected


def test_a_number_key_is_found_by_any_equal_object():
    names = XPlane(stat_metadata={key: {"id": key} for key in (-1, 0, 1)}).stat_metadata
    assert [names[key].id for key in (-1, False, 1.0, np.int64(-1))] == [-1, 0, 1, -1]
    assert 2**64 - 1 not in names
    frames = GraphDebugInfo(frames_by_id={2**64 - 1: {"line": 3}}).frames_by_id
    assert (frames[2**64 - 1].line, -1 in frames) == (3, False)


@pytest.mark.parametrize("count", [3, 30, 300])
def test_lookups_agree_with_upb_when_entries_repeat_or_lack_parts(count):
    rng, keys = random.Random(count), ["", *(f"key{at}" for at in range(count))]
    for odd_share in [0, 0, 0, 0.1]:
        entries = []
        for key in rng.choices(keys, k=count):
            parts = [delimited(1, key.encode()), bytes([0x10, rng.randrange(3)])]
            parts = rng.sample(parts, rng.choice([1, 2])) if rng.random() < 0.2 else parts
            entries.append(delimited(1, b"".join(parts * (1 + (rng.random() < odd_share)))))
        data = b"".join(entries)
        expected = dict(google_class(ConfigProto).FromString(data).device_count)
        found = ConfigProto.parse_from(data).device_count
        assert [found.get(key) for key in keys] == [expected.get(key) for key in keys]
        assert (len(found), found) == (len(expected), expected)


@pytest.mark.parametrize("dtype", ["u1", "i4", "u4", "i8", "u8", "f4", "?", "O", "U"])
@pytest.mark.parametrize(
    ("field", "values"),
    [
        *[("int64_val", (0, value)) for value in (1, -1, 300, 2**40)],
        ("uint64_val", (2**63,)),
        ("float_val", (1.5, float("nan"))),
    ],
)
def test_a_dtype_converts_numbers_as_it_does_a_tuple(field, values, dtype):
    def outcome(given):
        try:
            return repr(np.array(given, dtype).tolist())
        except (OverflowError, ValueError) as error:
            return type(error)

    assert outcome(getattr(TensorProto(**{field: values}), field)) == outcome(values)


def test_numbers_in_a_data_frame_are_written():
    values = TensorProto(int64_val=[1, 2]).int64_val
    frame = pytest.importorskip("pandas").DataFrame({"a": [values, None, (3,)]})
    examples.write(stream := io.BytesIO(), frame)
    stream.seek(0)
    assert next(examples.read(stream))["a"].tolist() == [[1, 2], [], [3]]
    assert frame["a"][0] is values
