"""Accelerate and Lightning, for real. One run of run_frameworks.py serves all these tests."""

import itertools
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from support.records import example
from tfproto import records

ALL = list(range(32))


def tokens_of(id):
    return [id] * (2 + id % 3)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("frameworks")
    records.write(folder / "data", [example({"id": [id], "tokens": tokens_of(id)}) for id in ALL])
    script = Path(__file__).with_name("run_frameworks.py")
    quiet = {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "OMP_NUM_THREADS": "1"}
    subprocess.run(
        [sys.executable, script, folder], check=True, timeout=600, env=os.environ | quiet
    )
    return {path.stem: json.loads(path.read_text()) for path in folder.glob("*.json")}


def on_ranks(results, framework, case):
    return [results[f"rank-{rank}"][framework][case] for rank in range(2)]


def flat(lists):
    return list(itertools.chain(*lists))


def rows(batches):
    return sorted(row for ids, tokens in batches for row in zip(ids, tokens, strict=True))


@pytest.mark.parametrize(
    ("case", "advice"),
    [
        ("prepared", "leave the loader out of accelerator.prepare()"),
        ("sharded", "leave the loader out of accelerator.prepare()"),
        ("ragged", "pad the feature in a collate_fn"),
        ("ragged, forked", "pad the feature in a collate_fn"),
        ("saved ahead", "use_stateful_dataloader=True"),
    ],
)
def test_every_rank_refuses_what_accelerate_would_spoil(results, case, advice):
    for error in on_ranks(results, "accelerate", case):
        assert advice in error


def test_an_unprepared_loader_gives_whole_rows_once(results):
    found = flat(on_ranks(results, "accelerate", "unprepared"))
    assert rows(found) == [(id, tokens_of(id)) for id in ALL]


def test_accelerate_can_split_batches_of_a_fixed_shape(results):
    assert sorted(flat(flat(on_ranks(results, "accelerate", "whole")))) == ALL
    found = flat(on_ranks(results, "accelerate", "collated"))
    assert rows(found) == [(id, len(tokens_of(id))) for id in ALL]


def test_one_process_refuses_only_a_ragged_that_was_cut(results):
    alone = results["alone"]
    assert sorted(flat(alone["prepared"])) == ALL
    assert rows(alone["values first"]) == [(id, tokens_of(id)) for id in ALL]
    assert "cut a Ragged apart" in alone["ids first"]
    assert "cut a Ragged apart" in alone["spawned"]


def test_accelerate_resumes_its_stateful_loader(results):
    alone = results["alone"]
    found = [results["rank-0"]["accelerate"]["resumed"], results["rank-1"]["accelerate"]["resumed"]]
    for rest, resumed in [*found, alone["resumed"], alone["resumed, forked"]]:
        assert resumed == rest != []
    assert "use num_workers=0" in results["rank-0"]["accelerate"]["resumed, forked"]


def test_accelerate_does_not_undo_set_epoch(results):
    for unbroken, resumed in on_ranks(results, "accelerate", "chosen epoch"):
        assert resumed == unbroken[2] != unbroken[0]


@pytest.mark.parametrize(
    "case",
    [
        "epoch",
        "epoch, workers",
        "epoch, persistent",
        "epoch, stateful",
        "step, stateful",
        "step, stateful, workers",
        "last step",
        "last step, workers",
        "last step, stateful",
        "last step, stateful, workers",
        "reloaded",
        "validated",
        "validated, stateful",
    ],
)
def test_a_resumed_lightning_run_has_the_order_of_an_unbroken_one(results, case):
    found = on_ranks(results, "lightning", case)
    for unbroken, step, resumed in found:
        assert resumed == unbroken[step:]
    for start in range(0, 16, 4):
        assert sorted(flat(flat(unbroken[start : start + 4] for unbroken, _, _ in found))) == ALL
