import math
import random

import numpy as np
import pytest
import tensorflow as tf

from support.real_files import real_files
from support.records import LISTS, example, random_feature, random_values, sequence_example
from support.tf_specs import tf_spec, to_numpy
from tfproto import DecodeError, examples, records
from tfproto.examples import FixedLenFeature, FixedLenSequenceFeature, Ragged, VarLenFeature

SHAPES = [[], [1], [3], [2, 2]]
REAL = [file for file in real_files("tfrecord", "tfrecord-gzip") if "example" in file.path.name]


def described(value):
    """Nested lists that are equal only if the dtypes, shapes and values are."""
    if isinstance(value, dict):
        return {name: described(held) for name, held in value.items()}
    if isinstance(value, tuple):
        return list(map(described, value))
    return value.dtype, value.shape, value.tolist()


def by_tensorflow(rows, context, sequence=None):
    if sequence is None:
        return to_numpy(tf.io.parse_example(rows, tf_spec(context)))
    found = tf.io.parse_sequence_example(rows, tf_spec(context), tf_spec(sequence))
    return tuple(map(to_numpy, found))


def by_tfproto(rows, context, sequence=None):
    if sequence is None:
        return examples.parse(rows, context)
    return examples.parse_sequence(rows, context, sequence)


def random_case(rng, dtype):
    """A spec, and a function that makes one record's values for it, or None."""
    shape = rng.choice(SHAPES)
    width = math.prod(shape)

    def steps(*counts):
        count = rng.choice(counts)
        return None if count is None else random_values(rng, dtype, count * width)

    pad = random_values(rng, dtype, 1)[0]
    return rng.choice(
        [
            (FixedLenFeature(shape, dtype), lambda: steps(1)),
            (FixedLenFeature(shape, dtype, steps(1)), lambda: steps(None, 1)),
            (FixedLenSequenceFeature(shape, dtype, True, pad), lambda: steps(None, 0, 1, 40)),
            (VarLenFeature(dtype), lambda: random_feature(rng, dtype)),
        ]
    )


@pytest.mark.parametrize("seed", range(20))
def test_random_examples(seed):
    rng = random.Random(seed)
    dtypes = {f"feature {at}": rng.choice(list(LISTS)) for at in range(12)}
    cases = {name: random_case(rng, dtype) for name, dtype in dtypes.items()}
    spec = {name: feature for name, (feature, _) in cases.items()}
    rows = []
    for _ in range(100):
        values = {name: make() for name, (_, make) in cases.items()}
        kept = {name: held for name, held in values.items() if held or rng.random() < 0.7}
        rows.append(example(kept, dtypes))
    assert described(by_tfproto(rows, spec)) == described(by_tensorflow(rows, spec))


@pytest.mark.parametrize("seed", range(10))
def test_random_sequence_examples(seed):
    rng = random.Random(seed)
    dtypes = {name: rng.choice(list(LISTS)) for name in ["context", "even", "ragged"]}
    shape = rng.choice(SHAPES)
    context = {"context": VarLenFeature(dtypes["context"])}
    sequence = {
        "even": FixedLenSequenceFeature(shape, dtypes["even"], allow_missing=True),
        "ragged": VarLenFeature(dtypes["ragged"]),
    }
    rows = []
    for _ in range(50):
        steps = range(rng.randrange(5))
        lists = {
            "even": [random_values(rng, dtypes["even"], math.prod(shape)) for _ in steps],
            "ragged": [random_feature(rng, dtypes["ragged"]) for _ in steps],
        }
        lists = {name: held for name, held in lists.items() if rng.random() < 0.8}
        values = random_values(rng, dtypes["context"], rng.randrange(3))
        rows.append(sequence_example({"context": values}, lists, dtypes))
    found = by_tfproto(rows, context, sequence)
    assert described(found) == described(by_tensorflow(rows, context, sequence))


@pytest.mark.parametrize("values", ["missing", None, [], [1], [1, 2], [1, 2, 3], [1.0]], ids=str)
@pytest.mark.parametrize(
    "feature",
    [
        FixedLenFeature([], "int64"),
        FixedLenFeature([2], "int64", [7, 8]),
        FixedLenSequenceFeature([2], "int64", allow_missing=True),
        VarLenFeature("int64"),
    ],
    ids=str,
)
def test_the_same_records_are_refused(feature, values):
    features = {} if values == "missing" else {"a": values}
    dtypes = None if values else {"a": "int64"}
    calls = [([example(features, dtypes)], {"a": feature})]
    if not isinstance(feature, FixedLenFeature):
        lists = {name: [held] for name, held in features.items()}
        calls.append(([sequence_example({}, lists, dtypes)], {}, {"a": feature}))
    for call in calls:
        try:
            expected = by_tensorflow(*call)
        except tf.errors.InvalidArgumentError:
            with pytest.raises(DecodeError):
                by_tfproto(*call)
        else:
            assert described(by_tfproto(*call)) == described(expected)


def test_tensorflow_reads_what_is_written(tmp_path):
    rng = np.random.default_rng(0)
    splits = np.cumsum([0, *rng.integers(200, size=500)])
    columns = {
        "id": rng.integers(-(2**63), 2**63 - 1, size=500) >> rng.integers(64, size=500),
        "grid": rng.random((500, 6), np.float32),
        "a name that is too long for the writer's prepared heads": rng.random(500, np.float32),
        "text": np.array([rng.bytes(size) + b"\0" for size in range(500)], object),
        "tokens": Ragged(rng.integers(50_000, size=splits[-1]), splits),
    }
    lists = {"frames": rng.random((500, 3, 2), np.float32)}
    examples.write(tmp_path / "data", columns | {"feature_lists": lists}, compression="gzip")
    [rows] = tf.data.TFRecordDataset(str(tmp_path / "data"), "GZIP").batch(500)
    found = examples.survey(tmp_path / "data")
    assert described(by_tensorflow(rows, found.spec())) == described(columns)
    assert described(by_tensorflow(rows, {}, found.sequence_spec())[1]) == described(lists)


@pytest.mark.parametrize("file", [file for file in REAL if file.path.name[:3] != "not"], ids=str)
def test_real_files(file):
    rows, found = list(records.read(file.path)), examples.survey(file.path)
    spec, sequence = found.spec(), found.sequence_spec()
    if sequence:
        # TensorFlow refuses a context feature without a kind, unless it reads an Example.
        expected = by_tensorflow(rows, spec), *by_tensorflow(rows, {}, sequence)[1:]
        [batch] = examples.read_sequence(file.path, batch_size=len(rows))
    else:
        expected = by_tensorflow(rows, spec)
        [batch] = examples.read(file.path, batch_size=len(rows))
    assert described(batch) == described(expected)
