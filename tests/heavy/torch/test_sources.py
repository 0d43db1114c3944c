"""`ExampleDataset` over URLs and damaged files."""

import pytest

from support.records import example, framed
from support.torch_data import SPEC, batches, ids, loader
from support.web import serving
from tfproto import CorruptRecordError, examples, records
from tfproto.torch import ExampleDataset

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")


@pytest.mark.parametrize(
    ("name", "start"), [("d", "fork"), ("d", "spawn"), ("d.gz", "fork"), ("d.gz", "spawn")]
)
def test_workers_read_urls(tmp_path, name, start):
    examples.write(tmp_path / name, {"id": range(100)}, shards=3)
    with serving(tmp_path) as server:
        dataset = ExampleDataset(f"{server.url}/{name}@3", batch_size=8, shuffle=True)
        assert sorted(ids(loader(dataset, 2, start, timeout=120))) == list(range(100))


@pytest.mark.parametrize("spec", [SPEC, None])
@pytest.mark.parametrize("sequential", [False, True])
def test_damage_is_reported_once_and_leaves_the_ranks_even(tmp_path, sequential, spec):
    lost = {3, 4, 11, 20, 31, 32}
    for shard in range(2):
        pieces = []
        for number in range(20 * shard, 20 * shard + 20):
            record = example({"id": [number]})
            whole = framed([record[:-1] if number in (4, 20, 32) else record])
            pieces.append(whole[:-1] + b"?" if number in (3, 11, 31) else whole)
        (tmp_path / str(shard)).write_bytes(b"".join(pieces))
    errors, found = [], []
    for rank in range(2):
        options = {"rank": rank, "world_size": 2, "sequential": sequential, "shuffle": True}
        dataset = ExampleDataset(tmp_path, spec, batch_size=4, on_damage=errors.append, **options)
        assert sorted(map(len, batches(loader(dataset, 2)))) == [1, 4, 4, 4, 4]
        found += ids(loader(dataset, 2))
    assert sorted(found) == sorted(set(range(40)) - lost)
    assert len(errors) == 2 * len(lost)


@pytest.mark.parametrize("sequential", [False, True])
def test_damage_that_comes_later_raises(tmp_path, sequential):
    records.write(path := tmp_path / "d", [example({"id": [number]}) for number in range(9)])
    path.write_bytes(b"junk" + path.read_bytes())
    dataset = ExampleDataset(path, SPEC, batch_size=4, sequential=sequential, on_damage=id)
    path.write_bytes(path.read_bytes()[:-5] + b"?????")
    with pytest.raises(CorruptRecordError):
        list(dataset)
