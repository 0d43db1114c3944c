"""Builders, lenses, merging, and searches and rewrites of a whole tree."""

import pickle
import random

import pytest

import tfproto
from support.real_files import FIXTURES
from support.reference import to_google
from support.wire import delimited
from tfproto.messages import (
    AttrValue,
    ConfigProto,
    FullTypeDef,
    GraphDef,
    KernelDef,
    NodeDef,
    SavedModel,
    TensorProto,
    VersionDef,
)
from tfproto.messages.google.protobuf import Any

MODEL = SavedModel.parse_from((FIXTURES / "saved_model/saved_model.pb").read_bytes())
GRAPH = GraphDef(
    node=[
        NodeDef(name="a", device="/cpu:0", attr={"T": AttrValue(type=1), "N": AttrValue(i=2)}),
        NodeDef(name="b", input=["a", "a:1"], device="/gpu:0"),
    ]
)


def test_a_builder_chains_reads_and_leaves_built_messages_alone():
    builder = KernelDef.new_builder().set_op("Add").add_host_memory_arg("x", "y")
    first = builder.build()
    assert isinstance(builder, KernelDef.Builder)
    assert (builder.op, builder.host_memory_arg, builder.priority) == ("Add", ("x", "y"), 0)
    assert builder.add_all_host_memory_arg("z" * 2000 for _ in range(2)).clear_op() is builder
    second = builder.build()
    assert builder.merge_from(first).host_memory_arg[-2:] == ("x", "y")
    assert builder.clear().build() == KernelDef()
    assert first == KernelDef(op="Add", host_memory_arg=["x", "y"])
    assert (second.op, len(second.host_memory_arg)) == ("", 4)
    for start in (first.to_builder(), KernelDef.new_builder(first), KernelDef.Builder(first)):
        assert pickle.loads(pickle.dumps(start)).build() == start.build() == first
    assert repr(KernelDef.Builder().set_op("A")) == "KernelDef(op='A').to_builder()"


def test_a_builder_has_presence_and_reflection():
    builder = AttrValue.Builder().set_i(0)
    assert (builder.has_i(), builder.which_oneof("value")) == (True, "i")
    assert builder.set_field("s", b"x").get_field("s") == b"x"
    assert not builder.has_field("i")
    assert builder.clear_field("s").which_oneof("value") is None
    assert NodeDef.Builder().put_attr("a", builder.set_b(True)).attr == {"a": AttrValue(b=True)}


def test_a_refused_edit_leaves_the_builder_as_it_was():
    builder = NodeDef.Builder().add_input("a")
    for edit in (builder.set_input, builder.add_all_input):
        with pytest.raises(TypeError):
            edit(["b", 3])
    with pytest.raises(TypeError, match=r"tensorflow\.NodeDef, not tensorflow\.KernelDef"):
        builder.merge_from(KernelDef())
    with pytest.raises(AttributeError, match="set_name"):
        builder.name = "x"
    assert builder.build() == NodeDef(input=["a"])


def test_a_builder_takes_many_appends_in_any_field_order():
    builder = GraphDef.Builder().set_versions(VersionDef(producer=1))
    counts = ConfigProto.Builder()
    for index in range(100_000):
        builder.add_node(NodeDef(name=str(index)))
        counts.put_device_count(str(index % 50_000), index)
    assert [node.name for node in builder.build().node] == list(map(str, range(100_000)))
    assert list(counts.build().device_count.values()) == list(range(50_000, 100_000))


def test_merge_works_on_values():
    explicit_default = KernelDef.parse_from(b"\x30\x00")
    assert KernelDef(priority=1).merge(explicit_default).priority == 1
    merged = NodeDef(attr={"a": {"list": {"i": [1]}}}).merge(
        NodeDef(attr={"a": {"list": {"i": [2]}}})
    )
    assert merged.attr["a"].list.i == (2,)
    with pytest.raises(TypeError, match="merge takes"):
        KernelDef().merge(NodeDef())


@pytest.mark.parametrize(
    ("function", "read", "expected"),
    [
        (lambda g: g.node.each().device.set(""), lambda g: [n.device for n in g.node], ["", ""]),
        (
            lambda g: g.node[-1].name.modify(str.upper),
            lambda g: [n.name for n in g.node],
            ["a", "B"],
        ),
        (lambda g: g.node[0].clear(), lambda g: [n.name for n in g.node], ["b"]),
        (lambda g: g.node.each().clear(), lambda g: g.node, ()),
        (lambda g: g.node.modify(reversed), lambda g: g.node, GRAPH.node[::-1]),
        (lambda g: g.node[1].input[1].set("c"), lambda g: g.node[1].input, ("a", "c")),
        (lambda g: g.node[1].input.append("c"), lambda g: g.node[1].input, ("a", "a:1", "c")),
        (lambda g: g.node[0].input.extend(iter(["x", ""])), lambda g: g.node[0].input, ("x", "")),
        (lambda g: g.node[0].attr["N"].i.modify(lambda n: -n), lambda g: g.node[0].attr["N"].i, -2),
        (lambda g: g.node[0].attr["T"].clear(), lambda g: list(g.node[0].attr), ["N"]),
        (
            lambda g: g.node[0].attr.each().b.set(True),
            lambda g: g.node[0].attr["T"],
            AttrValue(b=1),
        ),
        (
            lambda g: g.node[1].attr["k"].list.i.append(3),
            lambda g: g.node[1].attr["k"].list.i,
            (3,),
        ),
        (lambda g: g.versions.producer.set(3), lambda g: g.versions, VersionDef(producer=3)),
        (lambda g: g.versions.producer.clear(), lambda g: g, GRAPH),
        (lambda g: g.library.function.each().ret.clear(), lambda g: g, GRAPH),
        (lambda g: g.node.each().attr["x"].i.clear(), lambda g: g, GRAPH),
        (lambda g: g.modify(GraphDef.clear_node), lambda g: g, GraphDef()),
    ],
)
def test_lenses(function, read, expected):
    assert read(GRAPH.update(function)) == expected


