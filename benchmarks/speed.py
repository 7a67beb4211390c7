"""Measure dslint against its speed and memory targets, on the packages that corpus.py unpacked into FOLDER.

Prints two Markdown tables: the targets, then each package. Times are medians of alternating runs, but
TorchFix is timed once. Memory is the sampled peak over dslint and all its child processes: PSS on Linux,
since forked workers share pages, and RSS elsewhere. Cached runs use copies, so FOLDER is left as it was.
The exit status is 1 if a target is missed. Needs dslint, ruff and psutil in the running environment.
"""

from __future__ import annotations

import argparse
import os
import platform
import shutil
import sys
import tempfile
from pathlib import Path

from corpus import packages
from measure import MEMORY_KIND
from targets import ROWS, Bench

VERDICTS = {True: "holds", False: "misses", None: "skipped"}


def print_cells(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def print_targets(bench: Bench, names: list[str]) -> bool:
    """Returns whether no target was missed."""
    print_cells("Work", "Target", "Measured", "Result")
    print("|---|---|---|---|")
    verdicts = []
    for name in names:
        for row in ROWS[name](bench):
            print_cells(row.work, row.target, row.measured, VERDICTS[row.holds])
            verdicts.append(row.holds)
    return False not in verdicts


def print_packages(bench: Bench) -> None:
    """Show the packages that the chosen rows timed. A figure that no row took is left blank."""

    def print_sum(label: str, names: list[str]) -> None:
        ours, theirs = (sum(bench.cold_times[name][tool] for name in names) for tool in (0, 1))
        warm = f"{sum(bench.warm_times[name][0] for name in names):.2f}" if bench.warm_times else ""
        size = f"{sum(lines[name] for name in names):,}"
        print_cells(label, size, f"{ours:.2f}", f"{theirs:.2f}", f"{ours / theirs:.1f}", warm)

    lines = {
        name: sum(path.read_bytes().count(b"\n") for path in (bench.corpus / name).rglob("*.py"))
        for name in bench.cold_times
    }
    print()
    print_cells("Package", "Lines", "dslint (s)", "ruff (s)", "Ratio", "dslint, nothing changed (s)")
    print("|---|--:|--:|--:|--:|--:|")
    for name in lines:
        print_sum(name, [name])
    if len(lines) > 1:
        print_sum("**all**", list(lines))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--runs", type=int, default=3, help="timed runs of each tool (default: 3)")
    parser.add_argument("--torchfix", metavar="PATH", help="the torchfix program, in its own environment")
    parser.add_argument("--only", metavar="ROW,...", help=f"some of: {', '.join(ROWS)}")
    args = parser.parse_args()
    if args.runs < 1:
        parser.error("--runs must be at least 1")
    chosen = list(ROWS) if args.only is None else args.only.split(",")
    if unknown := [name for name in chosen if name not in ROWS]:
        parser.error(f"no row is called {unknown[0]!r}; choose from {', '.join(ROWS)}")
    torchfix = shutil.which(args.torchfix) if args.torchfix else None
    if args.torchfix and not torchfix:
        parser.error(f"{args.torchfix} is not a program")
    if missing := [name for name in packages() if not (args.folder / name).is_dir()]:
        parser.error(f"{args.folder} lacks {', '.join(missing)}; run corpus.py first")

    machine = f"Python {platform.python_version()}, {platform.system()}, {os.cpu_count()} cores"
    print(f"{machine}. Times are medians of {args.runs}; memory is {MEMORY_KIND}, summed over processes.\n")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(args.folder.resolve(), Path(scratch), args.runs, torchfix and os.path.abspath(torchfix))
        all_hold = print_targets(bench, [name for name in ROWS if name in chosen])
    if bench.cold_times:
        print_packages(bench)
    sys.exit(0 if all_hold else 1)


if __name__ == "__main__":
    main()
