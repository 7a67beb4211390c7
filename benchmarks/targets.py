"""The speed and memory targets, and how each is measured."""

from __future__ import annotations

import itertools
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import generated
from corpus import packages
from measure import MEMORY_KIND, SETTLE_SECONDS, Command, dslint, medians, uncached_dslint, uncached_ruff

EDITED_FILE = "timm/data/dataset.py"
EDITED_LINE = "self.transform = transform\n"
GROWTH, MOST_GROWTH = 10, 12
# A run of a few hundredths of a second is cheap to repeat, and too noisy to time once.
START_UP_REPEATS = 9


class Row(NamedTuple):
    """`holds` is None for a row that was skipped."""

    work: str
    target: str
    measured: str
    holds: bool | None


class Bench:
    """One run's measurements by package. Each is taken once, however many rows use it."""

    def __init__(self, corpus: Path, scratch: Path, runs: int, torchfix: str | None) -> None:
        self.corpus, self.scratch, self.runs, self.torchfix = corpus, scratch, runs, torchfix
        self.cold_times: dict[str, list[float]] = {}
        self.warm_times: dict[str, list[float]] = {}
        self.peaks: dict[str, float] = {}

    def cold(self, name: str) -> list[float]:
        """The seconds of dslint and of ruff, both uncached."""
        if name not in self.cold_times:
            folder = self.corpus / name
            for path in folder.rglob("*.py"):
                path.read_bytes()  # Neither tool should pay for a cold disk.
            timers = uncached_dslint(folder).seconds, uncached_ruff(folder).seconds
            self.cold_times[name] = medians(self.runs, *timers)
        return self.cold_times[name]

    def peak(self, name: str) -> float:
        if name not in self.peaks:
            self.peaks[name] = uncached_dslint(self.corpus / name).peak_megabytes()
        return self.peaks[name]

    def copies(self, purpose: str, names: list[str]) -> list[Path]:
        """Packages as marked projects that may be cached and edited, which leaves the corpus as it is."""
        folders = [self.scratch / purpose / name for name in names]
        for folder in folders:
            shutil.copytree(self.corpus / folder.name, folder, ignore=shutil.ignore_patterns(".dslint_cache"))
            (folder / "dslint.toml").touch()
        time.sleep(SETTLE_SECONDS)
        return folders


def _at_most(work: str, limit: float, other: str, ours: float, theirs: float) -> Row:
    measured = f"{ours / theirs:.2f} times ({ours:.3f} s against {theirs:.3f} s)"
    return Row(work, f"at most {limit:g} times {other}", measured, ours <= limit * theirs)


def _corpus(bench: Bench) -> Iterator[Row]:
    ours, theirs = map(sum, zip(*map(bench.cold, packages()), strict=True))
    yield _at_most("The corpus, `--no-cache`, summed", 5, "uncached ruff", ours, theirs)


def _transformers(bench: Bench) -> Iterator[Row]:
    yield _at_most("transformers, `--no-cache`", 2, "uncached ruff", *bench.cold("transformers"))


def _unchanged(bench: Bench) -> Iterator[Row]:
    for folder in bench.copies("unchanged", list(packages())):
        command = dslint(folder, ".")
        cold = command.output()
        bench.warm_times[folder.name] = medians(bench.runs, command.seconds, uncached_ruff(folder).seconds)
        if command.output() != cold:
            sys.exit(f"the cache changed the findings in {folder.name}")
    ours, theirs = map(sum, zip(*bench.warm_times.values(), strict=True))
    yield _at_most("The corpus with nothing changed", 0.75, "uncached ruff", ours, theirs)


def _edit(bench: Bench) -> Iterator[Row]:
    (folder,) = bench.copies("edit", ["timm"])
    file, command, numbers = folder / EDITED_FILE, dslint(folder, EDITED_FILE), itertools.count()
    original = file.read_text(encoding="utf-8")
    if EDITED_LINE not in original:
        sys.exit(f"{EDITED_FILE} lacks the line to edit: {EDITED_LINE.strip()}")

    def edit_and_check() -> float:
        edited = f"{EDITED_LINE}        self.revision = {next(numbers)}\n"
        file.write_text(original.replace(EDITED_LINE, edited, 1), encoding="utf-8")
        return command.seconds()

    command.output()
    times = medians(bench.runs, edit_and_check, uncached_ruff(folder).seconds)
    yield _at_most("One dataset file edited in timm, `dslint FILE`", 1.5, "uncached ruff on timm", *times)


