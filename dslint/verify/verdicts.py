"""Hold static findings against what the runs showed."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from dslint.diagnostic import Diagnostic, Location
from dslint.verify.results import Fault, Frame, Loader, Verdict, VerificationReport

if TYPE_CHECKING:
    from dslint.engine import LoaderSite

_ANY = ""
_CUDA = r"CUDA|cuda"
_PICKLING = r"(?i)pickl"
_MISSING_CLASS = r"Can't get attribute|has no attribute|__main__"
_BAD_READ = r"(?i)pickl|bad ?(zip|crc|file)|crc|magic|decompress|truncated|header|EOF|thread|closed|lock|SIG"
_BAD_HANDLE = {
    "shared-offset": _ANY,
    "unpicklable": _ANY,
    "wrong-data": _ANY,
    "zeros": _ANY,
    "duplicates": _ANY,
    "hang": r"^no batch|(?i:pickl)",
    "crash": _BAD_READ,
}
_MISSING_NAME = r"NameError|Can't get attribute|__m(p_m)?ain__|'NoneType' object|KeyError"
_METHOD_SET = "context has already been set"
_DAEMON = "daemonic processes"
_NOT_SENT = r"(?i)pickl|has no attribute '__\w+'"
_BAD_STATE = r"(?i)pickl|unable to resize file|SemLock|through inheritance"
# For each rule, the kinds of fault that it predicts, and what their message must hold.
PREDICTIONS: dict[str, dict[str, str]] = {
    "DSL101": {"cuda-held": _ANY, "zeros": _ANY, "crash": _CUDA},
    "DSL102": {"crash": _CUDA, "hang": _CUDA},
    "DSL103": {"crash": _CUDA, "hang": _CUDA},
    "DSL104": {"crash": "cannot pin"},
    "DSL201": _BAD_HANDLE,
    "DSL202": _BAD_HANDLE,
    "DSL301": {"crash": "bootstrapping phase", "hang": "bootstrapping phase"},
    "DSL302": {"crash": _MISSING_CLASS, "hang": _MISSING_CLASS, "unpicklable": _MISSING_CLASS},
    "DSL303": {"crash": _MISSING_NAME, "hang": _MISSING_NAME, "wrong-data": _ANY, "zeros": _ANY},
    "DSL304": {"crash": _METHOD_SET, "hang": _METHOD_SET},
    "DSL305": {"crash": _DAEMON, "hang": _DAEMON},
    "DSL306": {"crash": "num_workers|multi-?process|timeout == 0"},
    "DSL401": {"unpicklable": _ANY, "crash": _PICKLING, "hang": _PICKLING},
    "DSL402": {"unpicklable": _ANY, "crash": _NOT_SENT, "hang": _NOT_SENT},
    "DSL403": {"unpicklable": _ANY, "crash": _BAD_STATE, "hang": _BAD_STATE},
    "DSL501": {"duplicates": _ANY, "wrong-data": "never came"},
    "DSL502": {"same-random": _ANY, "duplicates": _ANY},
}
# Why a run of a few batches that passes says nothing against these rules.
_BEYOND_A_RUN = {
    "DSL502": "numbers that repeat each epoch show only in later epochs, which are not run",
    "DSL503": "lost state shows only after the epoch or in later epochs, which are not run",
    "DSL504": "stale state shows only in later batches or later epochs, which are not run",
    "DSL601": "it shows only in memory use, which is not measured",
}


def places(finding: Diagnostic) -> list[Location]:
    return [finding.location, *(step.location for step in finding.related)]


def judged(
    report: VerificationReport,
    findings: Iterable[Diagnostic],
    sites: Sequence[LoaderSite],
    path: str | None,
    is_factory: bool = False,
) -> VerificationReport:
    """Add a verdict on each finding that concerns the target at `path`, and the loaders never reached."""
    own = {site.location for site in sites if site.entry == path and site.is_loader and not is_factory}
    verdicts = []
    for finding in findings:
        if finding.code.startswith("DSL0"):
            continue
        named = [site for site in sites if site.location in places(finding)]
        loaders = [loader for loader in report.loaders if _built_at(loader, places(finding))]
        if not loaders:
            # A factory's dataset, or a class checked alone, is known by its name only.
            names = {name for site in named if is_factory or not site.is_loader for name in site.datasets}
            loaders = [loader for loader in report.loaders if names & set(re.findall(r"\w+", loader.dataset))]
        if is_factory and finding.code == "DSL301":
            continue
        if not named and not loaders and not is_factory:
            loaders = list(report.loaders)  # It is about the whole program, as a patched pickler is.
        if loaders or not named or own.intersection(places(finding)):
            verdicts.append(_verdict(finding, loaders, report))
    unbuilt = [
        Frame(location.path, location.cell, location.row)
        for location in sorted(own, key=lambda at: (at.path, at.cell or 0, at.row))
        if not any(_built_at(loader, [location]) for loader in report.loaders)
    ]
    return replace(report, verdicts=tuple(verdicts), unreached=tuple(unbuilt))


def _built_at(loader: Loader, locations: Sequence[Location]) -> bool:
    return any(frame.is_within(location) for frame in loader.frames for location in locations)


def _predicts(finding: Diagnostic, fault: Fault) -> bool:
    pattern = PREDICTIONS.get(finding.code, {}).get(fault.kind)
    return pattern is not None and re.search(pattern, fault.message) is not None


def _verdict(finding: Diagnostic, loaders: Sequence[Loader], report: VerificationReport) -> Verdict:
    def inconclusive(reason: str, faults: tuple[Fault, ...] = ()) -> Verdict:
        return Verdict(finding, "inconclusive", reason, faults)

    every = [trial for loader in loaders for trial in loader.trials]
    trials = [trial for trial in every if trial.method in finding.start_methods]
    matches = [(trial, fault) for trial in trials for fault in trial.faults if _predicts(finding, fault)]
    predicted = tuple(fault for _, fault in matches)
    if proofs := [(trial, fault) for trial, fault in matches if not fault.advisory]:
        kinds = _listed(fault.kind for _, fault in proofs)
        label = " (simulated CUDA)" if any(trial.simulated for trial, _ in proofs) else ""
        reason = f"{kinds} under {_listed(trial.method for trial, _ in proofs)}{label}"
        return Verdict(finding, "confirmed", reason, predicted)
    if matches:
        return inconclusive("its loader has no workers, and would fail with them", predicted)
    if not every:
        return inconclusive("nothing could be run" if report.problems else "its loader was never reached")
    if not trials:
        return inconclusive(f"its loader was not run under {' or '.join(finding.start_methods)}")
    if finding.code in _BEYOND_A_RUN and finding.code not in PREDICTIONS:
        return inconclusive(_BEYOND_A_RUN[finding.code])
    if others := [fault.kind for trial in trials for fault in trial.faults]:
        return inconclusive(f"hidden by another fault: {_listed(others)}")
    if undecided := [trial.reason for trial in trials if trial.result != "passed"]:
        return inconclusive(undecided[0])
    if finding.code in _BEYOND_A_RUN:
        return inconclusive(_BEYOND_A_RUN[finding.code])
    if finding.code.startswith("DSL1") and report.device == "cpu":
        return inconclusive("the run had no CUDA device, real or simulated")
    label = " (simulated CUDA)" if any(trial.simulated for trial in trials) else ""
    reason = f"its loader passed under {_listed(trial.method for trial in trials)}{label}"
    return Verdict(finding, "not-reproduced", reason)


def _listed(words: Iterable[str]) -> str:
    return ", ".join(dict.fromkeys(words))
