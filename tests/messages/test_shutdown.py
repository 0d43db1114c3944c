"""A program may end while a daemon thread is inside tfproto, and has called back into Python."""

import subprocess
import sys

import pytest

PROGRAM = """
import io, os, sys, threading, time
import tfproto
from tfproto import records
from tfproto.messages import GraphDef, NodeDef, TensorProto

inside = threading.Event()

def stay(*_):
    inside.set()
    while True:
        time.sleep(0.001)

def items(first):
    yield first
    stay()

class Stream(io.RawIOBase):
    read = readinto = write = stay

class Number:
    __index__ = stay

class SlowExit:
    # Shutdown lasts long enough for the thread to ask for the GIL.
    def __del__(self, sleep=time.sleep):
        sleep(0.05)

sys.modules["slow_exit"] = SlowExit()
graph = GraphDef(node=[NodeDef(name="a")])
threading.Thread(target=lambda: {call}, daemon=True).start()
assert inside.wait(20)
print("done")
"""


@pytest.mark.parametrize(
    "call",
    [
        "TensorProto(int_val=items(1))",
        "TensorProto.Builder().add_int_val(Number())",
        "graph.transform(NodeDef, stay)",
        "graph.update(lambda g: g.node.each().name.modify(stay))",
        "GraphDef.parse_from(Stream())",
        "GraphDef.parse_many(items(b''))",
        "records.write(os.path.join(sys.argv[1], 'out'), items(graph))",
        "records.write(Stream(), [graph])",
        "list(records.read(Stream()))",
    ],
)
def test_the_program_exits_cleanly(call, tmp_path):
    command = [sys.executable, "-c", PROGRAM.format(call=call), tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stdout, done.stderr) == (0, "done\n", "")
