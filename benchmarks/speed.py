"""Time uncached dslint beside uncached ruff on each package that corpus.py unpacked into FOLDER.

Prints a Markdown table. Times are medians of alternating runs. Memory is the peak of the summed resident
sizes of dslint and all its child processes, sampled in a further run so that sampling slows no timed one.
Needs dslint, ruff and psutil in the running environment.
"""

from __future__ import annotations

import argparse
import contextlib
import os
import platform
import shutil
import statistics
import subprocess
import sys
import sysconfig
import time
from pathlib import Path

import psutil
from corpus import packages

SAMPLE_SECONDS = 0.01


def lint_command(tool: str, *options: str) -> list[str]:
    program = shutil.which(tool, path=sysconfig.get_path("scripts"))
    if program is None:
        sys.exit(f"{tool} is not installed beside {sys.executable}")
    return [program, "check", "--no-cache", "--exit-zero", "--output-format", "concise", *options, "."]


def seconds(command: list[str], project: Path) -> float:
    start = time.perf_counter()
    run = subprocess.run(command, cwd=project, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    elapsed = time.perf_counter() - start
    if run.returncode:
        sys.exit(f"{command[0]} failed on {project}: {run.stderr.strip()}")
    return elapsed


def peak_megabytes(command: list[str], project: Path) -> float:
    peak = 0
    with psutil.Popen(command, cwd=project, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as parent:
        while parent.poll() is None:
            # A process may end between being listed and being measured.
            with contextlib.suppress(psutil.NoSuchProcess):
                family = [parent, *parent.children(recursive=True)]
                peak = max(peak, sum(process.memory_info().rss for process in family))
            time.sleep(SAMPLE_SECONDS)
    return peak / 1e6


def print_row(name: str, lines: int, dslint: float, ruff: float, memory: float) -> None:
    print(f"| {name} | {lines:,} | {dslint:.2f} | {ruff:.2f} | {dslint / ruff:.1f} | {memory:.0f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--runs", type=int, default=3, help="timed runs of each tool (default: 3)")
    args = parser.parse_args()
    if args.runs < 1:
        parser.error("--runs must be at least 1")
    projects = [args.folder / name for name in packages()]
    if missing := [project.name for project in projects if not project.is_dir()]:
        parser.error(f"{args.folder} lacks {', '.join(missing)}; run corpus.py first")
    dslint, ruff = lint_command("dslint"), lint_command("ruff", "--isolated")

    print(f"Python {platform.python_version()}, {platform.system()}, {os.cpu_count()} cores\n")
    print("| Package | Lines | dslint (s) | ruff (s) | Ratio | dslint's peak (MB) |")
    print("|---|--:|--:|--:|--:|--:|")
    rows = []
    for project in projects:
        lines = sum(path.read_bytes().count(b"\n") for path in project.rglob("*.py"))
        pairs = [(seconds(dslint, project), seconds(ruff, project)) for _ in range(args.runs)]
        ours, theirs = map(statistics.median, zip(*pairs, strict=True))
        rows.append((lines, ours, theirs, peak_megabytes(dslint, project)))
        print_row(project.name, *rows[-1])
    all_lines, all_ours, all_theirs, peaks = zip(*rows, strict=True)
    print_row("**all**", sum(all_lines), sum(all_ours), sum(all_theirs), max(peaks))


if __name__ == "__main__":
    main()
