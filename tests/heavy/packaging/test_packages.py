"""Checks what `python -m build` left in dist/, and the install from a git URL."""

import email
import os
import shutil
import subprocess
import sys
import tarfile
import zipfile

import pytest

from support.docs import ROOT
from support.records import example, framed

(WHEEL,) = ROOT.glob("dist/*.whl")
(SDIST,) = ROOT.glob("dist/*.tar.gz")

CHECKSUMS = """
import io, sys
from tfproto import examples, records

blobs = list(records.read(sys.argv[1]))
for compression in (None, "gzip", "zlib"):
    records.write(file := io.BytesIO(), blobs, compression=compression)
    assert list(records.read(io.BytesIO(file.getvalue()))) == blobs
print(len(examples.to_arrow(blobs)))
"""


class Install:
    """A clean environment outside the checkout, with a copy of the main example beside it."""

    def __init__(self, folder, source, **build_settings):
        self.folder, self.python = folder, folder / "env/bin/python"
        self.output(sys.executable, "-m", "venv", "env")
        self.output(self.python, "-m", "pip", "install", "--no-cache-dir", source, **build_settings)
        with tarfile.open(SDIST) as sdist:
            sdist.extractall(folder, filter="data")
        (self.main_job,) = folder.glob("tfproto-*/examples/kernels.py")

    def run(self, *command, **settings):
        env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | settings
        return subprocess.run(command, cwd=self.folder, env=env, capture_output=True, text=True)

    def output(self, *command, **settings):
        done = self.run(*command, **settings)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def assert_main_job_runs(self, *emulator):
        assert self.output(*emulator, self.python, self.main_job).startswith("11,000 kernels for ")


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    return Install(tmp_path_factory.mktemp("wheel"), WHEEL)


def test_the_wheel_is_small():
    print(f"{WHEEL.name}: {WHEEL.stat().st_size / 1e6:.2f} MB")
    assert WHEEL.stat().st_size < 10_000_000


def test_the_wheel_holds_the_package_with_its_types_and_nothing_else():
    tracked = subprocess.check_output(["git", "ls-files"], cwd=ROOT / "python", text=True).split()
    with zipfile.ZipFile(WHEEL) as wheel:
        names = {name for name in wheel.namelist() if ".dist-info/" not in name}
    (native,) = names - set(tracked)
    assert native.startswith("tfproto/_native.")
    assert names >= {*tracked, "tfproto/py.typed", "tfproto/messages/__init__.pyi"}


def test_the_wheel_has_full_metadata():
    (info,) = (path for path in zipfile.Path(WHEEL).iterdir() if path.suffix == ".dist-info")
    metadata = email.message_from_string((info / "METADATA").read_text("utf-8"))
    assert metadata["License-Expression"] == "Apache-2.0"
    assert metadata["Requires-Python"] == ">=3.11"
    assert metadata["Summary"]
    assert metadata["Keywords"]
    assert metadata.get_payload().strip() == (ROOT / "README.md").read_text("utf-8").strip()
    assert "Typing :: Typed" in metadata.get_all("Classifier")
    assert set(metadata.get_all("Provides-Extra")) == {
        "dtypes",
        "parquet",
        "ray",
        "remote",
        "torch",
    }
    assert {path.name for path in (info / "licenses").iterdir()} == {"LICENSE", "NOTICE"}


def test_the_wheel_runs_the_main_job_without_tensorflow_or_protobuf(installed):
    installed.assert_main_job_runs()
    packages = installed.output(installed.python, "-m", "pip", "freeze").lower().splitlines()
    assert [line for line in packages if line.startswith(("tensorflow", "protobuf"))] == []


def test_the_command_is_installed(installed):
    assert "usage:" in installed.output(installed.python.with_name("tfproto"), "--help").lower()


@pytest.mark.parametrize("extra", ["ray", "torch"])
def test_a_missing_extra_is_named(installed, extra):
    done = installed.run(installed.python, "-c", f"import tfproto.{extra}")
    assert f"ImportError: this needs {extra}" in done.stderr
    assert f'pip install ".[{extra}]"' in done.stderr


def test_the_wheel_runs_on_a_cpu_without_sse4_or_avx(installed, tmp_path):
    emulator = [
        shutil.which("qemu-x86_64") or pytest.fail("this needs qemu-user"),
        "-cpu",
        "qemu64",
    ]
    installed.assert_main_job_runs(*emulator)
    blobs = [example({"tokens": list(range(at * 100 + 1)), "x": [0.5] * 99}) for at in range(20)]
    (tmp_path / "file").write_bytes(framed(blobs))
    assert (
        installed.output(*emulator, installed.python, "-c", CHECKSUMS, tmp_path / "file") == "20\n"
    )


@pytest.mark.parametrize("source", [SDIST, f"git+{ROOT.as_uri()}"], ids=["sdist", "git"])
def test_an_install_from_source_runs_the_main_job(tmp_path, source):
    # The wheel has shown the release profile, and this one builds in a fraction of the time.
    quick = {
        "MATURIN_PEP517_ARGS": "--profile quick",
        "CARGO_TARGET_DIR": str(ROOT / "target"),
    }
    Install(tmp_path, source, **quick).assert_main_job_runs()
