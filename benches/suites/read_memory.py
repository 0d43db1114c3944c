"""Memory after reading every field

How far a new process's peak resident memory rises, beyond the input itself, when it parses a graph
of small nodes, and when it has then read every field of every node. tfproto keeps each value that
it has made for as long as the message lives. It needs Linux.
"""

import multiprocessing
import tempfile
from collections.abc import Iterator
from pathlib import Path

import workloads
from peers import classes
from support.capped import MIB, status

SIZE = 100_000_000
SIDES = ["tfproto", "upb", "protobuf-py"]


def growth(side: str, path: Path) -> tuple[int, int, int]:
    ours, upb, buf = classes("tensorflow.GraphDef")
    parse = dict(zip(SIDES, [ours.parse_from, upb.FromString, buf.from_binary], strict=True))[side]
    data = path.read_bytes()
    before = status("VmRSS")
    graph = parse(data)
    parsed, total = status("VmHWM") - before, 0
    for node in graph.node:
        total += len(node.name) + len(node.op) + len(node.device) + sum(map(len, node.input))
        for name, value in node.attr.items():
            total += len(name) + (value.value.value if side == "protobuf-py" else value.type)
    return parsed, status("VmHWM") - before, total


def table() -> Iterator[str]:
    part = workloads.chain(20_000).data
    copies = SIZE // len(part)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "graph.pb")
        path.write_bytes(part * copies)
        yield f"| {copies * 20_000:,} nodes, {copies * len(part) / 1e6:.0f} MB | Parsed | Read |"
        yield "|---|--:|--:|"
        totals = set()
        with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
            for side in SIDES:
                parsed, read, total = pool.apply(growth, (side, path))
                totals.add(total)
                yield f"| {side} | {parsed / MIB:,.0f} MiB | {read / MIB:,.0f} MiB |"
        if len(totals) != 1:
            raise AssertionError("the sides read different values")
