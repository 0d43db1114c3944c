"""Run benchmark suites and print their tables: `python benches/run.py [SUITE...] [--publish]`.

A suite is a module in `suites/` whose `rows()` yields `harness.Row`s. The first line of its
docstring is its heading, and the rest is its method.
"""

import argparse
import importlib
import inspect
import os
import re
import subprocess
import sys
from pathlib import Path

from harness import Row

HERE = Path(__file__).parent
PAGE = HERE.parent / "docs/benchmarks.md"
SUITES = sorted(path.stem for path in (HERE / "suites").glob("*.py"))

# With these, glibc keeps freed memory instead of faulting it in again, as the peers need.
MALLOC = {"MALLOC_TRIM_THRESHOLD_": str(1 << 30), "MALLOC_MMAP_THRESHOLD_": str(1 << 25)}


def duration(seconds: float) -> str:
    scale, unit = next(
        (
            (scale, unit)
            for scale, unit in [(1, "s"), (1e-3, "ms"), (1e-6, "µs")]
            if seconds >= scale
        ),
        (1e-9, "ns"),
    )
    return f"{seconds / scale:.{0 if seconds / scale >= 100 else 1}f} {unit}"


def table_line(row: Row) -> str:
    def against(peer: str) -> str:
        ratio = row.ratio(peer)
        text = f"{ratio:.{2 if ratio < 2 else 1 if ratio < 100 else 0}f}x {peer}"
        if peer not in row.goals:
            return text
        goal = row.goals[peer]
        return f"{text} (goal {goal:g}x{'' if ratio >= goal else ', **missed**'})"

    ratios = "; ".join(map(against, row.peers))
    return f"| {row.work} | {row.input} | {duration(row.ours)} | {ratios} |"


def run_suite(name: str, publish: bool) -> None:
    sys.path.append(str(HERE.parent / "tests"))
    suite = importlib.import_module(f"suites.{name}")
    lines = [f"## {inspect.getdoc(suite)}", "", "| Work | Input | tfproto | Times as fast as |"]
    lines.append("|---|---|--:|---|")
    print(*lines, sep="\n")
    for row in suite.rows():
        lines.append(table_line(row))
        print(lines[-1], flush=True)
    if publish:
        start, end = f"<!-- {name} -->", f"<!-- /{name} -->"
        section = "\n".join([start, *lines, end])
        page, found = re.subn(f"(?s){start}.*{end}", lambda _: section, PAGE.read_text("utf-8"))
        PAGE.write_text(page if found else f"{page}\n{section}\n", "utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", default=SUITES, help=", ".join(SUITES))
    parser.add_argument("--publish", action="store_true", help=f"rewrite the tables in {PAGE.name}")
    args = parser.parse_args()
    if len(args.suites) == 1 and MALLOC.items() <= os.environ.items():
        return run_suite(args.suites[0], args.publish)
    # Each suite gets a process of its own, since some peers cannot be imported together.
    for name in args.suites:
        command = [sys.executable, __file__, name, *["--publish"] * args.publish]
        subprocess.run(command, env=os.environ | MALLOC, check=True)


if __name__ == "__main__":
    main()
