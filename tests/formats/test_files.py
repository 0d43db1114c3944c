import gzip
import os
import re
import stat
import threading

import pytest

import tfproto
from support.real_files import CORPUS, FIXTURES, real_files
from tfproto import records
from tfproto.messages import CostGraphDef, GraphDef, KernelDef, KernelList, NodeDef, SavedModel
from tfproto.messages.google.protobuf import Any

GRAPH = GraphDef(node=[NodeDef(name="café", op="Add", input=["a"], device="/cpu:0")])
TYPED_FILES = [
    file
    for file in real_files("binary", "text")
    if file.type_name != "tensorflow.eager.EnqueueRequest" and "text_named_pb" not in file.path.name
]
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")


def refusal(path, *args):
    with pytest.raises(tfproto.DecodeError) as caught:
        tfproto.load(path, *args)
    assert path.name in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize("suffix", [".pb", ".pbtxt", ".json", ".PBTXT"])
def test_round_trip(tmp_path, suffix):
    path = tmp_path / f"graph{suffix}"
    tfproto.save(path, GRAPH)
    assert tfproto.load(path, GraphDef) == tfproto.load(str(path)) == GRAPH
    assert tfproto.load(path.rename(tmp_path / "no_suffix"), GraphDef) == GRAPH
    tfproto.save(path, GraphDef())
    assert tfproto.load(path, GraphDef) == GraphDef()


@pytest.mark.parametrize("file", TYPED_FILES, ids=str)
def test_real_files_are_recognised(file, tmp_path):
    message = tfproto.load(file.path, tfproto.message_type(file.type_name))
    assert tfproto.load(file.path) == message
    (tmp_path / "nameless").write_bytes(file.path.read_bytes())
    if "2015" not in file.path.name:  # Nodes with only names and inputs fit a cost graph too.
        assert tfproto.load(tmp_path / "nameless") == message


@pytest.mark.parametrize("file", TYPED_FILES, ids=str)
def test_the_wrong_type_is_refused_and_the_right_one_named(file):
    for name in {other.type_name for other in TYPED_FILES} - {file.type_name}:
        if file.kind == "binary" or name == "tensorflow.KernelList":
            assert f"seems to be a {file.type_name}" in refusal(
                file.path, tfproto.message_type(name)
            )


def test_saved_model_folder(tmp_path):
    model = tfproto.load(FIXTURES / "saved_model")
    assert model == SavedModel.parse_from((FIXTURES / "saved_model/saved_model.pb").read_bytes())
    with pytest.raises(FileNotFoundError, match=r"saved_model\.pb"):
        tfproto.load(tmp_path)
    (tmp_path / "saved_model.pbtxt").touch()
    tfproto.save(tmp_path, model)
    assert tfproto.load(tmp_path, SavedModel) == model


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("suffix", [".pbtxt", ".json", ""])
def test_text_as_editors_save_it(tmp_path, encoding, line_end, suffix):
    text = GRAPH.to_json().replace("\\u00e9", "é") if suffix == ".json" else f"# é\n{GRAPH}"
    path = tmp_path / f"saved{suffix}"
    path.write_bytes(text.replace("\n", line_end).encode(encoding))
    assert tfproto.load(path, GraphDef) == GRAPH


