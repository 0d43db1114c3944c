"""The process may exit or fork while a thread is inside tfproto, or start another interpreter."""

import os
import re
import subprocess
import sys

import pytest

EXIT = """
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
def test_the_program_exits_while_a_daemon_thread_is_in_a_callback(call, tmp_path):
    assert run(EXIT.format(call=call), tmp_path) == (0, "done\n", "")


FORK = """
import os, pickle, signal, sys, threading, time
from tfproto import messages

names = messages.__all__[:: int(sys.argv[1])]

def use_each_for_the_first_time():
    for name in names:
        cls = getattr(messages, name)
        if hasattr(cls, "parse_from"):
            # So much input is checked and printed without the GIL.
            message = cls.parse_from(b"\\xfa\\x7f\\x80\\x80\\x10" + bytes(1 << 18))
            hash(message), message.to_json(), message.unknown_fields, pickle.dumps(message)
            list(messages.NodeDef(attr={"T": {"type": 1}}).attr.items())

sys.setswitchinterval(1e-5)
thread = threading.Thread(target=use_each_for_the_first_time)
thread.start()
time.sleep(int(sys.argv[1]) % 10 / 5000)
children = []
while len(children) < 8:
    children.append(os.fork())
    if not children[-1]:
        signal.alarm(20)
        use_each_for_the_first_time()
        os._exit(0)
thread.join()
print({os.waitpid(child, 0)[1] for child in children})
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize("step", ["20", "21", "23", "27"])
def test_a_child_can_use_what_another_thread_was_using_for_the_first_time(step):
    assert run(FORK, step)[:2] == (0, "{0}\n")


SUBINTERPRETER = """
import sys
{first}
import _testcapi
_testcapi.run_in_subinterp(f'''
import sys
sys.path[:] = {{sys.path!r}}
try:
    import tfproto
except ImportError as error:
    print(error, flush=True)
''')
from tfproto.messages import NodeDef
print(NodeDef(name="main").name)
"""


@pytest.mark.parametrize("first", ["", "import tfproto"])
def test_a_subinterpreter_is_refused(first):
    pytest.importorskip("_testcapi")
    code, printed, _ = run(SUBINTERPRETER.format(first=first))
    assert code == 0
    assert re.fullmatch(r".*interpreter.*\nmain\n", printed)


def run(program, *arguments):
    command = [sys.executable, "-c", program, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    return done.returncode, done.stdout, done.stderr
