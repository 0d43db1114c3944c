"""Numbered records, and loaders over them, for the tests in tests/heavy/torch."""

import itertools

import numpy as np
from torch.utils.data import DataLoader

from tfproto import examples
from tfproto.examples import FixedLenFeature

SPEC = {"id": FixedLenFeature([], "int64")}


def shards(folder, counts, compression=None):
    """Files whose records are numbered from 0."""
    paths = [folder / f"shard-{at}" for at in range(len(counts))]
    bounds = itertools.pairwise(itertools.accumulate(counts, initial=0))
    for path, (start, stop) in zip(paths, bounds, strict=True):
        examples.write(path, {"id": np.arange(start, stop)}, compression=compression)
    return paths


def loader(dataset, workers=0, start="fork", **options):
    context = start if workers else None
    return DataLoader(
        dataset, batch_size=None, num_workers=workers, multiprocessing_context=context, **options
    )


def batches(source):
    return [batch["id"].tolist() for batch in source]


def ids(source):
    return list(itertools.chain(*batches(source)))
