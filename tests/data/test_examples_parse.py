import contextlib
import random
import subprocess
import sys

import numpy as np
import pytest
from google.protobuf.message import DecodeError as GoogleDecodeError

from support.random_messages import mutate
from support.records import (
    LISTS,
    example,
    features_of,
    lists_of,
    random_dtypes,
    random_example,
    random_sequence_example,
    sequence_example,
)
from tfproto import DecodeError, examples
from tfproto.examples import FixedLenFeature, FixedLenSequenceFeature, VarLenFeature
from tfproto.messages import Example, KernelDef, SequenceExample

# What a protobuf parser sees as feature "a": int64 values, None, "float", or "invalid".
ENCODINGS = {
    "one value": ("0a0c0a0a0a016112051a030a0107", [7]),
    "two values": ("0a0d0a0b0a016112061a040a020708", [7, 8]),
    "missing": ("0a00", None),
    "zero bytes": ("", None),
    "empty list": ("0a090a070a016112021a00", []),
    "kind unset": ("0a070a050a01611200", None),
    "entry without value": ("0a050a030a0161", None),
    "float given": ("0a0f0a0d0a0161120812060a040000803f", "float"),
    "empty float list": ("0a090a070a016112021200", "float"),
    "key twice": ("0a180a0a0a016112051a030a01010a0a0a016112051a030a0102", [2]),
    "key twice, last unset": ("0a130a0a0a016112051a030a01010a050a01611200", None),
    "key twice, first float": ("0a1b0a0d0a0161120812060a040000803f0a0a0a016112051a030a0102", [2]),
    "key twice, first invalid": ("0a180a0a0a016112051a030a01810a0a0a016112051a030a0102", "invalid"),
    "concatenated": ("0a0c0a0a0a016112051a030a01010a0c0a0a0a016112051a030a0102", [2]),
    "unpacked": ("0a0b0a090a016112041a020807", [7]),
    "two packed runs": ("0a0f0a0d0a016112081a060a01010a0102", [1, 2]),
    "packed then unpacked": ("0a0e0a0c0a016112071a050a01010802", [1, 2]),
    "unpacked then packed": ("0a0e0a0c0a016112071a0508010a0102", [1, 2]),
    "list twice": ("0a110a0f0a0161120a1a030a01011a030a0102", [1, 2]),
    "int then float": ("0a140a120a0161120d1a030a010112060a0400000040", "float"),
    "value before key": ("0a0c0a0a12051a030a01070a0161", [7]),
    "unknown in Example": ("0a0c0a0a0a016112051a030a01077801", [7]),
    "unknown in Features": ("0a0e0a0a0a016112051a030a01077801", [7]),
    "unknown in entry": ("0a0e0a0c0a016112051a030a01077801", [7]),
    "unknown first in Feature": ("0a0e0a0c0a0161120778011a030a0107", [7]),
    "unknown last in Feature": ("0a0e0a0c0a016112071a030a01077801", [7]),
    "invalid other feature": ("0a160a0a0a016112051a030a01070a080a016212031a05ff", "invalid"),
    "bad UTF-8 in other key": ("0a180a0a0a016112051a030a01070a0a0a01ff12051a030a0101", "invalid"),
    "cut": ("0a0c0a0a0a016112051a030a01", "invalid"),
    "trailing zero": ("0a0c0a0a0a016112051a030a010700", "invalid"),
}


def parse_one(spec, *rows):
    return examples.parse(rows, {"a": spec})["a"]


def outcome(spec, record):
    try:
        return parse_one(spec, record).tolist()[0]
    except DecodeError as error:
        causes = {
            "not a valid": "invalid",
            "is float32": "float",
            "missing": None,
            "needs": "count",
        }
        return next(cause for words, cause in causes.items() if words in str(error))


def ragged_spec(dtypes):
    return {name: VarLenFeature(dtype) for name, dtype in dtypes.items()}


@pytest.mark.parametrize("case", ENCODINGS)
def test_any_encoding_reads_as_protobuf_reads_it(case):
    record, seen = bytes.fromhex(ENCODINGS[case][0]), ENCODINGS[case][1]
    scalar = (seen[0] if len(seen) == 1 else "count") if isinstance(seen, list) else seen
    assert outcome(FixedLenFeature([], "int64"), record) == scalar
    assert outcome(FixedLenFeature([], "int64", -1), record) == (scalar or -1)
    assert outcome(VarLenFeature("int64"), record) == (seen or [])
    assert outcome(FixedLenSequenceFeature([], "int64", True), record) == (seen or [])


