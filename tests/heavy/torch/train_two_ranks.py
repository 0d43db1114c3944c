"""Trains on two ranks over loopback, and writes what each saw beside the data."""

import json
import os
import socket
import sys
from datetime import timedelta
from pathlib import Path

import torch
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader

from tfproto.torch import ExampleDataset


def train(rank, dataset, folder):
    store = (folder / "store").as_uri()
    torch.distributed.init_process_group("gloo", store, timedelta(minutes=2), 2, rank)
    model = DistributedDataParallel(torch.nn.Linear(1, 1))
    optimizer = torch.optim.SGD(model.parameters(), 1e-4)
    # A forked worker inherits the process group, and a spawned one does not.
    start = ["fork", "spawn"][rank]
    loader = DataLoader(
        dataset, None, num_workers=2, multiprocessing_context=start, persistent_workers=True
    )
    epochs = []
    for epoch in range(3):
        dataset.set_epoch(epoch)
        epochs.append([])
        for batch in loader:
            optimizer.zero_grad()
            model(batch["id"].float()[:, None]).square().mean().backward()
            optimizer.step()
            epochs[-1] += batch["id"].tolist()
    seen = {"epochs": epochs, "weight": model.module.weight.item()}
    (folder / f"rank-{rank}.json").write_text(json.dumps(seen))
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    os.environ["GLOO_SOCKET_IFNAME"] = socket.if_indextoname(1)  # Loopback.
    folder = Path(sys.argv[1])
    dataset = ExampleDataset(folder / "shard-*", batch_size=4, shuffle=True)
    torch.multiprocessing.spawn(train, (dataset, folder), nprocs=2)
