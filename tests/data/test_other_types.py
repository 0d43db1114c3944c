"""Readers of columns refuse records of another type, and take those of a newer schema."""

import pyarrow as pa
import pytest

import tfproto
from support.real_files import FIXTURES
from tfproto import DecodeError, examples, records
from tfproto.messages import CostGraphDef, Event, Example, GraphDef, SequenceExample, TensorProto

LOG = FIXTURES / "logs/tf1/events.out.tfevents.0"
EXAMPLES = FIXTURES / "examples.tfrecord"
SPEC = {"a": examples.FixedLenFeature([], "int64", -1), "b": examples.VarLenFeature("bytes")}
# Fields 100 and 101, which no type here has.
NEWER = b"\xa0\x06\x01\xaa\x06\x03new"

READERS = {
    "read": lambda path: list(examples.read(path, SPEC)),
    "read by one": lambda path: list(examples.read(path, SPEC, batch_size=1)),
    "read_sequence": lambda path: list(examples.read_sequence(path, SPEC)),
    "parse": lambda path: examples.parse(list(records.read(path)), SPEC),
    "parse_sequence": lambda path: examples.parse_sequence(list(records.read(path)), SPEC),
    "to_arrow": lambda path: examples.to_arrow(path, SPEC),
    "read_arrow": lambda path: list(examples.read_arrow(path, SPEC)),
    "no spec": examples.to_arrow,
    "survey": examples.survey,
}


@pytest.mark.parametrize("read", READERS.values(), ids=READERS)
def test_no_reader_takes_other_records_for_examples(read, tmp_path):
    own, log = Example().to_bytes(), list(records.read(LOG))
    for items in (log, [own, *log], [NEWER] * 3):
        records.write(tmp_path / "data", items)
        with pytest.raises(DecodeError, match="another type"):
            read(tmp_path / "data")


@pytest.mark.parametrize(
    ("type", "path", "fields"),
    [
        (Example, LOG, None),
        (SequenceExample, LOG, ["feature_lists"]),
        (GraphDef, LOG, None),
        (CostGraphDef.Node, LOG, ["is_final"]),
        (Event, EXAMPLES, None),
        (Event, EXAMPLES, ["step"]),
        (TensorProto, EXAMPLES, None),
    ],
)
def test_a_table_of_messages_refuses_another_type(type, path, fields):
    with pytest.raises(DecodeError, match=r"record 0 .* another type"):
        tfproto.to_arrow(type, path, fields=fields)
    with pytest.raises(DecodeError, match="another type"):
        list(records.read_arrow(path, type, fields=fields))


def test_records_of_a_newer_schema_still_read():
    example = Example.from_text(
        'features { feature { key: "a" value { int64_list { value: 7 } } } }'
    )
    items = [NEWER, example.to_bytes() + NEWER, b""]
    assert examples.parse(items, SPEC)["a"].tolist() == [-1, 7, -1]
    table = pa.table(tfproto.to_arrow(Event, [NEWER, Event(step=3).to_bytes() + NEWER]))
    assert table["step"].to_pylist() == [0, 3]


def test_one_field_that_changed_its_type_is_only_unknown():
    step_as_text = Event(wall_time=1.5, file_version="2").to_bytes() + b"\x12\x01a"
    assert pa.table(tfproto.to_arrow(Event, [step_as_text]))["wall_time"].to_pylist() == [1.5]


def test_numbers_may_be_packed_or_not():
    for fields in (None, ["dtype"]):
        assert (
            len(tfproto.to_arrow(TensorProto, [b"\x38\x01", b"\x3a\x01\x01"], fields=fields)) == 2
        )


def test_a_sequence_example_without_a_context_reads_as_an_example():
    record = SequenceExample.from_text('feature_lists { feature_list { key: "f" value {} } }')
    assert examples.parse([record.to_bytes()], SPEC)["a"].tolist() == [-1]
