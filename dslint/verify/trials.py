"""Run a target once under each start method, and gather the results."""

from __future__ import annotations

import multiprocessing
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from dslint.report.display import relative_path
from dslint.runtime.programs import Target
from dslint.runtime.supervisor import Event, Run
from dslint.runtime.workspace import Workspace, workspace
from dslint.verify import DEFAULT_BUDGET
from dslint.verify.reading import Reading
from dslint.verify.results import Loader, Problem, Trial, VerificationReport

_BAR_WIDTH = 20
_MAX_PATHS_NAMED = 3
_FOR_THE_PROBE = ("device", "budget", "full", "later_loaders")


class Options(NamedTuple):
    methods: Sequence[str]
    device: str
    timeout: float
    budget: float = DEFAULT_BUDGET
    full: bool = False
    later_loaders: bool = False
    progress: Callable[[str], None] = lambda text: None


def verify(target: Target, options: Options) -> VerificationReport:
    methods = [method for method in options.methods if method in multiprocessing.get_all_start_methods()]
    if not methods:
        message = f"this platform cannot start workers by {' or '.join(options.methods)}"
        return VerificationReport(target.label, problems=(Problem(message),))
    report = VerificationReport(target.label)
    loaders: dict[str, Loader] = {}
    with workspace() as space:
        runner = _Runner(target, options, space)
        for method in methods:
            run, reading, problem = runner.probe(method)
            for key, loader in reading.loaders().items():
                loaders[key] = _joined(loaders.get(key, replace(loader, trials=())), loader)
            for event in run.all("started"):
                report = replace(report, torch=event["torch"], device=event["device"], gpu=event.get("gpu"))
            if run.ending == "interrupted" or problem:
                problems = (problem,) if problem else ()
                report = replace(report, interrupted=run.ending == "interrupted", problems=problems)
                break
            used = {event["method"] for event in run.all("probing")}
            if used and method not in used and len(run.all("probing")) >= len(run.all("built")):
                break  # The program chooses its own method.
        written = tuple(space.writes.files())
    return replace(report, loaders=tuple(loaders.values()), written=written, notes=tuple(runner.notes))


def _joined(known: Loader, new: Loader) -> Loader:
    """One trial for each method; where a loader ran twice under one, the worse stands."""
    trials = {trial.method: trial for trial in known.trials}
    for trial in new.trials:
        trials[trial.method] = max(trials.get(trial.method, trial), trial, key=_gravity)
    return replace(known, trials=tuple(trials.values()))


def _gravity(trial: Trial) -> int:
    return ("passed", "would-fail", "inconclusive", "failed").index(trial.result)


class _Runner:
    def __init__(self, target: Target, options: Options, space: Workspace) -> None:
        self._target, self._options, self._space = target, options, space
        self.notes: list[str] = []

    def probe(self, method: str) -> tuple[Run, Reading, Problem | None]:
        """A run that fails before any loader may have tripped over what an earlier one made."""
        made = self._space.writes.made()
        run, reading = self._run(method, made if self.notes else ())
        problem = reading.problem()
        if not problem or not made:
            return run, reading, problem
        blamed = [path for path in made if relative_path(path) in problem.message + problem.output] or made
        named = ", ".join(map(relative_path, blamed[-_MAX_PATHS_NAMED:]))
        if not self.notes:
            run, reading = self._run(method, made)
            if run.ending == "interrupted" or not reading.problem():
                note = f"Under {method} the program tripped over what its first run made ({named})"
                self.notes.append(f"{note}, so it was run again with that hidden from it.")
                return run, reading, None
        hint = f"It may have tripped over what its first run made ({named})."
        hint += f" Remove that, and pass --start-method {method}."
        return run, reading, replace(problem, message=f"{problem.message}\n{hint}")

    def _run(self, method: str, hidden: Sequence[str]) -> tuple[Run, Reading]:
        options = self._options
        settings = {"method": method, **{name: getattr(options, name) for name in _FOR_THE_PROBE}}
        stage = f"{self._target.label}, {method}"
        datasets: dict[str, str] = {}
        current = ""

        def watch(event: Event) -> None:
            nonlocal current
            if event["event"] == "built":
                datasets[event["loader"]] = event["dataset"]
            elif event["event"] in ("probing", "resumed"):
                current = f"{stage}: {datasets.get(event['loader'], 'a loader')}"
                options.progress(f"{current}: starting")
            elif event["event"] == "progress" and "epoch" in event:
                options.progress(f"{current}: epoch {event['epoch']} {_bar(event['done'], event['total'])}")
            elif event["event"] == "comparing":
                options.progress(f"{current}: comparing with a single process")

        options.progress(f"{stage}: running up to the first batch")
        run = self._space.run(self._target, settings, options.timeout, watch, hidden)
        return run, Reading(run, method, options.timeout, self._target.path)


def _bar(done: int, total: int | None) -> str:
    if not total or done > total:
        return f"{done:,} batches"
    filled = _BAR_WIDTH * done // total
    return f"[{'#' * filled}{'-' * (_BAR_WIDTH - filled)}] {done:,} of {total:,} batches"
