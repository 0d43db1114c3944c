"""Records from a server

64 shards from a web server on loopback, in a process of its own, which waits 20 ms before each
answer. The peer opens each with `fsspec.open` in turn, and hands the same reader either the
open file or all its bytes. Memory is the peak of a whole new process that does tfproto's side. It
needs Linux.
"""

import io
import multiprocessing
import random
import tempfile
from collections.abc import Iterator

import fsspec

from harness import Row, compare
from suites.memory import kilobytes
from support.web import Server
from tfproto import records

SHARDS, DELAY = 64, 0.02
# The bytes of a record, and the records of a shard.
SHAPES = [(100, 1000), (1000, 2000), (100_000, 200)]


def serve(server: Server) -> None:
    server.delay = DELAY
    server.serve_forever()


def total(paths: object) -> int:
    return sum(map(len, records.read(paths)))


def peak(url: str) -> float:
    total(url)
    return kilobytes("VmHWM") * 1024 / 1e6


def one_by_one(url: str, is_whole: bool) -> int:
    size = 0
    for shard in range(SHARDS):
        with fsspec.open(f"{url}-{shard:05}-of-{SHARDS:05}") as file:
            size += total(io.BytesIO(file.read()) if is_whole else file)
    return size


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder, Server(folder) as server:
        serving = multiprocessing.get_context("fork").Process(
            target=serve, args=(server,), daemon=True
        )
        serving.start()
        url = f"{server.url}/train"
        for size, count in SHAPES:
            item = random.Random(0).randbytes(size)
            records.write(f"{folder}/train", [item] * count * SHARDS, shards=SHARDS)
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                memory = pool.apply(peak, (f"{url}@{SHARDS}",))
            yield compare(
                f"read, in {memory:.0f} MB of memory",
                f"shards of {size * count / 1e6:g} MB, records of {size:,} bytes",
                lambda: total(f"{url}@{SHARDS}"),
                {
                    "a loop over `fsspec.open`": lambda: one_by_one(url, False),
                    "one that reads each whole": lambda: one_by_one(url, True),
                },
            )
        serving.kill()
