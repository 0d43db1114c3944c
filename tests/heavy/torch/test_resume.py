"""A resumed run gives what the unbroken one gives."""

import itertools
import json

import pytest
from torch.utils.data import IterableDataset
from torchdata.stateful_dataloader import StatefulDataLoader

from support.torch_data import SPEC, batches, ids, loader, shards
from tfproto.torch import ExampleDataset

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create", "ignore:'set_vital'")


def shuffled(paths, **options):
    return ExampleDataset(paths, SPEC, **{"batch_size": 4, "shuffle": True, "seed": 3} | options)


def stateful(dataset, workers=0, **options):
    if workers:
        options.setdefault("multiprocessing_context", "fork")
    return StatefulDataLoader(dataset, batch_size=None, num_workers=workers, **options)


def train(source, dataset, epochs, sets_epoch):
    """The batches, and after each batch and each epoch: (epoch to resume in, batches, state)."""
    seen, stops = [], []
    for epoch in epochs:
        if sets_epoch:
            dataset.set_epoch(epoch)
        for batch in source:
            seen.append(batch["id"].tolist())
            stops.append((epoch, len(seen), source.state_dict()))
        stops.append((epoch + 1, len(seen), source.state_dict()))
    return seen, stops


@pytest.mark.parametrize("sets_epoch", [False, True])
@pytest.mark.parametrize(
    ("compression", "workers", "persistent"),
    [(None, 0, False), ("gzip", 0, False), (None, 2, False), ("gzip", 2, True)],
)
def test_a_stateful_loader_resumes_anywhere(tmp_path, compression, workers, persistent, sets_epoch):
    paths = shards(tmp_path, [6, 5], compression)

    def run(first, state):
        dataset = shuffled(paths, buffer_size=200)
        source = stateful(dataset, workers, persistent_workers=persistent)
        source.load_state_dict(state)
        return train(source, dataset, range(first, 3), sets_epoch)

    unbroken, stops = run(0, {})
    assert sorted(itertools.chain(*unbroken)) == sorted([*range(11)] * 3)
    # Each stop of the second epoch, and the one just before it.
    for epoch, done, state in stops[3:8]:
        assert run(epoch, state)[0] == unbroken[done:]


@pytest.mark.parametrize("compression", [None, "gzip"])
@pytest.mark.parametrize("sets_epoch", [False, True])
@pytest.mark.parametrize(
    "options", [{}, {"shuffle": False}, {"drop_last": True}, {"rank": 1, "world_size": 2}]
)
def test_a_dataset_resumes_by_itself_from_plain_data(tmp_path, compression, sets_epoch, options):
    paths = shards(tmp_path, [9, 10], compression)
    dataset = shuffled(paths, **options)
    unbroken, stops = train(dataset, dataset, range(3), sets_epoch)
    for epoch, done, state in stops:
        dataset = shuffled(paths, **options)
        dataset.load_state_dict(json.loads(json.dumps(state)))
        assert dataset.state_dict() == state
        assert train(dataset, dataset, range(epoch, 3), sets_epoch)[0] == unbroken[done:]


def test_later_passes_keep_the_epoch_that_workers_restored(tmp_path):
    paths = shards(tmp_path, [20])
    first, second = stateful(shuffled(paths), 2), stateful(shuffled(paths), 2)
    first.dataset.set_epoch(5)
    started = iter(first)
    next(started)
    second.load_state_dict(first.state_dict())
    assert ids(started) + ids(first) == ids(second) + ids(second)


def test_two_loaders_over_one_dataset_each_resume(tmp_path):
    paths = shards(tmp_path, [20])
    dataset = shuffled(paths)
    first, resumed = stateful(dataset), stateful(shuffled(paths))
    started = iter(first)
    next(started)
    ids(stateful(dataset))
    resumed.load_state_dict(first.state_dict())
    assert batches(resumed) == batches(started)


def test_a_wrapper_can_pass_the_state_on(tmp_path):
    class Wrapper(IterableDataset):
        def __init__(self):
            self.inner = shuffled(shards(tmp_path, [12]))
            self.state_dict = self.inner.state_dict
            self.load_state_dict = self.inner.load_state_dict

        def __iter__(self):
            yield from self.inner

    first, resumed = stateful(Wrapper(), 2), stateful(Wrapper(), 2)
    ids(first)
    started = iter(first)
    next(started)
    resumed.load_state_dict(first.state_dict())
    assert batches(resumed) == batches(started)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("batch_size", {"batch_size": 5}),
        ("seed", {"seed": 4}),
        ("shuffle", {"shuffle": False}),
        ("drop_last", {"drop_last": True}),
        ("sequential", {"sequential": True}),
        ("world_size", {"rank": 0, "world_size": 2}),
    ],
)
def test_a_state_from_other_settings_is_refused(tmp_path, name, options):
    paths = shards(tmp_path, [20])
    with pytest.raises(ValueError, match=f"saved with {name}="):
        shuffled(paths, **options).load_state_dict(shuffled(paths).state_dict())


def test_a_state_from_other_files_is_refused(tmp_path):
    paths = shards(tmp_path, [10, 10, 3])
    state = shuffled(paths[0]).state_dict()
    for path, name in [(paths[1], "files"), (paths[2], "records")]:
        with pytest.raises(ValueError, match=f"saved with {name}="):
            shuffled(path).load_state_dict(state)
    with pytest.raises(ValueError, match="not an ExampleDataset's state"):
        shuffled(paths).load_state_dict({})


def test_a_state_from_another_number_of_workers_is_refused(tmp_path):
    paths = shards(tmp_path, [20])
    first, resumed = stateful(shuffled(paths), 2), stateful(shuffled(paths), 1)
    next(iter(first))
    resumed.load_state_dict(first.state_dict())
    with pytest.raises(ValueError, match="saved with workers=2"):
        ids(resumed)


def test_the_workers_of_a_plain_loader_cannot_be_saved_or_resumed(tmp_path):
    dataset = shuffled(shards(tmp_path, [20]))
    state = dataset.state_dict()
    ids(loader(dataset, 1))
    with pytest.raises(RuntimeError, match="StatefulDataLoader"):
        dataset.state_dict()
    dataset.load_state_dict(state)
    with pytest.raises(ValueError, match="StatefulDataLoader"):
        ids(loader(dataset, 1))