@pytest.mark.parametrize("seed", range(6))
def test_random_examples_match_google(seed):
    rng = random.Random(seed)
    dtypes = random_dtypes(rng)
    # Joining two makes names come twice, so that some records are encoded afresh.
    rows = [random_example(rng, dtypes) * rng.choice([1, 1, 2]) for _ in range(130)]
    wanted = dict(rng.sample(list(dtypes.items()), rng.randint(1, len(dtypes))))
    copies = 1 + 2**20 // sum(map(len, rows))
    expected = {
        name: [features_of(row).get(name) or [] for row in rows] * copies for name in wanted
    }
    for threads in [1, 3]:
        batch = examples.parse(rows * copies, ragged_spec(wanted), threads=threads)
        assert {name: column.tolist() for name, column in batch.items()} == expected


@pytest.mark.parametrize("seed", range(4))
def test_random_sequence_examples_match_google(seed):
    rng = random.Random(seed)
    dtypes = random_dtypes(rng)
    rows = [random_sequence_example(rng, dtypes) * rng.choice([1, 1, 2]) for _ in range(70)]
    spec, copies = ragged_spec(dtypes), 1 + 2**20 // sum(map(len, rows))
    context, lists, lengths = examples.parse_sequence(rows * copies, spec, spec, threads=3)
    assert lengths == {}
    for name in dtypes:
        assert context[name].tolist() == [features_of(row).get(name) or [] for row in rows] * copies
        steps = [[step or [] for step in lists_of(row).get(name, [])] for row in rows]
        assert lists[name].tolist() == steps * copies


def held(feature, dtype):
    if feature.which_oneof("kind") not in (None, LISTS[dtype]):
        raise DecodeError("another kind")
    return list(getattr(feature, LISTS[dtype]).value)


def by_messages(record, dtypes):
    message = SequenceExample.parse_from(record)
    context, lists = message.context.feature, message.feature_lists.feature_list
    return (
        [held(context[name], dtype) if name in context else [] for name, dtype in dtypes.items()],
        [
            [held(step, dtype) for step in lists[name].feature] if name in lists else []
            for name, dtype in dtypes.items()
        ],
    )


def by_columns(record, dtypes):
    batches = examples.parse_sequence([record], ragged_spec(dtypes), ragged_spec(dtypes))[:2]
    return tuple([column.tolist()[0] for column in batch.values()] for batch in batches)


def attempt(read, *arguments):
    with contextlib.suppress(DecodeError, GoogleDecodeError):
        return repr(read(*arguments))


def passes_for_another_type(record):
    """Damage can leave a valid record whose fields are all unknown, or most of them."""
    for read in (lambda: examples.parse([record], {}), lambda: examples.parse_sequence([record])):
        try:
            read()
        except DecodeError as error:
            if "another type" in str(error):
                assert Example.parse_from(record).unknown_fields
                return True
    return False


def test_damaged_records_read_as_the_message_reader_reads_them():
    rng, accepted = random.Random(0), 0
    for _ in range(300):
        dtypes = dict(list(random_dtypes(rng).items())[:3])
        whole, wanted = random_sequence_example(rng, dtypes), dict(list(dtypes.items())[:2])
        for record in (mutate(rng, whole) for _ in range(15)):
            if passes_for_another_type(record):
                continue
            expected = attempt(by_messages, record, wanted)
            assert attempt(by_columns, record, wanted) == expected, record.hex()
            is_example = attempt(Example.parse_from, record) is not None
            assert (attempt(examples.parse, [record], {}) is not None) == is_example, record.hex()
            accepted += expected is not None
    assert 500 < accepted < 4000


def test_shapes_and_defaults():
    rows = [example({"a": [1, 2, 3, 4]}), example({})]
    for default in [[5, 6, 7, 8], [[5, 6], [7, 8]], np.arange(5, 9)]:
        found = parse_one(FixedLenFeature([2, 2], np.int64, default), *rows)
        assert found.tolist() == [[[1, 2], [3, 4]], [[5, 6], [7, 8]]]
    assert (found.dtype, found.flags.writeable, found.flags.c_contiguous) == (np.int64, True, True)
    empty = example({"a": []}, {"a": "float32"})
    assert parse_one(FixedLenFeature([0], "float32"), empty).shape == (1, 0)
    assert parse_one(FixedLenFeature([3], "float32")).shape == (0, 3)
    assert parse_one(VarLenFeature("bytes")).row_splits.tolist() == [0]


def test_strings_keep_trailing_zeros():
    found = parse_one(FixedLenFeature([2], bytes, ["é", b"\0"]), example({"a": [b"a\0", b""]}), b"")
    assert found.tolist() == [[b"a\0", b""], ["é".encode(), b"\0"]]


