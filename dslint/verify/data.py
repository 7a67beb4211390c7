"""The report as JSON data, for other programs."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import asdict

from dslint.report.display import relative_path
from dslint.report.json import as_data
from dslint.verify.rendering import help_for
from dslint.verify.results import Fault, Frame, Trial, Verdict, VerificationReport


def report_data(report: VerificationReport) -> dict[str, object]:
    return {
        "target": report.target,
        "status": report.status,
        "torch": report.torch,
        "device": report.device,
        "gpu": report.gpu,
        "ranks": report.ranks and asdict(report.ranks),
        "loaders": [
            {
                "dataset": loader.dataset,
                "workers": loader.workers,
                "frames": frames_data(loader.frames),
                "trials": [_trial(trial, report.verdicts) for trial in loader.trials],
            }
            for loader in report.loaders
        ],
        "unreached": frames_data(
            [
                *(f for loader in report.loaders if not loader.trials for f in loader.frames[-1:]),
                *report.unreached,
            ]
        ),
        "findings": [finding_data(verdict) for verdict in report.verdicts],
        "problems": [
            {"message": problem.message, "frames": frames_data(problem.frames), "output": problem.output}
            for problem in report.problems
        ],
        "written": [
            {"filename": relative_path(path), "existed": existed} for path, existed in report.written
        ],
        "notes": report.notes,
    }


def finding_data(verdict: Verdict) -> dict[str, object]:
    return {**as_data(verdict.finding), "verdict": verdict.standing, "reason": verdict.reason}


def _trial(trial: Trial, verdicts: Iterable[Verdict]) -> dict[str, object]:
    return {
        "start_method": trial.method,
        "result": trial.result,
        "reason": trial.reason,
        "simulated": trial.simulated,
        "notes": trial.notes,
        "coverage": trial.coverage and asdict(trial.coverage),
        "shares": trial.shares and asdict(trial.shares),
        "unchecked": trial.unchecked,
        "frames": frames_data(trial.frames),
        "faults": [_fault(fault, verdicts) for fault in trial.faults],
    }


def _fault(fault: Fault, verdicts: Iterable[Verdict]) -> dict[str, object]:
    return {
        "kind": fault.kind,
        "message": fault.message,
        "help": help_for(fault, verdicts),
        "path": fault.path,
        "advisory": fault.advisory,
        "predicted_by": sorted({verdict.finding.code for verdict in verdicts if fault in verdict.faults}),
        "frames": frames_data(fault.frames),
        "stacks": [{"process": stack.process, "frames": frames_data(stack.frames)} for stack in fault.stacks],
    }


def frames_data(frames: Iterable[Frame]) -> list[dict[str, object]]:
    return [
        {
            "filename": relative_path(f.path),
            "cell": f.cell,
            "row": f.row,
            "function": f.function,
            "code": f.code,
        }
        for f in frames
    ]
