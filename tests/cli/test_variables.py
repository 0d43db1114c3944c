"""`check` and `diff` on a SavedModel's variables and assets. TensorFlow wrote the fixtures."""

import contextlib
import random
import shutil
import struct
import tracemalloc
from pathlib import Path

import pyarrow as pa
import pytest

import tfproto
from support.real_files import CORPUS
from support.records import checksum, varint
from tfproto import DecodeError, _variables
from tfproto._io.paths import Locator
from tfproto._native.data import table_entries
from tfproto.messages import BundleEntryProto, BundleHeaderProto, SavedModel

WITH_VARIABLES = ["saved_model", "models/objects", "models/whole", "models/thirds"]
INDEX, DATA = "variables/variables.index", "variables/variables.data-00000-of-00001"
WEIGHT = "weight/.ATTRIBUTES/VARIABLE_VALUE"
PUBLIC = sorted((CORPUS.parent / "checkpoints").rglob("*.index")) if CORPUS else []


def beside_the_message(old, new):
    return _variables.differences(*map(Locator().locate, (old, new)))


def block(entries):
    rows = (b"\0" + varint(len(key)) + varint(len(value)) + key + value for key, value in entries)
    return b"".join(rows) + struct.pack("<II", 0, 1)


def table(blocks, compression=0):
    """A LevelDB table of data blocks that are already encoded."""
    file = bytearray()

    def put(content, compression=0):
        handle, stored = varint(len(file)) + varint(len(content)), content + bytes([compression])
        file.extend(stored + checksum(stored))
        return handle

    handles = [(at.to_bytes(4), put(content, compression)) for at, content in enumerate(blocks)]
    footer = put(block([])) + put(block(handles))
    return bytes(file) + footer.ljust(40, b"\0") + struct.pack("<Q", 0xDB4775248B80FB57)


@contextlib.contextmanager
def editing(model):
    """The index as a dict, which is then written back with right checksums."""
    entries = dict(table_entries(Path(model, INDEX).read_bytes()))
    yield entries
    Path(model, INDEX).write_bytes(table([block(sorted(entries.items()))]))


def change_entry(model, key, **fields):
    with editing(model) as entries:
        old = BundleEntryProto.parse_from(entries[key.encode()])
        entries[key.encode()] = bytes(BundleEntryProto(**old.to_dict() | fields))


def store(model, key, data):
    """Gives a tensor of numbers other bytes, at the end of the first data file."""
    (path,) = Path(model, "variables").glob("*.data-00000-*")
    offset = path.stat().st_size
    path.write_bytes(path.read_bytes() + data)
    change_entry(model, key, offset=offset, crc32c=int.from_bytes(checksum(data), "little"))


def verify(folder):
    _variables.verify(Locator().locate(folder), SavedModel())


def flips(path):
    """Leaves the file with each of its bytes damaged in turn."""
    sound = path.read_bytes()
    for at in range(len(sound)):
        path.write_bytes(sound[:at] + bytes([sound[at] ^ 1 << at % 8]) + sound[at + 1 :])
        yield at
    path.write_bytes(sound)


@pytest.fixture
def iterator():
    """A folder whose variables hold a variant."""
    shutil.copytree("models/iterator", "iterator/variables")
    return "iterator"


@pytest.mark.parametrize("model", [*WITH_VARIABLES, "models/none", "models/no_objects"])
@pytest.mark.parametrize("piece", [1, 7, _variables.PIECE])
def test_a_sound_model_is_ok_and_equals_its_copy(run, monkeypatch, model, piece):
    monkeypatch.setattr(_variables, "PIECE", piece)
    shutil.copytree(model, "copy")
    assert run(f"check {model}") == (0, f"ok: {model}/saved_model.pb: tensorflow.SavedModel\n", "")
    assert run(f"diff {model} copy") == (0, "", "")


@pytest.mark.parametrize("model", [*WITH_VARIABLES, "iterator"])
def test_any_changed_byte_of_data_names_its_tensor_and_file(iterator, model):
    verify(model)
    for path in Path(model, "variables").glob("*.data-*"):
        for _ in flips(path):
            with pytest.raises(DecodeError, match=rf"{path.name}': tensor '\w") as caught:
                verify(model)
            assert Path(caught.value.file) == path