def test_lenses_apply_in_order_and_reach_packed_numbers():
    tensor = TensorProto(int_val=[1, 2, 3]).update(
        lambda t: t.int_val.each().modify(lambda n: n * 100),
        lambda t: t.int_val[1].clear(),
        lambda t: t.int_val.append(-1),
    )
    assert tensor.int_val == (100, 300, -1)


@pytest.mark.parametrize(
    ("function", "error", "text"),
    [
        (lambda g: g.node.each().devise.set(""), AttributeError, 'Did you mean "device"'),
        (lambda g: g.node.device.set(""), AttributeError, r"GraphDef\.node holds many values"),
        (lambda g: g.node[0].name.size, AttributeError, r"node\[0\]\.name is a string"),
        (lambda g: g.node[2].name.set(""), IndexError, "index 2 .* has 2 elements"),
        (lambda g: g.node[-3].clear(), IndexError, "index -3"),
        (lambda g: g.node["a"], TypeError, "takes an index"),
        (lambda g: g.versions.each(), TypeError, "each needs a repeated field"),
        (lambda g: g.node[0].attr.append(1), TypeError, "is a map"),
        (lambda g: g.node[0].name.modify(len), TypeError, r"NodeDef\.name takes a str"),
        (lambda g: g.node[0].name.modify(lambda _: 1 / 0), ZeroDivisionError, "division"),
        (lambda g: g.node[0].name, TypeError, "must return one set"),
        (lambda g: list(g.node), TypeError, "holds no values"),
    ],
)
def test_a_wrong_lens_says_what_is_wrong(function, error, text):
    with pytest.raises(error, match=text):
        GRAPH.update(function)


def test_an_update_fits_only_its_own_type():
    updates = []
    GRAPH.update(lambda g: updates.append(g.node.clear()) or updates[0])
    with pytest.raises(TypeError, match=r"is for tensorflow\.GraphDef"):
        KernelDef().update(lambda _: updates[0])


def test_find_all_and_transform_reach_function_bodies():
    graph = to_google(MODEL).meta_graphs[0].graph_def
    inner = [node for function in graph.library.function for node in function.node_def]
    assert any(node.device for node in inner)
    assert [node.name for node in MODEL.find_all(NodeDef)] == [
        n.name for n in [*graph.node, *inner]
    ]

    stripped = MODEL.transform(NodeDef, NodeDef.clear_device)
    for node in [*graph.node, *inner]:
        node.device = ""
    assert to_google(stripped).meta_graphs[0].graph_def == graph
    assert MODEL.transform(NodeDef, lambda node: node).to_bytes() == MODEL.to_bytes()
    assert list(MODEL.find_all(KernelDef)) == []
    with pytest.raises(TypeError, match=r"must return a tensorflow\.NodeDef, not NoneType"):
        MODEL.transform(NodeDef, lambda node: None)


def test_find_all_goes_down_and_transform_goes_up():
    tree = FullTypeDef(s="root", args=[{"s": "a", "args": [{"s": "b"}]}, {"s": "c"}])
    assert [found.s for found in tree.find_all(FullTypeDef)] == ["root", "a", "b", "c"]
    seen = []
    tree.transform(FullTypeDef, lambda found: seen.append(found.s) or found)
    assert seen == ["b", "a", "c", "root"]


def test_searches_do_not_enter_an_any():
    packed = Any(type_url="type.googleapis.com/tensorflow.NodeDef", value=b"\x0a\x01a\x78\x01")
    assert list(packed.find_all(NodeDef)) == []
    assert packed.discard_unknown_fields() == packed


def entry(key, value):
    return delimited(5, delimited(1, key) + delimited(2, value))


SECRET = b"secret"
SHADOWS = {
    "a field twice": delimited(4, SECRET) + delimited(4, b"x") + entry(b"k", b""),
    "a map key twice": entry(b"k", delimited(2, SECRET)) + entry(b"k", b""),
    "a key twice among many": b"".join(entry(b"%d" % n, b"") for n in range(40))
    + entry(b"k", delimited(2, SECRET))
    + entry(b"k", b""),
    "another member of a oneof": entry(b"k", delimited(2, SECRET) + b"\x18\x01"),
    "an unknown field in an entry": delimited(5, delimited(1, b"k") + delimited(9, SECRET)),
    "a key field twice": delimited(5, delimited(1, SECRET) + delimited(1, b"k")),
}
SCRUBS = {
    "lens": lambda graph: graph.update(lambda g: g.node.each().attr["k"].s.clear()),
    "transform": lambda graph: graph.transform(AttrValue, AttrValue.clear_s),
    "transform that keeps": lambda graph: graph.transform(AttrValue, lambda value: value),
    "discard": GraphDef.discard_unknown_fields,
}


