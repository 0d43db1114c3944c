"""`on_damage`."""

import gzip
import io
import random
import zlib
from pathlib import Path

import pyarrow as pa
import pytest

import tfproto
from support.records import example, framed, header
from tfproto import CorruptRecordError, events, examples, records
from tfproto.messages import Event, Example

TEN = [f"record {number}".encode() * 5 for number in range(10)]
EACH = len(framed(TEN[:1]))
SPEC = {"n": examples.FixedLenFeature([], "int64")}


def salvage(data, **options):
    errors = []
    return list(records.read(io.BytesIO(data), on_damage=errors.append, **options)), errors


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 0x10]) + data[at + 1 :]


def spans(errors):
    return [(error.record, error.offset, error.skipped) for error in errors]


def test_any_flipped_byte_costs_one_record():
    data = framed(TEN)
    for at in range(len(data)):
        found, errors = salvage(flipped(data, at))
        hit = at // EACH
        assert found == TEN[:hit] + TEN[hit + 1 :]
        assert spans(errors) == [(hit, hit * EACH, EACH)]


@pytest.mark.parametrize(
    "junk",
    [
        b"\0",
        bytes(700_000),
        b"INFO: step 100\n",
        random.Random(0).randbytes(600_001),
        header(2**40),
    ],
    ids=len,
)
def test_junk_is_passed_over_wherever_it_is(junk):
    found, errors = salvage(junk + framed(TEN) + junk + framed(TEN) + junk)
    assert found == TEN * 2
    step = len(junk) + 10 * EACH
    assert spans(errors) == [(11 * n, step * n, len(junk)) for n in range(3)]


def test_a_writer_that_restarted_after_any_cut_loses_one_record():
    first = framed([bytes(range(200)) * 2])
    for cut in range(1, len(first)):
        found, errors = salvage(framed(TEN) + first[:cut] + framed(TEN))
        assert (found, spans(errors)) == (TEN * 2, [(10, 10 * EACH, cut)])
        assert errors[0].kind == "corrupt"


def test_records_inside_a_damaged_records_data_are_not_given():
    outer = framed([b"name" + framed([b"inner", b"also inner"])])
    for at in range(len(outer)):
        for after in (TEN, []):
            assert salvage(framed(TEN) + flipped(outer, at) + framed(after))[0] == TEN + after


def test_headers_that_all_claim_the_same_bytes_end():
    found, errors = salvage(header(1 << 20) * 400_000 + bytes(1 << 21) + framed(TEN))
    assert (found, len(errors)) == (TEN, 1)


def test_a_record_over_the_limit_is_skipped():
    found, errors = salvage(framed([b"a", framed([b"inner"]), b"b"]), max_record_size=9)
    assert (found, len(errors)) == ([b"a", b"b"], 1)


@pytest.mark.parametrize("compress", [gzip.compress, zlib.compress])
def test_the_streams_after_a_damaged_one_are_read(compress):
    packed = compress(framed(TEN))
    for at in range(2, len(packed)):
        for damaged in (packed[:at], flipped(packed, at)):
            found, errors = salvage(packed + damaged + compress(framed([b"last"])))
            assert (found[:10], found[-1]) == (TEN, b"last")
            assert set(found) <= {*TEN, b"last"}
            assert errors or found == [*TEN, *TEN, b"last"]


def test_delimited_records_end_at_damage_to_their_framing():
    found, errors = salvage(framed(TEN, "delimited") + b"\xff" * 20, framing="delimited")
    assert (found, [error.skipped for error in errors]) == (TEN, [20])


def test_shares_agree_on_the_records():
    Path("data").write_bytes(flipped(framed(TEN), EACH * 3 + 20))
    shares = [records.Share("data", index, 3) for index in range(3)]
    assert sorted(records.read(shares, on_damage=id)) == TEN[:3] + TEN[4:]


def test_a_function_that_raises_stops_the_read_after_the_sound_records():
    def refuse(error):
        raise error

    reader, found = records.read(io.BytesIO(framed(TEN) + b"junk" * 9), on_damage=refuse), []
    with pytest.raises(CorruptRecordError):
        found.extend(reader)
    assert found == TEN


def numbers(table, name="n"):
    return pa.table(table)[name].to_pylist()


def value(message):
    return message.features.feature["n"].int64_list.value[0]


READERS = {
    "messages": lambda **o: list(map(value, records.read("d-*", Example, **o))),
    "batches": lambda **o: [
        n for b in examples.read("d-*", SPEC, batch_size=3, **o) for n in b["n"]
    ],
    "no spec": lambda **o: [n for b in examples.read("d-*", threads=1, **o) for n in b["n"]],
    "sequences": lambda **o: [n for b in examples.read_sequence("d-*", **o) for n in b[0]["n"]],
    "table": lambda **o: numbers(examples.to_arrow("d-*", SPEC, **o)),
    "whole table": lambda **o: [n for (n,) in numbers(examples.to_arrow("d-*", **o))],
    "tables": lambda **o: [n for t in examples.read_arrow("d-*", SPEC, **o) for n in numbers(t)],
}


