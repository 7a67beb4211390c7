"""The report for people: a table of loaders by start methods, then the evidence."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence

from dslint.diagnostic import START_METHODS
from dslint.report.display import counted, line_place, paint, place, relative_path, visible
from dslint.report.wrapping import Cell, table, wrapped
from dslint.runtime.leftovers import WrittenFile
from dslint.verify.causes import Cause, causes
from dslint.verify.results import Fault, Frame, Loader, Trial, Verdict, VerificationReport

_MAX_FILES_LISTED = 10
_RESULT_STYLES = {"passed": "help", "failed": "error", "would-fail": "warning", "inconclusive": "note"}
_STANDING_STYLES = {"confirmed": "error", "not-reproduced": "help", "inconclusive": "note"}


def render(report: VerificationReport, colour: bool, with_verdicts: bool = True, width: int = 0) -> str:
    blocks = [
        [paint(_title(report), "bold", colour)],
        _table(report, colour, width),
        *(_evidence(cause, report, colour) for cause in causes(report.loaders)),
        *_doubts(report, colour),
        _remarks(report),
        *(
            [
                *_said(paint("could not run", "error", colour), problem.message),
                *frame_lines(problem.frames),
                *(f"  | {visible(line)}" for line in problem.output.splitlines()),
            ]
            for problem in report.problems
        ),
        written_files(report.written),
        [verdict_line(verdict, colour) for verdict in report.verdicts if with_verdicts],
        [_summary(report)],
    ]
    return wrapped("\n\n".join(filter(None, map("\n".join, blocks))), width) + "\n"


def verdict_line(verdict: Verdict, colour: bool) -> str:
    finding = verdict.finding
    standing = paint(verdict.standing.replace("-", " "), _STANDING_STYLES[verdict.standing], colour)
    return f"{place(finding.location)}: {finding.code} {finding.name}: {standing}: {visible(verdict.reason)}"


def _title(report: VerificationReport) -> str:
    devices = {
        "cuda": f"GPU: {report.gpu}",
        "simulated": "no GPU used: any CUDA is simulated",
        "cpu": "CPU only",
    }
    ranks = f"{report.ranks.count} ranks, " if report.ranks else ""
    ranks += "gloo in place of NCCL, " * bool(report.ranks and report.ranks.replaced_nccl)
    setting = f" (torch {report.torch}, {ranks}{devices[report.device]})" if report.device else ""
    return visible(f"{report.target}{setting}")


def where(frame: Frame) -> str:
    return line_place(frame.path, frame.cell, frame.row)


def _name(loader: Loader) -> str:
    return " ".join([*map(where, loader.frames[-1:]), visible(loader.dataset)])


def _cell(trial: Trial | None) -> Cell:
    if trial is None:
        return "-", "frame"
    kinds = ", ".join(dict.fromkeys(fault.kind for fault in trial.faults))
    text = {"failed": kinds, "would-fail": "would fail with workers"}.get(trial.result, trial.result)
    return text + (" (simulated)" if trial.simulated else ""), _RESULT_STYLES[trial.result]


def _table(report: VerificationReport, colour: bool, width: int) -> Iterator[str]:
    used = {trial.method for loader in report.loaders for trial in loader.trials}
    methods = sorted(used, key=lambda method: (*START_METHODS, method).index(method))
    rows, covered = [], []
    for loader in report.loaders:
        if trials := {trial.method: trial for trial in loader.trials}:
            tried = next((t.coverage.workers for t in loader.trials if t.coverage), None)
            workers = "-" if loader.workers is None else str(loader.workers)
            workers += f" (tried {tried})" * (tried not in (None, loader.workers))
            rows.append([(_name(loader), ""), (workers, ""), *(_cell(trials.get(m)) for m in methods)])
            covered.append(_covered(loader, bool(report.ranks)))
    headings, *texts = table(("loader", "workers", *methods), rows, colour, width)
    if rows and headings:
        yield headings
    for text, lines in zip(texts, covered, strict=True):
        yield text
        yield from (f"  {line}" for line in lines)


def _covered(loader: Loader, has_ranks: bool) -> list[str]:
    shares = {trial.method: str(trial.shares or "") for trial in loader.trials}
    read = {
        each.method: f"{'rank 0: ' * has_ranks}{each.coverage}" if each.coverage else ""
        for each in loader.trials
    }
    unchecked = dict.fromkeys(f"not checked: {what}" for each in loader.trials for what in each.unchecked)
    return [*_by_method(shares), *_by_method(read), *unchecked]


def _by_method(texts: dict[str, str]) -> list[str]:
    methods: dict[str, list[str]] = {}
    for method, text in texts.items():
        if text:
            methods.setdefault(text, []).append(method)
    is_alike = len(methods) == 1 and all(texts.values())
    return [text if is_alike else f"{', '.join(some)}: {text}" for text, some in methods.items()]


def help_for(fault: Fault, verdicts: Iterable[Verdict]) -> str:
    """A rule that predicted the fault knows its cause, and so has the better advice."""
    return next((verdict.finding.help for verdict in verdicts if fault in verdict.faults), fault.help)


def _evidence(cause: Cause, report: VerificationReport, colour: bool) -> list[str]:
    fault = cause.fault
    labels = ["would fail with workers"] * fault.advisory + ["simulated CUDA"] * cause.is_simulated
    kind = paint(fault.kind, "warning" if fault.advisory else "error", colour)
    heading = f"{kind}: {' and '.join(map(_name, cause.loaders))}, under {', '.join(cause.methods)}"
    lines = [heading + (f" ({'; '.join(labels)})" if labels else "")]
    lines += [f"  {visible(line)}" for line in fault.message.splitlines()]
    if fault.path and fault.path not in fault.message:
        lines.append(f"  held at {visible(fault.path)}")
    lines += frame_lines(fault.frames)
    for stack in fault.stacks:
        lines += [f"  {visible(stack.process)}{':' if stack.frames else ': outside your code'}"]
        lines += frame_lines(stack.frames)
    for effect in cause.effects:
        lines += [f"  and so: {visible(effect.message)}", *frame_lines(effect.frames)]
    predicted = (verdict for verdict in report.verdicts if not cause.faults.isdisjoint(verdict.faults))
    if codes := sorted({verdict.finding.code for verdict in predicted}):
        lines.append(f"  = predicted by {', '.join(codes)}")
    return [*lines, f"{paint('help', 'help', colour)}: {visible(help_for(fault, report.verdicts))}"]


def _doubts(report: VerificationReport, colour: bool) -> Iterator[list[str]]:
    for loader in report.loaders:
        undecided = [trial for trial in loader.trials if trial.result == "inconclusive"]
        for reason, frames in dict.fromkeys((trial.reason, trial.frames) for trial in undecided):
            yield [
                f"{paint('inconclusive', 'note', colour)}: {_name(loader)}: {visible(reason)}",
                *frame_lines(frames),
            ]


def written_files(written: Sequence[WrittenFile]) -> list[str]:
    """A new folder stands for all that is in it."""
    made = {file.path for file in written if not file.existed}
    files = [file for file in written if os.path.dirname(file.path) not in made]
    files.sort(key=lambda file: not file.existed)
    lines = [
        f"  {'changed' if existed else 'made   '}  {visible(relative_path(path))}"
        + os.sep * os.path.isdir(path)
        for path, existed in files[:_MAX_FILES_LISTED]
    ]
    lines += [f"  and {len(files) - len(lines):,} more"] * (len(files) > len(lines))
    return ["Files that were written during the runs:", *lines] if lines else []


def _said(heading: str, message: str) -> list[str]:
    first, *rest = message.splitlines() or [""]
    return [f"{heading}: {visible(first)}", *(f"  {visible(line)}" for line in rest)]


def frame_lines(frames: Iterable[Frame]) -> Iterator[str]:
    for frame in frames:
        yield f"    {where(frame)} in {visible(frame.function)}"
        if frame.code:
            yield f"      {visible(frame.code.strip())}"


def _remarks(report: VerificationReport) -> list[str]:
    lines = [f"note: {visible(note)}" for note in report.notes]
    for loader in report.loaders:
        lines += [
            f"note: {_name(loader)}: {visible(note)}" for trial in loader.trials for note in trial.notes
        ]
    missed = [_name(loader) for loader in report.loaders if not loader.trials]
    missed += map(where, report.unreached)
    lines += [f"never reached: {name}" for name in missed]
    if missed and report.ok:
        lines.append("`--later-loaders` goes on past the first loader, which runs training code.")
    return list(dict.fromkeys(lines))


def _summary(report: VerificationReport) -> str:
    if report.interrupted:
        return "Interrupted. Every process that the run started was stopped."
    count = counted(len(report.loaders), "loader")
    undecided = sum(not loader.has_verdict for loader in report.loaders)
    if report.faults:
        failed = sum(any(trial.result == "failed" for trial in loader.trials) for loader in report.loaders)
        return f"{failed} of {count} failed."
    if report.ok:
        advised = sum(any(trial.faults for trial in loader.trials) for loader in report.loaders)
        in_part = sum(any(trial.unchecked for trial in loader.trials) for loader in report.loaders)
        advice = f" as built; {advised} would fail with workers" * bool(advised)
        return f"No fault in {count}{advice}{f'; {in_part} checked only in part' * bool(in_part)}."
    which = f" on {undecided} of {count}" if 0 < undecided < len(report.loaders) else ""
    return f"No verdict{which}: this is not a pass."
