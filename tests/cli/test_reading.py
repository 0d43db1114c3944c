"""`show`, `info` and `check`, and how a file's type and format are found."""

import gzip
import json
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest

import tfproto
from support.real_files import real_files
from support.reference import google_class, to_google
from tfproto import records
from tfproto.messages import Example, GraphDef, KernelDef, SequenceExample

REAL = [
    file
    for file in real_files("binary", "text", "tfrecord", "tfrecord-gzip")
    if not re.match("enqueue|notexample|records_raw", file.path.name)
]
SCHEMA = """syntax = "proto3"; package my;
message Frame { string name = 1; int32 size = 2; }
message Twin { string name = 1; int32 size = 2; }
message Other { double x = 1; }
"""


def rows(out):
    return [line.split() for line in out.splitlines()]


@pytest.mark.parametrize("file", REAL, ids=str)
def test_real_files_are_recognised(run, file):
    name = shutil.copy(file.path, file.path.name + ".copy" * (file.kind == "text"))
    status, out, _ = run(f"check {name}")
    assert (status, out.split()[-1]) == (0, file.type_name)


def test_show_prints_what_reads_back(run):
    graph = tfproto.load("graph.pb")
    assert GraphDef.from_text(run("show graph.pb").out) == graph
    assert GraphDef.from_json(run("show graph.pb --json").out) == graph


def test_show_limits_records(run):
    first = list(records.read("examples.tfrecord", Example))[:2]
    lines = run("show examples.tfrecord --json --limit 2").out.splitlines()
    assert list(map(Example.from_json, lines)) == first
    assert run("show examples.tfrecord -n 1").out == f"# record 0\n{first[0]}"


def test_show_gives_the_records_before_a_fault(run):
    Path("cut").write_bytes(Path("examples.tfrecord").read_bytes()[:-1])
    status, out, err = run("show cut --json")
    assert (status, len(out.splitlines())) == (2, 9)
    assert "record 9" in err


def test_show_says_what_json_leaves_out(run):
    Path("k.pb").write_bytes(KernelDef(op="A").to_bytes() + b"\x78\x01")
    status, out, err = run("show k.pb --json --type KernelDef")
    assert (status, json.loads(out)) == (0, {"op": "A"})
    assert "#15" in err


def test_records_of_no_known_type_are_bytes(run):
    records.write("raw", [b"plain \x1b text"])
    assert run("show raw").out == "b'plain \\x1b text'\n"
    assert run("info raw").out == "raw: 1 record of bytes, 12 bytes\n"
    assert "--type" in run("convert raw raw.jsonl").err


def test_content_outranks_the_name(run):
    Path("text.pb").write_text(tfproto.load("graph.pb").to_text())
    Path("records.pb").write_bytes(gzip.compress(Path("examples.tfrecord").read_bytes()))
    shutil.copy("graph.pb", "binary.pbtxt")
    assert run("diff text.pb binary.pbtxt") == (0, "", "")
    assert run("diff records.pb examples.tfrecord") == (0, "", "")


def test_a_late_feature_list_is_not_overlooked(run):
    late = SequenceExample.from_text('feature_lists { feature_list { key: "a" value {} } }')
    records.write("late", [*list(records.read("examples.tfrecord")) * 10, late])
    assert "Feature lists" in run("info late").out
    assert "has feature lists" in run("convert late late.jsonl").err
    assert run("convert late late.jsonl --type SequenceExample").status == 0


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("show missing", "missing: No such file"),
        ("show graph.pb --type graphdef", "did you mean tensorflow.GraphDef"),
        ("show graph.pb --type Node", "CostGraphDef.Node, tensorflow.data.model.ModelProto.Node"),
        ("show graph.pb --type DataType", "no message type"),
        ("show saved_model --type GraphDef", "seems to be a tensorflow.SavedModel"),
        ("show graph.pb --from json", "--from binary"),
        ("show logs", "name one file"),
        ("info saved_model/variables/variables.index", "a checkpoint's index"),
        ("show graph.pb --schema graph.pb", "descriptor"),
    ],
)
def test_trouble_is_one_line_that_names_the_cause(run, line, reason):
    status, out, err = run(line)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert reason in err


def test_candidates_are_named(run):
    Path("vague").write_text('node { name: "a" }')
    status, out, _ = run("check vague")
    assert status == 2
    assert all(word in out for word in ("unknown:", "CostGraphDef", ".GraphDef", "--type"))


