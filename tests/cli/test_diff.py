"""`diff`."""

import random
from pathlib import Path

import numpy as np
import pytest

import tfproto
from tfproto import records, tensors
from tfproto.messages import AttrValue, GraphDef, KernelDef, NodeDef, TensorProto


def lines_of(old, new):
    return list(map(str, tfproto.diff(old, new)))


@pytest.mark.parametrize(
    ("type", "old", "new", "lines"),
    [
        (KernelDef, 'op: "A"', 'op: "B" priority: 1', ['~ op: "A" -> "B"', "~ priority: 0 -> 1"]),
        (AttrValue, "i: 0", "type: DT_BOOL", ["- i: 0", "+ type: DT_BOOL"]),
        (AttrValue, "f: 0.1", "f: 0.2", ["~ f: 0.1 -> 0.2"]),
        (AttrValue, "f: 0", "f: -0.0", ["~ f: 0.0 -> -0.0"]),
        (AttrValue, "list { f: nan i: 1 }", "list { f: nan }", ["~ list.i: [1] -> []"]),
        (
            NodeDef,
            'input: ["a", "b", "c"]',
            'input: ["c", "a", "b"]',
            ['+ input[0]: "c"', '- input[2]: "c"'],
        ),
        (NodeDef, 'attr { key: "a" value { i: 1 } }', "", ['- attr["a"]: { i: 1 }']),
        (
            GraphDef,
            'node { name: "a" } node { name: "b" op: "X" }',
            'node { name: "new" } node { name: "b" op: "Y" } node { name: "a" }',
            [
                '~ node["b"].op: "X" -> "Y"',
                '+ node["new"]: { name: "new" }',
                "~ node: the order differs",
            ],
        ),
        (
            TensorProto,
            f"int_val: {[0] * 20}",
            f"int_val: {[0] * 18 + [5, 6]}",
            ["~ int_val: 2 of 20 values changed, first at [18]: 0 -> 5"],
        ),
        (
            AttrValue,
            f's: "{"a" * 70_000}b"',
            f's: "{"a" * 70_000}"',
            ["~ s: 70,001 bytes -> 70,000 bytes, first at byte 70,000"],
        ),
    ],
    ids=lambda value: str(value)[:20],
)
def test_lines_name_paths(type, old, new, lines):
    assert lines_of(type.from_text(old), type.from_text(new)) == lines


def test_tensors_are_compared_by_value():
    old, new = (tensors.from_numpy(np.float32([[1, np.nan], [x, 4]])) for x in (0.1, 3))
    assert lines_of(old, new) == [
        "~ tensor_content: 1 of 4 values changed, first at [1, 0]: 0.1 -> 3.0"
    ]


def test_unknown_fields_count():
    old, new = map(KernelDef.parse_from, [b"\x78\x01\x70\x01", b"\x78\x02"])
    assert [line[:5] for line in lines_of(old, new)] == ["- #14", "~ #15"]


def test_the_lines_for_a_list_turn_one_into_the_other():
    rng = random.Random(0)
    for _ in range(500):
        old, new = (rng.choices("abcde", k=rng.randrange(9)) for _ in range(2))
        edited, added = dict(enumerate(old)), []
        for line in lines_of(NodeDef(input=old), NodeDef(input=new)):
            at, value = int(line[len("+ input[")]), line[-2]
            if line[0] == "+":
                added.append((at, value))
            else:
                edited[at] = value if line[0] == "~" else None
        result = [value for value in edited.values() if value]
        for at, value in added:
            result.insert(at, value)
        assert result == new


def test_exit_codes_are_those_of_diff(run):
    graph = tfproto.load("graph.pb")
    tfproto.save("same.json", graph)
    tfproto.save("other.pb", graph.update(lambda g: g.node[0].device.set("gpu")))
    assert run("diff graph.pb same.json") == (0, "", "")
    assert run("diff graph.pb other.pb") == (1, '~ node["image"].device: "" -> "gpu"\n', "")
    assert run("diff -q graph.pb other.pb") == (1, "graph.pb and other.pb differ\n", "")
    assert run("diff graph.pb kernels.pb").status == 2
    assert run("diff graph.pb missing").status == 2


def test_records_are_compared_in_order(run):
    items = list(records.read("examples.tfrecord"))
    records.write("other", [items[0].replace(b"row 0", b"row X"), *items[1:-1]])
    status, out, _ = run("diff examples.tfrecord other")
    changed, removed = out.splitlines()
    assert status == 1
    assert changed == (
        """~ record[0].features.feature["name"].bytes_list.value[0]: b'row 0' -> b'row X'"""
    )
    assert removed.startswith("- record[9]: { features {")
    Path("empty.tfrecord").touch()
    assert run("diff empty.tfrecord other").out.count("+ record") == 9
