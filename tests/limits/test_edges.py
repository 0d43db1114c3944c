"""Values at a limit, and misuse that must not reach the native code's assumptions."""

import functools
import operator
import pickle
import random
import threading

import pytest

import tfproto
from support.wire import nested_attr, nested_types
from tfproto.messages import AttrValue, ConfigProto, FullTypeDef, GraphDef, NodeDef


def below(levels):
    return lambda lens: functools.reduce(lambda at, _: at.args[0], range(levels), lens)


def test_a_lens_reaches_the_last_level_and_no_further():
    deepest = FullTypeDef.parse_from(nested_types(100))
    edited = deepest.update(lambda t: below(100)(t).i.set(7))
    assert edited == FullTypeDef.parse_from(nested_types(100, b"\x20\x07"))
    with pytest.raises(tfproto.EncodeError, match="deeper than 100"):
        deepest.update(lambda t: below(100_000)(t).i.set(7))


def test_sharing_cannot_build_a_message_over_the_limit():
    message = FullTypeDef(s="x" * 2000)
    for _ in range(20):
        message = FullTypeDef(args=[message, message])
    assert 2**30 < message.serialized_size < 2**31
    with pytest.raises(tfproto.EncodeError, match="2 GiB"):
        message.merge(message)


@pytest.mark.parametrize(
    ("cls", "data"),
    [(FullTypeDef, nested_types(100, b"\x20\x81\x00")), (AttrValue, nested_attr(33))],
)
def test_the_deepest_message_fits_a_small_stack(cls, data):
    def use():
        message = cls.parse_from(data)
        copies.extend([
            cls.from_text(message.to_text()),
            cls.from_json(message.to_json()),
            cls.from_dict(message.to_dict()),
            cls.parse_from(message.to_bytes(deterministic=True)),
            message.transform(cls, cls.compact).discard_unknown_fields(),
        ])  # fmt: skip
        copies[:] = [copy == message for copy in copies]

    copies, usual = [], threading.stack_size(512 << 10)
    thread = threading.Thread(target=use)
    thread.start()
    threading.stack_size(usual)
    thread.join()
    assert copies == [True] * 5


def test_a_builder_removes_keys_as_a_dict_does():
    rng, builder, expected = random.Random(0), ConfigProto.new_builder(), {}
    for step in range(20_000):
        key = str(rng.randrange(60))
        if rng.random() < (0.2, 0.95)[step // 500 % 2]:
            builder.remove_device_count(key)
            expected.pop(key, None)
        else:
            builder.put_device_count(key, step)
            expected[key] = step
        if rng.random() < 0.02:
            source = rng.choice([builder, builder.build()])
            assert list(source.device_count.items()) == list(expected.items())


def test_unknown_fields_are_decoded_once():
    message = NodeDef.parse_from(b"\x78\x01")
    assert message.unknown_fields is message.unknown_fields


def test_a_large_level_reads_as_a_small_one_does():
    unit = b"\x22\x02\x18\x01\x78\x01" + GraphDef(node=[{"name": "b" * 99}]).to_bytes()
    count = 90_000
    graph = GraphDef.parse_from(unit * count)
    assert graph.serialized_size > 8 << 20
    assert graph.versions.bad_consumers == (1,) * count
    assert graph.node == GraphDef.parse_from(unit).node * count
    assert graph.unknown_fields[15].varint == (1,) * count
    assert GraphDef.from_json(graph.to_json()) == graph.discard_unknown_fields()


class Plain:
    pass


def subclass(*bases):
    return type("Forged", bases, {})


FORGERIES = {
    "base": lambda: tfproto.Message(),
    "object.__new__": lambda: object.__new__(NodeDef),
    "another class's __new__": lambda: NodeDef.__new__(GraphDef),
    "subclass": lambda: subclass(NodeDef),
    "subclass of the base": lambda: object.__new__(subclass(tfproto.Message)),
    "subclass with a mixin": lambda: subclass(Plain, tfproto.Message)(),
    "class method of a subclass": lambda: subclass(tfproto.Message).parse_from(b""),
    "__class__": lambda: object.__dict__["__class__"].__set__(NodeDef(), GraphDef),
    "__class__ of a plain object": lambda: setattr(Plain(), "__class__", NodeDef),
    "another class's field": lambda: NodeDef.__dict__["attr"].__get__(GraphDef()),
    "a builder's field on a message": lambda: NodeDef.Builder.__dict__["op"].__get__(NodeDef()),
    "another class's helper": lambda: NodeDef.with_op(GraphDef(), "A"),
    "another class's __getattribute__": lambda: NodeDef.__getattribute__(Plain(), "op"),
    "a new helper": lambda: type(NodeDef.with_op)(),
    "a changed class": lambda: operator.setitem(vars(NodeDef), "op", None),
}


@pytest.mark.parametrize("name", FORGERIES)
def test_no_object_can_pass_for_a_message_of_another_class(name):
    with pytest.raises(TypeError):
        FORGERIES[name]()


def test_a_list_that_changes_while_it_is_read():
    class Clearing:
        def __index__(self):
            values.clear()
            return 5

    values = [1, Clearing(), 3]
    assert AttrValue(list={"i": values}).list.i == (1, 5)


def test_a_child_outlives_its_parent_and_its_input():
    data = bytes(
        bytearray(GraphDef(node=[{"name": "a" * 300, "attr": {"k": {"i": 1}}}]).to_bytes())
    )
    child = GraphDef.parse_from(data).node[0]
    builder, pickled = child.to_builder(), pickle.dumps(child)
    value = child.attr["k"]
    del data, child
    assert (value.i, builder.build()) == (1, pickle.loads(pickled))
