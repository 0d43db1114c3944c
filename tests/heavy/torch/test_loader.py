import copy
import itertools
import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

import tfproto
from support.docs import run_page
from support.records import example, features_of, framed, sequence_example
from support.torch_data import SPEC, batches, ids, loader, shards
from tfproto import examples, records
from tfproto.examples import FixedLenSequenceFeature, Ragged, VarLenFeature
from tfproto.messages import Example
from tfproto.torch import ExampleDataset

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")

ANY_FILES = pytest.mark.parametrize("compression", [None, "gzip"])


@ANY_FILES
@pytest.mark.parametrize("counts", [[103], [40, 0, 1, 62]])
@pytest.mark.parametrize("workers", [0, 3])
@pytest.mark.parametrize("shuffle", [False, True])
def test_each_record_comes_once(tmp_path, compression, counts, workers, shuffle):
    paths = shards(tmp_path, counts, compression)
    found = loader(ExampleDataset(paths, SPEC, batch_size=8, shuffle=shuffle), workers)
    assert sorted(ids(found)) == list(range(103))
    assert list(map(len, batches(found))) == [8] * 12 + [7]
    assert len(found) == 13


def test_plain_files_keep_their_order_with_any_number_of_workers(tmp_path):
    dataset = ExampleDataset(shards(tmp_path, [30, 25]), SPEC, batch_size=4)
    assert ids(loader(dataset)) == ids(loader(dataset, 3)) == list(range(55))


@pytest.mark.parametrize("start", ["fork", "spawn", "forkserver"])
def test_workers_run_after_the_parent_has_used_threads(tmp_path, start):
    paths = shards(tmp_path, [200_000])
    blobs = list(records.read(paths))
    assert len(examples.parse(blobs, SPEC, threads=2)["id"]) == len(blobs)
    assert len(Example.parse_many(blobs, threads=2)) == len(blobs)
    with examples.read(paths, SPEC, batch_size=50_000, threads=2) as still_reading:
        next(still_reading)
        dataset = ExampleDataset(paths, SPEC, batch_size=50_000, shuffle=True)
        found = loader(dataset, 2, start, timeout=120, persistent_workers=True)
        first, second = ids(found), ids(found)
    assert first != second
    assert sorted(first) == sorted(second) == list(range(200_000))
    dataset.set_epoch(7)
    seventh = ids(found)
    dataset.set_epoch(7)
    assert seventh == ids(loader(dataset, 2))


@ANY_FILES
@pytest.mark.parametrize(("workers", "persistent"), [(0, False), (2, False), (2, True)])
def test_each_pass_has_a_new_order_that_the_seed_fixes(tmp_path, compression, workers, persistent):
    paths = shards(tmp_path, [50, 50], compression)

    def passes(seed):
        dataset = ExampleDataset(paths, SPEC, batch_size=8, shuffle=True, seed=seed)
        found = loader(dataset, workers, persistent_workers=persistent)
        orders = [ids(found), ids(found)]
        for epoch in (5, 6, 5):
            dataset.set_epoch(epoch)
            orders.append(ids(found))
        return orders

    orders = passes(1)
    assert all(sorted(order) == list(range(100)) for order in orders)
    assert len(set(map(tuple, orders))) == 4
    assert orders[2] == orders[4]
    assert orders == passes(1)
    assert orders[0] != passes(2)[0]


@pytest.mark.parametrize("persistent", [False, True])
def test_a_pass_that_was_left_early_does_not_spoil_the_next(tmp_path, persistent):
    dataset = ExampleDataset(shards(tmp_path, [99]), SPEC, batch_size=4, shuffle=True)
    found = loader(dataset, 3, persistent_workers=persistent)
    next(iter(found))
    assert sorted(ids(found)) == list(range(99))


def test_two_loaders_can_share_a_dataset(tmp_path):
    dataset = ExampleDataset(shards(tmp_path, [99]), SPEC, batch_size=4, shuffle=True)
    pairs = list(zip(loader(dataset, 2), loader(dataset, 3), strict=True))
    for side in zip(*pairs, strict=True):
        assert sorted(ids(side)) == list(range(99))


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_still_reshuffles_in_workers(tmp_path, duplicate):
    dataset = duplicate(ExampleDataset(shards(tmp_path, [99]), SPEC, batch_size=4, shuffle=True))
    assert ids(loader(dataset, 2)) != ids(loader(dataset, 2))


