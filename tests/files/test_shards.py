"""Writing sets of shards."""

import gzip
import io
import itertools
import os
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tfproto import examples, records
from tfproto.messages import KernelDef

ITEMS = [random.Random(n).randbytes(n * 37 % 300) for n in range(1000)]


def everything():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


@pytest.mark.parametrize("given", [list, iter])
@pytest.mark.parametrize(("count", "shards"), [(1000, 1), (1000, 7), (3, 8), (0, 2)])
def test_by_number_the_shards_are_even_and_in_order(given, count, shards):
    assert records.write("d", given(ITEMS[:count]), shards=shards) == count
    assert sorted(os.listdir()) == [f"d-{n:05}-of-{shards:05}" for n in range(shards)]
    assert list(records.read(f"d@{shards}")) == ITEMS[:count]
    counts = list(map(records.count, os.listdir()))
    assert max(counts) - min(counts) <= 1


@pytest.mark.parametrize("size", [200, 10_000, 10**9])
def test_by_size_each_shard_is_as_full_as_it_may_be(size):
    items = [*ITEMS[:200], KernelDef(op="x" * 500).to_bytes()]
    assert records.write("d", [*items[:-1], KernelDef(op="x" * 500)], shard_size=size) == 201
    names = sorted(os.listdir())
    assert list(records.read(f"d@{len(names)}")) == items
    assert all(os.path.getsize(name) <= size or records.count(name) == 1 for name in names)
    for name, following in itertools.pairwise(names):
        assert os.path.getsize(name) + len(next(records.read(following))) + 16 > size


@pytest.mark.parametrize("options", [{"shards": 3}, {"shard_size": 1_200_000}])
def test_examples_are_sharded_and_compressed(options):
    assert examples.write("d.gz", {"n": np.arange(100_000)}, **options) == 100_000
    assert gzip.decompress(Path("d.gz-00002-of-00003").read_bytes())
    found = np.concatenate([batch["n"] for batch in examples.read("d.gz@3")])
    assert found.tolist() == list(range(100_000))


def test_a_new_set_replaces_the_old_one_and_nothing_else():
    records.write("d", ITEMS, shards=4)
    records.write("d-more", ITEMS, shards=1)
    records.write("d", [b"a", b"b"], shards=2)
    assert sorted(os.listdir()) == ["d-00000-of-00002", "d-00001-of-00002", "d-more-00000-of-00001"]


@pytest.mark.parametrize("options", [{"shards": 4}, {"shard_size": 1000}])
@pytest.mark.parametrize("given", [list, iter])
def test_a_failed_write_leaves_the_old_set(options, given):
    records.write("d", ITEMS[:9], shards=4)
    before = everything()
    with pytest.raises(TypeError):
        records.write("d", given([*ITEMS, "text"]), **options)
    assert everything() == before


@pytest.mark.parametrize("old", [0, 2, 3])
def test_a_failure_at_any_rename_leaves_the_old_set(old, monkeypatch):
    if old:
        records.write("d", ITEMS[:9], shards=old)
    before, replace = everything(), os.replace
    for failing in range(old + 3):
        calls = itertools.count()

        def flaky(*names, failing=failing, calls=calls):
            if next(calls) == failing:
                raise KeyboardInterrupt
            replace(*names)

        monkeypatch.setattr(os, "replace", flaky)
        with pytest.raises(KeyboardInterrupt):
            records.write("d", ITEMS, shards=3)
        assert everything() == before


def test_bad_arguments_write_nothing():
    for options in [{"shards": 0}, {"shard_size": 0}, {"shards": 2, "shard_size": 9}]:
        with pytest.raises(ValueError, match="shard"):
            records.write("d", ITEMS, **options)
    with pytest.raises(TypeError, match="not a stream"):
        records.write(io.BytesIO(), ITEMS, shards=2)
    assert os.listdir() == []


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize("signal", [15, 9])
def test_a_signal_between_two_renames(signal):
    records.write("d", [b"old"] * 3, shards=3)
    code = f"""
import os
from tfproto import records
replace = os.replace
os.replace = lambda *names: (replace(*names), os.kill(os.getpid(), {signal}))
records.write("d", [b"new"] * 3, shards=3)
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == -signal
    if signal == 9:
        with pytest.raises(FileNotFoundError):
            records.read("d@3")
        records.write("d", [b"new"] * 3, shards=3)
    assert (len(os.listdir()), list(records.read("d@3"))) == (3, [b"new"] * 3)
