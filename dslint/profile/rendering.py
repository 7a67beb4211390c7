"""The profile for people. Its tables fit in 60 columns."""

from __future__ import annotations

import os
from collections.abc import Iterator

from dslint.profile.results import LoaderProfile, ProfileReport, SlowLine, Timing
from dslint.report.display import counted, paint, visible
from dslint.report.wrapping import wrapped
from dslint.verify.rendering import frame_lines, where, written_files

_BAR = 24


def render(report: ProfileReport, colour: bool, width: int = 0) -> str:
    setting = [f"torch {report.torch}"] * bool(report.torch) + [counted(report.cores, "core")]
    blocks = [[paint(visible(f"{report.target} ({', '.join(setting)})"), "bold", colour)]]
    for loader in report.loaders:
        blocks += _loader(loader, colour, is_vetted=not report.interrupted)
    for problem in report.problems:
        output = (f"  | {visible(line)}" for line in problem.output.splitlines())
        blocks.append(
            [*_said("could not run", problem.message, "error", colour), *frame_lines(problem.frames), *output]
        )
    blocks.append([line for note in report.notes for line in _said("note", note, "note", colour)])
    blocks.append(written_files(report.written))
    stopped = "Interrupted. Every process that the run started was stopped."
    blocks.append([stopped if report.interrupted else f"Took {duration(report.seconds)}."])
    return wrapped("\n\n".join(filter(None, map("\n".join, blocks))), width) + "\n"


def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms" if seconds >= 0.01 else f"{seconds * 1000:.2g} ms"
    if seconds < 600:
        return f"{seconds:.{1 if seconds < 20 else 0}f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:,.1f} h"


def size(count: int, sign: str = "") -> str:
    mebibytes = round(count / 2**20)
    return f"{mebibytes:{sign},} MiB" if abs(mebibytes) < 10_000 else f"{count / 2**30:{sign}.1f} GiB"


def _loader(loader: LoaderProfile, colour: bool, *, is_vetted: bool) -> list[list[str]]:
    name = " ".join([*map(where, loader.frames[-1:]), visible(loader.dataset)])
    blocks = [
        [paint(f"{name}, under {loader.start_method}", "bold", colour)],
        [*_chart(loader, colour), _legend(loader)] if loader.timings else [],
        _costs(loader, colour) if loader.timings else [],
        list(_slow_lines(loader, colour)),
    ]
    for failure in loader.failures:
        said = _said(f"{failure.kind} with {failure.label}", failure.message, "error", colour)
        blocks.append([*said, *frame_lines(failure.frames)])
    for refusal in loader.refusals:
        is_own = loader.is_as_built(refusal)
        heading = f"faulty with {refusal.label}" if is_own else f"{refusal.label}, not proposed"
        said = _said(heading, refusal.reason, "error" if is_own else "warning", colour)
        blocks.append(said + (_said("help", refusal.help, "help", colour) if refusal.help else []))
    if is_vetted:
        code = [f"  {paint(loader.advice.code, 'help', colour)}"] if loader.advice else []
        blocks.append([loader.conclusion, *code])
    return [*blocks, [line for note in loader.notes for line in _said("note", note, "note", colour)]]


def _row_name(loader: LoaderProfile, timing: Timing) -> str:
    return f"{timing.workers}{'p' * timing.persistent}{'*' * loader.is_as_built(timing)}"


def _legend(loader: LoaderProfile) -> str:
    counts = {timing.rounds for timing in loader.timings}
    rounds = "up to " * (len(counts - {1}) > 1) + counted(max(counts), "round")
    marks = ["* as built"] * bool(loader.as_built)
    marks += ["p persistent"] * any(timing.persistent for timing in loader.timings)
    return "; ".join([*marks, f"~ the spread of {rounds}"])


def _chart(loader: LoaderProfile, colour: bool) -> Iterator[str]:
    top = max(timing.samples_per_second.high for timing in loader.timings)
    rows = [["workers", "samples a second", "", ""]]
    for timing in loader.timings:
        rate = timing.samples_per_second
        low, high = (max(round(_BAR * value / top), 1) for value in (rate.low, rate.high))
        bar = "#" * low + "~" * (high - low)
        spread = f"±{(rate.high - rate.low) / 2 / rate.median:.0%}" if timing.rounds > 1 else "once"
        rows.append([_row_name(loader, timing), bar, _rate(rate.median), spread])
    yield from _table(rows, colour, left=2)


def _rate(rate: float) -> str:
    return f"{rate:,.0f}" if rate >= 100 else f"{rate:.3g}"


def _costs(loader: LoaderProfile, colour: bool) -> list[str]:
    rows = [["workers", "start-up", "epoch", "memory", "growth", "in samples"]]
    for timing in loader.timings:
        epoch, memory = timing.epoch_seconds, timing.memory
        times = [duration(round(timing.start_up_seconds.median, 3)), duration(epoch.median) if epoch else "-"]
        held = [size(memory.total), size(memory.growth, "+"), f"{memory.samples:,}"] if memory else ["-"] * 3
        rows.append([_row_name(loader, timing), *times, *held])
    return _table(rows, colour, left=1)


def _table(rows: list[list[str]], colour: bool, left: int) -> list[str]:
    """The first `left` columns are words, and the others numbers."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    head, *body = (
        "  ".join(
            text.ljust(width) if at < left else text.rjust(width)
            for at, (text, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in rows
    )
    return [paint(head, "bold", colour), *body]


def _slow_lines(loader: LoaderProfile, colour: bool) -> Iterator[str]:
    alone = next((timing for timing in loader.timings if not timing.workers), None)
    if loader.lines and alone:
        each = duration(1 / alone.samples_per_second.median)
        yield paint(f"Without workers, a sample takes {each}:", "bold", colour)
        for line in loader.lines:
            yield f"{line.share:4.0%} {line.activity:8} {_line_place(line)}"
            if line.frame.code:
                yield f"       {visible(line.frame.code)}"


def _line_place(line: SlowLine) -> str:
    frame = line.frame
    place = where(frame) if line.is_own else f"(library) {visible(os.path.basename(frame.path))}:{frame.row}"
    return f"{place} in {visible(frame.function)}"


def _said(heading: str, message: str, style: str, colour: bool) -> list[str]:
    return [f"{paint(heading, style, colour)}: {visible(' '.join(message.split()))}"]