@pytest.fixture
def damaged_shards():
    """Record 5 has a flipped byte, record 7 is no Example, and record 19 is cut."""
    items = [example({"n": [number]}) for number in range(20)]
    items[7] = items[7][:-1]
    Path("d-0").write_bytes(flipped(framed(items[:10]), len(framed(items[:5])) + 14))
    Path("d-1").write_bytes(framed(items[10:])[:-1])
    return [number for number in range(20) if number not in (5, 7, 19)]


@pytest.mark.parametrize("name", READERS)
def test_every_reader_gives_the_same_and_reports_once(name, damaged_shards):
    errors = []
    assert READERS[name](on_damage=errors.append) == damaged_shards
    assert [(error.file, error.record, error.kind) for error in errors] == [
        ("d-0", 5, "corrupt"),
        ("d-0", 7, "invalid"),
        ("d-1", 9, "truncated"),
    ]


def test_counts_and_indices_leave_out_the_damage(damaged_shards):
    sound = list(records.read("d-*", on_damage=id))
    errors = []
    dataset = records.Dataset("d-*", on_damage=errors.append)
    assert (dataset[::-1], len(errors)) == (sound[::-1], 2)
    assert records.count("d-*", on_damage=id) == 18
    assert examples.survey("d-*", on_damage=id).records == 17
    assert len(tfproto.to_arrow(Example, "d-*", on_damage=id)) == 17
    chosen = records.read(dataset.select([6, 5, 0]), Example, on_damage=errors.append)
    assert (list(map(value, chosen)), errors[-1].record) == ([6, 0], 7)


def point(step):
    return Event(wall_time=1, step=step, summary={"value": [{"tag": "a", "simple_value": 1}]})


def test_a_log_that_goes_on_after_a_cut_is_damaged():
    stream = io.BytesIO()
    records.write(stream, [point(0), Event(graph_def=bytes(100_000))])
    stream.truncate(stream.seek(5000))
    records.write(stream, map(point, range(1, 1000)))
    Path("events.out.tfevents.0").write_bytes(stream.getvalue())
    with pytest.raises(CorruptRecordError, match="whole records follow"):
        events.scalars(".")
    assert tfproto.check(".")[0].status == "bad"
    errors = []
    assert numbers(events.scalars(".", on_damage=errors.append), "step") == list(range(1000))
    assert len(errors) == 1


def test_zeros_at_the_end_of_one_run_and_an_unfinished_log():
    data = framed([point(step).to_bytes() for step in range(3)])
    for run, content in [("a", data + bytes(4096)), ("b", data + data[:20])]:
        Path(run).mkdir()
        Path(run, "events.out.tfevents.0").write_bytes(content)
    errors = []
    assert [one.points for one in events.series(".", on_damage=errors.append)] == [3, 3]
    assert [error.skipped for error in errors] == [4096]


def test_records_of_another_type_are_no_damage():
    records.write("other", [b"\x18\x01\x20\x01\x28\x01"] * 3)
    spec = {"n": examples.FixedLenFeature([], "int64", 0)}
    with pytest.raises(tfproto.DecodeError, match="another type"):
        examples.to_arrow("other", spec, on_damage=id)


def test_a_wrong_byte_does_not_make_a_plain_file_pass_for_compressed():
    data = framed([b"x" * 120, *TEN])
    for at in range(12):
        for byte in set(range(256)) - {data[at]}:
            assert salvage(data[:at] + bytes([byte]) + data[at + 1 :])[0] == TEN


@pytest.mark.parametrize(("name", "format"), [("d.jsonl.gz", "jsonl"), ("d.gz", "delimited")])
def test_damaged_compression_is_raised_where_records_have_no_checksums(name, format):
    records.write("sound", [example({"n": [number]}) for number in range(300)])
    tfproto.convert("sound", name, to=format)
    data = Path(name).read_bytes()
    for at in range(40, len(data), 29):
        Path(name).write_bytes(flipped(data, at))
        with pytest.raises(tfproto.DecodeError):
            tfproto.convert(name, "out.tfrecord", Example, format=format, on_damage=id)


@pytest.mark.parametrize("first", [b"", b"x" * 5, bytes(300_000)], ids=len)
def test_the_lone_header_of_an_eight_byte_record_makes_no_record(first):
    found, errors = salvage(framed(TEN) + header(8) + framed([first, *TEN]))
    assert (found, spans(errors)) == ([*TEN, first, *TEN], [(10, 10 * EACH, 12)])


@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_records_that_look_like_lengths_are_all_given(compress):
    items = [(number % 50).to_bytes(8, "little") for number in range(30_000)]
    data = compress(framed(items))
    assert salvage(data) == (items, [])
    found, errors = salvage(data + b"junk at the end")
    assert (found, len(errors)) == (items, 1)
