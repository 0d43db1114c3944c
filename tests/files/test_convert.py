"""`tfproto.convert` on many records, and the values of `tfproto.diff` and of errors."""

import collections
import io
import os
import pickle
import random
from pathlib import Path

import pytest

import tfproto
from support.records import example
from tfproto import examples, records
from tfproto._io import spool
from tfproto.messages import AttrValue, GraphDef, KernelDef, NodeDef

ITEMS = [example({"n": [number]}) for number in range(300)]


def held(inputs):
    tfproto.convert(inputs, stream := io.BytesIO(), to="tfrecord")
    stream.seek(0)
    return list(records.read(stream))


@pytest.fixture(autouse=True)
def shards(in_an_empty_folder):
    records.write("in", ITEMS, shards=3)


@pytest.mark.parametrize("suffix", ["tfrecord", "tfrecord.gz", "jsonl", "jsonl.gz", "parquet"])
@pytest.mark.parametrize("options", [{"shards": 4}, {"shard_size": 2500}])
def test_every_format_is_split_and_merged(suffix, options):
    assert tfproto.convert("in@3", f"out.{suffix}", **options) == 300
    assert len(files := sorted(Path().glob("out*"))) >= 4
    assert held(f"out.{suffix}@{len(files)}") == ITEMS


def test_formats_and_empty_shards_are_merged():
    tfproto.convert("in-00000*", "a.jsonl")
    tfproto.convert("in-00001*", "b.parquet")
    Path("empty").touch()
    assert held(["empty", "a.jsonl", "b.parquet", "in-00002*"]) == ITEMS


@pytest.mark.parametrize("suffix", ["tfrecord", "parquet"])
@pytest.mark.parametrize("memory", [1000, spool.SHUFFLE_BYTES])
def test_a_shuffle_is_fixed_by_its_seed_and_comes_before_the_limit(suffix, memory, monkeypatch):
    monkeypatch.setattr(spool, "SHUFFLE_BYTES", memory)

    def order(**options):
        tfproto.convert("in@3", f"out.{suffix}", **options)
        return held(f"out.{suffix}")

    first = order(shuffle=True)
    assert ITEMS != first == order(shuffle=True) != order(shuffle=True, seed=1)
    assert sorted(first) == sorted(ITEMS)
    assert (order(shuffle=True, limit=7), order(limit=7)) == (first[:7], ITEMS[:7])


def test_a_shuffle_on_disk_favours_no_order(monkeypatch):
    monkeypatch.setattr(spool, "SHUFFLE_BYTES", 100)
    monkeypatch.setattr(spool, "_PILE_BITS", 1)
    rng = random.Random(0)
    orders = (tuple(spool.shuffled([b"a", b"b", b"c"], rng, None)) for _ in range(600))
    counts = collections.Counter(orders)
    assert len(counts) == 6
    assert 70 < min(counts.values()) <= max(counts.values()) < 130


def test_a_set_is_not_written_over_its_own_input():
    with pytest.raises(ValueError, match="also an input"):
        tfproto.convert("in@3", "in", to="tfrecord", shards=2)
    assert len(os.listdir()) == 3


def test_damaged_lines_are_skipped_on_request():
    tfproto.convert("in@3", "a.jsonl", limit=4)
    lines = Path("a.jsonl").read_text().splitlines()
    Path("a.jsonl").write_text("\n".join([*lines[:2], "", lines[2][:-5], lines[3]]))
    errors = []
    assert tfproto.convert("a.jsonl", "a.parquet", on_damage=errors.append) == 3
    assert [(error.file, error.line, error.record) for error in errors] == [("a.jsonl", 4, 2)]


def test_progress_runs_to_the_total():
    steps = []
    tfproto.convert("in@3", "a.jsonl", progress=lambda *step: steps.append(step))
    total = sum(path.stat().st_size for path in Path().glob("in-*"))
    assert (steps, steps[-1]) == (sorted(steps), (total, total))


def test_differences_are_values():
    old = GraphDef(node=[NodeDef(name="a", attr={"x": AttrValue(f=0.5)}), NodeDef(name="b")])
    new = GraphDef(node=[NodeDef(name="a", attr={"x": AttrValue(f=1)}, input=["c"])])
    assert [one[:4] for one in tfproto.diff(old, new)] == [
        ("added", 'node["a"].input[0]', None, "c"),
        ("changed", 'node["a"].attr["x"].f', 0.5, 1.0),
        ("removed", 'node["b"]', NodeDef(name="b"), None),
    ]
    assert tfproto.diff(old, old) == tfproto.diff("in@3", "in-*") == []
    with pytest.raises(TypeError, match="cannot be compared"):
        tfproto.diff(old, NodeDef())


FAILURES = {
    "invalid": lambda: GraphDef.parse_from(b"\x0a\x05"),
    "syntax": lambda: GraphDef.from_text("node {"),
    "truncated": lambda: records.count(io.BytesIO(b"\0")),
    "corrupt": lambda: records.count(io.BytesIO(bytes(16))),
    "unfit": lambda: examples.parse(ITEMS, {"x": examples.FixedLenFeature([], "int64")}),
    "wrong_format": lambda: tfproto.load("in-00000-of-00003"),
    "inexact": lambda: examples.write("out", {"x": [0.1]}),
    "unknown_field": lambda: tfproto.save("a.json", KernelDef.parse_from(b"\x78\x01")),
    "no_format": lambda: tfproto.convert("in@3", "out"),
    "invalid_schema": lambda: tfproto.Schema.from_descriptor_set(b"\xff"),
}


@pytest.mark.parametrize("kind", FAILURES)
def test_an_error_has_a_kind_and_prints_its_hint(kind):
    with pytest.raises(tfproto.Error) as caught:
        FAILURES[kind]()
    error, copy = caught.value, pickle.loads(pickle.dumps(caught.value))
    assert (error.kind, copy.kind, str(copy)) == (kind, kind, str(error))
    assert bool(error.hint) == (kind in ("wrong_format", "inexact", "unknown_field", "no_format"))
    assert str(error) == "; ".join(filter(None, [error.reason, error.hint]))


def test_a_glob_and_a_folder_give_what_they_give_to_a_reader():
    os.makedirs("d/sub")
    records.write("d/a", ITEMS[:3])
    records.write("d/sub/b", ITEMS[3:5])
    assert held("d/*") == list(records.read("d/*")) == ITEMS[:3]
    tfproto.convert("in@3", "d/z.json", to="jsonl", limit=2)
    assert held("d") == ITEMS[:5] + ITEMS[:2]


def test_records_of_no_type_are_not_merged_with_others():
    records.write("raw", [b"plain text"])
    records.write("blank", [b""])
    assert held(["in@3", "blank"]) == [*ITEMS, b""]
    with pytest.raises(tfproto.DecodeError, match="'raw' holds something else"):
        held(["in@3", "raw"])


def test_a_shard_whose_start_is_gone_is_salvaged():
    shard = Path("in-00001-of-00003")
    shard.write_bytes(bytes(20) + shard.read_bytes()[20:])
    assert tfproto.check(shard)[0].status == "bad"
    assert tfproto.convert("in@3", "out.tfrecord", on_damage=id) == 299


def test_parquet_is_written_and_read_with_checksums():
    examples.write("one", {"name": [b"a value to find"]})
    tfproto.convert("one", path := Path("one.parquet"))
    path.write_bytes(path.read_bytes().replace(b"to find", b"to hide", 1))
    assert tfproto.check(path)[0].status == "bad"