def test_any_changed_byte_of_an_index_is_found():
    path, unseen = Path("models/thirds", INDEX), []
    for at in flips(path):
        with contextlib.suppress(DecodeError):
            verify("models/thirds")
            unseen.append(at - path.stat().st_size)
    # No checksum covers the zeros that pad the footer, and nothing reads them.
    assert {path.read_bytes()[at] for at in unseen} == {0}
    assert set(unseen) <= set(range(-44, -8))


@pytest.mark.parametrize("model", WITH_VARIABLES)
@pytest.mark.parametrize("harm", [Path.unlink, lambda p: p.write_bytes(p.read_bytes()[:-1])])
def test_a_missing_or_short_file_is_bad(run, model, harm):
    for path in list(Path(model, "variables").iterdir()):
        sound = path.read_bytes()
        harm(path)
        status, out, _ = run(f"check {model}")
        assert (status, out[:5]) == (1, "bad: ")
        assert path.name in out
        path.write_bytes(sound)


@pytest.mark.parametrize("model", [*WITH_VARIABLES, "models/none", "models/no_objects"])
def test_missing_variables_are_bad_only_for_a_model_that_has_some(run, model):
    shutil.rmtree(f"{model}/variables", ignore_errors=True)
    assert run(f"check {model}").status == (model in WITH_VARIABLES)
    assert run(f"check {model}/saved_model.pb").status == 0


def test_a_frozen_model_needs_no_variables(run):
    model = tfproto.load("models/whole")
    kept = [node for node in model.meta_graphs[0].graph_def.node if node.op == "Placeholder"]
    tfproto.save("models/none", model.update(lambda m: m.meta_graphs[0].graph_def.node.set(kept)))
    assert run("check models/none").status == 0


@pytest.mark.parametrize(("model", "key"), [("models/objects", WEIGHT), ("models/thirds", "table")])
def test_an_index_that_lacks_a_variable_is_bad(run, model, key):
    with editing(model) as entries:
        del entries[key.encode()]
    assert f"tensor {key!r}: missing" in run(f"check {model}").out


def test_a_missing_slice_is_bad(run):
    with editing("models/thirds") as entries:
        del entries[max(key for key in entries if key.startswith(b"\0"))]
    assert "tensor 'table': one of its slices has no entry" in run("check models/thirds").out


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"size": 4}, "4 bytes do not fit"),
        ({"shape": {"dim": [{"size": 3}]}}, "8 bytes do not fit"),
        ({"shape": {"dim": [{"size": -2}]}}, "shape is not valid"),
        ({"shape": {"dim": [{"size": 1 << 62}] * 2}}, "shape is not valid"),
        ({"shard_id": 1}, "none of the data files"),
        ({"offset": -1}, "none of the data files"),
        ({"offset": (1 << 63) - 1}, "the file has only"),
    ],
)
def test_an_entry_that_cannot_be_right_is_bad(run, fields, reason):
    change_entry("models/objects", WEIGHT, **fields)
    status, out, _ = run("check models/objects")
    assert status == 1
    assert WEIGHT in out
    assert reason in out


def test_an_index_of_several_snappy_blocks_is_read():
    entries = table_entries(Path("models/objects", INDEX).read_bytes())
    blocks = [pa.compress(block([entry]), "snappy", asbytes=True) for entry in entries]
    assert table_entries(table(blocks, 1)) == entries


