"""`convert`."""

import gzip
import os
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tfproto
from tfproto import events, records
from tfproto.messages import Example, KernelDef, SequenceExample

STEPS = """context { feature { key: "id" value { int64_list { value: 7 } } } }
feature_lists { feature_list { key: "x" value {
  feature { float_list { value: [1, 2] } } feature { float_list { value: 3 } } } } }"""


def examples(path, type=Example):
    return list(records.read(path, type))


def test_a_message_survives_every_format(run):
    for line in ["saved_model a.pbtxt", "a.pbtxt b.json", "b.json c --to binary"]:
        assert run(f"convert {line}") == (0, "", "")
    assert tfproto.load("c") == tfproto.load("saved_model")


def test_examples_survive_every_format(run):
    lines = ["examples.tfrecord a.jsonl", "a.jsonl b.parquet", "b.parquet c --to delimited"]
    for line in [*lines, "c d.tfrecord.gz --from delimited"]:
        assert run(f"convert {line}") == (0, "", "")
    assert gzip.decompress(Path("d.tfrecord.gz").read_bytes())
    assert examples("d.tfrecord.gz") == examples("examples.tfrecord")
    row = pq.read_table("b.parquet").to_pylist()[2]
    assert row == {"label": 2, "name": b"row 2", "scores": [0.5, 0.5]}


@pytest.mark.parametrize("middle", ["a.jsonl", "a.parquet"])
def test_sequence_examples_survive(run, middle):
    records.write("steps", [SequenceExample.from_text(STEPS)] * 3)
    assert run(f"convert steps {middle}").status == run(f"convert {middle} b.tfrecord").status == 0
    assert examples("b.tfrecord", SequenceExample) == examples("steps", SequenceExample)


def test_other_types_become_columns_but_do_not_come_back(run):
    records.write("kernels", [KernelDef(op="A", priority=2)])
    assert run("convert kernels k.parquet --type KernelDef").status == 0
    assert pq.read_table("k.parquet")["priority"].to_pylist() == [2]
    assert "no tensorflow.KernelDef" in run("convert k.parquet k.tfrecord").err


def test_a_log_folder_becomes_a_table_of_scalars(run):
    assert run("convert logs scalars.parquet").status == 0
    assert pq.read_table("scalars.parquet").equals(pa.table(events.scalars("logs")))


def test_doubles_are_rounded_only_on_request(run):
    pq.write_table(pa.table({"x": [0.1]}), "t.parquet")
    assert "--round-floats" in run("convert t.parquet t.tfrecord").err
    assert run("convert t.parquet t.tfrecord --round-floats").status == 0
    assert examples("t.tfrecord")[0].features.feature["x"].float_list.value == pytest.approx([0.1])


@pytest.mark.parametrize(
    "line", ["one.pb out.json", "one.pb out.pbtxt", "many out.jsonl", "many out.parquet"]
)
def test_unknown_fields_are_dropped_only_on_request(run, line):
    data = KernelDef(op="A").to_bytes() + b"\x78\x01"
    Path("one.pb").write_bytes(data)
    records.write("many", [KernelDef(op="B"), data])
    out = Path(line.split()[1])
    out.write_text("old")
    status, _, err = run(f"convert {line} --type KernelDef")
    assert (status, out.read_text()) == (2, "old")
    assert "#15" in err
    assert "--discard-unknown" in err
    assert run(f"convert {line} --type KernelDef --discard-unknown").status == 0
    assert out.read_bytes() != b"old"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("end", ["\n", "\r\n\r\n", "\r"])
def test_json_lines_as_editors_save_them(run, encoding, end):
    wanted = examples("examples.tfrecord")
    Path("lines").write_bytes(end.join(e.to_json(indent=None) for e in wanted).encode(encoding))
    assert run("convert lines out.tfrecord") == (0, "", "")
    assert examples("out.tfrecord") == wanted


def test_json_lines_are_known_by_content_even_if_the_first_is_long(run):
    wanted = [
        Example.from_text(f'features {{ feature {{ key: "{"a" * 99_999}" value {{}} }} }}')
    ] * 2
    Path("lines").write_text("".join(f"{e.to_json(indent=None)}\n" for e in wanted))
    assert run("convert lines out.tfrecord") == (0, "", "")
    assert examples("out.tfrecord") == wanted


def test_a_bad_line_is_named(run):
    Path("a.jsonl").write_text('{"features": {}}\n\n{"features": 3}\n')
    assert "line 3," in run("convert a.jsonl a.tfrecord").err
    Path("b.jsonl").write_text('{"label": 1}\n')
    assert "ProtoJSON" in run("convert b.jsonl a.tfrecord").err
    assert not Path("a.tfrecord").exists()


@pytest.mark.parametrize(
    "line",
    [
        "graph.pb ./graph.pb --to text",
        "graph.pb soft.json",
        "graph.pb hard.json",
        "saved_model saved_model/saved_model.pb --to text",
        "logs logs/tf1/events.out.tfevents.0 --to parquet",
    ],
)
def test_an_input_is_never_overwritten(run, line):
    os.symlink("graph.pb", "soft.json")
    os.link("graph.pb", "hard.json")
    before = Path(line.split()[1]).read_bytes()
    assert "is also an input" in run(f"convert {line}").err
    assert Path(line.split()[1]).read_bytes() == before


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("graph.pb out", "--to"),
        ("graph.pb out.jsonl", "holds one message"),
        ("examples.tfrecord out.json", "holds records"),
        ("examples.tfrecord out.parquet --compression gzip", "compressed"),
        ("examples.tfrecord out.jsonl.zlib", "compressed"),
        ("graph.pb out.pb --shards 2", "no records to split"),
        ("graph.pb examples.tfrecord out.tfrecord", "cannot be joined"),
        ("examples.tfrecord logs/tf1/* out.tfrecord", "holds tensorflow.Event"),
        ("logs out.jsonl", ".parquet"),
        ("graph.pb out.tfrecord --from parquet", "graph.pb"),
    ],
)
def test_an_impossible_conversion_writes_nothing(run, line, reason):
    before = set(os.listdir())
    status, _, err = run(f"convert {line}")
    assert (status, set(os.listdir())) == (2, before)
    assert reason in err


@pytest.mark.parametrize("output", ["a.parquet", "a.jsonl", "a.tfrecord --discard-unknown"])
def test_feature_lists_that_come_late_are_not_taken_for_unknown_fields(run, output):
    last = SequenceExample.from_text(STEPS)
    records.write("late.tfrecord", [last.clear_feature_lists()] * 40 + [last])
    result = run(f"convert late.tfrecord {output}")
    assert result.status == 2
    assert "record 40 has feature lists; add --type SequenceExample" in result.err
    assert run(f"convert late.tfrecord {output} --type SequenceExample").status == 0
