"""mypy and pyright catch wrong names, wrong values and deprecated fields, and nothing else."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

USAGE = Path(__file__).with_name("usage.py")
MARKED = {
    number
    for number, line in enumerate(USAGE.read_text("utf-8").splitlines(), 1)
    if line.endswith("# flagged")
}


@pytest.fixture
def run(tmp_path):
    """Run a checker as a user would, in a folder of its own."""
    shutil.copy(USAGE, tmp_path)
    settings = {"typeCheckingMode": "standard", "reportDeprecated": "error"}
    (tmp_path / "pyrightconfig.json").write_text(json.dumps(settings))

    def run(*arguments):
        command = [sys.executable, "-m", *arguments, USAGE.name]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout

    return run


def test_mypy(run):
    report = run("mypy", "--strict", "--enable-error-code=deprecated")
    assert set(map(int, re.findall(r"usage\.py:(\d+): error", report))) == MARKED, report


def test_pyright(run):
    report = run("basedpyright", "--pythonpath", sys.executable)
    assert set(map(int, re.findall(r"usage\.py:(\d+):\d+ - error", report))) == MARKED, report
