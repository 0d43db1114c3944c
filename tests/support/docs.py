"""Runs the Python blocks of a page of the docs."""

import contextlib
import re
import runpy
import shutil
from pathlib import Path
from types import SimpleNamespace

from support.real_files import FIXTURES

ROOT = Path(__file__).parent.parent.parent


def python_blocks(path):
    """Each block, after enough blank lines to keep its line numbers."""
    text = path.read_text("utf-8")
    blocks = re.finditer(r"(?ms)^```python\n(.*?)^```", text)
    return ["\n" * text.count("\n", 0, block.start(1)) + block[1] for block in blocks]


def run_page(name, folder):
    """Run a page's blocks in order, in one namespace, among a copy of the fixtures."""
    path = ROOT / "docs" / name
    shutil.copytree(FIXTURES, folder, dirs_exist_ok=True)
    namespace = {"__name__": "__main__"}
    with contextlib.chdir(folder):
        for block in python_blocks(path):
            exec(compile(block, path, "exec"), namespace)


def recipe(name):
    """The names that a script in examples/ defines."""
    return SimpleNamespace(**runpy.run_path(ROOT / "examples" / f"{name}.py"))
