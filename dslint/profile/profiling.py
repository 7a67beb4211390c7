"""Profile a target: time its loaders in one run, and vet the faster settings in further ones."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from dslint.profile import machine
from dslint.profile.measuring import Gauge, Measured, measured
from dslint.profile.results import LoaderProfile, ProfileReport, describe
from dslint.profile.rules import Checker, Rules, checker_of
from dslint.profile.vetting import Proposals, vetted
from dslint.runtime.programs import Target
from dslint.runtime.supervisor import Event, Run
from dslint.runtime.workspace import Workspace, workspace
from dslint.settings.config import Overrides
from dslint.verify.reading import Reading
from dslint.verify.results import Loader, Problem, Trial
from dslint.verify.trials import Options, verify

# Shares of the budget. Starting the program and comparing what was read take the rest.
_TIMING, _VERIFYING, _VERIFYING_ELSEWHERE = 0.4, 0.1, 0.015
_OVERRUN = 1.25
_STAGES = {"warm-up": "warming up", "lines": "finding slow lines"}


class Source(NamedTuple):
    """What the rules are to read, besides the files that the run names."""

    overrides: Overrides
    is_program: bool
    """Whether the target holds the loop over its loaders, as a script does and a factory does not."""
    check: Checker | None = None
    """Reads code that is in no file, in place of the files."""


def profile(
    target: Target, options: Options, usual_method: str, counts: Sequence[int] | None, source: Source
) -> ProfileReport:
    """Time under the `usual_method`, unless `options` rule it out. Without `counts`, the cores decide."""
    began = time.monotonic()
    cores = max(machine.available_cores() // (options.ranks or 1), 1)
    method = usual_method if usual_method in options.methods else options.methods[0]
    with workspace() as space:
        runs = _Runs(target, options, space, method)
        report, loaders = runs.time(cores, counts or machine.worker_counts(cores))
        timing_seconds = time.monotonic() - began
        if loaders and not report.interrupted:
            files = [target.path or ""]
            files += [frame.path for each in loaders for frame in each.profile.frames if source.is_program]
            files += [file for each in loaders for file in each.built["files"]]
            try:
                options.progress(f"{target.label}: asking the rules")
                rules = Rules(
                    source.check or checker_of(files, source.overrides), is_program=source.is_program
                )
                profiles = vetted(loaders, rules, runs.verify)
                remarked = map(_with_remarks, profiles, loaders)
                report = replace(report, loaders=tuple(remarked))
            except KeyboardInterrupt:
                report = replace(report, interrupted=True)
        report = replace(report, written=tuple(space.writes.files()), seconds=time.monotonic() - began)
    if report.seconds > _OVERRUN * options.budget and loaders and not (options.full or report.interrupted):
        note = (
            f"This overran the budget of {options.budget:g} s: timing took {timing_seconds:.0f} s, and "
            f"checking the settings {report.seconds - timing_seconds:.0f} s. Neither a batch nor the start "
            "of the program or a worker can be cut short."
        )
        report = replace(report, notes=(*report.notes, note))
    return report


class _Runs:
    def __init__(self, target: Target, options: Options, space: Workspace, method: str) -> None:
        self._target, self._options, self._space, self._method = target, options, space, method

    def time(self, cores: int, counts: Sequence[int]) -> tuple[ProfileReport, list[Measured]]:
        options, gauge = self._options, Gauge()
        loaders: list[Measured] = []
        datasets: dict[str, str] = {}

        def watch(event: Event) -> None:
            gauge.watch(event)
            if event["event"] == "built":
                datasets[event["loader"]] = event["dataset"]
            elif event["event"] == "progress" and "stage" in event:
                stage = _STAGES.get(event["stage"]) or f"round {event['round']}"
                setting = describe(event["workers"], event["persistent"])
                options.progress(f"{datasets.get(event['loader'], 'a loader')}: {stage}, {setting}")

        def on_run(run: Run, reading: Reading, _: object) -> None:
            loaders.extend(measured(run, reading, gauge, options.timeout))

        options.progress(f"{self._target.label}: running up to the first batch")
        timing = options._replace(
            methods=[self._method],
            budget=options.budget * _VERIFYING_ELSEWHERE,
            progress=lambda text: None,
            for_probe={"profile": {"counts": list(counts), "budget": options.budget * _TIMING}},
            watch=watch,
            on_run=on_run,
        )
        ran = verify(self._target, timing, self._space)
        problems = [*ran.problems]
        problems += [
            Problem(fault.message, fault.frames)
            for loader in ran.loaders
            if loader.workers is None
            for trial in loader.trials
            for fault in trial.faults
        ]
        missed = [
            f"{loader.dataset} was built, but not timed." for loader in ran.loaders if not loader.trials
        ]
        report = ProfileReport(
            self._target.label,
            cores,
            tuple(loader.profile for loader in loaders),
            tuple(problems),
            ran.torch,
            interrupted=ran.interrupted,
            notes=tuple(missed),
        )
        return report, loaders

    def verify(self, proposals: Proposals, elsewhere: bool) -> dict[str, list[Trial]]:
        options = self._options
        methods = [method for method in options.methods if (method != self._method) == elsewhere]
        trials: dict[str, list[Trial]] = {name: [] for name in proposals}

        def on_run(run: Run, reading: Reading, loaders: Mapping[str, Loader]) -> None:
            problem = reading.problem()
            for name in proposals:
                if name in loaders and loaders[name].trials:
                    trials[name] += loaders[name].trials
                else:
                    reason = problem.message if problem else "the program did not reach this loader again"
                    trials[name].append(Trial(reading.method, "inconclusive", reason=reason))

        if methods:
            checking = options._replace(
                methods=methods,
                budget=options.budget * (_VERIFYING_ELSEWHERE if elsewhere else _VERIFYING) / len(proposals),
                progress=lambda text: options.progress(f"verifying {text}"),
                for_probe={"proposals": proposals},
                on_run=on_run,
            )
            if verify(self._target, checking, self._space).interrupted:
                raise KeyboardInterrupt
        return trials


def _with_remarks(loader: LoaderProfile, measured: Measured) -> LoaderProfile:
    return replace(loader, notes=(*loader.notes, *_remarks(loader, measured.built)))


def _remarks(loader: LoaderProfile, built: Event) -> Iterator[str]:
    if built["is_made_up"]:
        yield f"The dataset was read in batches of {built['batch_size']}. A loader would be timed as it is."
    if loader.advice and loader.advice.arguments.get("persistent_workers"):
        for timing in loader.timings:
            is_twin = (timing.workers, timing.persistent) == (loader.advice.arguments["num_workers"], False)
            if is_twin and timing.start_up_seconds.median >= 1:
                yield f"The first epoch also waits {timing.start_up_seconds.median:.1f} s for the workers."
    waiting = sum(line.share * (1 - line.computing) for line in loader.lines)
    fastest = max(loader.timings, key=lambda timing: timing.samples_per_second.median, default=None)
    most = max((timing.workers for timing in loader.timings), default=0)
    is_sound = not loader.failures and not any(refusal.is_fault for refusal in loader.refusals)
    if waiting > 0.5 and is_sound and fastest and (fastest.workers == most or most == 1):
        yield f"It mostly waits, so more workers may be faster still: try {2 * most} and {4 * most}."
