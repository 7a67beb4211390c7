"""Run a target once under each start method, and gather the results."""

from __future__ import annotations

import multiprocessing
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from types import MappingProxyType
from typing import NamedTuple

from dslint.report.display import relative_path
from dslint.runtime.programs import Target
from dslint.runtime.supervisor import Event, Run
from dslint.runtime.workspace import Workspace, workspace
from dslint.verify import DEFAULT_BUDGET
from dslint.verify.ranks.comparison import Comparison
from dslint.verify.ranks.outcome import Outcome
from dslint.verify.ranks.records import Record, records_of
from dslint.verify.ranks.reference import References
from dslint.verify.reading import Reading
from dslint.verify.results import Loader, Problem, Ranks, Trial, VerificationReport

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
    ranks: int | None = None
    progress: Callable[[str], None] = lambda text: None
    for_probe: Mapping[str, object] = MappingProxyType({})
    """More settings for the probe."""
    watch: Callable[[Event], None] = lambda event: None
    on_run: Callable[[Run, Reading, Mapping[str, Loader]], None] = lambda run, reading, loaders: None
    """Called with each start method's run, once it is over, and its loaders by the probe's names."""


def verify(target: Target, options: Options, shared: Workspace | None = None) -> VerificationReport:
    """A `shared` workspace knows what earlier runs of the target have written."""
    methods = [method for method in options.methods if method in multiprocessing.get_all_start_methods()]
    if not methods:
        message = f"this platform cannot start workers by {' or '.join(options.methods)}"
        return VerificationReport(target.label, problems=(Problem(message),))
    report = VerificationReport(target.label)
    loaders: dict[str, Loader] = {}
    with nullcontext(shared) if shared else workspace() as space:
        runner = _Runner(target, options, space)
        for method in methods:
            run, reading, problem = runner.probe(method)
            found = reading.loaders(runner.compare_ranks(run, reading, method))
            options.on_run(run, reading, found)
            for key, loader in found.items():
                loaders[key] = _joined(loaders.get(key, replace(loader, trials=())), loader)
            for event in run.all("started"):
                report = replace(report, torch=event["torch"], device=event["device"], gpu=event.get("gpu"))
            report = replace(report, ranks=runner.ranks_of(run) or report.ranks)
            if runner.is_interrupted or problem:
                problems = (problem,) if problem else ()
                report = replace(report, interrupted=runner.is_interrupted, problems=problems)
                break
            used = {event["method"] for event in run.all("probing")}
            if (
                used
                and method not in used
                and len(run.all("probing")) >= len({event["loader"] for event in run.all("built")})
            ):
                break  # The program chooses its own method.
        written = tuple(space.writes.files())
    report = replace(report, loaders=tuple(loaders.values()), written=written, notes=tuple(runner.notes))
    return _with_remarks_on_ranks(report, options, runner.has_compared)