@pytest.mark.parametrize("scrub", SCRUBS)
@pytest.mark.parametrize("shadow", SHADOWS)
def test_a_shadowed_value_is_not_written_after_a_scrub(shadow, scrub):
    graph = GraphDef.parse_from(delimited(1, SHADOWS[shadow]))
    assert SECRET in graph.to_bytes()
    assert all(value.s != SECRET for value in graph.find_all(AttrValue))
    assert SECRET not in SCRUBS[scrub](graph).to_bytes()


@pytest.mark.parametrize("shadow", [name for name in SHADOWS if "oneof" not in name])
def test_any_edit_drops_the_shadowed_data_of_its_level(shadow):
    node = NodeDef.parse_from(SHADOWS[shadow])
    for edited in (node.clear_device(), node.with_op("A"), node.update(lambda n: n.device.clear())):
        assert SECRET not in edited.to_bytes()


def test_giving_back_the_default_of_an_unset_field_changes_nothing():
    graph = GraphDef.parse_from((FIXTURES / "graph.pb").read_bytes())
    for edit in [
        lambda g: g.node.each().attr.each().type.modify(lambda type: type),
        lambda g: g.node.each().attr["T"].modify(lambda value: value),
        lambda g: g.node.each().attr["value"].tensor.dtype.modify(lambda dtype: dtype),
        lambda g: g.node.each().attr.each().list.s.modify(tuple),
        lambda g: g.node.each().attr.each().list.s.extend([]),
    ]:
        assert graph.update(edit) == graph
    counted = graph.update(lambda g: g.node[0].attr["new"].i.modify(lambda i: i + 1))
    assert counted.node[0].attr["new"].i == 1


@pytest.mark.parametrize(
    ("cls", "name", "make"),
    [
        (GraphDef, "node", lambda n: NodeDef(name="n" * (n % 300))),
        (NodeDef, "input", lambda n: "i" * (n % 200)),
        (TensorProto, "int_val", lambda n: n - 100),
        (TensorProto, "float_val", float),
    ],
)
@pytest.mark.parametrize("length", [0, 9, 700])
def test_edits_of_a_list_match_a_python_list_and_leave_old_versions_alone(cls, name, make, length):
    rng = random.Random(length)
    model = [make(n) for n in range(length)]
    message = cls.parse_from(cls(**{name: model}).to_bytes())
    builder, versions = message.to_builder(), []
    for _ in range(400):
        new, at = make(rng.randrange(1000)), rng.randint(-len(model) - 2, len(model) + 2)
        choice = rng.choice(["insert", "append", "set", "clear"])
        if choice in ("set", "clear") and not -len(model) <= at < len(model):
            choice = "insert"

        def edit(lens, choice=choice, at=at, new=new):
            field = getattr(lens, name)
            if choice in ("insert", "append"):
                return field.insert(at, new) if choice == "insert" else field.append(new)
            return field[at].set(new) if choice == "set" else field[at].clear()

        match choice:
            case "insert":
                model.insert(at, new)
            case "append":
                model.append(new)
            case "set":
                model[at] = new
            case "clear":
                del model[at]
        message = message.update(edit)
        assert builder.update(edit) is builder
        if rng.random() < 0.05:
            versions += [(message, tuple(model)), (builder.build(), tuple(model))]
    for version, expected in versions:
        assert getattr(version, name) == expected
        assert version.to_bytes() == cls(**{name: expected}).to_bytes()


def test_insert_needs_a_repeated_field():
    with pytest.raises(TypeError, match="is a map"):
        NodeDef().update(lambda n: n.attr.insert(0, {}))
    with pytest.raises(TypeError, match="needs a repeated field"):
        NodeDef().update(lambda n: n.name.insert(0, "a"))


def test_a_field_may_be_named_insert(tmp_path):
    path = tmp_path / "op.proto"
    path.write_text('syntax = "proto3"; message Op { Op insert = 1; repeated int32 at = 2; }')
    op = tfproto.Schema.compile(path)["Op"]()
    assert op.update(lambda o: o.insert.insert.at.insert(0, 7)).insert.insert.at == (7,)


def test_a_builder_makes_all_of_an_update_or_none():
    builder = GRAPH.to_builder()
    with pytest.raises(IndexError):
        builder.update(lambda g: g.node[0].clear(), lambda g: g.node[1].name.set("c"))
    with pytest.raises(RuntimeError, match="the builder is in use"):
        builder.update(lambda g: g.version.modify(lambda _: len(builder.node)))
    assert builder.build() == GRAPH
    assert builder.update(lambda g: g.version.set(len(builder.node))).version == 2