@pytest.mark.parametrize("sequential", [False, True])
def test_ranks_get_as_many_batches_and_no_record_twice(tmp_path, sequential):
    for count in range(26):
        paths = shards(tmp_path, [count // 3, count - count // 3])
        for size, ranks, drop in itertools.product([1, 2, 4], [1, 2, 3], [False, True]):
            options = {
                "batch_size": size,
                "drop_last": drop,
                "shuffle": True,
                "sequential": sequential,
            }
            datasets = [
                ExampleDataset(paths, SPEC, rank=rank, world_size=ranks, **options)
                for rank in range(ranks)
            ]
            steps = count // (size * ranks) if drop else -(-count // (size * ranks))
            if count < steps * ranks:
                with pytest.raises(ValueError, match="the same number of batches"):
                    iter(datasets[0])
                continue
            found = list(map(batches, datasets))
            assert list(map(len, found)) == list(map(len, datasets)) == [steps] * ranks
            sizes = {len(batch) for batch in itertools.chain(*found)}
            assert sizes <= ({size} if drop else set(range(1, size + 1)))
            seen = [record for rank in found for batch in rank for record in batch]
            assert len(seen) == len(set(seen)) == (steps * size * ranks if drop else count)


@ANY_FILES
def test_ranks_need_not_agree_on_the_seed_the_workers_or_the_passes(tmp_path, compression):
    paths = shards(tmp_path, [40, 30, 31], compression)
    first, second = (
        ExampleDataset(paths, SPEC, batch_size=5, shuffle=True, seed=at, rank=at, world_size=2)
        for at in range(2)
    )
    next(iter(first))
    assert sorted(ids(loader(first, 3)) + ids(loader(second, 2))) == list(range(101))


def test_set_epoch_moves_records_between_ranks(tmp_path):
    paths = shards(tmp_path, [100])
    dataset = ExampleDataset(paths, SPEC, batch_size=5, shuffle=True, rank=0, world_size=2)
    before = set(ids(dataset))
    dataset.set_epoch(1)
    assert 10 < len(before & set(ids(dataset))) < 40


@ANY_FILES
def test_drop_last_leaves_out_other_records_each_pass(tmp_path, compression):
    paths = shards(tmp_path, [11], compression)
    found = loader(ExampleDataset(paths, SPEC, batch_size=4, shuffle=True, drop_last=True), 3)
    passes = [ids(found) for _ in range(8)]
    assert {len(order) for order in passes} == {8}
    assert set(itertools.chain(*passes)) == set(range(11))


def test_a_small_buffer_still_mixes_the_files(tmp_path):
    paths = shards(tmp_path, [50] * 20)
    options = {"batch_size": 50, "shuffle": True, "sequential": True, "buffer_size": 2000}
    order = ids(ExampleDataset(paths, SPEC, **options))
    assert sorted(order) == list(range(1000))
    assert len({record // 50 for record in order[:50]}) > 10


def test_distributed_training_sees_each_record_once_an_epoch(tmp_path):
    # One rank has a record more than four full batches, which is where the other would hang.
    shards(tmp_path, [33])
    script = Path(__file__).with_name("train_two_ranks.py")
    subprocess.run([sys.executable, script, tmp_path], check=True, timeout=300)
    ranks = [json.loads((tmp_path / f"rank-{rank}.json").read_text()) for rank in range(2)]
    assert ranks[0]["weight"] == ranks[1]["weight"]
    assert len(ranks[0]["epochs"]) == 3
    for first, second in zip(ranks[0]["epochs"], ranks[1]["epochs"], strict=True):
        assert sorted(first + second) == list(range(33))
    assert len({frozenset(seen) for seen in ranks[0]["epochs"]}) == 3


@pytest.mark.parametrize("workers", [0, 1])
def test_batches_hold_what_google_reads(tmp_path, workers):
    rows = [
        {"id": [at], "wide": [at + 0.5] * 200_000, "tags": [b"t"] * at, "tokens": [7] * at}
        for at in range(1, 4)
    ]
    blobs = [example(row) for row in rows]
    (tmp_path / "file").write_bytes(framed(blobs))
    (batch,) = loader(ExampleDataset(tmp_path / "file", batch_size=3), workers)
    assert type(batch) is dict
    assert (batch["id"].dtype, batch["wide"].dtype) == (torch.int64, torch.float32)
    assert type(batch["tokens"]) is Ragged
    assert isinstance(batch["tokens"].values, torch.Tensor)
    batch["id"] = batch["id"].add_(0)[:, None]
    for name, column in batch.items():
        assert column.tolist() == [features_of(blob)[name] for blob in blobs]


@pytest.mark.parametrize("extreme", [255, 256, 2**16, 2**32, 2**63 - 1, -1, -(2**63)])
def test_integers_leave_a_worker_unchanged(tmp_path, extreme):
    column = np.append(np.arange(4999) % 100, extreme)
    examples.write(tmp_path / "file", {"id": column})
    (batch,) = loader(ExampleDataset(tmp_path / "file", SPEC, batch_size=5000), 1)
    assert batch["id"].dtype == torch.int64
    assert batch["id"].tolist() == column.tolist()


def test_sequences_come_with_their_lengths(tmp_path):
    blobs = [sequence_example({"id": [at]}, {"steps": [[at]] * at}) for at in (1, 2)]
    records.write(tmp_path / "file", blobs)
    for specs in [(), (SPEC, {"steps": FixedLenSequenceFeature([], "int64")})]:
        dataset = ExampleDataset(tmp_path / "file", *specs, batch_size=2)
        ((context, lists, lengths),) = loader(dataset, 1)
        assert context["id"].tolist() == lengths["steps"].tolist() == [1, 2]
        assert torch.equal(lists["steps"], torch.tensor([[1, 0], [2, 2]]))


def test_a_collate_function_can_change_the_batch(tmp_path):
    def change(batch):
        grid = batch["id"].reshape(2, 2).T
        batch.update(grid=grid, half=grid.bfloat16(), sparse=grid.to_sparse(), sum=grid.sum())
        return batch

    dataset = ExampleDataset(shards(tmp_path, [4]), SPEC, batch_size=4)
    (batch,) = loader(dataset, 1, collate_fn=change)
    for grid in (batch["grid"], batch["half"], batch["sparse"].to_dense()):
        assert grid.tolist() == [[0, 2], [1, 3]]
    assert batch["sum"].tolist() == 6


def test_a_feature_that_one_shard_has_is_in_every_batch(tmp_path):
    paths = shards(tmp_path, [2, 0])
    records.write(paths[1], [example({"id": [2], "rare": [9]})])
    found = [batch["rare"].tolist() for batch in ExampleDataset(paths, batch_size=2)]
    assert found == [[[], []], [[9]]]


def test_errors_reach_the_training_loop(tmp_path):
    (path,) = shards(tmp_path, [10])
    wrong = iter(loader(ExampleDataset(path, {"id": VarLenFeature("bytes")}, batch_size=2), 1))
    with pytest.raises(tfproto.DecodeError, match=r"shard-0.*id"):
        next(wrong)
    assert not list(wrong)
    dataset = ExampleDataset(path, SPEC, batch_size=2, sequential=True)
    shards(tmp_path, [9])
    with pytest.raises(tfproto.TruncatedRecordError, match="has shrunk"):
        list(dataset)
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(tfproto.TruncatedRecordError, match="shard-0"):
        ExampleDataset(path, SPEC, batch_size=2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"batch_size": 0}, "batch_size must be at least 1"),
        ({"seed": -1}, "seed must be at least 0"),
        ({"rank": 1}, "not rank 1 of None"),
        ({"rank": 2, "world_size": 2}, "not rank 2 of 2"),
        ({"framing": "lines"}, "framing must be"),
        ({"paths": []}, "at least one file"),
    ],
)
def test_bad_arguments_are_named(tmp_path, options, message):
    with pytest.raises(ValueError, match=message):
        ExampleDataset(**{"paths": shards(tmp_path, [1]), "spec": SPEC, "batch_size": 1} | options)


def test_a_stream_is_refused(tmp_path):
    with shards(tmp_path, [1])[0].open("rb") as file, pytest.raises(TypeError, match="takes paths"):
        ExampleDataset(file, SPEC, batch_size=1)


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_records_dataset_is_a_map_style_dataset(tmp_path, start):
    dataset = records.Dataset(shards(tmp_path, [30, 20]), Example)
    options = {"num_workers": 2, "multiprocessing_context": start, "collate_fn": list}
    found = itertools.chain(*DataLoader(dataset, batch_size=8, shuffle=True, **options))
    order = [message.features.feature["id"].int64_list.value[0] for message in found]
    assert order != sorted(order) == list(range(50))


def test_the_docs_page_runs(tmp_path):
    run_page("pytorch.md", tmp_path)


def test_epochs_move_the_shares_of_one_compressed_file(tmp_path):
    paths = shards(tmp_path, [100], "gzip")
    options = {"batch_size": 10, "shuffle": True, "world_size": 2}
    ranks = [ExampleDataset(paths, SPEC, rank=rank, **options) for rank in range(2)]
    seen = set()
    for epoch in range(20):
        for dataset in ranks:
            dataset.set_epoch(epoch)
        first, second = map(ids, ranks)
        assert sorted(first + second) == list(range(100))
        seen.update(first)
    assert len(seen) == 100


@pytest.mark.parametrize("drop_last", [False, True])
def test_the_order_of_an_epoch_is_the_same_with_any_number_of_workers(tmp_path, drop_last):
    options = {"batch_size": 4, "shuffle": True, "drop_last": drop_last, "rank": 1, "world_size": 2}
    dataset = ExampleDataset(shards(tmp_path, [60, 43]), SPEC, **options)
    orders = []
    for workers in (0, 2, 3):
        dataset.set_epoch(4)
        orders.append(ids(loader(dataset, workers)))
    assert orders[0] == orders[1] == orders[2] != sorted(orders[0])


def test_the_default_device_does_not_matter(tmp_path):
    with torch.device("meta"):
        dataset = ExampleDataset(shards(tmp_path, [9]), SPEC, batch_size=4, shuffle=True)
        dataset.set_epoch(1)
    assert sorted(ids(dataset)) == list(range(9))
