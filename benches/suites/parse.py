"""Parsing alone, which is validation

tfproto only validates the input here, while upb also decodes it into its own memory. Neither makes
Python values, so see the whole programs for what a user gets. Freeing the result is in the time.
The import rows start a new interpreter each time, and upb imports `graph_pb2` modules made by
protoc, without TensorFlow.
"""

import mmap
import os
import statistics
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from harness import Row, compare
from models import frozen_mobilenet, model
from peers import classes, same_message
from support import reference
from support.real_files import real_files, sample
from tfproto.messages import GraphDef, KernelList


def parse_row(work, label, type_name, data, goal):
    ours, upb, buf = classes(type_name)
    peers = {"upb": partial(upb.FromString, data), "protobuf-py": partial(buf.from_binary, data)}
    return compare(work, label, partial(ours.parse_from, data), peers, same=same_message, goal=goal)


def file_rows():
    files = [file for file in real_files("binary") if file.path.stat().st_size > 10_000]
    found = []
    for file in {file.path.name: file for file in reversed(files)}.values():
        data = file.path.read_bytes()
        label = f"{file.path.name}, {len(data) // 1000} kB"
        found.append(parse_row("parse", label, file.type_name, data, {"upb": 2}))
        yield found[-1]
    middle = statistics.median(row.ours for row in found)
    peers = {
        peer: middle * statistics.median(row.ratio(peer) for row in found)
        for peer in found[0].peers
    }
    yield Row("parse", f"**median of the {len(found)} files**", middle, peers, {"upb": 5})


def small_rows():
    ours, upb, buf = classes("tensorflow.KernelDef")
    kernels = KernelList.parse_from(sample("kernels.pb").read_bytes()).kernel
    blobs = [kernel.to_bytes() for kernel in kernels]

    def one_at_a_time(parse):
        for blob in blobs:
            message = parse(blob)
        return message

    sides = {"upb": upb.FromString, "protobuf-py": buf.from_binary}
    yield compare(
        "parse one small message",
        "each `KernelDef` in turn",
        partial(one_at_a_time, ours.parse_from),
        {name: partial(one_at_a_time, parse) for name, parse in sides.items()},
        same=same_message,
        goal={"upb": 5},
        per=len(blobs),
    )
    yield compare(
        "`parse_many`, against a loop",
        f"{len(blobs):,} `KernelDef`s",
        lambda: ours.parse_many(blobs, threads=1),
        {name: lambda parse=parse: list(map(parse, blobs)) for name, parse in sides.items()},
        same=lambda mine, theirs: all(map(same_message, mine, theirs)),
        goal={"upb": 12},
    )
    groups = [KernelList(kernel=kernels[at : at + 20]) for at in range(len(kernels) - 20)]
    batch = [group.to_bytes() for group in groups]
    yield compare(
        "`parse_many` on 2 threads",
        f"{len(batch):,} messages of {sum(map(len, batch)) // len(batch)} bytes",
        lambda: KernelList.parse_many(batch, threads=2),
        {"1 thread": lambda: KernelList.parse_many(batch, threads=1)},
        goal=1.5,
    )


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE


def weights_row():
    data = model(frozen_mobilenet)
    before = resident_bytes()
    nodes = GraphDef.parse_from(data).node
    names = [node.name for node in nodes]
    growth = (resident_bytes() - before) / len(data)
    label = (
        f"frozen MobileNetV2, {len(data) / 1e6:.0f} MB; "
        f"parsing it and reading {len(names):,} names adds {growth:.1%} to memory"
    )
    return parse_row("parse", label, "tensorflow.GraphDef", data, {"upb": 20})


def import_row():
    def seconds(folder, imports, parse):
        program = (
            f"import sys, time; data = open({str(sample('graph.pb'))!r}, 'rb').read();"
            f"start = time.perf_counter(); {imports}; graph = {parse}(data);"
            "print(time.perf_counter() - start)"
        )
        # Both sides get compiled bytecode, from their second turn on.
        env = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": folder}
        return float(subprocess.check_output([sys.executable, "-c", program], cwd=folder, env=env))

    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "set.binpb").write_bytes(reference.DESCRIPTOR_SET)
        names = [file.name for file in reference.FILES if file.name.startswith("tensorflow/core/f")]
        protoc = [
            Path(sys.executable).with_name("protoc"),
            "--descriptor_set_in=set.binpb",
            "--python_out=.",
        ]
        subprocess.run([*protoc, *names], cwd=folder, check=True)
        Path(folder, "tensorflow/__init__.py").touch()
        sides = [
            ("from tfproto.messages import GraphDef", "GraphDef.parse_from"),
            ("from tensorflow.core.framework import graph_pb2", "graph_pb2.GraphDef.FromString"),
        ]
        turns = [[seconds(folder, *side) for side in sides] for _ in range(15)]
    ours, upb = map(min, zip(*turns, strict=True))
    return Row("import and first parse", "graph.pb", ours, {"upb": upb}, {"upb": 2})


def rows():
    # First, before any freed memory could hide what it takes.
    yield weights_row()
    yield from file_rows()
    yield from small_rows()
    yield import_row()
