import math
import pickle
import random
import re
import subprocess
import sys

import pytest
from google.protobuf import descriptor_pb2, text_format

import tfproto
from support import reference
from support.random_messages import mutate
from tfproto import Schema
from tfproto.messages import NodeDef


def descriptor_set(text):
    return text_format.Parse(text, descriptor_pb2.FileDescriptorSet()).SerializeToString()


def compile_sources(folder, **sources):
    for name, source in sources.items():
        (folder / f"{name}.proto").write_text(source, "utf-8", newline="")
    return Schema.compile(folder / f"{next(iter(sources))}.proto")


def test_proto2_defaults_required_fields_and_closed_enums(schema):
    order = schema["legacy.Order"]
    blank = order()
    assert (blank.note, blank.ratio, blank.tag) == ("néant", -math.inf, b"\x01\xff")
    assert blank.color is schema["legacy.Color"].RED
    assert not blank.has_note()
    assert list(blank.find_initialization_errors()) == ["id"]
    assert order(id=0).is_initialized()
    unnamed = order.parse_from(bytes.fromhex("2003" + "2a020102"))
    assert not unnamed.has_color()
    assert unnamed.to_text() == "palette: RED\npalette: GREEN\n# 4: 3\n"


def test_groups_and_extensions_are_encoded_as_in_google(schema, google_type):
    text = 'id: 1 steps: [-1, 2] Line { count: 7 } [legacy.courier]: "x" [legacy.stops]: [1, 2]'
    theirs = text_format.Parse(text, google_type("legacy.Order")())
    ours = schema["legacy.Order"].from_text(text)
    assert type(theirs).FromString(ours.to_bytes()) == theirs
    assert ours == type(ours).parse_from(theirs.SerializeToString())
    assert ours.line[0].count == 7


def test_imported_tensorflow_types_are_the_bundled_classes(schema):
    assert schema["tensorflow.NodeDef"] is NodeDef
    assert schema["frames.Frame"](node=NodeDef(op="Add")).node.op == "Add"
    assert Schema.from_descriptor_set(reference.DESCRIPTOR_SET)["tensorflow.NodeDef"] is NodeDef


def test_a_changed_tensorflow_file_and_its_importers_get_classes_of_their_own():
    files = descriptor_pb2.FileDescriptorSet(file=reference.FILES)
    (node_def,) = (file for file in files.file if file.name.endswith("/node_def.proto"))
    node_def.message_type[0].field.add(name="mine", number=99, type=8, label=1)
    schema = Schema.from_descriptor_set(files.SerializeToString())
    assert schema["tensorflow.GraphDef"].from_text("node { mine: true }").node[0].mine
    assert schema["tensorflow.AttrValue"] is tfproto.messages.AttrValue


def test_a_schema_is_a_mapping_of_its_types(schema):
    assert {"legacy.Order.Line", "legacy.Color", "tensorflow.NodeDef"} <= set(schema)
    assert "legacy.Order.ByFlagEntry" not in list(schema)
    assert len(dict(schema)) == len(schema)
    assert "Order" not in schema


def test_schemas_are_interned_by_content(schema):
    files = descriptor_pb2.FileDescriptorSet.FromString(schema.descriptor_set).file
    own = [file for file in reversed(files) if "/" not in file.name]
    own[0].options.java_package = "ignored"
    again = Schema.from_descriptor_set(
        descriptor_pb2.FileDescriptorSet(file=own).SerializeToString()
    )
    assert again == schema == pickle.loads(pickle.dumps(schema))
    assert again["frames.Frame"] is schema["frames.Frame"]


def test_messages_pickle_across_processes(schema):
    frame = schema["frames.Frame"](name="a", node=NodeDef(op="Add"))
    script = (
        "import pickle, sys;"
        "pickle.dump(pickle.load(sys.stdin.buffer).with_rank(3), sys.stdout.buffer)"
    )
    answer = subprocess.check_output([sys.executable, "-c", script], input=pickle.dumps(frame))
    assert pickle.loads(answer) == frame.with_rank(3)


def test_sources_as_people_write_them(tmp_path):
    schema = compile_sources(
        tmp_path,
        a="""\ufeffsyntax = "proto3"; // café\r
            import "b.proto"; import "google/protobuf/descriptor.proto";\r
            extend google.protobuf.FieldOptions { D rule = 5000; }\r
            message A { repeated int32 n = 1 [packed = false, (rule) = { x: 1 }]; D d = 2; }\r
            service S { rpc Call(A) returns (A); }""",
        b='syntax = "proto3"; import public "c.proto";',
        c='syntax = "proto3"; import public "d.proto";',
        d='syntax = "proto3"; message D { int32 x = 1; }',
    )
    assert schema["A"](n=[1, 2], d=schema["D"](x=3)).to_bytes().hex() == "0801080212020803"