def _torchfix(bench: Bench) -> Iterator[Row]:
    work, target = "timm, cold", "at least 50 times faster than TorchFix"
    if bench.torchfix is None:
        yield Row(work, target, "needs `--torchfix PATH`", None)
        return
    ours = bench.cold("timm")[0]
    theirs = Command([bench.torchfix, "."], bench.corpus / "timm", statuses=(0, 1)).seconds()
    measured = f"{theirs / ours:.0f} times ({ours:.3f} s against {theirs:.1f} s)"
    yield Row(work, target, measured, theirs >= 50 * ours)


def _start_up(bench: Bench) -> Iterator[Row]:
    folder = generated.write(bench.scratch / "small", generated.without_loaders())
    floor = Command([sys.executable, "-c", "import click"], folder)
    times = medians(bench.runs * START_UP_REPEATS, uncached_dslint(folder).seconds, floor.seconds)
    work = "A small project with no loader or dataset, `--no-cache`"
    yield _at_most(work, 2.5, '`python -c "import click"`', *times)


def _finds_the_fault(command: Command) -> bool:
    lines = command.output().splitlines()
    return any(line.startswith(generated.FAULT_FILE) and generated.FAULT_CODE in line for line in lines)


def _scaling(bench: Bench) -> Iterator[Row]:
    for shape, (generate, size) in generated.SHAPES.items():
        small, large = (
            uncached_dslint(generated.write(bench.scratch / f"{shape} {count}", generate(count)))
            for count in (size, size * GROWTH)
        )
        found = _finds_the_fault(small) and _finds_the_fault(large)
        before, after = medians(bench.runs, small.seconds, large.seconds)
        memory = large.peak_megabytes() / small.peak_megabytes()
        yield Row(
            f"Ten times the {shape} ({size} to {size * GROWTH}{' classes' if 'size' in shape else ''})",
            f"at most {MOST_GROWTH} times the time and memory",
            f"time {after / before:.1f} times ({before:.2f} s to {after:.2f} s), memory {memory:.1f} times"
            + ("" if found else "; the planted fault was lost"),
            found and max(after / before, memory) <= MOST_GROWTH,
        )


def _wrappers(bench: Bench) -> Iterator[Row]:
    growth, found = {}, True
    for kind in generated.WRAPPERS:
        small, large = (
            uncached_dslint(
                generated.write(bench.scratch / f"{kind} {count}", generated.optional_wrappers(count, kind))
            )
            for count in (4, 40)
        )
        found &= _finds_the_fault(small) and _finds_the_fault(large)
        before, after = medians(bench.runs, small.seconds, large.seconds)
        growth[kind] = after / before
    yield Row(
        "From 4 to 40 optional wrappers",
        f"at most {MOST_GROWTH} times the time",
        ", ".join(f"{times:.1f} times for {kind}" for kind, times in growth.items())
        + ("" if found else "; the planted fault was lost"),
        found and max(growth.values()) <= MOST_GROWTH,
    )


def _memory(bench: Bench) -> Iterator[Row]:
    peak = bench.peak("transformers")
    work = f"Peak memory on transformers, all processes ({MEMORY_KIND})"
    yield Row(work, "at most 500 MB", f"{peak:.0f} MB", peak <= 500)


ROWS: dict[str, Callable[[Bench], Iterator[Row]]] = {
    "corpus": _corpus,
    "transformers": _transformers,
    "unchanged": _unchanged,
    "edit": _edit,
    "torchfix": _torchfix,
    "start-up": _start_up,
    "scaling": _scaling,
    "wrappers": _wrappers,
    "memory": _memory,
}
