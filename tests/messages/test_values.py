"""Messages as Python values: frozen, equal, hashable, picklable and printable."""

import copy
import gc
import math
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

import tfproto
from support.real_files import FIXTURES
from support.reference import type_names
from tfproto import UnknownField, UnknownFieldSet, messages
from tfproto.messages import AttrValue, CostGraphDef, DataType, GraphDef, KernelDef, NodeDef

GRAPH = (FIXTURES / "graph.pb").read_bytes()


def parse(cls, text):
    return cls.parse_from(bytes.fromhex(text))


def test_messages_and_their_classes_are_frozen_and_final():
    kernel = KernelDef(op="A")
    with pytest.raises(AttributeError, match=r"frozen; use with_op\(\)"):
        kernel.op = "B"
    with pytest.raises(AttributeError, match=r"frozen; use clear_op\(\)"):
        del kernel.op
    for attempt in (
        lambda: object.__setattr__(kernel, "__class__", NodeDef),
        lambda: setattr(KernelDef, "op", None),
        lambda: type("Sub", (KernelDef,), {}),
        lambda: object.__new__(KernelDef),
        lambda: type("Sub", (tfproto.Message,), {})(),
        lambda: type("Sub", (tfproto.Message,), {}).parse_from(b""),
        lambda: KernelDef.__new__(NodeDef),
        lambda: KernelDef.op.__get__(NodeDef()),
    ):
        with pytest.raises(TypeError):
            attempt()
    assert not gc.is_tracked(kernel)


@pytest.mark.parametrize(
    ("first", "second", "equal"),
    [
        (AttrValue(f=math.nan), AttrValue(f=math.nan), True),
        (parse(AttrValue, "250100c07f"), parse(AttrValue, "250000c07f"), False),
        (AttrValue(f=0.0), AttrValue(f=-0.0), False),
        (AttrValue(i=0), AttrValue(), False),
        (parse(KernelDef, "7801"), KernelDef(), False),
        (parse(KernelDef, "78017002"), parse(KernelDef, "70027801"), True),
        (parse(KernelDef, "78017802"), parse(KernelDef, "78027801"), False),
        (parse(KernelDef, "788100"), parse(KernelDef, "7801"), True),
        (NodeDef(attr={"a": {}, "b": {}}), NodeDef(attr={"b": {}, "a": {}}), True),
        (NodeDef(attr={"a": {}, "b": {}}), NodeDef(attr={"b": {}, "c": {}}), False),
        (NodeDef(attr={"a": {"i": 1}, "b": {}}), NodeDef(attr={"b": {"i": 1}, "a": {}}), False),
        (NodeDef(input=["a", "b"]), NodeDef(input=["b", "a"]), False),
        (KernelDef(), NodeDef(), False),
        (KernelDef(), None, False),
    ],
)
def test_equality_and_hashing_are_by_value(first, second, equal):
    assert (first == second, second == first, first != second) == (equal, equal, not equal)
    assert len({first, second}) == 2 - equal


def test_a_pickle_holds_only_the_message_itself():
    node = GraphDef.parse_from(GRAPH).node[3]
    for protocol in range(2, pickle.HIGHEST_PROTOCOL + 1):
        stored = pickle.dumps(node, protocol)
        assert pickle.loads(stored) == node
        assert len(stored) < 2 * node.serialized_size + 150
    assert copy.copy(node) is copy.deepcopy(node) is node
    assert node.__replace__(name="x") == node.with_name("x")


@pytest.mark.parametrize(
    "value",
    [
        CostGraphDef.Node,
        KernelDef.Builder,
        DataType,
        DataType.DT_HALF,
        DataType(999),
        KernelDef.parse_from,
        KernelDef.with_op,
        UnknownFieldSet({3: UnknownField(varint=(1,))}),
    ],
    ids=repr,
)
def test_what_goes_with_messages_pickles(value):
    restored = pickle.loads(pickle.dumps(value))
    assert (restored, type(restored)) == (value, type(value))


def test_stored_pickles_open():
    stored = (
        b"(ctfproto._pickles\nrestore_message\n(Vtensorflow.KernelDef\nC\x03\n\x01ANtR"
        b"ctfproto._pickles\nrestore_enum\n(Vtensorflow.DataType\nI1\nNtRt."
    )
    assert pickle.loads(stored) == (KernelDef(op="A"), DataType.DT_FLOAT)


def test_errors_pickle_with_their_details():
    with pytest.raises(tfproto.DecodeError) as caught:
        parse(KernelDef, "30010a05")
    error = pickle.loads(pickle.dumps(caught.value))
    assert (str(error), error.offset, error.path) == (str(caught.value), 2, "op")


def test_match_takes_keywords():
    match NodeDef(op="Const", attr={"dtype": AttrValue(type=1)}):
        case NodeDef(op="Const", attr={"dtype": AttrValue(type=found)}):
            assert found is DataType.DT_FLOAT
        case _:
            pytest.fail("no match")


def test_repr_is_the_constructor_call():
    unknown = UnknownFieldSet({99: UnknownField(length_delimited=(b"x",))})
    node = NodeDef(name="a\x1b'", input=["b"], attr={"T": {"type": 1}}, unknown_fields=unknown)
    assert repr(node) == (
        """NodeDef(name="a\\x1b'", input=['b'], attr={'T': AttrValue(type=DataType.DT_FLOAT)}, """
        "unknown_fields=UnknownFieldSet({99: UnknownField(length_delimited=(b'x',))}))"
    )
    assert eval(repr(node)) == node


def test_repr_shortens_long_values():
    assert repr(NodeDef(name="é" * 500)).endswith("é'...<1000 bytes>)")
    assert repr(NodeDef(input=["a"] * 100)).endswith("'a', ...<92 more>])")
    assert len(repr(GraphDef.parse_from(GRAPH))) < 2500


def test_a_child_keeps_its_input_alive_until_it_is_compacted():
    data = bytes(bytearray(GRAPH))
    alone = sys.getrefcount(data)
    node = max(GraphDef.parse_from(data).node, key=lambda node: node.serialized_size)
    assert sys.getrefcount(data) > alone
    written, node = node.to_bytes(), node.compact()
    assert sys.getrefcount(data) == alone
    assert node.to_bytes() == written


def test_threads_that_read_first_get_the_same_objects():
    threads = 8
    barrier = Barrier(threads)

    def read(graph):
        barrier.wait()
        return [part for node in graph.node for part in (node, node.name, node.attr, node.input)]

    with ThreadPoolExecutor(threads) as pool:
        for _ in range(30):
            first, *others = pool.map(read, [GraphDef.parse_from(GRAPH)] * threads)
            assert all(list(map(id, other)) == list(map(id, first)) for other in others)


def test_every_bundled_class_is_where_its_name_says():
    for name in type_names():
        cls = tfproto.message_type(name)
        assert cls.DESCRIPTOR.full_name == name
        assert pickle.loads(pickle.dumps(cls)) is cls
    assert "KernelDef" in dir(messages)
    with pytest.raises(KeyError, match=r"tensorflow\.KernelDef"):
        tfproto.message_type("tensorflow.KernalDef")
    with pytest.raises(ImportError):
        from tfproto.messages import Nothing  # noqa: F401


def test_using_messages_imports_no_large_library():
    program = (
        "import sys; before = set(sys.modules); from tfproto.messages import KernelDef;"
        "KernelDef.parse_from(KernelDef(op='A').to_bytes()).op;"
        "print(*{name.split('.')[0] for name in set(sys.modules) - before})"
    )
    assert subprocess.check_output([sys.executable, "-c", program]).split() == [b"tfproto"]