def test_a_file_is_found_by_path_or_below_an_include_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ["one", "two"]:
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "a.proto").write_text(f"package {folder}; message A {{}}")
    assert Schema.compile("two/a.proto", "two") == Schema.compile(["a.proto"], include=["two"])
    with pytest.raises(tfproto.SchemaError, match="is hidden by"):
        Schema.compile("two/a.proto", ["one", "two"])
    with pytest.raises(FileNotFoundError, match=r"b\.proto"):
        Schema.compile("b.proto")


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ('edition = "2023"; message A {}', "a.proto uses editions"),
        ('syntax = "proto3";\nmessage A { int32 = 1; }', "a.proto:2:19: "),
        ('syntax = "proto3";\nmessage A { B b = 1; }', "a.proto:2:13: name 'B' is not defined"),
        ('import "b.proto";', "a.proto imports b.proto, which was not found"),
        ('import "../a.proto";', "a.proto:1:8: an import's path"),
        ('import public "a.proto";', "cycle: a.proto -> a.proto"),
        ("message A {" * 10_000, "recursion limit"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_source_is_refused(tmp_path, source, reason):
    with pytest.raises(tfproto.SchemaError, match=re.escape(reason)):
        compile_sources(tmp_path, a=source)


def test_a_deeply_nested_option_is_harmless(tmp_path):
    option = f"option (deep) = {'{ a ' * 50_000}{{}}{'}' * 50_000};"
    assert list(compile_sources(tmp_path, a=f"message A {{ {option} }}")) == ["A"]


FIELD = "field { name: 'f' number: 1 type: TYPE_INT32 %s }"
EXTENSION = "extension { name: '%s' number: 1 type: TYPE_INT32 extendee: '.M' }"


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("syntax: 'editions' edition: EDITION_2023", "uses editions"),
        ("message_type { name: 'a\\033b' }", r"a\u{1b}b: the name is no identifier"),
        (f"package: '{'a.' * 9999}a'", "too long"),
        (f"message_type {{ name: 'M' {FIELD % 'oneof_index: 4'} }}", "oneof index"),
        (f"message_type {{ name: 'M' {FIELD % ''} options {{ map_entry: true }} }}", "map entry"),
        (
            "message_type { name: 'M' oneof_decl { name: 'o' }"
            + FIELD % "label: LABEL_REPEATED oneof_index: 0"
            + "}",
            "cannot be repeated",
        ),
        (
            "message_type { name: 'M' extension_range { start: 1 end: 9 } }"
            + EXTENSION % "a"
            + EXTENSION % "b",
            "another extension has its number",
        ),
        ("} file { name: 'a' package: 'other'", "two different files"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_descriptors_are_refused(body, reason):
    with pytest.raises(tfproto.SchemaError, match=re.escape(reason)):
        Schema.from_descriptor_set(descriptor_set(f"file {{ name: 'a' {body} }}"))


@pytest.mark.parametrize("data", [b"", b"\xff", b'syntax = "proto3";'])
def test_other_bytes_are_no_descriptor_set(data):
    with pytest.raises(tfproto.SchemaError, match="not a descriptor set"):
        Schema.from_descriptor_set(data)


def test_imports_cannot_take_endless_time_or_stack():
    def chain(length, reach):
        files = descriptor_pb2.FileDescriptorSet()
        for at in range(length):
            imports = [str(other) for other in range(at + 1, min(at + 1 + reach, length))]
            files.file.add(name=str(at), dependency=imports, public_dependency=range(len(imports)))
        return files.SerializeToString()

    assert len(Schema.from_descriptor_set(chain(60, reach=60))) == 0
    with pytest.raises(tfproto.SchemaError, match="chain of imports"):
        Schema.from_descriptor_set(chain(5000, reach=1))


def test_a_damaged_descriptor_set_is_refused_or_usable(schema):
    files = descriptor_pb2.FileDescriptorSet.FromString(schema.descriptor_set).file
    data = descriptor_pb2.FileDescriptorSet(file=[f for f in files if f.package == "legacy"])
    order = 'id: 1 palette: RED Line {} by_flag {} children { value {id:1} } [legacy.courier]: "x"'
    rng, sample, usable = random.Random(8), bytes(schema["legacy.Order"].from_text(order)), 0
    for _ in range(3000):
        try:
            types = Schema.from_descriptor_set(mutate(rng, data.SerializeToString()))
            message = types.get("legacy.Order", NodeDef).parse_from(sample)
        except tfproto.Error:
            continue
        assert type(message).from_text(str(message)) == message.discard_unknown_fields()
        usable += 1
    assert usable > 20


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (b"message A { optional int32 a_b = 1; optional int32 aB = 2; }", "a_b and aB have"),
        (b"message A {}\n// caf\xe9\n", "a.proto:2: this line is not UTF-8"),
        (b'import "b.proto";', "b.proto, which was not found in .* include"),
    ],
)
def test_an_error_in_source_names_its_cause(tmp_path, source, cause):
    (tmp_path / "a.proto").write_bytes(source)
    with pytest.raises(tfproto.SchemaError, match=cause):
        Schema.compile(tmp_path / "a.proto")
