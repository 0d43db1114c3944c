"""The command line

Whole commands, from the start of Python to its exit, with output to a pipe. The peer is a script
that prints the same with Google's `protobuf`, is told the type, and does not import TensorFlow.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import tfproto
from harness import Row, Work, compare
from support.real_files import FIXTURES
from tfproto import records
from tfproto.messages import Event, GraphDef

LIMIT = "the limit of 150 ms"
PEER = """
import sys
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format
pool = descriptor_pool.DescriptorPool()
for file in descriptor_pb2.FileDescriptorSet.FromString(open(sys.argv[1], "rb").read()).file:
    pool.Add(file)
graph = message_factory.GetMessageClass(pool.FindMessageTypeByName("tensorflow.GraphDef"))
sys.stdout.write(text_format.MessageToString(graph.FromString(open(sys.argv[2], "rb").read())))
"""


def python(folder: Path, *arguments: object, status: int = 0) -> Work:
    # An installed package has its bytecode, and Python buffers its output unless it is told not to.
    env = os.environ | {"PYTHONPYCACHEPREFIX": str(folder / "bytecode")}
    env |= {"PYTHONDONTWRITEBYTECODE": "", "PYTHONUNBUFFERED": ""}

    def run() -> bytes:
        result = subprocess.run(
            [sys.executable, *map(str, arguments)], cwd=folder, env=env, capture_output=True
        )
        assert result.returncode == status, result.stderr
        return result.stdout

    return run


def write_inputs(folder: Path) -> None:
    graph = tfproto.load(FIXTURES / "graph.pb", GraphDef)
    nodes = [node.with_name(f"{copy}/{node.name}") for copy in range(100) for node in graph.node]
    tfproto.save(folder / "small.pb", graph)
    tfproto.save(folder / "large.pb", large := graph.with_node(nodes))
    tfproto.save(folder / "edited.pb", large.update(lambda g: g.node[9000].device.set("gpu")))
    records.write(
        folder / "rows.tfrecord", list(records.read(FIXTURES / "examples.tfrecord")) * 20_000
    )
    logged = list(records.read(FIXTURES / "logs/tf2/train/*", Event))
    records.write(folder / "log.tfevents", logged * 5000)


def rows() -> Iterator[Row]:
    descriptors = Path(tfproto.__file__).parent / "messages/descriptors.binpb"
    with tempfile.TemporaryDirectory() as name:
        write_inputs(folder := Path(name))

        def row(line: str, peers: dict[str, Work], status: int = 0) -> Row:
            path = folder / line.split()[1]
            ours = python(folder, "-m", "tfproto", *line.split(), status=status)
            return compare(f"`{line}`", f"{path.stat().st_size / 1e3:,.0f} kB", ours, peers)

        small = row(
            "show small.pb", {"protobuf": python(folder, "-c", PEER, descriptors, "small.pb")}
        )
        small.peers[LIMIT], small.goals[LIMIT] = 0.15, 1
        yield small
        yield row(
            "show large.pb", {"protobuf": python(folder, "-c", PEER, descriptors, "large.pb")}
        )
        yield row("diff large.pb edited.pb", {}, status=1)
        for line in [
            *("info small.pb", "info large.pb", "check large.pb", "convert large.pb large.json"),
            *("show rows.tfrecord", "info rows.tfrecord", "check rows.tfrecord"),
            *("convert rows.tfrecord rows.jsonl", "convert rows.jsonl back.tfrecord"),
            *("convert rows.tfrecord rows.parquet", "convert rows.parquet back.tfrecord"),
            *("diff rows.tfrecord back.tfrecord", "info log.tfevents", "check log.tfevents"),
        ]:
            yield row(line, {})
