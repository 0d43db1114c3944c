import shutil
from typing import NamedTuple

import pytest

from support.real_files import FIXTURES
from tfproto.cli import main


class Result(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture(autouse=True)
def among_fixtures(tmp_path, monkeypatch):
    shutil.copytree(FIXTURES, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run(capsys):
    """Runs a command line in this process."""

    def run(line):
        return Result(main(line.split()), *capsys.readouterr())

    return run
