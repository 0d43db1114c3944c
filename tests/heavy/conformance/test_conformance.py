"""Google's conformance suite: proto2 and proto3, in binary, JSON and text.

The runner needs glibc 2.38. Where the system's is older, `TFPROTO_SYSROOT` names a conda
environment with a newer one; `.ci/conformance` makes it.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import protoc
import pytest

HERE = Path(__file__).parent
SUMMARY = re.compile(r"CONFORMANCE SUITE PASSED: (\d+) successes, (\d+) skipped, (\d+) expected")


def loader():
    if not os.environ.get("TFPROTO_SYSROOT"):
        return []
    root = Path(os.environ["TFPROTO_SYSROOT"])
    (path,) = root.glob("*-conda-linux-gnu/sysroot/lib64/ld-linux-*")
    return [path, "--library-path", f"{path.parent}:{root / 'lib'}"]


@pytest.mark.parametrize(
    ("runner_flags", "testee_flags"),
    [
        pytest.param(["--enforce_recommended"], ["--deterministic"], id="all-deterministic"),
        # Some recommended tests want canonical bytes, where the default keeps the input's own.
        pytest.param([], [], id="required-default"),
    ],
)
def test_suite_passes_with_no_skip(runner_flags, testee_flags, tmp_path):
    command = [
        *loader(),
        protoc.get_conformance_test_runner_path(),
        *runner_flags,
        *["--failure_list", HERE / "failures.txt"],
        *["--text_format_failure_list", HERE / "failures.txt"],
        *["--output_dir", tmp_path],
        *[sys.executable, HERE / "testee.py", *testee_flags],
    ]
    run = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=600)
    print(*(line for line in run.stderr.splitlines() if "CONFORMANCE" in line), sep="\n")
    assert run.returncode == 0, run.stderr[-20_000:]
    binary_and_json, text = (tuple(map(int, counts)) for counts in SUMMARY.findall(run.stderr))
    assert binary_and_json[0] > 2000
    assert text[0] > 400
    assert (binary_and_json[1], text[1]) == (0, 0)
