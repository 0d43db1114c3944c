import random

import pyarrow as pa
import pytest

import tfproto
from support.random_messages import fill, is_map, mutate
from support.real_files import FIXTURES
from support.reference import google_class, type_names
from tfproto import records
from tfproto.messages import CostGraphDef, GraphDef, KernelDef, KernelList, NodeDef

KERNELS = KernelList.parse_from((FIXTURES / "kernels.pb").read_bytes())


def table_of(*arguments, **options):
    table = pa.table(tfproto.to_arrow(*arguments, **options))
    table.validate(full=True)
    return table


def assert_element(found, field, value):
    if field.enum_type:
        named = field.enum_type.values_by_number.get(value)
        names = [v.name for v in field.enum_type.values if v.number == value]
        assert found == (names[0] if named else str(value))
    elif not field.message_type:
        assert repr(found) == repr(value)
    elif isinstance(found, bytes):
        parsed = tfproto.message_type(field.message_type.full_name).parse_from(found)
        assert parsed.discard_unknown_fields() == parsed.from_pb2(value)
    elif field.message_type.fields:
        assert_row(found, value)
    else:
        assert found is True


def assert_row(row, message):
    assert list(row) == [field.name for field in message.DESCRIPTOR.fields]
    for field in message.DESCRIPTOR.fields:
        found, value = row[field.name], getattr(message, field.name)
        if is_map(field):
            assert sorted(key for key, _ in found) == sorted(value)
            for key, element in found:
                assert_element(element, field.message_type.fields[1], value[key])
        elif field.is_repeated:
            for element, expected in zip(found, value, strict=True):
                assert_element(element, field, expected)
        elif field.has_presence and not message.HasField(field.name):
            assert found is None
        else:
            assert_element(found, field, value)


def test_every_bundled_type_matches_google():
    rng = random.Random(0)
    for name in type_names():
        google = google_class(name)
        encoded = [fill(rng, google(), 2).SerializePartialToString() for _ in range(3)]
        # Two joined are one message, in which the second's fields merge into the first's.
        encoded += [b"", encoded[0] + encoded[1]]
        table = table_of(tfproto.message_type(name), encoded)
        for row, data in zip(table.to_pylist(), encoded, strict=True):
            assert_row(row, google.FromString(data))


def test_recursive_field_is_bytes():
    nodes = GraphDef.parse_from((FIXTURES / "graph.pb").read_bytes()).node
    attr = table_of(NodeDef, nodes).schema.field("attr").type.item_type
    assert attr.field("func").type.field("attr").type.item_type == pa.large_binary()
    assert attr.field("type").type == pa.large_string()


def test_polars_and_duckdb():
    pl, duckdb = map(pytest.importorskip, ["polars", "duckdb"])
    kernels = tfproto.to_arrow(KernelDef, KERNELS.kernel)
    on_cpu = sum(kernel.device_type == "CPU" for kernel in KERNELS.kernel)
    assert len(kernels) == len(KERNELS.kernel)
    assert pl.DataFrame(kernels).filter(pl.col("device_type") == "CPU").height == on_cpu
    query = "select count(*) from kernels where device_type = 'CPU'"
    assert duckdb.sql(query).fetchall() == [(on_cpu,)]
    graph = GraphDef.parse_from((FIXTURES / "graph.pb").read_bytes())
    nodes = tfproto.to_arrow(NodeDef, graph.node)
    assert pl.DataFrame(nodes)["name"].to_list() == [node.name for node in graph.node]
    found = duckdb.from_arrow(nodes).select("len(map_keys(attr))").fetchall()
    assert found == [(len(node.attr),) for node in graph.node]


def test_fields_pick_and_order_columns():
    node = CostGraphDef.Node(
        name="n", id=3, input_info=[CostGraphDef.Node.InputInfo(preceding_node=1)]
    )
    table = table_of(CostGraphDef.Node, [node], fields=["id", "input_info.preceding_node", "name"])
    assert table.column_names == ["id", "input_info", "name"]
    assert table.to_pylist() == [{"id": 3, "input_info": [{"preceding_node": 1}], "name": "n"}]
    with pytest.raises(ValueError, match='no field "nmae"'):
        table_of(CostGraphDef.Node, [], fields=["nmae"])
    with pytest.raises(ValueError, match='no column "x" within'):
        table_of(CostGraphDef.Node, [], fields=["name.x"])
    with pytest.raises(TypeError, match="list of names"):
        table_of(CostGraphDef.Node, [], fields="name")


@pytest.mark.parametrize("threads", [1, 3])
def test_every_source_gives_one_table(tmp_path, threads):
    kernels = [*KERNELS.kernel[:50], KernelDef(op="x" * 200_000)] * 25
    records.write(tmp_path / "kernels", kernels, framing="delimited")
    options = {"framing": "delimited", "threads": threads}
    expected = table_of(KernelDef, kernels)
    assert expected["op"].to_pylist() == [kernel.op for kernel in kernels]
    assert table_of(KernelDef, map(bytes, kernels), threads=threads) == expected
    assert table_of(KernelDef, [tmp_path / "kernels"], **options) == expected
    tables = records.read_arrow(tmp_path / "kernels", KernelDef, batch_size=100, **options)
    assert pa.concat_tables(map(pa.table, tables)) == expected
    assert table_of(KernelDef, []).schema == expected.schema


