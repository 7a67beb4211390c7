"""The report for people: a table of loaders by start methods, then the evidence."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from dslint.diagnostic import START_METHODS
from dslint.report.text import counted, paint, place, relative_path, visible
from dslint.verify.results import Fault, Frame, Loader, Trial, Verdict, VerificationReport

_RESULT_STYLES = {"passed": "help", "failed": "error", "would-fail": "warning", "inconclusive": "note"}
_STANDING_STYLES = {"confirmed": "error", "not-reproduced": "help", "inconclusive": "note"}


def render(report: VerificationReport, colour: bool, with_verdicts: bool = True) -> str:
    blocks = [
        [paint(_title(report), "bold", colour)],
        _table(report, colour),
        *(block for loader in report.loaders for block in _evidence(loader, report, colour)),
        _remarks(report),
        *(
            [
                *_said(paint("could not run", "error", colour), problem.message),
                *_frames(problem.frames),
                *(f"  | {visible(line)}" for line in problem.output.splitlines()),
            ]
            for problem in report.problems
        ),
        [verdict_line(verdict, colour) for verdict in report.verdicts if with_verdicts],
        [_summary(report)],
    ]
    return "\n\n".join(filter(None, map("\n".join, blocks))) + "\n"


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
    setting = f" (torch {report.torch}, {devices[report.device]})" if report.device else ""
    return visible(f"{report.target}{setting}")


def _where(frame: Frame) -> str:
    cell = "" if frame.cell is None else f":cell {frame.cell}"
    return f"{visible(relative_path(frame.path))}{cell}:{frame.row}"


def _name(loader: Loader) -> str:
    return " ".join([*map(_where, loader.frames[-1:]), visible(loader.dataset)])


def _cell(trial: Trial | None) -> tuple[str, str]:
    if trial is None:
        return "-", "frame"
    kinds = ", ".join(dict.fromkeys(fault.kind for fault in trial.faults))
    text = {"failed": kinds, "would-fail": "would fail with workers"}.get(trial.result, trial.result)
    return text + (" (simulated)" if trial.simulated else ""), _RESULT_STYLES[trial.result]


def _table(report: VerificationReport, colour: bool) -> Iterator[str]:
    used = {trial.method for loader in report.loaders for trial in loader.trials}
    methods = sorted(used, key=lambda method: (*START_METHODS, method).index(method))
    rows = [[(heading, "bold") for heading in ("loader", "workers", *methods)]]
    for loader in report.loaders:
        if trials := {trial.method: trial for trial in loader.trials}:
            workers = "-" if loader.workers is None else str(loader.workers)
            rows.append([(_name(loader), ""), (workers, ""), *(_cell(trials.get(m)) for m in methods)])
    widths = [max(len(text) for text, _ in column) for column in zip(*rows, strict=True)]
    for row in rows if used else ():
        yield "  ".join(
            paint(text, style, colour and bool(style)) + " " * (width - len(text))
            for (text, style), width in zip(row, widths, strict=True)
        ).rstrip()


def _evidence(loader: Loader, report: VerificationReport, colour: bool) -> Iterator[list[str]]:
    trials: dict[Fault, list[Trial]] = {}
    for trial in loader.trials:
        for fault in trial.faults:
            trials.setdefault(fault, []).append(trial)
    for fault, failed in trials.items():
        methods = ", ".join(trial.method for trial in failed)
        labels = ["would fail with workers"] * fault.advisory
        labels += ["simulated CUDA"] * any(trial.simulated for trial in failed)
        kind = paint(fault.kind, "warning" if fault.advisory else "error", colour)
        heading = f"{kind}: {_name(loader)}, under {methods}" + (f" ({'; '.join(labels)})" if labels else "")
        lines = [heading, *(f"  {visible(line)}" for line in fault.message.splitlines())]
        if fault.path and fault.path not in fault.message:
            lines.append(f"  held at {visible(fault.path)}")
        lines += _frames(fault.frames)
        for stack in fault.stacks:
            lines += [f"  {stack.process}{':' if stack.frames else ': outside your code'}"]
            lines += _frames(stack.frames)
        codes = sorted({verdict.finding.code for verdict in report.verdicts if fault in verdict.faults})
        yield [*lines, f"  = predicted by {', '.join(codes)}"] if codes else lines


def _said(heading: str, message: str) -> list[str]:
    first, *rest = message.splitlines() or [""]
    return [f"{heading}: {visible(first)}", *(f"  {visible(line)}" for line in rest)]


def _frames(frames: Iterable[Frame]) -> Iterator[str]:
    for frame in frames:
        yield f"    {_where(frame)} in {visible(frame.function)}"
        if frame.code:
            yield f"      {visible(frame.code.strip())}"


def _remarks(report: VerificationReport) -> list[str]:
    lines = []
    for loader in report.loaders:
        for trial in loader.trials:
            if trial.result == "inconclusive":
                lines.append(f"inconclusive: {_name(loader)}: {visible(trial.reason)}")
            lines += [f"note: {_name(loader)}: {visible(note)}" for note in trial.notes]
    missed = [_name(loader) for loader in report.loaders if not loader.trials]
    missed += map(_where, report.unreached)
    lines += [f"never reached: {name}" for name in missed]
    if missed and report.ok:
        lines.append("`--later-loaders` goes on past the first loader, which runs training code.")
    return list(dict.fromkeys(lines))


def _summary(report: VerificationReport) -> str:
    if report.interrupted:
        return "Interrupted. Every process that the run started was stopped."
    probed = [loader for loader in report.loaders if any(t.result != "inconclusive" for t in loader.trials)]
    if report.faults:
        failed = sum(any(trial.result == "failed" for trial in loader.trials) for loader in probed)
        return f"{failed} of {counted(len(probed), 'loader')} failed."
    return (
        f"No fault in {counted(len(probed), 'loader')}." if report.ok else "No verdict: this is not a pass."
    )