def test_a_schema_brings_its_own_types(run):
    Path("my.proto").write_text(SCHEMA)
    schema = tfproto.Schema.compile("my.proto")
    Path("my.binpb").write_bytes(schema.descriptor_set)
    tfproto.save("frame.pb", schema["my.Frame"](name="a", size=3))
    records.write("others", [schema["my.Other"](x=0.5)], framing="delimited")
    assert "any of my.Frame, my.Twin;" in run("show frame.pb --schema my.proto").err
    assert run("show frame.pb --schema my.binpb --type Frame").out == 'name: "a"\nsize: 3\n'
    assert run("show others --schema my.proto --from delimited --json").out == '{"x":0.5}\n'


def test_info_on_a_model_counts_inside_functions(run):
    graph = to_google(tfproto.load("saved_model")).meta_graphs[0].graph_def
    nodes = [*graph.node, *(node for f in graph.library.function for node in f.node_def)]
    out = run("info saved_model --top 0").out
    for op, count in Counter(node.op for node in nodes).items():
        assert [op, str(count)] in rows(out)
    assert ["input", "x", "float", "[?,", "2]", "serving_default_x:0"] in rows(out)
    assert "__saved_model_init_op" not in out


def test_info_ranks_constants_and_costs(run):
    assert rows(run("info graph.pb --top 1").out)[-1][1:6] == ["float", "[3,", "3,", "4,", "4]"]
    costs = google_class("tensorflow.CostGraphDef").FromString(Path("cost_graph.pb").read_bytes())
    costliest = max(costs.node, key=lambda node: node.compute_cost)
    assert rows(run("info cost_graph.pb --top 1").out)[-1][2] == costliest.name


def test_info_on_kernels_records_and_logs(run):
    gpu = [k.op for k in to_google(tfproto.load("kernels.pb")).kernel if k.device_type == "GPU"]
    assert ["GPU", str(len(gpu)), str(len(set(gpu)))] in rows(run("info kernels.pb").out)
    assert ["scores", "float32", "10", "0", "to", "3"] in rows(run("info examples.tfrecord").out)
    assert ["tf1", "rate", "scalars", "5", "4", "0.0625"] in rows(run("info logs").out)
    one_log = run("info logs/tf1/events.out.tfevents.0").out
    assert ["rate", "scalars", "5", "4", "0.0625"] in rows(one_log)
    assert ["nodes", "4", "items"] in rows(run("info model_proto.pb").out)


@pytest.mark.parametrize("name", ["examples.tfrecord", "graph.pb", "saved_model/saved_model.pb"])
@pytest.mark.parametrize("kept", [5, 20, -1])
def test_check_finds_a_cut_and_goes_on(run, name, kept):
    Path(name).write_bytes(Path(name).read_bytes()[:kept])
    status, out, _ = run(f"check {name} kernels.pb")
    assert (status, [row[0] for row in rows(out)]) == (1, ["bad:", "ok:"])


def test_check_lets_only_a_log_be_unfinished(run):
    log = Path("logs/tf1/events.out.tfevents.0")
    data = log.read_bytes()
    log.write_bytes(data[:-3])
    status, out, _ = run("check logs")
    assert status == 0
    assert "10 records of tensorflow.Event, and one that is not yet whole" in out
    log.write_bytes(data[:200] + b"?" + data[201:])
    assert run("check logs").status == 1


def test_check_names_the_node_of_a_bad_tensor(run):
    tensor = 'dtype: DT_FLOAT tensor_content: "abc"'
    Path("graph.pbtxt").write_text(
        f'node {{ name: "w" attr {{ key: "value" value {{ tensor {{ {tensor} }} }} }} }}'
    )
    status, out, _ = run("check graph.pbtxt")
    assert status == 1
    assert "node 'w': invalid tensor" in out


@pytest.mark.parametrize("at", [0, 5, 50])
def test_check_finds_an_invalid_example_wherever_it_is(run, at):
    items = list(records.read("examples.tfrecord"))[:10] * 6
    items[at] = items[at][:-3]
    records.write("bad.tfrecord", items)
    result = run("check bad.tfrecord")
    assert result.status == 1
    assert f"record {at} at byte" in result.out


def test_damage_to_the_first_record_of_a_shard_without_a_suffix_is_named(run):
    data = bytearray(Path("examples.tfrecord").read_bytes())
    data[20] ^= 1
    Path("train-00000-of-00001").write_bytes(data)
    out = run("check train-00000-of-00001").out
    assert out.endswith("record 0 at byte 0: the data does not match its checksum\n")
