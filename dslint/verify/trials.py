"""Run a target once under each start method, and gather the results."""

from __future__ import annotations

import json
import multiprocessing
import shutil
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from dslint.verify.reading import Reading
from dslint.verify.results import Loader, Problem, VerificationReport
from dslint.verify.supervisor import Event, Run, supervise
from dslint.verify.targets import Target


class Options(NamedTuple):
    methods: Sequence[str]
    device: str
    timeout: float
    later_loaders: bool = False
    progress: Callable[[str], None] = lambda text: None


def verify(target: Target, options: Options) -> VerificationReport:
    methods = [method for method in options.methods if method in multiprocessing.get_all_start_methods()]
    if not methods:
        problem = Problem(f"this platform cannot start workers by {' or '.join(options.methods)}")
        return VerificationReport(target.label, problems=(problem,))
    report = VerificationReport(target.label)
    loaders: dict[str, Loader] = {}
    with tempfile.TemporaryDirectory(prefix="dslint-", ignore_cleanup_errors=True) as scratch:
        runner = _Runner(target, options, Path(scratch))
        for method in methods:
            run = runner.probe(method)
            reading = Reading(run, method, options.timeout, target.path)
            for key, loader in reading.loaders().items():
                loaders[key] = _joined(loaders.get(key, replace(loader, trials=())), loader)
            for event in run.all("started"):
                report = replace(report, torch=event["torch"], device=event["device"], gpu=event.get("gpu"))
            if run.ending == "interrupted":
                report = replace(report, interrupted=True)
                break
            if failure := reading.problem():
                report = replace(report, problems=(failure,))
                break
            used = {event["method"] for event in run.all("probing")}
            saw_all = run.ending == "finished" or len(run.all("probing")) >= len(run.all("built"))
            if used and method not in used and saw_all:
                break  # The program chooses its own method.
    return replace(report, loaders=tuple(loaders.values()))


def _joined(known: Loader, new: Loader) -> Loader:
    """One trial for each method; where a loader ran twice under one, a failure stands."""
    trials = {trial.method: trial for trial in known.trials}
    for trial in new.trials:
        earlier = trials.setdefault(trial.method, trial)
        if not earlier.faults and trial.result != "inconclusive":
            trials[trial.method] = trial
    return replace(known, trials=tuple(trials.values()))


class _Runner:
    """Starts a target's runs one after another, since they may share files, ports and GPU memory."""

    def __init__(self, target: Target, options: Options, scratch: Path) -> None:
        self._target, self._options, self._scratch = target, options, scratch
        self._site, self._baselines = scratch / "site", scratch / "baselines"
        self._has_baselines = False
        probe = Path(__file__).with_name("probe")
        shutil.copytree(probe, self._site / "_dslint_probe")
        shutil.copy(probe / "startup.py", self._site / "sitecustomize.py")
        self._baselines.mkdir()

    def probe(self, method: str) -> Run:
        run = self._run(method, None)
        if run.ending != "needs-baseline" or self._has_baselines:
            return run
        self._has_baselines = True
        for number in (0, 1):
            if (baseline := self._run(method, number)).ending == "interrupted":
                return baseline
        return self._run(method, None)

    def _run(self, method: str, baseline_run: int | None) -> Run:
        options = self._options
        folder = Path(tempfile.mkdtemp(prefix="", dir=self._scratch))
        config = {
            "folder": str(folder),
            "method": method,
            "device": options.device,
            "timeout": options.timeout,
            "later_loaders": options.later_loaders,
            "baselines": str(self._baselines),
            "baseline_run": baseline_run,
        }
        (folder / "config.json").write_text(json.dumps(config))
        stage = f"{self._target.label}, {method if baseline_run is None else 'without workers'}"
        datasets: dict[str, str] = {}

        def watch(event: Event) -> None:
            if event["event"] == "built":
                datasets[event["loader"]] = event["dataset"]
            elif event["event"] == "probing":
                options.progress(f"{stage}: trying {datasets.get(event['loader'], 'a loader')}")

        options.progress(f"{stage}: running up to the first batch")
        return supervise(self._target, folder / "config.json", self._site, options.timeout, watch)