@pytest.mark.parametrize(
    ("file", "reason"),
    [
        (b"", "not a checkpoint's index"),
        (table([varint(2**32 - 1)], 1), "not valid Snappy"),
        (table([block([])], 2), "unknown compression"),
        (table([b"\xff" * 4]), "too short"),
        (table([block([(b"b", b"")]), block([(b"a", b"")])]), "out of order"),
        (
            table(
                [b"".join(varint(at) + b"\1\0a" for at in range(2000)) + struct.pack("<II", 0, 1)]
            ),
            "far larger",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_malformed_table_is_refused(file, reason):
    with pytest.raises(DecodeError, match=reason):
        table_entries(file)


@pytest.mark.parametrize("model", ["models/objects", "models/thirds", "iterator"])
def test_damage_behind_right_checksums_raises_only_decode_errors(iterator, model):
    rng, refused = random.Random(0), 0
    sound = block(table_entries(Path(model, INDEX).read_bytes()))
    for _ in range(400):
        content = bytearray(sound)
        for _ in range(rng.randint(1, 3)):
            content[rng.randrange(len(content))] = rng.choice([0, 1, 255, rng.randrange(256)])
        Path(model, INDEX).write_bytes(table([bytes(content)]))
        try:
            verify(model)
            assert list(beside_the_message(model, model)) == []
        except DecodeError:
            refused += 1
    assert refused > 200


def test_a_large_tensor_is_read_in_pieces():
    size = 64 << 20
    entry = BundleEntryProto(dtype="DT_UINT8", shape={"dim": [{"size": size}]}, size=size)
    entries = [(b"", bytes(BundleHeaderProto(num_shards=1))), (b"large", bytes(entry))]
    Path("saved_model", INDEX).write_bytes(table([block(entries)]))
    with open(Path("saved_model", DATA), "wb") as file:
        file.truncate(size)
    tracemalloc.start()
    try:
        with pytest.raises(DecodeError, match="does not match its checksum"):
            verify("saved_model")
        assert tracemalloc.get_traced_memory()[1] < size / 8
    finally:
        tracemalloc.stop()


def test_diff_names_a_changed_weight(run):
    shutil.copytree("models/objects", "new")
    store("new", WEIGHT, struct.pack("<2f", 1.5, 2.5))
    assert run("diff models/objects new") == (0, "", "")
    store("new", WEIGHT, struct.pack("<2f", 1.5, 3.5))
    line = f"~ variable 'weight' (key {WEIGHT!r}): changed\n"
    assert run("diff models/objects new") == (1, line, "")
    assert run("diff -q models/objects new").status == 1
    assert run("diff models/objects/saved_model.pb new") == (0, "", "")


@pytest.mark.parametrize("fields", [{"dtype": "DT_INT32"}, {"shape": {"dim": [{"size": 1}]}}])
def test_the_same_bytes_in_another_dtype_or_shape_differ(run, fields):
    shutil.copytree("models/whole", "new")
    change_entry("new", "scale", **fields)
    assert run("diff models/whole new") == (1, "~ variable 'scale': changed\n", "")


def test_slices_of_rows_equal_the_whole_tensor():
    assert list(beside_the_message("models/whole", "models/thirds")) == []
    store("models/whole", "table", bytes(800))
    found = beside_the_message("models/whole", "models/thirds")
    assert list(found) == [("changed", "variable 'table'", None, None, "changed")]


def test_diff_names_added_and_removed_variables(run):
    assert run("diff models/none models/whole").out.endswith("+ variable 'table': added\n")
    found = beside_the_message("models/objects", "models/no_objects")
    names = ["empty", "narrow", "text", "weight", "assets/words.txt"]
    assert [(item.path.split("'")[1], item.kind) for item in found] == [
        (n, "removed") for n in names
    ]


def test_diff_names_assets(run):
    shutil.copytree("models/objects", "new")
    Path("new/assets/words.txt").write_text("cat\ncow\n")
    Path("new/assets.extra/inner").mkdir(parents=True)
    Path("new/assets.extra/inner/empty").touch()
    lines = "+ asset 'assets.extra/inner/empty': added\n~ asset 'assets/words.txt': changed\n"
    assert run("diff models/objects new") == (1, lines, "")


def test_diff_does_not_trust_the_index_of_damaged_data(run):
    shutil.copytree("saved_model", "new")
    next(flips(Path("new", DATA)))
    status, _, err = run("diff saved_model new")
    assert status == 2
    assert "does not match its checksum" in err


@pytest.mark.parametrize("index", PUBLIC, ids=lambda path: str(path.relative_to(CORPUS.parent)))
def test_public_checkpoints(run, index):
    files = list(index.parent.glob(f"{index.stem}.*"))
    Path("public/variables").mkdir(parents=True)
    for file in files:
        shutil.copyfile(file, f"public/variables/variables{file.suffix}")
    if files == [index]:
        with pytest.raises(DecodeError, match="the file is missing"):
            verify("public")
        return
    verify("public")
    assert list(beside_the_message("public", "public")) == []
    if (index.parent.parent / "saved_model.pb").exists():
        assert run(f"check {index.parent.parent}").status == 0