def test_padding():
    rows = [example({"a": [1, 2, 3, 4]}), example({}), example({"a": [5, 6]})]
    padded = parse_one(FixedLenSequenceFeature([2], "int64", True, -1), *rows)
    assert padded.tolist() == [[[1, 2], [3, 4]], [[-1, -1], [-1, -1]], [[5, 6], [-1, -1]]]
    strings = parse_one(FixedLenSequenceFeature([], "bytes", True), example({"a": [b"x"]}), b"")
    assert strings.tolist() == [[b"x"], [b""]]
    with pytest.raises(DecodeError, match=r"item 0: .* 4 values, .* needs a multiple of 3"):
        parse_one(FixedLenSequenceFeature([3], "int64", True), *rows)
    with pytest.raises(DecodeError, match=r"item 1: .* is missing"):
        parse_one(FixedLenSequenceFeature([2], "int64"), *rows)


def test_padding_that_would_blow_up_is_refused():
    rows = [b""] * 50_000 + [example({"a": [1] * 50_000})]
    with pytest.raises(ValueError, match=r'item 50000: feature "a" .* padding'):
        parse_one(FixedLenSequenceFeature([], "int64", True), *rows)
    with pytest.raises(MemoryError):
        parse_one(FixedLenFeature([2**31 - 1], "int64"), *rows)


@pytest.mark.parametrize("threads", [1, 3])
def test_shapes_with_no_values(threads):
    rows = [sequence_example({"a": [], "pad": [bytes(999)]}, {"a": [[], None]}, {"a": "int64"})]
    spec = {"a": FixedLenSequenceFeature([0], "int64", allow_missing=True)}
    context, lists, _ = examples.parse_sequence([*rows, b""] * 1000, spec, spec, threads=threads)
    assert (context["a"].shape, lists["a"].shape) == ((2000, 0, 0), (2000, 2, 0))
    assert examples.parse_sequence([], spec, spec)[1]["a"].shape == (0, 0, 0)


def test_padded_feature_lists():
    rows = [sequence_example({"n": [1]}, {"a": [[1, 2], [3, 4]]}), sequence_example({}, {"a": []})]
    context = {"n": FixedLenFeature([], "int64", 0)}
    spec = {"a": FixedLenSequenceFeature([2], "int64")}
    found, lists, lengths = examples.parse_sequence(rows, context, spec)
    assert found["n"].tolist() == examples.parse(rows, context)["n"].tolist() == [1, 0]
    assert lists["a"].tolist() == [[[1, 2], [3, 4]], [[0, 0], [0, 0]]]
    assert lengths["a"].tolist() == [2, 0]
    for steps, words in [([[1]], "1 value,"), ([None], "0 values"), ([[1.0, 2.0]], "is float32")]:
        with pytest.raises(DecodeError, match=words):
            examples.parse_sequence([sequence_example({}, {"a": steps})], None, spec)
    with pytest.raises(DecodeError, match="allow_missing"):
        examples.parse_sequence([b""], None, spec)


@pytest.mark.parametrize("threads", [1, 4])
def test_the_earliest_bad_record_is_reported(threads):
    rows = [example({"a": [1], "b": [2], "pad": [bytes(500)]})] * 3000
    rows[2000:2003] = [example({"a": [1]}), example({"b": [2]}), b"\xff"]
    rows[2900] = b"\xff"
    spec = dict.fromkeys("ab", FixedLenFeature([], "int64"))
    with pytest.raises(DecodeError, match='item 2000: feature "b" is missing') as caught:
        examples.parse(rows, spec, threads=threads)
    assert (caught.value.index, caught.value.path) == (2000, "b")


def test_kinds_of_input():
    record, spec = example({"a": [7]}), FixedLenFeature([], "int64")
    inputs = [bytearray(record), memoryview(record), Example.parse_from(record)]
    assert parse_one(spec, *inputs).tolist() == [7, 7, 7]
    assert examples.parse(np.array([record], object), {"a": spec})["a"].tolist() == [7]
    for bad, words in [
        ([record, "text"], "item 1 is str"),
        ([KernelDef()], "KernelDef"),
        (record, "bytes"),
    ]:
        with pytest.raises(TypeError, match=words):
            examples.parse(bad, {"a": spec})


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        (([], "int32"), ValueError),
        (([-1], "int64"), ValueError),
        (([2], "int64", 0), ValueError),
        (([], "int64", 1.5), TypeError),
        (([], "int64", 2**63), ValueError),
        (([], "float32", 1e39), ValueError),
        (([], "bytes", 0), TypeError),
    ],
)
def test_bad_specs(arguments, error):
    with pytest.raises(error):
        FixedLenFeature(*arguments)


def test_numpy_is_imported_on_first_use():
    code = "import sys, tfproto.examples, tfproto.records; sys.exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
