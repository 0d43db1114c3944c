"""Memory while streaming

How far a new process's peak resident memory rises while it reads a file of Examples with 40
scalars, 4,096 to a batch. It needs Linux.
"""

import multiprocessing
import re
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from example_shapes import scalar_columns
from tfproto import examples, records

ROWS = 50_000
SPEC = {name: examples.FixedLenFeature([], held.dtype) for name, held in scalar_columns(1).items()}
READERS: dict[str, Callable[[Path], Iterable[Any]]] = {
    "`records.read`": records.read,
    "`examples.read`, 1 thread": lambda path: examples.read(path, SPEC, threads=1),
    "`examples.read`, 2 threads": lambda path: examples.read(path, SPEC, threads=2),
    "`examples.read_arrow`, 2 threads": lambda path: examples.read_arrow(path, SPEC, threads=2),
}


def kilobytes(field: str) -> int:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def growth(reader: str, path: Path) -> str:
    before = kilobytes("VmRSS")
    deque(READERS[reader](path), 1)
    return f"{(kilobytes('VmHWM') - before) / 1024:.0f} MiB"


def table() -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, "small"), Path(folder, "large")]
        for path, batches in zip(paths, [4, 48], strict=True):
            examples.write(path, [scalar_columns(ROWS)] * batches, each="batch")
        sizes = (f"{path.stat().st_size / 1e9:.2f} GB" for path in paths)
        yield f"| Reader | {' | '.join(sizes)} |"
        yield "|---|--:|--:|"
        # Each read gets a new process, which has freed nothing that it could use again.
        with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
            for reader in READERS:
                peaks = (pool.apply(growth, (reader, path)) for path in paths)
                yield f"| {reader} | {' | '.join(peaks)} |"
