"""Run benchmark suites and print their tables: `python benches/run.py [SUITE...] [--publish]`.

A suite is a module in `suites/` whose `rows()` yields `harness.Row`s, or whose `table()` yields
lines of Markdown. The first line of its docstring is its heading, and the rest is its method.
"""

import argparse
import importlib
import inspect
import os
import re
import subprocess
import sys
from collections.abc import Iterable, Iterator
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


def ratio_table(rows: Iterable[Row]) -> Iterator[str]:
    yield "| Work | Input | tfproto | Times as fast as |"
    yield "|---|---|--:|---|"
    yield from map(table_line, rows)


def run_suite(name: str, publish: bool) -> None:
    sys.path.append(str(HERE.parent / "tests"))
    try:
        suite = importlib.import_module(f"suites.{name}")
    except ModuleNotFoundError as error:
        sys.exit(f"The suite {name} needs {error.name}. See {PAGE.name}.")
    lines = [f"## {inspect.getdoc(suite)}", ""]
    print("", *lines, sep="\n")
    for line in suite.table() if hasattr(suite, "table") else ratio_table(suite.rows()):
        lines.append(line)
        print(line, flush=True)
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
    failed = []
    for name in args.suites:
        command = [sys.executable, __file__, name, *["--publish"] * args.publish]
        if subprocess.run(command, env=os.environ | MALLOC).returncode:
            failed.append(name)
    if failed:
        sys.exit(f"These suites did not finish: {', '.join(failed)}")


if __name__ == "__main__":
    main()
