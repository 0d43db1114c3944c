"""The shell's habits: pipes, terminals and signals."""

import contextlib
import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tfproto
from support.docs import ROOT
from tfproto import records, tensors
from tfproto.messages import GraphDef, NodeDef, TensorProto

pty = pytest.importorskip("pty")

COMMAND = [sys.executable, "-m", "tfproto"]


def shell(script):
    define = f'tfproto() {{ {shlex.join(COMMAND)} "$@"; }}; python() {{ {sys.executable} "$@"; }}'
    return subprocess.run(["bash", "-ec", f"{define}\n{script}"], capture_output=True, text=True)


def on_terminal(line, command=COMMAND):
    ours, theirs = pty.openpty()
    pytest.importorskip("termios").tcsetwinsize(theirs, (24, 80))
    with subprocess.Popen([*command, *line.split()], stdout=theirs, stderr=theirs):
        os.close(theirs)
        screen = b""
        with contextlib.suppress(OSError):
            while data := os.read(ours, 1 << 16):
                screen += data
    os.close(ours)
    return screen.decode().replace("\r\n", "\n")


@pytest.mark.parametrize("page", ["command-line.md", "recipes.md"])
def test_the_commands_in_the_docs_run(page):
    blocks = re.findall(r"(?ms)^```sh\n(.*?)^```", (ROOT / "docs" / page).read_text("utf-8"))
    os.symlink(ROOT / "examples", "examples")
    os.mkdir("tests")
    os.symlink("..", "tests/fixtures")
    result = shell("".join(blocks))
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout


def test_pipes_stand_for_files():
    result = shell(
        "gzip < examples.tfrecord | tfproto convert - - --to parquet"
        " | tfproto convert - - --to jsonl | tfproto diff - <(cat examples.tfrecord)\n"
        "cat graph.pb | tfproto convert - - --to text | tfproto check -"
    )
    assert (result.stdout, result.stderr) == ("ok: <stdin>: tensorflow.GraphDef\n", "")


def test_a_redirected_input_is_not_overwritten():
    before = Path("graph.pb").read_bytes()
    for line in ["- graph.pb --to text < graph.pb", "graph.pb - --to text >> graph.pb"]:
        assert "is also an input" in shell(f"tfproto convert {line}").stderr
    assert Path("graph.pb").read_bytes() == before


def test_a_closed_pipe_ends_quietly():
    result = shell("set -o pipefail; tfproto show kernels.pb | head -1")
    assert (result.returncode, result.stdout, result.stderr) == (141, "kernel {\n", "")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk_is_one_line():
    result = shell("tfproto info graph.pb > /dev/full")
    assert (result.returncode, result.stderr) == (2, "tfproto: No space left on device\n")


def test_ctrl_c_ends_quietly_and_leaves_no_file():
    before = set(os.listdir())
    line = [*COMMAND, "convert", "-", "out.jsonl"]
    with subprocess.Popen(
        line,
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        # A shell starts a background job, as this run may be, with the signal ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        # This is more than a pipe holds, so the command is at work once it has been written.
        process.stdin.write(Path("examples.tfrecord").read_bytes() * 3000)
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        # Ctrl-C also ends the writer of a pipe.
        _, errors = process.communicate(timeout=30)
        assert (process.returncode, errors) == (130, b"")
    assert set(os.listdir()) == before


def test_a_terminal_gets_long_values_shortened():
    tensor = tensors.from_numpy(np.ones(500, np.uint8)).with_float_val(range(100))
    tfproto.save("t.pb", tensor)
    for options in ("", "--json"):
        screen = on_terminal(f"show t.pb --type TensorProto {options}")
        assert len(screen) < 600
        assert "92 more" in screen
    assert TensorProto.from_text(on_terminal("show t.pb --type TensorProto --full")) == tensor


def test_a_terminal_gets_no_binary():
    assert on_terminal("convert graph.pb - --to binary").startswith("tfproto: binary output")
    assert "is a terminal" in on_terminal("convert graph.pb /dev/stdout --to text")


def test_a_terminal_gets_a_bar_for_long_work():
    records.write("large", [bytes(1 << 20)] * 5)
    code = "from tfproto import cli; cli.terminal.PROGRESS_DELAY = 0; cli.main()"
    screen = on_terminal("check large", [sys.executable, "-c", code])
    assert re.search(r"large: +0%\|.*ok: large: 5 records", screen)


def test_control_characters_never_reach_the_screen(run):
    evil = "a\x1b[2J\x9b\x7f\u202e\nb"
    graph = GraphDef(node=[NodeDef(name=evil, op=evil)])
    tfproto.save("graph\x1b.pb", graph)
    lines = ["show {}", "show {} --json", "convert {} - --to text", "info {}", "check {}"]
    for line in [
        *lines,
        "diff graph.pb {}",
        "show {}.missing",
        "show {} --type OpList --from text",
    ]:
        _, out, err = run(line.format("graph\x1b.pb"))
        assert out + err
        assert all(text.isprintable() and text != "b" for text in (out + err).split("\n"))
    assert GraphDef.from_text(run("show graph\x1b.pb").out) == graph
    assert GraphDef.from_json(run("show graph\x1b.pb --json").out) == graph


@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/fd/1", "-"])
def test_output_is_added_to_a_file_that_the_shell_opened(name):
    line = f"tfproto convert examples.tfrecord {name} --to jsonl >> all.jsonl\n"
    assert shell("echo old > all.jsonl\n" + line * 2).returncode == 0
    lines = Path("all.jsonl").read_text().splitlines()
    assert (lines[0], len(lines)) == ("old", 21)


def test_a_refused_argument_is_escaped():
    result = shell("tfproto show graph.pb $'--\\e[2J'")
    assert "--\\u001b[2J" in result.stderr
    assert "\x1b" not in result.stderr


def test_standard_error_may_be_closed():
    assert shell("tfproto check examples.tfrecord graph.pb 2>&-").returncode == 0
    result = shell("tfproto check missing 2>&-")
    assert (result.returncode, result.stdout) == (2, "")
