"""`detect` and `check`: a type needs evidence, and a sound file is never called damaged."""

import bz2
import gzip
import io
import lzma
import random
import shutil
import tarfile
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import tfproto
from support.random_messages import fill
from support.real_files import CORPUS, FIXTURES, real_files
from support.reference import google_class
from tfproto import Detection, Message, records, tensors
from tfproto._io.evidence import MESSAGES, RECORDS
from tfproto.messages import Event, Example, GraphDef, SavedModel, SequenceExample, TensorProto
from tfproto.messages.serving import PredictionLog

REAL = real_files("binary", "text", "tfrecord", "tfrecord-gzip")
# The MANIFEST gives the type that these are often taken for.
TRUE_TYPES = {"notexample_elwc_ranking.tfrecord": "tensorflow.serving.ExampleListWithContext"}
# These hold too little to show their type, or are of a type that is not tried.
NO_EVIDENCE = ("enqueue_request.pb", "records_raw_rust.tfrecord")
EXAMPLE = Example(features={"feature": {"x": {"float_list": {"value": [0.5]}}}})
BUNDLED = tfproto.Schema.from_descriptor_set(
    (Path(tfproto.__file__).parent / "messages/descriptors.binpb").read_bytes()
)


def verdict(name, content=None, **options):
    if content is not None:
        Path(name).write_bytes(content)
    (found,) = tfproto.check(name, **options)
    return found


def type_name(name):
    found = tfproto.detect(name).type
    return found and found.DESCRIPTOR.full_name


def test_what_the_fixtures_are():
    assert tfproto.detect(FIXTURES / "graph.pb") == ("message", "binary", None, GraphDef)
    assert tfproto.detect(FIXTURES / "saved_model").type is SavedModel
    assert tfproto.detect(FIXTURES / "logs") == ("logs", "tfrecord", None, Event)
    for name, compression in [
        ("a.jsonl.gz", "gzip"),
        ("a.parquet", None),
        ("a.tfrecord.zlib", "zlib"),
    ]:
        tfproto.convert(FIXTURES / "examples.tfrecord", name)
        Path(name).rename("neutral")
        assert tfproto.detect("neutral") == ("records", name.split(".")[1], compression, Example)
    tfproto.convert(FIXTURES / "graph.pb", "neutral", to="text", compression="gzip")
    assert tfproto.detect("neutral") == ("message", "text", "gzip", GraphDef)
    Path("neutral").write_text("Dear diary")
    assert tfproto.detect("neutral") == Detection(None, None, None, None)


@pytest.mark.parametrize("file", REAL, ids=str)
@pytest.mark.parametrize("name", ["neutral", "neutral.pb", "neutral.txt"])
def test_real_files_under_neutral_names(file, name):
    shutil.copy(file.path, name)
    if file.path.name in NO_EVIDENCE:
        assert type_name(name) is None
        assert verdict(name).status == ("ok" if file.kind == "tfrecord" else "unknown")
    else:
        assert type_name(name) == TRUE_TYPES.get(file.path.name, file.type_name)
        assert verdict(name).status == "ok"


def other_files():
    """Every file at hand that holds neither records nor a whole message of a usual type."""
    known = {file.path for file in REAL}
    folders = [FIXTURES.parent.parent / "docs", FIXTURES.parent / "formats", FIXTURES]
    found = (
        path
        for folder in [*folders, *([CORPUS.parent] if CORPUS else [])]
        for path in folder.rglob("*")
    )
    usual = ("saved_model.pb", "fingerprint.pb", "two_devices.pb")
    return [
        path
        for path in found
        if path.is_file()
        and path not in known
        and path.name not in usual
        and "tfevents" not in path.name
        and path.suffix != ".tfrecord"
        and not path.name.startswith("refused_xspace")
    ]


@pytest.mark.parametrize("name", ["neutral", "neutral.pb", "neutral.pbtxt", "neutral.json"])
def test_any_other_file_is_unknown(name):
    for path in other_files():
        assert (verdict(name, path.read_bytes()).status, type_name(name)) == ("unknown", None), path


