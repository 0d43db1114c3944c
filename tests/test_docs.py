"""The docs' examples run, and their links lead somewhere."""

import re
import runpy

import pytest

import tfproto
from support.docs import ROOT, python_blocks, run_page

PAGES = ["../README.md", *sorted(path.name for path in (ROOT / "docs").glob("*.md"))]
# These run with the tests in tests/heavy.
HEAVY = {"pytorch.md", "ray.md"}


@pytest.mark.parametrize(
    "page", [page for page in PAGES if page not in HEAVY and python_blocks(ROOT / "docs" / page)]
)
def test_examples_run(page, tmp_path):
    if "import polars" in "".join(python_blocks(ROOT / "docs" / page)):
        pytest.importorskip("polars", reason="Polars has no free-threaded build")
    run_page(page, tmp_path)


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_files(page):
    path = (ROOT / "docs" / page).resolve()
    prose = re.sub(r"(?s)```.*?```|`[^`]*`", "", path.read_text("utf-8"))
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (path.parent / target).exists()] == []


def test_the_reference_has_every_public_name():
    page = (ROOT / "docs/api.md").read_text("utf-8")
    listed = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`]*)`", page))))
    modules = [tfproto, tfproto.records, tfproto.examples, tfproto.tensors, tfproto.events]
    classes = [tfproto.Message, tfproto.Builder, tfproto.Lens]
    classes += [getattr(tfproto, name) for name in tfproto.__all__ if name.endswith("Descriptor")]
    names = {name for module in modules for name in module.__all__}
    names |= {name for cls in classes for name in vars(cls) if not name.startswith("_")}
    assert names - listed == set()


def test_the_main_job_prints_its_result(capsys):
    runpy.run_path(ROOT / "examples/kernels.py")["main"]()
    assert capsys.readouterr().out.startswith("11,000 kernels for ")