def test_bad_input(tmp_path):
    with pytest.raises(tfproto.DecodeError, match=r"item 1: not a valid tensorflow\.KernelDef"):
        table_of(KernelDef, [b"", b"\x0a\x01\xff"], fields=["priority"])
    records.write(tmp_path / "data", [b"", b"\x0a"])
    with pytest.raises(tfproto.DecodeError, match=r'data", record 1 at byte 16'):
        table_of(KernelDef, tmp_path / "data")
    with pytest.raises(TypeError, match=r"item 0 is tensorflow\.NodeDef"):
        table_of(KernelDef, [NodeDef()])
    with pytest.raises(TypeError, match="single record"):
        table_of(KernelList, KERNELS)
    with pytest.raises(tfproto.DecodeError, match="files is not valid UTF-8"):
        table_of(tfproto.message_type("tensorflow.GraphDebugInfo"), [b"\x0a\x01\xff"])


def compile_types(tmp_path, text):
    (tmp_path / "types.proto").write_text(text)
    return tfproto.Schema.compile(["types.proto"], include=[tmp_path])


def test_proto2_groups_defaults_and_extensions(tmp_path):
    schema = compile_types(
        tmp_path,
        """syntax = "proto2"; package p;
        enum Closed { ONE = 1; }
        message M {
          optional sint32 n = 1 [default = 7];
          repeated group G = 2 { optional fixed64 x = 3; }
          repeated Closed closed = 4;
          extensions 100;
        }
        extend M { optional bool flag = 100; }""",
    )
    encoded = bytes.fromhex("0803 13 190100000000000000 14 2001 2002 a00601")
    assert table_of(schema["p.M"], [encoded, b""]).to_pylist() == [
        {"n": -2, "g": [{"x": 1}], "closed": ["ONE"], "p.flag": True},
        {"n": None, "g": [], "closed": [], "p.flag": None},
    ]


def test_types_and_input_that_would_blow_up(tmp_path):
    levels = "".join(f"message T{n} {{ T{n + 1} a = 1; T{n + 1} b = 2; }}" for n in range(18))
    rest = "message T18 { int32 n = 1; } message Many { repeated T7 item = 1; }"
    schema = compile_types(tmp_path, f'syntax = "proto3"; {levels} {rest}')
    with pytest.raises(ValueError, match="nested columns"):
        table_of(schema["T0"], [])
    with pytest.raises(tfproto.DecodeError, match="nearly all gaps"):
        table_of(schema["Many"], [b"\x0a\x00" * 100_000])


def test_deep_types_end_in_bytes(tmp_path):
    levels = "".join(f"message T{n} {{ map<int32, T{n + 1}> m = 1; }}" for n in range(30))
    schema = compile_types(tmp_path, f'syntax = "proto3"; {levels} message T30 {{ int32 n = 1; }}')
    column, depth = table_of(schema["T0"], [b""])["m"].type.item_type, 1
    while pa.types.is_struct(column):
        column, depth = column.field("m").type.item_type, depth + 1
    assert (column, depth) == (pa.large_binary(), 20)


def test_large_field_numbers(tmp_path):
    text = 'syntax = "proto3"; message M { int32 a = 1; repeated string b = 100000; }'
    kind = compile_types(tmp_path, text)["M"]
    assert table_of(kind, [kind(a=1, b=["x"])]).to_pylist() == [{"a": 1, "b": ["x"]}]


def passes_for_another_type(message, data):
    """Damage can give a field another wire type, which makes it an unknown one."""
    if not set(message.unknown_fields) & {field.number for field in message.DESCRIPTOR.fields}:
        return False
    try:
        tfproto.to_arrow(type(message), [data])
    except tfproto.DecodeError as error:
        return "another type" in str(error)
    return False


@pytest.mark.parametrize("name", ["NodeDef", "CostGraphDef.Node", "TensorProto", "ConfigProto"])
def test_damaged_messages_read_as_the_message_reader_reads_them(name):
    rng, kind = random.Random(0), tfproto.message_type(f"tensorflow.{name}")
    google, accepted = google_class(kind), []
    for _ in range(400):
        whole = b"".join(fill(rng, google(), 2).SerializePartialToString() for _ in range(2))
        data = mutate(rng, whole)
        try:
            message = kind.parse_from(data)
        except tfproto.DecodeError:
            with pytest.raises(tfproto.DecodeError):
                tfproto.to_arrow(kind, [data])
            continue
        if not passes_for_another_type(message, data):
            accepted.append((data, message))
    assert len(accepted) > 30
    rows = table_of(kind, [data for data, _ in accepted]).to_pylist()
    for row, (_, message) in zip(rows, accepted, strict=True):
        assert_row(row, google.FromString(message.discard_unknown_fields().to_bytes()))
