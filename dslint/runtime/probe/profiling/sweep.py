"""Visit each setting of a loader in turn, round after round, within the budget."""

from __future__ import annotations

import inspect
import math
import time
from functools import partial
from typing import Any

from .. import channel, device, frames, walk
from ..epochs import is_iterable
from ..examine import start_method
from . import visits
from .passes import Setting
from .visits import Job, Result

_ROUNDS, _FEWEST_ROUNDS = 5, 3
_SHORTEST_VISIT = 0.1
_FULL_BUDGETS = 30
"""With `--full`, a stream gets this many times as long, in case it has no end."""
_WORTH_PERSISTING = 0.05
_MAX_PERSISTENT = 2
_SLOW_START = 0.5
"""Seconds. Below this, starting workers again and again is not what uses up a budget."""
_FURTHER_STARTS = _MAX_PERSISTENT + 3 * (_FEWEST_ROUNDS - 1)
"""Beyond one for each count: for persistent workers, and for the contenders' later rounds."""
_LONG_STREAM = 1_000_000
_KILLED = -9
"""The status after a hang. A copy that died of another signal would take the program with it."""


class Sweep:
    def __init__(self, name: str, loader: Any, budget: float) -> None:
        self._name, self._loader = name, loader
        self._deadline, self._grace = time.monotonic() + budget, budget / 4
        counts = sorted({0, loader.num_workers, *channel.config["profile"]["counts"]})
        self._settings = [Setting(count, bool(count and loader.persistent_workers)) for count in counts]
        self._seconds = max(budget / (len(counts) * (_ROUNDS + 1.5) + 3), _SHORTEST_VISIT)
        if channel.config["full"]:
            self._seconds = budget * _FULL_BUDGETS if is_iterable(loader) else math.inf
        self._can_fork = not device.forbids_fork(channel.config["device"])
        self._needs_own_process = not self._can_fork
        """Whether it is read here without workers. That comes last, as it changes what they inherit."""
        self._warmed: dict[int, Result] = {}
        self._own = Setting(loader.num_workers, bool(loader.persistent_workers))

    def run(self) -> None:
        loader = self._loader
        channel.emit("probing", loader=self._name, method=start_method(loader), advisory=False)
        channel.emit("sweep", loader=self._name, files=_source_files(loader), **_options(loader))
        if self._needs_own_process:
            self._measure(self._settings[1:])
        else:
            self._measure(self._settings)
        if self._needs_own_process:
            self._measure(self._settings[:1])
        if 0 in self._warmed:
            job = partial(visits.slow_lines, seconds=2 * self._seconds, limit=self._limit(0))
            self._visit("lines", job, Setting(0))
        channel.emit("probed", loader=self._name)

    def _measure(self, settings: list[Setting]) -> None:
        self._warm_up(settings)
        settings = [setting for setting in settings if setting.workers in self._warmed]
        counts = sum(setting.workers > 0 for setting in settings)
        if counts and self._starts_too_slowly(counts + _FURTHER_STARTS, self._deadline + self._grace):
            self._time_with_few_starts(settings)
        else:
            self._time(settings)

    def _starts_too_slowly(self, starts: int, deadline: float) -> bool:
        """Whether workers are slow to start, and so many more visits with them would end too late."""
        start_up = max((each["start_up"] for count, each in self._warmed.items() if count), default=0)
        is_late = time.monotonic() + starts * (start_up + self._seconds) > deadline
        return bool(start_up > _SLOW_START and is_late and not channel.config["full"])

    def _warm_up(self, settings: list[Setting]) -> None:
        has_failed = False
        for setting in settings:
            if has_failed and setting.workers != self._loader.num_workers:
                continue  # More workers would fail too, and each hang takes the whole timeout.
            if setting not in (self._own, settings[-1]) and self._starts_too_slowly(
                1, self._deadline - self._grace
            ):
                channel.emit("left-out", loader=self._name, workers=setting.workers)
                continue
            job = partial(visits.warm_up, name=self._name, seconds=1.5 * self._seconds)
            result = self._visit("warm-up", job, setting)
            if "error" not in result:
                self._warmed[setting.workers] = result
            elif setting.workers:
                has_failed = True
            elif result.get("status", _KILLED) == _KILLED:
                self._needs_own_process = True  # It may need the program's threads, or the simulated GPU.

    def _time(self, settings: list[Setting]) -> None:
        began = time.monotonic()
        results = self._round(1, settings)
        results |= self._round(1, self._worth_persisting(results))
        if (
            time.monotonic() + (_FEWEST_ROUNDS - 1) * (time.monotonic() - began)
            > self._deadline + self._grace
        ):
            results = self._contenders(results)
        for number in range(2, _ROUNDS + 1):
            began = time.monotonic()
            results = self._round(number, list(results)[::-1])  # so that a drift favours none
            if number >= _FEWEST_ROUNDS and 2 * time.monotonic() - began > self._deadline:
                break

    def _time_with_few_starts(self, settings: list[Setting]) -> None:
        """The warm-ups choose the contenders, and stand as the only round of what is not timed."""
        warmed = {setting: self._warmed[setting.workers] for setting in settings}
        rough = {setting: result for setting, result in warmed.items() if result["samples"]}
        for setting in [*rough, *self._worth_persisting(rough)]:
            if setting.persistent:
                rough[setting] = {**self._warmed[setting.workers], "start_up": 0}
        contenders = sorted(self._contenders(rough), key=lambda setting: setting != self._own)
        # Persistent workers are started once, for all their rounds.
        timed = [setting for setting in contenders if setting.persistent]
        self._round(1, timed, rounds=_FEWEST_ROUNDS)
        contenders = [setting for setting in contenders if not setting.persistent]
        for number in range(1, _FEWEST_ROUNDS + 1):
            for setting in list(contenders):
                is_needed = not setting.workers or (number == 1 and setting == self._own)
                if is_needed or not self._starts_too_slowly(1, self._deadline + 2 * self._grace):
                    timed.append(setting)
                    if not self._round(number, [setting]):
                        contenders.remove(setting)
        for setting in warmed.keys() - timed:
            about = {"loader": self._name, "stage": "timing", **Setting(setting.workers)._asdict()}
            channel.emit("visit", began=time.time(), **about, **warmed[setting])
        channel.emit("slow-start", loader=self._name)

    def _round(self, number: int, settings: list[Setting], rounds: int = 1) -> dict[Setting, Result]:
        results = {}
        for setting in settings:
            job = partial(
                visits.timing, seconds=self._seconds, limit=self._limit(setting.workers), rounds=rounds
            )
            results[setting] = self._visit("timing", job, setting, round=number)
        return {setting: result for setting, result in results.items() if result.get("samples")}

    def _limit(self, workers: int) -> float:
        """How many batches were warmed. Which ones a stream gives depends on its number of workers."""
        warmed = [self._warmed[workers]] if is_iterable(self._loader) else list(self._warmed.values())
        return max(math.inf if each["is_whole"] else int(each["batches"]) for each in warmed)

    def _epoch(self, result: Result) -> float:
        """Its seconds, roughly."""
        length = next(iter(self._warmed.values()))["length"] or _LONG_STREAM
        scale = 1 if result["is_whole"] else length / result["batches"]
        return float(result["start_up"] + result["samples"] / result["rate"] * scale)

    def _worth_persisting(self, results: dict[Setting, Result]) -> list[Setting]:
        """The fastest counts that spend a noticeable part of each epoch on starting."""
        return [
            Setting(setting.workers, persistent=True)
            for setting, result in sorted(results.items(), key=lambda item: -item[1]["rate"])
            if setting.workers and not setting.persistent
            if result["start_up"] > _WORTH_PERSISTING * self._epoch(result)
        ][:_MAX_PERSISTENT]

    def _contenders(self, results: dict[Setting, Result]) -> dict[Setting, Result]:
        """Where time is short: none, the loader's own, and the best workers that persist and that do not."""
        ranked = sorted(results, key=lambda setting: self._epoch(results[setting]))
        best = {setting.persistent: setting for setting in reversed(ranked) if setting.workers}
        kept = {Setting(0), self._own, *best.values()}
        return {setting: result for setting, result in results.items() if setting in kept}

    def _visit(self, stage: str, job: Job, setting: Setting, **details: int) -> Result:
        about = {"loader": self._name, "stage": stage, **setting._asdict(), **details}
        channel.emit("progress", **about)
        is_here = not self._can_fork or (self._needs_own_process and not setting.workers)
        began = time.time()
        result = (visits.in_place if is_here else visits.in_fork)(job, self._loader, setting)
        channel.emit("visit", began=began, **about, **result)
        channel.emit("progress")
        return result


def _options(loader: Any) -> dict[str, Any]:
    return {
        "workers": loader.num_workers,
        "persistent": bool(loader.persistent_workers),
        "batch_size": loader.batch_size,
        "is_made_up": getattr(loader, "_is_dslints", False),
        "has_init": loader.worker_init_fn is not None,
        # A `prefetch_factor` of 2 may be the default, or an argument.
        "needs_workers": [
            name
            for name in ("prefetch_factor", "multiprocessing_context", "timeout")
            if getattr(loader, name)
        ],
    }


def _source_files(loader: Any) -> list[str]:
    """The user's files that define the dataset and what it holds."""
    kinds = {type(value) for _, value in walk.everything({"": loader.dataset}, limit=200)}
    files = []
    for kind in kinds:
        try:
            files.append(inspect.getfile(kind))
        except (TypeError, OSError):
            continue
    return sorted({file for file in files if file.endswith(".py") and frames.is_users(file)})
