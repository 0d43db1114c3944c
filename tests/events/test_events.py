"""Event logs. The fixtures' values are those that the scripts in tools/ gave to the writers."""

import io
import os
import shutil

import numpy as np
import pyarrow as pa
import pytest

from support.real_files import FIXTURES
from tfproto import CorruptRecordError, DecodeError, events, records, tensors
from tfproto.messages import Event, Summary, SummaryMetadata, TensorProto

LOGS = FIXTURES / "logs"
NAME = "events.out.tfevents.0"
SCALAR = SummaryMetadata(plugin_data=SummaryMetadata.PluginData(plugin_name="scalars"))


def points(logs, **options):
    table = pa.table(events.scalars(logs, **options)).select(["run", "tag", "step", "value"])
    return [tuple(row.values()) for row in table.to_pylist()]


def event(step, **value):
    return Event(wall_time=1.5, step=step, summary=Summary(value=[Summary.Value(**value)]))


def log(*items):
    stream = io.BytesIO()
    records.write(stream, items)
    return stream.getvalue()


def test_every_writer_and_form_is_in_one_table():
    expected = []
    for step in range(10):
        values = {"loss": 2.0**-step, "new_style": step + 0.5, "double": step + 0.1}
        expected += [("pytorch", tag, step, value) for tag, value in values.items()]
    for step in range(5):
        expected += [("tf1", "loss", step, 5 - step), ("tf1", "rate", step, 0.5**step)]
    for step in range(20):
        values = {"loss": 1 / (step + 1), "accuracy": step / 20}
        expected += [("tf2/train", tag, step, float(np.float32(v))) for tag, v in values.items()]
    assert points(LOGS) == expected


def test_the_columns():
    table = pa.table(events.scalars(io.BytesIO(log(event(-3, tag="a", simple_value=0)))))
    assert table.to_pylist() == [{"run": ".", "tag": "a", "step": -3, "wall_time": 1.5, "value": 0}]
    assert pa.table(events.scalars([])).schema == table.schema


def test_tags_pick_series():
    assert points(LOGS, tags=["rate", "none"]) == [p for p in points(LOGS) if p[1] == "rate"]
    assert points(LOGS, tags=[]) == []
    with pytest.raises(TypeError, match="list of names"):
        events.scalars(LOGS, tags="loss")


def test_series_have_every_kind_and_the_last_value():
    assert events.series(LOGS / "tf2") == [
        ("train", "accuracy", "scalars", 20, 19, np.float32(0.95)),
        ("train", "loss", "scalars", 20, 19, np.float32(0.05)),
        ("train", "note", "text", 1, 19, None),
        ("train", "weights", "histograms", 1, 19, None),
    ]


def test_runs_are_named_by_folder(monkeypatch):
    monkeypatch.chdir(FIXTURES)
    assert list(events.runs("logs/")) == ["pytorch", "tf1", "tf2/train"]
    assert list(events.runs("logs/tf1")) == ["."]
    assert list(events.runs(f"logs/tf1/{NAME}")) == ["logs/tf1"]
    assert list(events.runs("logs/tf*")) == ["logs/tf1", "logs/tf2/train"]
    assert events.runs(["logs/tf1", "logs/tf1/*"]) == {"logs/tf1": [f"logs/tf1/{NAME}"]}


def test_a_folder_as_users_have_it(tmp_path):
    run = tmp_path / "lr=[0.1]" / os.fsdecode(b"\xff")
    shutil.copytree(LOGS / "tf1", run)
    (run / f"._{NAME}").write_bytes(b"a resource fork, of no use")
    (run / "checkpoint").write_text("not a log")
    (run / "events.out.tfevents.1").touch()
    (run / "loop").symlink_to(tmp_path)
    assert points(tmp_path) == [(r"lr=[0.1]/\xff", *point[1:]) for point in points(LOGS / "tf1")]


def test_each_link_to_a_run_is_a_run(tmp_path):
    shutil.copytree(LOGS / "tf1", tmp_path / "logs/own")
    for name, run in [("best", LOGS / "tf1"), ("last", LOGS / "tf1"), ("latest", "own")]:
        (tmp_path / "logs" / name).symlink_to(run)
    assert list(events.runs(tmp_path / "logs")) == ["best", "last", "latest", "own"]


def test_a_folder_without_logs_is_an_error(tmp_path):
    for path in (tmp_path, tmp_path / "missing"):
        with pytest.raises(FileNotFoundError, match="tfevents"):
            events.scalars(path)


def test_every_point_is_kept_even_after_a_restart():
    steps = [*range(12_000), *range(5)]
    data = log(*(event(step, tag="a", simple_value=step) for step in steps))
    assert [point[2] for point in points(io.BytesIO(data))] == steps


def test_a_log_that_is_being_written_gives_its_whole_records():
    first, second = (log(event(step, tag="a", simple_value=1)) for step in (1, 2))
    for cut in range(len(second)):
        found = points([io.BytesIO(first + second[:cut]), io.BytesIO(second)])
        assert [point[2] for point in found] == [1, 2]


def test_any_flipped_bit_raises():
    data = log(*(event(step, tag="a", simple_value=1) for step in (1, 2)))
    for at in range(len(data)):
        with pytest.raises(CorruptRecordError):
            events.scalars(io.BytesIO(data[:at] + bytes([data[at] ^ 4]) + data[at + 1 :]))


def test_other_records_are_refused():
    with pytest.raises(DecodeError, match=r"examples\.tfrecord.*no event log"):
        events.scalars(FIXTURES / "examples.tfrecord")
    with pytest.raises(DecodeError, match="record 1"):
        events.scalars(io.BytesIO(log(Event(), b"\x2a\x05")))


@pytest.mark.parametrize("dtype", ["DT_HALF", "DT_BFLOAT16", "DT_DOUBLE", "DT_INT8", "DT_INT64"])
def test_a_scalar_of_another_dtype(dtype):
    tensor = tensors.from_numpy([-3], TensorProto(dtype=dtype).dtype)
    data = log(event(0, node_name="a", tensor=tensor, metadata=SCALAR))
    assert points(io.BytesIO(data)) == [(".", "a", 0, -3)]


def test_a_tensor_is_a_scalar_only_if_its_plugin_says_so():
    assert points(io.BytesIO(log(event(0, tag="a", tensor=tensors.from_numpy(1.0))))) == []


def test_a_scalar_that_is_not_one_number_is_named():
    huge = TensorProto.from_text("dtype: DT_FLOAT tensor_shape { dim { size: 1000000000000 } }")
    data = log(event(0, tag="a", tensor=huge, metadata=SCALAR), event(1, tag="b", simple_value=2))
    with pytest.raises(DecodeError, match='the scalar "a": it is not one real number'):
        events.scalars(io.BytesIO(data))
    assert points(io.BytesIO(data), tags=["b"]) == [(".", "b", 1, 2)]


def test_joined_events_merge_as_messages_do():
    joined = b"".join(event(n, tag=str(n), simple_value=n).to_bytes() for n in (1, 2))
    assert points(io.BytesIO(log(joined))) == [(".", "1", 2, 1), (".", "2", 2, 2)]


def test_the_file_that_windows_leaves_beside_a_download_is_skipped(tmp_path):
    shutil.copytree(LOGS, tmp_path, dirs_exist_ok=True)
    (tmp_path / "tf1" / f"{NAME}:Zone.Identifier").write_bytes(b"[ZoneTransfer]\r\nZoneId=3\r\n")
    assert points(tmp_path) == points(LOGS)
