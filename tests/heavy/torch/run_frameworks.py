"""Runs Accelerate and Lightning over loopback, and writes what each rank saw beside the data.

Usage: python run_frameworks.py FOLDER
"""

import json
import os
import socket
import sys
from datetime import timedelta
from pathlib import Path

import lightning
import torch
from accelerate import Accelerator
from accelerate.data_loader import prepare_data_loader
from accelerate.utils import send_to_device
from lightning.pytorch.callbacks import ModelCheckpoint
from torch.utils.data import DataLoader
from torchdata.stateful_dataloader import StatefulDataLoader

from tfproto.examples import FixedLenFeature, VarLenFeature
from tfproto.torch import ExampleDataset

DENSE = {"id": FixedLenFeature([], "int64")}
RAGGED = {"tokens": VarLenFeature("int64")} | DENSE
WHOLE = {"rank": 0, "world_size": 1}


def dataset(spec=DENSE, **options):
    return ExampleDataset("data", spec, batch_size=4, shuffle=True, **options)


def loader(data, workers=0, kind=DataLoader, start="fork", **options):
    context = start if workers else None
    return kind(data, None, num_workers=workers, multiprocessing_context=context, **options)


def ids(source):
    return [batch["id"].tolist() for batch in source]


def tokens(source):
    return [[batch["id"].tolist(), batch["tokens"].tolist()] for batch in source]


def counted(batch):
    return {"id": batch["id"], "tokens": batch["tokens"].row_lengths()}


def outcome(case):
    try:
        return case()
    except (ValueError, RuntimeError) as error:
        return str(error)


def with_accelerate():
    accelerator = Accelerator(cpu=True)
    prepare, device = accelerator.prepare, accelerator.device

    def resumed(workers):
        first, second = (
            prepare_data_loader(
                loader(dataset(**WHOLE), workers),
                device,
                put_on_device=True,
                use_stateful_dataloader=True,
            )
            for _ in range(2)
        )
        ids(first)
        started = iter(first)
        next(started)
        second.load_state_dict(first.state_dict())
        rest = ids(started)
        # Only the main process reads, so only it can refuse. The other would wait for it.
        return [rest, ids(second)] if accelerator.is_main_process or not workers else None

    def chosen_epoch():
        data = dataset(**WHOLE)
        prepared = prepare(loader(data))
        unbroken = [ids(prepared) for _ in range(3)]
        data = dataset(**WHOLE)
        data.set_epoch(2)
        return [unbroken, ids(prepare(loader(data)))]

    def saved_ahead():
        data = dataset(**WHOLE)
        next(iter(prepare(loader(data))))
        return data.state_dict()

    def sharded():
        return ids(prepare_data_loader(DataLoader(dataset(), 1), device, dispatch_batches=False))

    cases = {
        "prepared": lambda: ids(prepare(loader(dataset()))),
        "sharded": sharded,
        "unprepared": lambda: tokens(send_to_device(b, device) for b in loader(dataset(RAGGED), 1)),
        "whole": lambda: ids(prepare(loader(dataset(**WHOLE), 2))),
        "ragged": lambda: tokens(prepare(loader(dataset(RAGGED, **WHOLE)))),
        "ragged, forked": lambda: tokens(prepare(loader(dataset(RAGGED, **WHOLE), 1))),
        "collated": lambda: tokens(prepare(loader(dataset(RAGGED, **WHOLE), collate_fn=counted))),
        "resumed": lambda: resumed(0),
        "resumed, forked": lambda: resumed(1),
        "chosen epoch": chosen_epoch,
        "saved ahead": saved_ahead,
    }
    if accelerator.num_processes == 1:
        cases["values first"] = lambda: tokens(prepare(loader(dataset(RAGGED))))
        cases["ids first"] = lambda: tokens(prepare(loader(dataset(DENSE | RAGGED))))
        cases["spawned"] = lambda: tokens(
            prepare(loader(dataset(DENSE | RAGGED), 1, start="spawn"))
        )
    return {name: outcome(case) for name, case in cases.items()}


class Model(lightning.LightningModule):
    def __init__(self, options):
        super().__init__()
        self.layer, self.data, self.options, self.seen = (
            torch.nn.Linear(1, 1),
            dataset(),
            options,
            [],
        )

    def train_dataloader(self):
        return loader(self.data, **self.options)

    def on_train_epoch_start(self):
        self.data.set_epoch(self.current_epoch)

    def training_step(self, batch):
        self.seen.append(batch["id"].tolist())
        return self.layer(batch["id"].float()[:, None]).square().mean()

    def val_dataloader(self):
        return loader(dataset())

    def validation_step(self, batch):
        return None

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 1e-4)


def fit(options, saver=None, checkpoint=None):
    options = dict(options)
    reload, validates = options.pop("reload", 0), options.pop("validates", False)
    model = Model(options)
    lightning.Trainer(
        accelerator="cpu",
        devices=2,
        strategy="ddp",
        max_epochs=4,
        reload_dataloaders_every_n_epochs=reload,
        limit_val_batches=int(validates),
        callbacks=saver,
        logger=False,
        enable_checkpointing=saver is not None,
        enable_progress_bar=False,
        enable_model_summary=False,
    ).fit(model, ckpt_path=checkpoint)
    torch.distributed.barrier()
    return model.seen


def with_lightning():
    """For each case, the batches of an unbroken run and of one resumed from a step."""
    stateful = {"kind": StatefulDataLoader}
    cases = {
        "epoch": ({}, 8, None),
        "epoch, workers": ({"workers": 2}, 8, None),
        "epoch, persistent": ({"workers": 2, "persistent_workers": True}, 8, None),
        "epoch, stateful": (stateful | {"workers": 2}, 8, None),
        "step, stateful": (stateful, 10, 2),
        "step, stateful, workers": (stateful | {"workers": 2}, 9, 3),
        "last step": ({}, 8, 4),
        "last step, workers": ({"workers": 2, "persistent_workers": True}, 8, 4),
        "last step, stateful": (stateful, 8, 4),
        "last step, stateful, workers": (stateful | {"workers": 2}, 8, 4),
        "reloaded": ({"reload": 1}, 8, None),
        "validated": ({"validates": True}, 8, None),
        "validated, stateful": (stateful | {"validates": True}, 8, None),
    }
    found = {}
    for name, (options, step, every) in cases.items():
        saver = ModelCheckpoint(
            name,
            "{step}",
            save_top_k=-1,
            every_n_train_steps=every,
            save_on_train_epoch_end="validates" not in options,
        )
        unbroken = fit(options, saver)
        found[name] = [unbroken, step, fit(options, checkpoint=f"{name}/step={step}.ckpt")]
    return found


def run(rank):
    if rank == 2:
        Path("alone.json").write_text(json.dumps(with_accelerate()))
        return
    # The group is made here, from a file, so that neither framework opens a port of its own.
    os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE="2", LOCAL_WORLD_SIZE="2")
    os.environ.update(MASTER_ADDR="127.0.0.1", MASTER_PORT="0")
    store = Path("store").absolute().as_uri()
    torch.distributed.init_process_group("gloo", store, timedelta(minutes=2), 2, rank)
    found = {"accelerate": with_accelerate(), "lightning": with_lightning()}
    Path(f"rank-{rank}.json").write_text(json.dumps(found))


if __name__ == "__main__":
    os.environ["GLOO_SOCKET_IFNAME"] = socket.if_indextoname(1)  # Loopback.
    os.chdir(sys.argv[1])
    torch.multiprocessing.start_processes(run, nprocs=3, start_method="fork")
