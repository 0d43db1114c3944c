"""Which files a name stands for."""

import os
import tempfile
from pathlib import Path

import pytest

from support.forks import in_child, needs_fork
from tfproto import DecodeError, events, records


def make(*names):
    """Files that each hold one record, their own name."""
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        records.write(name, [name.encode()])


def read(paths):
    return [record.decode() for record in records.read(paths)]


def test_a_part_that_exists_is_taken_literally():
    make("run[1]/t-1", "run1/t-0", "run1/t-1", "run2/t-0")
    assert read("run[1]/t-*") == read("./run[1]/../run[1]/t-?") == ["run[1]/t-1"]
    assert read("run[2]/t-*") == ["run2/t-0"]
    for missing in ("run[1]/t-0", "run[1]/t-[0]"):
        with pytest.raises(FileNotFoundError):
            read(missing)


def test_a_literal_part_may_follow_a_pattern():
    make("a/lr=[1]/t", "a/lr=1/t", "b/lr=[1]/t")
    assert read("*/lr=[1]/t") == ["a/lr=[1]/t", "b/lr=[1]/t"]


@pytest.mark.parametrize(
    ("pattern", "ends"), [("[^0]", "12^"), ("[!0]", "12^"), ("[0^]", "0^"), ("[^]0-1]", "2^")]
)
def test_a_caret_negates_a_set_as_in_tensorflow(pattern, ends):
    make("train-0", "train-1", "train-2", "train-^")
    assert read(f"train-{pattern}") == [f"train-{end}" for end in ends]


@pytest.mark.parametrize("paths", ["d/**/*.tfrecord", "d/*/*.tfrecord", "d/**", "d/**/**/*", "d"])
def test_links_give_no_file_twice(paths):
    make("d/v3/a.tfrecord", "d/v3/b.tfrecord")
    os.symlink("v3", "d/latest")
    os.symlink("..", "d/v3/up")
    os.symlink("a.tfrecord", "d/v3/first.tfrecord")
    assert read(paths) == ["d/v3/a.tfrecord", "d/v3/b.tfrecord"]


def test_links_to_files_elsewhere_are_all_read():
    make("blobs/same", "other/x")
    os.mkdir("d")
    for name, target in [("0", "../blobs/same"), ("1", "../blobs/same"), ("more", "../other")]:
        os.symlink(target, f"d/{name}")
    assert read("d/**") == ["blobs/same", "blobs/same", "other/x"]
    os.symlink("gone", "d/2")
    with pytest.raises(FileNotFoundError):
        read("d/*")


@needs_fork
@pytest.mark.parametrize("reader", [read, events.runs])
@pytest.mark.parametrize("pattern", ["*/*tfevents*", "**/*tfevents*", "b/*", "*/a.tfevents", ""])
def test_a_folder_that_may_not_be_listed_is_an_error(pattern, reader):
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        make(f"{folder}/a/a.tfevents", f"{folder}/b/a.tfevents")
        os.chmod(f"{folder}/b", 0)

        def as_a_plain_user():
            if os.geteuid() == 0:
                os.setuid(65534)
            return reader(f"{folder}/{pattern}")

        assert type(in_child(as_a_plain_user)) is PermissionError


def test_paths_are_fixed_at_the_call():
    make("train-0", "train-1", "other/train-0", "other/train-1")
    Path("train-2").write_bytes(b"\0")
    readers = [records.read("train-*"), records.read(f"train-{n}" for n in range(3))]
    dataset = records.Dataset("train-[01]")
    os.chdir("other")
    assert list(dataset) == [b"train-0", b"train-1"]
    for reader in readers:
        assert [next(reader), next(reader)] == [b"train-0", b"train-1"]
        with pytest.raises(DecodeError) as caught:
            next(reader)
        assert caught.value.file == "train-2"


def test_a_folder_gives_its_record_files():
    make("d/b", "d/a", "d/day=1/part-0", "d/odd.json", "d/.hidden", "d/_temporary/0/part-1")
    for name in ["_SUCCESS", ".a.crc", "dataset_info.json", "README", "a.idx", "a:Zone.Identifier"]:
        Path("d", name).write_text("no records in here")
    assert read("d") == read(Path("d")) == ["d/a", "d/b", "d/day=1/part-0", "d/odd.json"]
    assert records.count("d/") == len(records.Dataset("d")) == 4


def test_a_folder_hides_no_damaged_shard():
    make("d/a")
    Path("d/b").write_text("this was a shard once")
    with pytest.raises(DecodeError, match="d/b"):
        read("d")
    os.mkdir("empty")
    with pytest.raises(FileNotFoundError, match="No record file"):
        read("empty")


def test_a_set_of_shards_must_be_whole():
    names = [f"d/train-{n:05}-of-00003" for n in range(3)]
    make(*names, "d/train-00000-of-00001.rec", "d/literal@2")
    assert read("d/train@3") == names
    assert read(["d/train@1.rec", "d/literal@2"]) == ["d/train-00000-of-00001.rec", "d/literal@2"]
    os.unlink(names[1])
    for name, missing in [("d/train@3", names[1]), ("d/train@9999999", "00000-of-9999999")]:
        with pytest.raises(FileNotFoundError, match=missing):
            records.read(name)


def test_a_file_url_is_a_path():
    make("a-0")
    assert read(f"file://{os.getcwd()}/a-*") == ["a-0"]


def test_a_name_alone_makes_no_sidecar():
    os.mkdir("d")
    for name in ("a.bin", "b.log"):
        records.write(f"d/{name}", [b"\x08\x01"], framing="delimited")
    Path("d/README").write_text("Two shards.\n")
    assert records.count("d", framing="delimited") == 2
    make("e/a")
    Path("e/_b.tfrecord").write_bytes(bytes(20))
    with pytest.raises(DecodeError, match="_b"):
        read("e")