def parts_of_real_messages():
    """A few real messages of each type that the real files hold at any depth."""
    found, pending = (
        {},
        [
            tfproto.load(file.path, BUNDLED[file.type_name], format=file.kind)
            for file in real_files("binary", "text")
        ],
    )
    for file in real_files("tfrecord"):
        if file.type_name != "-" and file.path.name not in TRUE_TYPES:
            pending += list(records.read(file.path, BUNDLED[file.type_name]))[:20]
    while pending:
        message = pending.pop()
        found.setdefault(type(message), set()).add(message)
        for field, value in message.list_fields():
            values = value.values() if field.is_map else value if field.is_repeated else [value]
            pending += [child for child in list(values)[:6] if isinstance(child, Message)]
    rng = random.Random(0)
    by_bytes = (sorted(messages, key=bytes) for messages in found.values())
    return [one for messages in by_bytes for one in rng.sample(messages, min(len(messages), 8))]


def random_messages():
    rng = random.Random(0)
    for name, type in BUNDLED.items():
        if issubclass(type, Message) and name.startswith(("tensorflow.", "xla.")):
            for _ in range(2):
                yield type.parse_from(fill(rng, google_class(name)()).SerializePartialToString())


@pytest.mark.parametrize("messages", [parts_of_real_messages, random_messages])
def test_a_message_of_another_type_is_unknown(messages):
    tried, count = {one.full_name for one in MESSAGES}, 0
    for message in messages():
        if (name := message.DESCRIPTOR.full_name) in tried:
            continue
        count += 1
        for content in (message.to_bytes(partial=True), str(message).encode()):
            assert verdict("neutral", content).status == "unknown", (name, content[:200])
    assert count > 100


@pytest.mark.parametrize("messages", [parts_of_real_messages, random_messages])
def test_records_of_another_type_are_bytes(messages):
    tried = {one.full_name for one in RECORDS}
    for message in messages():
        if (name := message.DESCRIPTOR.full_name) not in tried:
            stream = io.BytesIO()
            records.write(stream, [message.to_bytes(partial=True)] * 2)
            found = verdict("neutral", stream.getvalue())
            assert (found.status, found.summary) == ("ok", "2 records of bytes"), (name, message)


def warm_up_requests():
    spec = {"name": "model", "signature_name": "serving_default"}
    input = {"example_list": {"examples": [EXAMPLE]}}
    for kind in ("classify_log", "regress_log"):
        yield PredictionLog(**{kind: {"request": {"model_spec": spec, "input": input}}})
        yield PredictionLog(**{kind: {"request": {"input": input}}})
    for size in range(1, 17):
        inputs = {"x": tensors.from_numpy(np.ones(size, np.uint8))}
        yield PredictionLog(predict_log={"request": {"model_spec": spec, "inputs": inputs}})


@pytest.mark.parametrize("name", ["tf_serving_warmup_requests", "neutral"])
def test_warm_up_requests_are_prediction_logs(name):
    for log in warm_up_requests():
        records.write(name, [log] * 3)
        assert tfproto.detect(name).type is PredictionLog
        assert verdict("one", log.to_bytes()).status == "unknown"


def test_the_other_types_of_record():
    steps = {"feature_list": {"a": {"feature": [EXAMPLE.features.feature["x"]]}}}
    for item in (SequenceExample(feature_lists=steps), tensors.from_numpy([1.5, 2]), EXAMPLE):
        records.write("neutral", [item])
        assert tfproto.detect("neutral").type is type(item)
    records.write("0.snapshot", [TensorProto(dtype="DT_FLOAT")])
    assert tfproto.detect("0.snapshot").type is TensorProto


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("input_0.pb", bytes.fromhex("080110014a040000803f")),
        ("label_map.pbtxt", b'item { id: 1 name: "cat" }'),
        ("graph.pbtxt", b'input_stream: "in"\nnode {\n  calculator: "Flow"\n}\n'),
        ("graph.pb", b"\nsome notes on the graph\n"),
        ("graph.json", b'{"nodes": [], "links": []}'),
        ("notes.record", b"a text with a misleading name"),
        ("rows.jsonl", b'{"label": 1}\n{"label": 2}\n'),
        ("empty", b""),
    ],
)
def test_no_type_is_blamed_without_evidence(name, content):
    found = verdict(name, content)
    assert (found.status, found.error.kind) == ("unknown", "unknown_type")
    assert "tensorflow." not in str(found.error)
    with pytest.raises(tfproto.DecodeError):
        tfproto.load(name)


