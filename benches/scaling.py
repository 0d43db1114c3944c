"""Prints how time and memory grow on awkward shapes. It needs Linux, and 8 GB of memory.

python benches/scaling.py [--count N] [WORD ...]    each job at N / 10 and at N elements
python benches/scaling.py --large FOLDER            a message of 1.5 GB, and a file over 4 GiB
python benches/scaling.py --interrupts              how long Ctrl-C waits in each long call
"""

import argparse
import functools
import itertools
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import tfproto
from tfproto import examples, records, tensors
from tfproto.messages import Example, GraphDef, NodeDef

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from support import long_calls
from support.capped import MIB, Outcome, capped
from support.shapes import JOBS
from support.wire import delimited

Job = Callable[[], Callable[[], object]]


def measure(job: Job, expected: int) -> Outcome:
    outcome: Outcome = capped(job, memory=16384 * MIB, seconds=300)
    if outcome.result != expected:
        raise AssertionError(f"expected {expected}, and got {outcome.result!r}")
    return outcome


def shapes(count: int, words: list[str]) -> None:
    print(f"| Job | ns each at {count // 10:,} | at {count:,} | Bytes each | Longest pause |")
    print("|---|--:|--:|--:|--:|")
    for name in (name for name in JOBS if all(word in name for word in words)):
        small, large = (measure(functools.partial(JOBS[name], n), n) for n in (count // 10, count))
        times = f"{small.seconds * 1e10 / count:.0f} | {large.seconds * 1e9 / count:.0f}"
        print(f"| {name} | {times} | {large.memory / count:.0f} | {large.longest_pause:.2f} s |")


def large(folder: Path) -> None:
    nodes, rows = 1500, 4500
    model, shard = folder / "graph.pb", folder / "data.tfrecord"
    node = NodeDef(op="Const", attr={"value": {"tensor": tensors.from_numpy([0.5] * 250_000)}})
    with model.open("wb") as file:
        file.writelines(itertools.repeat(delimited(1, node.to_bytes()), nodes))
    record = Example(features={"feature": {"x": {"float_list": {"value": [0.5] * 250_000}}}})
    spec = {"x": examples.FixedLenFeature([250_000], "float32")}

    def on_graph(use: Callable[[GraphDef], object]) -> Job:
        return lambda: functools.partial(use, tfproto.load(model, GraphDef))

    def edited(graph: GraphDef) -> GraphDef:
        return graph.update(lambda g: g.node.each().device.set("cpu"))

    def row(name: str, job: Job, expected: int) -> None:
        _, seconds, memory, pause = measure(job, expected)
        print(f"| {name} | {seconds:.2f} s | {memory / 1e6:,.0f} MB | {pause:.2f} s |")

    print("| Job | Time | Memory | Longest pause |\n|---|--:|--:|--:|")
    size = model.stat().st_size
    row("1.5 GB graph: load", lambda: lambda: len(tfproto.load(model, GraphDef).node), nodes)
    row("edit every node", on_graph(lambda g: len(edited(g).node)), nodes)
    row("edit and write", on_graph(lambda g: len(edited(g).to_bytes())), size + 5 * nodes)
    row("deterministic bytes", on_graph(lambda g: len(g.to_bytes(deterministic=True))), size)
    row("print JSON", on_graph(lambda g: g.to_json().count("Const")), nodes)
    model.unlink()
    row("4.5 GB of records: write", lambda: lambda: records.write(shard, [record] * rows), rows)
    row("read", lambda: lambda: sum(1 for _ in records.read(shard, Example)), rows)
    batches = functools.partial(examples.read, shard, spec, batch_size=32)
    row("read as arrays", lambda: lambda: sum(len(batch["x"]) for batch in batches()), rows)
    row("index, fetch the last", lambda: lambda: records.Dataset(shard, Example)[-1] == record, 1)


def interrupts() -> None:
    print("| Call | Longest pause |\n|---|--:|")
    for name, job in long_calls.JOBS.items():
        outcome = capped(job, memory=16384 * MIB, interrupt_at=3)
        print(f"| {name} | {outcome.longest_pause:.2f} s |")


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--count", type=int, default=1_000_000)
    parser.add_argument("--large", type=Path)
    parser.add_argument("--interrupts", action="store_true")
    parser.add_argument("words", nargs="*")
    arguments = parser.parse_args()
    if arguments.interrupts:
        return interrupts()
    if arguments.large is None:
        return shapes(arguments.count, arguments.words)
    with tempfile.TemporaryDirectory(dir=arguments.large) as folder:
        large(Path(folder))


if __name__ == "__main__":
    main()
