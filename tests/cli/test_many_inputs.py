"""Globs, URLs, several inputs and `--skip-damaged`."""

import os
from pathlib import Path

import pytest

from support.web import serving
from tfproto import records


@pytest.fixture
def shards(run):
    os.mkdir("d")
    assert run("convert examples.tfrecord d/part.tfrecord --shards 3") == (0, "", "")


@pytest.mark.parametrize("inputs", ["d", "d/*", "d/part.tfrecord@3", "d/*0-of-* d/*[12]-of-*"])
def test_shards_are_one_input(run, shards, inputs):
    assert run(f"show {inputs}") == run("show examples.tfrecord")
    assert "and 2 more: 10 records of tensorflow.Example" in run(f"info {inputs}").out
    assert run(f"check {inputs}").out.count("ok: d/part") == 3
    assert run(f"convert {inputs} all.jsonl") == run("diff all.jsonl d") == (0, "", "")


def test_several_messages_are_shown_in_turn(run):
    out = run("info graph.pb cost_*.pb logs").out
    assert out.index("graph.pb: ") < out.index("cost_graph.pb: ") < out.index("logs: 3 event logs")
    assert run("show graph.pb model_proto.pb").out.startswith("# graph.pb\nnode {")


def test_sizes_shuffles_and_limits(run):
    line = "convert examples.tfrecord out --to tfrecord --shuffle --seed 3 -n 6 --shard-size 0.2kB"
    assert run(line) == (0, "", "")
    found, given = list(records.read("out-*")), list(records.read("examples.tfrecord"))
    assert found != given[:6]
    assert len(set(found) & set(given)) == 6
    assert {path.stat().st_size <= 200 for path in Path().glob("out-*")} == {True}


def test_urls(run, shards):
    with serving(os.getcwd()) as server:
        assert run(f"diff {server.url}/d/part.tfrecord@3 examples.tfrecord") == (0, "", "")
        assert run(f"check {server.url}/saved_model/ {server.url}/graph.pb").status == 0
        options = '--storage-option headers={"A":"b"} --storage-option encoded=false'
        assert run(f"show {server.url}/graph.pb {options}") == run("show graph.pb")


@pytest.mark.parametrize("at", [0, 5, 100])
def test_damage_is_skipped_on_request_and_reported(run, at):
    data = bytearray(Path("examples.tfrecord").read_bytes())
    data[at : at + 3] = b"???"
    Path("bad.tfrecord").write_bytes(data + b"junk")
    assert run("convert bad.tfrecord good.tfrecord").status == 2
    for line in ["convert bad.tfrecord good.parquet", "show bad.tfrecord", "info bad.tfrecord"]:
        status, _, err = run(f"{line} --skip-damaged")
        assert (status, err.count("skipped: "), "2 faults" in err) == (0, 2, True)
    assert "9 records" in run("info good.parquet").out
    status, out, _ = run("check bad.tfrecord --skip-damaged")
    assert (status, out) == (
        1,
        "bad: 'bad.tfrecord': 2 faults, beside 9 records of tensorflow.Example\n",
    )


@pytest.mark.parametrize("pattern", ["d/*", "d/*[01]-of-*", "x*.tfrecord"])
def test_the_last_of_a_shells_matches_is_not_taken_for_the_output(run, shards, pattern):
    for name in "abc":
        records.write(f"x{name}.tfrecord", records.read("examples.tfrecord"))
    files = sorted(Path().glob(pattern))
    before = files[-1].read_bytes()
    assert "name the output last" in run(f"convert {' '.join(map(str, files))}").err
    assert files[-1].read_bytes() == before