def test_a_field_of_a_newer_schema_in_text_is_no_damage():
    found = verdict("saved.pbtxt", b'node {\n  name: "a"\n  op: "A"\n  novelty: 1\n}\n')
    assert (found.status, found.error.line) == ("unknown", 4)


def tar(data):
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w") as archive:
        member = tarfile.TarInfo("a")
        member.size = len(data)
        archive.addfile(member, io.BytesIO(data))
    return stream.getvalue()


@pytest.mark.parametrize("name", ["neutral", "x.tfrecord", "saved_model.pb"])
@pytest.mark.parametrize(
    ("format", "words", "pack"),
    [
        ("bzip2", "bzip2", bz2.compress),
        ("xz", "xz", lzma.compress),
        ("array_record", "ArrayRecord", lambda _: bytes.fromhex("83af70d10d884a3f") + bytes(56)),
        ("tar", "tar archive", tar),
        ("tar", "tar archive", lambda data: gzip.compress(tar(data))),
        (
            "checkpoint",
            "index",
            lambda _: (FIXTURES / "saved_model/variables/variables.index").read_bytes(),
        ),
    ],
)
def test_other_formats_are_named(name, format, words, pack):
    found = verdict(name, pack((FIXTURES / "examples.tfrecord").read_bytes()))
    assert (found.status, tfproto.detect(name)[:2]) == ("unknown", ("other", format))
    assert words in str(found.error)
    for read in (tfproto.load, records.count):
        with pytest.raises(tfproto.DecodeError, match=words) as caught:
            read(name)
        assert caught.value.kind == "other_format"


@pytest.mark.parametrize("content", [b"", gzip.compress(b"")])
@pytest.mark.parametrize("name", ["part-r-00003", "train-00001-of-00002", "a.tfrecord"])
def test_an_empty_shard_has_no_records(name, content):
    assert verdict(name, content).summary == "0 records of bytes"


def test_text_may_hold_any_byte_in_a_string():
    Path("x.config").write_bytes(b'node { name: "\x02" }')
    assert tfproto.load("x.config", GraphDef).node[0].name == "\x02"


@pytest.mark.parametrize("format", ["binary", "text", "json"])
@pytest.mark.parametrize("name", ["graph.pb", "kernels.pb", "saved_model", "run_metadata.pb"])
def test_a_cut_file_of_a_usual_type_is_bad(name, format):
    tfproto.convert(FIXTURES / name, "whole", to=format)
    data = Path("whole").read_bytes()
    for share in (0.51, 0.77, 0.99):
        assert verdict("neutral", data[: int(len(data) * share)]).status == "bad"


def test_a_sound_file_is_not_bad_for_a_wrong_type():
    found = verdict(FIXTURES / "saved_model", type=GraphDef)
    assert (found.status, found.error.found.type) == ("unknown", SavedModel)


@pytest.mark.parametrize(
    ("file", "type"),
    [
        ("examples.tfrecord", GraphDef),
        ("examples.tfrecord", Event),
        ("logs/tf1/events.out.tfevents.0", Example),
    ],
)
def test_records_are_not_ok_as_a_type_that_they_plainly_lack(file, type):
    found = verdict(FIXTURES / file, type=type)
    assert (found.status, found.error.kind) == ("unknown", "wrong_type")


def test_a_header_among_records_of_a_guessed_type_is_no_damage():
    records.write("neutral", [b"written by job 7", *[EXAMPLE] * 9])
    assert verdict("neutral").status == "unknown"


def test_a_folder_is_checked_with_its_models_and_records():
    shutil.copytree(FIXTURES / "saved_model", "all/serve/1")
    Path("all/serve/1/variables/variables.index").unlink()
    assert [found.status for found in tfproto.check("all")] == ["bad"]
    shutil.copytree(FIXTURES / "logs/tf1", "all/logs")
    Path("all/train.tfrecord").write_bytes((FIXTURES / "examples.tfrecord").read_bytes()[:-1])
    Path("all/logs/notes").write_text("of no format")
    assert [found.status for found in tfproto.check("all")] == ["ok", "bad", "bad"]


def test_a_large_unknown_file_is_not_read_whole():
    with open("weights", "wb") as file:
        file.truncate(1 << 30)
    tracemalloc.start()
    status, peak = verdict("weights").status, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (status, peak < 20 << 20) == ("unknown", True)
