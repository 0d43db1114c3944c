"""Threads share messages, views and builders. Without the GIL, these are real races."""

import operator
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from support.shapes import map_keys
from tfproto.messages import ConfigProto, GraphDef, NodeDef, TensorProto

THREADS = 4


@pytest.fixture(autouse=True)
def frequent_switches():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    yield
    sys.setswitchinterval(interval)


def at_once(work):
    """What `work` gives for each thread's number, when all start together."""
    barrier = threading.Barrier(THREADS)

    def start(number):
        barrier.wait()
        return work(number)

    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(start, range(THREADS)))


def test_first_reads_give_every_thread_the_same_objects():
    attr = {f"a{at}": {"list": {"i": range(300, 340)}} for at in range(40)}
    data = NodeDef(name="n" * 40, input=["x"], attr=attr).to_bytes()
    nodes = NodeDef.parse_many([data] * 500)

    def read(number):
        found = []
        for node in nodes:
            assert not node.has_experimental_type()
            if number % 2:
                assert len(node.attr) == 40
            values = [node.attr[f"a{at}"] for at in range(12)]
            numbers = values[-1].list.i
            assert (numbers[35], sum(numbers), np.array(numbers)[1]) == (335, 12780, 301)
            found += [node.name, node.input, node.device, node.attr, *values, numbers, numbers[:]]
        return found

    first, *others = at_once(read)
    assert all(all(map(operator.is_, first, other)) for other in others)


def test_a_large_level_is_outlined_by_many_threads():
    data = TensorProto(tensor_content=bytes(2 << 20), string_val=[b"a"] * 1000, dtype=1).to_bytes()
    tensors = TensorProto.parse_many([data] * 100)
    found = at_once(lambda _: {(t.dtype, len(t.string_val), t.version_number) for t in tensors})
    assert found == [{(1, 1000, 0)}] * THREADS


def test_threads_edit_one_list_without_seeing_each_other():
    graph = GraphDef(node=[{"name": "n"}] * 1000).add_node({"name": "n"})

    def edit(number):
        mine = graph
        for at in range(1001):
            mine = mine.update(lambda g, at=at: g.node[at].name.set(str(number)))
        return {node.name for node in mine.node}

    assert at_once(edit) == [{str(number)} for number in range(THREADS)]
    assert {node.name for node in graph.node} == {"n"}


def test_a_shared_builder_loses_no_edit():
    builder = NodeDef.Builder()

    def edit(number):
        for at in range(200):
            builder.add_input(f"add {number} {at}").put_attr(f"{number} {at}", {"i": at})
            builder.update(lambda n, at=at: n.input.insert(0, f"insert {number} {at}"))
            builder.merge_from(NodeDef(input=[f"merge {number} {at}"]))
            built = builder.build()
            assert NodeDef.parse_from(built.to_bytes()) == built

    at_once(edit)
    assert (len(set(builder.input)), len(builder.attr)) == (600 * THREADS, 200 * THREADS)


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer")
def test_a_signal_handler_cannot_use_a_builder_that_is_merging():
    builder, other = ConfigProto.Builder(), ConfigProto.parse_from(map_keys(200_000))
    previous = signal.signal(signal.SIGALRM, lambda *_: builder.set_inter_op_parallelism_threads(1))

    def merge_until_interrupted():
        try:
            for _ in range(200):
                signal.setitimer(signal.ITIMER_REAL, 0.001)
                builder.merge_from(other)
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, previous)

    with pytest.raises(RuntimeError, match="the builder is in use"):
        merge_until_interrupted()
    assert builder.clear().build() == ConfigProto()
