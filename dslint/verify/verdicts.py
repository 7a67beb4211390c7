"""Hold static findings against what the runs showed."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from dslint.checks.registry import PREDICTIONS
from dslint.diagnostic import Diagnostic, Location
from dslint.source.decoding import read_document
from dslint.verify.results import Fault, Frame, Loader, Trial, Verdict, VerificationReport

if TYPE_CHECKING:
    from dslint.engine import LoaderSite

_ON_REQUEST = ("loop", "ranks", "rank-order")
"""Checks that take an option. Without one that a finding needs, its loader has not passed."""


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
    concerned: list[tuple[Diagnostic, list[int]]] = []
    for finding in findings:
        if finding.code.startswith("DSL0") or (is_factory and finding.code == "DSL301"):
            continue
        named = [site for site in sites if site.location in places(finding)]
        numbers = [at for at, loader in enumerate(report.loaders) if _built_at(loader, places(finding))]
        if not numbers:
            # A factory's dataset, or a class checked alone, is known by its name only.
            names = {name for site in named if is_factory or not site.is_loader for name in site.datasets}
            numbers = [
                at for at, each in enumerate(report.loaders) if names & set(re.findall(r"\w+", each.dataset))
            ]
        if not named and not numbers and not is_factory:
            numbers = list(
                range(len(report.loaders))
            )  # It is about the whole program, as a patched pickler is.
        if numbers or not named or own.intersection(places(finding)):
            concerned.append((finding, numbers))
    loaders = list(report.loaders)
    for finding, numbers in concerned:
        for at in numbers:
            loaders[at] = replace(
                loaders[at],
                trials=tuple(_in_view_of(finding, t) for t in loaders[at].trials),
            )
    report = replace(report, loaders=tuple(loaders))
    verdicts = [_verdict(finding, [loaders[at] for at in numbers], report) for finding, numbers in concerned]
    unbuilt = [
        Frame(location.path, location.cell, location.row)
        for location in sorted(own, key=lambda at: (at.path, at.cell or 0, at.row))
        if not any(_built_at(loader, [location]) for loader in report.loaders)
    ]
    return replace(report, verdicts=tuple(verdicts), unreached=tuple(unbuilt))


def _in_view_of(finding: Diagnostic, trial: Trial) -> Trial:
    """A finding turns what the run saw but could not judge into a fault, or shows what the run left out."""
    prediction = PREDICTIONS[finding.code]
    if trial.method not in finding.start_methods:
        return trial
    if finding.severity == "note":
        return _in_view_of_note(finding, trial)
    if any(prediction.needs_workers or not fault.advisory for fault in trial.faults):
        return trial
    words = _words_at(finding.location) if trial.suspicions else set()
    for fault in trial.suspicions:
        names = set(re.findall(r"\w+", fault.path or "")) - {"dataset", "collate_fn"}
        if _predicts(finding, fault) and (not names or names & words):
            faults = (fault, *(other for other in trial.faults if not _predicts(finding, other)))
            return replace(
                trial, faults=faults, result="would-fail" if fault.advisory else "failed", reason=""
            )
    needs, blind_spot = prediction.needs, prediction.beyond_a_run if prediction.withholds_pass else ""
    if needs and needs.checked in _ON_REQUEST and needs.checked not in trial.checked:
        is_left_out = needs.checked == "ranks" and trial.unchecked
        blind_spot = f"the run did not check {trial.unchecked[0]}" if is_left_out else needs.reason
    if blind_spot and trial.result in ("passed", "would-fail"):
        return replace(trial, result="inconclusive", reason=f"{finding.code} predicts a fault: {blind_spot}")
    return trial


def _in_view_of_note(finding: Diagnostic, trial: Trial) -> Trial:
    """A run reads every loader twice, where the analysis may have seen that the program reads it once."""
    spared = [fault for fault in trial.faults if fault.kind == PREDICTIONS[finding.code].spared_by_note]
    others = tuple(fault for fault in trial.faults if fault not in spared)
    if not spared or not all(fault.advisory for fault in others):
        return trial
    reason = f"{spared[0].message}. That is harmless if the loader is read only once"
    return replace(trial, faults=others, result="inconclusive", reason=reason)


def _words_at(location: Location) -> set[str]:
    rows = read_document(location.path).rows_by_cell().get(location.cell, [])
    return set(re.findall(r"\w+", " ".join(rows[location.row - 1 : location.end_row])))


def _built_at(loader: Loader, locations: Sequence[Location]) -> bool:
    return any(frame.is_within(location) for frame in loader.frames for location in locations)


def _predicts(finding: Diagnostic, fault: Fault) -> bool:
    pattern = PREDICTIONS[finding.code].faults.get(fault.kind)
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
    prediction = PREDICTIONS[finding.code]
    if matches and prediction.needs_workers:
        return inconclusive("its loader has no workers, and would fail with them", predicted)
    if matches:
        return inconclusive(
            "it needs no workers, but showed only when its loader was tried with some", predicted
        )
    if not every:
        return inconclusive("nothing could be run" if report.problems else "its loader was never reached")
    if not trials:
        return inconclusive(f"its loader was not run under {' or '.join(finding.start_methods)}")
    if others := [fault.kind for trial in trials for fault in trial.faults]:
        return inconclusive(f"hidden by another fault: {_listed(others)}")
    if undecided := [trial.reason for trial in trials if trial.result != "passed"]:
        return inconclusive(undecided[0])
    if prediction.beyond_a_run:
        return inconclusive(prediction.beyond_a_run)
    if (needs := prediction.needs) and not all(needs.checked in trial.checked for trial in trials):
        return inconclusive(needs.reason)
    blames_server = finding.code == "DSL102" and "forkserver from" in finding.detail
    if blames_server and not any(trial.method == "fork" or "preload" in trial.checked for trial in trials):
        return inconclusive("it needs a fork server that imports the script, and this run's did not")
    if finding.code.startswith("DSL1") and report.device == "cpu":
        return inconclusive("the run had no CUDA device, real or simulated")
    label = " (simulated CUDA)" if any(trial.simulated for trial in trials) else ""
    reason = f"its loader passed under {_listed(trial.method for trial in trials)}{label}"
    return Verdict(finding, "not-reproduced", reason)


def _listed(words: Iterable[str]) -> str:
    return ", ".join(dict.fromkeys(words))