@pytest.mark.parametrize("type_", [GraphDef, None])
@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.pb", GRAPH.to_text().encode(), "GraphDef in text format"),
        ("a.pb", GRAPH.to_text().encode(), "; rename it or pass format='text'"),
        ("a.pb", GRAPH.to_json().encode(), "in JSON"),
        ("a.pbtxt", GRAPH.to_bytes(), "in binary"),
        ("a.pb", b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "Git LFS"),
        ("a.pb", gzip.compress(GRAPH.to_bytes(), mtime=0)[:-9], "gzip data is cut short"),
        ("a.pb", b"\n\n<!DOCTYPE html>", "web page"),
        ("a.json", b'{"format": "graph-model", "modelTopology": {}}', "TensorFlow.js"),
        ("a.pbtxt", GRAPH.to_text().encode("latin-1"), "not UTF-8 (at line 2"),
        ("a.pbtxt", b'node {\n  op: "a"\n  devise: "b"\n}', '"devise" (at line 3'),
        ("a.pbtxt", "node {}".encode("utf-16")[:-1], "16"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_says_what_a_file_seems_to_be(tmp_path, type_, name, content, expected):
    (tmp_path / name).write_bytes(content)
    assert expected in refusal(tmp_path / name, type_)


@pytest.mark.parametrize("compression", [None, "gzip", "zlib"])
def test_a_record_file_is_named(tmp_path, compression):
    records.write(tmp_path / "a.pb", [GRAPH.to_bytes()], compression=compression)
    assert "records.read" in refusal(tmp_path / "a.pb", GraphDef)


@pytest.mark.skipif(CORPUS is None, reason="needs the corpus")
def test_misnamed_and_damaged_real_files():
    misnamed = CORPUS / "metagraph_text_named_pb_tf1.pb"
    assert "MetaGraphDef in text format" in refusal(misnamed)
    assert len(tfproto.load(misnamed, format="text").graph_def.node) == 35
    assert "saved as text" in refusal(CORPUS / "refused_xspace_mangled_as_text_xprof.xplane.pb")


@posix_only
def test_a_file_over_the_limit_is_refused_unread(tmp_path):
    with open(tmp_path / "a.pb", "wb") as sparse:
        sparse.truncate(2**36)
    assert "limit of 2 GiB" in refusal(tmp_path / "a.pb")


def test_an_unclear_type_is_not_guessed(tmp_path):
    path = tmp_path / "a.pbtxt"
    path.write_text('node { name: "a" }')
    assert "a tensorflow.CostGraphDef or a tensorflow.GraphDef" in refusal(path)
    assert isinstance(tfproto.load(path.rename(tmp_path / "cost_graph.pbtxt")), CostGraphDef)
    for name in ["graph.pb", "a.pb", "a.pbtxt"]:
        (tmp_path / name).touch()
        assert "empty" in refusal(tmp_path / name)


def test_unknown_fields_and_joined_messages_are_no_sign_of_the_wrong_type(tmp_path):
    newer = GRAPH.to_bytes() + bytes.fromhex("f80101") * 50
    joined = GRAPH.with_version(1).to_bytes() * 2
    for data in [newer, joined]:
        (tmp_path / "a.pb").write_bytes(data)
        assert tfproto.load(tmp_path / "a.pb", GraphDef).to_bytes() == data


@pytest.mark.parametrize("name", ["a.pbtxt", "a.json"])
def test_save_refuses_to_lose_unknown_fields(tmp_path, name):
    (tmp_path / name).write_text("old")
    message = KernelList(kernel=[KernelDef(), KernelDef.parse_from(b"\x78\x01")])
    with pytest.raises(tfproto.EncodeError, match=re.escape("kernel[1].#15") + ".*discard_unknown"):
        tfproto.save(tmp_path / name, message)
    assert (tmp_path / name).read_text() == "old"


def test_save_does_not_lose_unknown_fields_inside_an_any(tmp_path):
    message = Any(type_url="a/tensorflow.KernelDef", value=b"\x78\x01")
    tfproto.save(tmp_path / "a.pbtxt", message)
    assert tfproto.load(tmp_path / "a.pbtxt", Any) == message
    with pytest.raises(tfproto.EncodeError, match="#15 in an Any"):
        tfproto.save(tmp_path / "a.json", message)


def test_bad_arguments_are_named(tmp_path):
    with pytest.raises(ValueError, match="pass format="):
        tfproto.save(tmp_path / "a.yaml", GRAPH)
    with pytest.raises(ValueError, match="format must be"):
        tfproto.save(tmp_path / "a.pb", GRAPH, format="yaml")
    with pytest.raises(TypeError, match="path and then a message"):
        tfproto.save(GRAPH, tmp_path / "a.pb")
    with pytest.raises(TypeError, match="message class"):
        tfproto.load(tmp_path / "a.pb", "GraphDef")
    with pytest.raises(FileNotFoundError, match=r"a\.pb"):
        tfproto.save(tmp_path / "missing/a.pb", GRAPH)


def test_a_failed_write_leaves_the_old_file_and_no_other(tmp_path, monkeypatch):
    def disk_full(_):
        raise OSError("disk full")

    (tmp_path / "a.pb").write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(OSError, match="disk full"):
        tfproto.save(tmp_path / "a.pb", GRAPH)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"a.pb": b"old"}


@posix_only
def test_save_keeps_permissions_and_links(tmp_path):
    target, link, plain = tmp_path / "target.pb", tmp_path / "link.pb", tmp_path / "plain"
    tfproto.save(target, GraphDef())
    plain.touch()
    assert target.stat().st_mode == plain.stat().st_mode
    target.chmod(0o662)
    link.symlink_to(target)
    tfproto.save(link, GRAPH)
    assert link.is_symlink()
    assert (target.read_bytes(), stat.S_IMODE(target.stat().st_mode)) == (bytes(GRAPH), 0o662)


@posix_only
def test_a_pipe_is_written_and_read_directly(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe.pb")
    threading.Thread(target=tfproto.save, args=(pipe, GRAPH), daemon=True).start()
    assert tfproto.load(pipe, GraphDef) == GRAPH
    assert pipe.is_fifo()


def test_binary_that_starts_like_a_comment_is_not_empty(tmp_path):
    node = NodeDef(name="n" * ord("#"))
    tfproto.save(tmp_path / "node.bin", node, format="binary")
    assert tfproto.load(tmp_path / "node.bin", NodeDef) == node
    (tmp_path / "node.txt").write_text("\n# nothing yet\n")
    assert tfproto.load(tmp_path / "node.txt", NodeDef) == NodeDef()


@pytest.mark.parametrize(("format", "other"), [("binary", "text"), ("text", "binary")])
def test_a_models_folder_keeps_one_format(tmp_path, format, other):
    model = SavedModel(meta_graphs=[{"graph_def": GRAPH}])
    tfproto.save(tmp_path, model, format=format)
    with pytest.raises(ValueError, match="cannot hold"):
        tfproto.save(tmp_path, SavedModel(), format=other)
    assert tfproto.load(tmp_path) == model


def test_load_merges_and_ignores_on_request(tmp_path):
    (path := tmp_path / "pipeline.config").write_text('op: "A" op: "B" novelty: 1')
    assert tfproto.load(path, KernelDef, merge=True, ignore_unknown=True) == KernelDef(op="B")
    for options in ({"merge": True}, {"ignore_unknown": True}):
        with pytest.raises(tfproto.DecodeError):
            tfproto.load(path, KernelDef, **options)
        with pytest.raises(TypeError, match="need a type"):
            tfproto.load(path, **options)
    (path := tmp_path / "a.json").write_text('{"op": "A", "novelty": 1}')
    assert tfproto.load(path, KernelDef, ignore_unknown=True) == KernelDef(op="A")