def _with_remarks_on_ranks(
    report: VerificationReport, options: Options, has_compared: bool
) -> VerificationReport:
    if report.problems or report.interrupted or not (report.ranks or options.ranks):
        return report
    later = " `--later-loaders` goes on past the first loader." * (not options.later_loaders)
    if not has_compared:
        why = (
            "no loader was seen on more than one"
            if report.ranks
            else "its loaders ran before it had started any"
        )
        return replace(report, problems=(Problem(f"the ranks were not compared: {why}.{later}"),))
    notes = list(report.notes)
    if report.ranks and options.ranks not in (None, report.ranks.count):
        notes.append(f"The program started {report.ranks.count} ranks of its own, not {options.ranks}.")
    if not options.later_loaders:
        notes.append("Whether the order changes between epochs was not judged: that needs `--later-loaders`.")
    return replace(report, notes=tuple(notes))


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
        self.is_interrupted = self.has_compared = False
        self._launches = bool(options.ranks) and not (target.path or "").endswith(".ipynb")
        self._references: References | None = None

    def ranks_of(self, run: Run) -> Ranks | None:
        launcher = "torchrun" if self._launches else "program"
        found = (Ranks(e["ranks"], launcher, e["backend"], e["replaced_nccl"]) for e in run.all("rank"))
        return next(found, None)

    def compare_ranks(self, run: Run, reading: Reading, method: str) -> dict[str, Outcome]:
        if self.is_interrupted or not (ranks := self.ranks_of(run)):
            return {}
        self._references = self._references or References(partial(self._run_for_reference, method))
        try:
            records = records_of(run)
            self.has_compared |= any(len(record.shares) > 1 for record in records.values())
            comparison = Comparison(records, ranks.count, self._references, reading.cut_short())
            return comparison.outcomes(loop_ran=self._options.later_loaders)
        except KeyboardInterrupt:
            self.is_interrupted = True
            return {}

    def _run_for_reference(self, method: str, is_alone: bool) -> dict[str, Record]:
        """What the first run made is hidden only if the program trips over it."""
        ranks = 1 if is_alone and self._options.ranks else self._options.ranks
        made = self._space.writes.made()
        run, reading = self._run(method, (), ranks, is_reference=True)
        if not run.all("share") and any(relative_path(path) in reading.cut_short() for path in made):
            run, _ = self._run(method, made, ranks, is_reference=True)
        if self.is_interrupted:
            raise KeyboardInterrupt
        return records_of(run)

    def probe(self, method: str) -> tuple[Run, Reading, Problem | None]:
        """A run that fails before any loader may have tripped over what an earlier one made."""
        made = self._space.writes.made()
        ranks = self._options.ranks
        run, reading = self._run(method, made if self.notes else (), ranks)
        if run.ending == "own-ranks":
            self._launches = False
            return self.probe(method)
        problem = reading.problem()
        if problem and (hint := reading.ranks_hint(ranks)):
            return run, reading, replace(problem, message=f"{problem.message}\n{hint}")
        if not problem or not made or run.ending in ("hung", "unusable"):
            return run, reading, problem
        blamed = [path for path in made if relative_path(path) in problem.message + problem.output] or made
        named = ", ".join(map(relative_path, blamed[-_MAX_PATHS_NAMED:]))
        if not self.notes:
            run, reading = self._run(method, made, ranks)
            if run.ending == "interrupted" or not reading.problem():
                note = f"Under {method} the program tripped over what its first run made ({named})"
                self.notes.append(f"{note}, so it was run again with that hidden from it.")
                return run, reading, None
        hint = f"It may have tripped over what its first run made ({named})."
        hint += f" Remove that, and pass --start-method {method}."
        return run, reading, replace(problem, message=f"{problem.message}\n{hint}")

    def _run(
        self, method: str, hidden: Sequence[str], ranks: int | None, *, is_reference: bool = False
    ) -> tuple[Run, Reading]:
        options = self._options
        settings = {"method": method, **{name: getattr(options, name) for name in _FOR_THE_PROBE}}
        settings |= {"ranks": ranks, "is_reference": is_reference, **options.for_probe}
        stage = f"{self._target.label}, {'again for reference' if is_reference else method}"
        datasets: dict[str, str] = {}
        current = ""

        def watch(event: Event) -> None:
            nonlocal current
            options.watch(event)
            if event["event"] == "built":
                datasets[event["loader"]] = event["dataset"]
            elif event["event"] in ("probing", "resumed"):
                current = f"{stage}: {datasets.get(event['loader'], 'a loader')}"
                options.progress(f"{current}: starting")
            elif event["event"] == "progress" and "epoch" in event:
                options.progress(f"{current}: epoch {event['epoch']} {_bar(event['done'], event['total'])}")
            elif event["event"] == "sharing":
                current = f"{stage}: {datasets.get(event['loader'], 'a loader')}"
                options.progress(f"{current}: reading each rank's share")
            elif event["event"] == "comparing":
                options.progress(f"{current}: comparing with a single process")

        options.progress(f"{stage}: running up to the first batch")
        launched = ranks if ranks and self._launches else 0
        run = self._space.run(self._target, settings, options.timeout, watch, hidden, launched)
        self.is_interrupted |= run.ending == "interrupted"
        return run, Reading(run, method, options.timeout, self._target.path)


def _bar(done: int, total: int | None) -> str:
    if not total or done > total:
        return f"{done:,} batches"
    filled = _BAR_WIDTH * done // total
    return f"[{'#' * filled}{'-' * (_BAR_WIDTH - filled)}] {done:,} of {total:,} batches"
