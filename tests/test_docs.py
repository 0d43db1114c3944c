"""The docs' examples run, and their links lead somewhere."""

import re
import runpy

import pytest

from support.docs import ROOT, python_blocks, run_page

PAGES = ["../README.md", *sorted(path.name for path in (ROOT / "docs").glob("*.md"))]
# These run with the tests in tests/heavy.
HEAVY = {"pytorch.md", "ray.md"}


@pytest.mark.parametrize(
    "page", [page for page in PAGES if page not in HEAVY and python_blocks(ROOT / "docs" / page)]
)
def test_examples_run(page, tmp_path):
    run_page(page, tmp_path)


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_files(page):
    path = (ROOT / "docs" / page).resolve()
    prose = re.sub(r"(?s)```.*?```|`[^`]*`", "", path.read_text("utf-8"))
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (path.parent / target).exists()] == []


def test_the_main_job_prints_its_result(capsys):
    runpy.run_path(ROOT / "examples/kernels.py")["main"]()
    assert capsys.readouterr().out.startswith("11,000 kernels for ")
