"""Run the target once to time its loaders, and turn the probe's events into profiles."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

from dslint.profile.choosing import FEWEST_ROUNDS
from dslint.profile.machine import memory_of
from dslint.profile.results import Failure, LoaderProfile, Memory, SlowLine, Spread, Timing, describe
from dslint.runtime.supervisor import Event, Run
from dslint.verify.reading import Reading, death

_SMALLEST_SHARE, _SMALLEST_IN_LIBRARY = 0.03, 0.1
_COLD = 2.0
"""By this factor a first reading must be slower than the later ones to be remarked on."""


class Measured(NamedTuple):
    """`name` is the probe's for the loader, and `built` has what it said of the loader's arguments."""

    name: str
    profile: LoaderProfile
    built: Event


class Gauge:
    """Reads the memory of a run's processes when the probe pauses for that."""

    def __init__(self) -> None:
        self.readings: dict[tuple[str, int, str], int | None] = {}

    def watch(self, event: Event) -> None:
        if event["event"] == "gauge":
            key = event["loader"], event["workers"], event["moment"]
            self.readings[key] = memory_of(event["pid"], event["pids"])
            Path(event["answer"]).touch()


def measured(run: Run, reading: Reading, gauge: Gauge, timeout: float) -> list[Measured]:
    loaders = reading.loaders({})
    methods = {event["loader"]: event["method"] for event in run.all("probing")}
    found = []
    for built in run.all("sweep"):
        name = built["loader"]
        sweep = _Sweep(name, run, reading, gauge, timeout)
        timings = tuple(sweep.timings())
        profile = LoaderProfile(
            loaders[name].dataset,
            loaders[name].frames,
            built["workers"],
            built["persistent"],
            methods[name],
            timings,
            tuple(sweep.failures()),
            tuple(sweep.lines()),
            notes=tuple(sweep.notes(timings)),
        )
        found.append(Measured(name, profile, built))
    return found


class _Sweep:
    def __init__(self, name: str, run: Run, reading: Reading, gauge: Gauge, timeout: float) -> None:
        self._name, self._run, self._reading, self._gauge, self._timeout = name, run, reading, gauge, timeout
        self._visits: list[Event] = []
        for visit in self._own("visit"):
            self._visits += [visit, *(visit | repeat for repeat in visit.get("repeats", ()))]

    def _own(self, name: str) -> list[Event]:
        return [event for event in self._run.all(name) if event.get("loader") == self._name]

    def _good(self, stage: str) -> list[Event]:
        return [visit for visit in self._visits if visit["stage"] == stage and "error" not in visit]

    def timings(self) -> Iterator[Timing]:
        failed = {(failure.workers, failure.persistent) for failure in self.failures()}
        visits = [visit for visit in self._good("timing") if visit["samples"]]
        for workers, persistent in sorted(set(map(_setting, visits)) - failed):
            rounds = [visit for visit in visits if _setting(visit) == (workers, persistent)]
            samples = self._samples_in_epoch()
            epochs = [
                each["seconds"] if each["is_whole"] else each["start_up"] + samples / each["rate"]
                for each in rounds
                if samples
            ]
            yield Timing(
                workers,
                persistent,
                len(rounds),
                _spread([each["rate"] for each in rounds]),
                _spread([each["start_up"] for each in rounds]),
                _spread(epochs) if epochs else None,
                self._memory(workers),
            )

    def _samples_in_epoch(self) -> float:
        """0 if that is not known."""
        visits = [visit for visit in self._good("warm-up") + self._good("timing") if visit["batches"]]
        counts = [visit["samples"] for visit in visits if visit["is_whole"]] or [
            visit["length"] * visit["samples"] / visit["batches"] for visit in visits if visit.get("length")
        ]
        return float(counts[0]) if counts else 0

    def _memory(self, workers: int) -> Memory | None:
        start, end = (self._gauge.readings.get((self._name, workers, moment)) for moment in ("start", "end"))
        samples = next((each["samples"] for each in self._good("warm-up") if each["workers"] == workers), 0)
        return Memory(max(start or 0, end), end - (start or end), samples) if end else None

    def failures(self) -> Iterator[Failure]:
        """Without workers, a visit that fails in a copy of the program is repeated in the program itself."""
        latest = {_setting(visit): visit for visit in self._visits if visit["stage"] != "lines"}
        for visit in latest.values():
            if "error" in visit:
                yield self._failure(visit)
        steps = self._own("progress")
        is_unfinished = steps and not any(visit["time"] >= steps[-1]["time"] for visit in self._visits)
        if (
            is_unfinished
            and self._run.ending != "interrupted"
            and "error" not in latest.get(_setting(steps[-1]), {})
        ):
            ending = {"error": "", "frames": [], "status": self._run.status or 0, "of": steps[-1]["pid"]}
            yield self._failure({**steps[-1], **ending, "began": steps[-1]["time"], "time": float("inf")})

    def _failure(self, visit: Event) -> Failure:
        def during(name: str) -> list[Event]:
            return [each for each in self._run.all(name) if visit["began"] <= each["time"] <= visit["time"]]

        setting, reading = _setting(visit), self._reading
        for error in during("error")[:1]:
            return Failure(*setting, "crash", error["message"], reading.frames(error.get("frames", ())))
        for lost in during("lost-batch")[:1]:
            return Failure(*setting, "crash", f"a batch cannot be pickled: {lost['message']}")
        for hang in during("hang")[:1]:
            stacks = sorted(hang["stacks"], key=lambda stack: stack[0] not in dict(hang["doing"]))
            frames = next(filter(None, (reading.dumped(dump) for _, dump in stacks)), ())
            return Failure(*setting, "hang", f"no batch arrived in {self._timeout:g} s", frames[-1:])
        for ready in during("ready"):
            if dump := self._run.crashes.get(ready["pid"]):
                message = f"a worker died: {dump.splitlines()[0]}"
                return Failure(*setting, "crash", message, reading.dumped(dump)[-1:])
        if visit["error"]:
            return Failure(*setting, "crash", visit["error"], reading.frames(visit["frames"]))
        frames = reading.dumped(self._run.crashes.get(visit["of"], ""))
        return Failure(*setting, "crash", f"the process {death(visit['status'])}", frames[-1:])

    def lines(self) -> Iterator[SlowLine]:
        for visit in self._good("lines"):
            for line in visit["lines"]:
                if line["share"] >= (_SMALLEST_SHARE if line["is_own"] else _SMALLEST_IN_LIBRARY):
                    (frame,) = self._reading.frames([line["frame"]])
                    yield SlowLine(frame, line["share"], line["computing"], line["is_own"])

    def notes(self, timings: Sequence[Timing]) -> Iterator[str]:
        yield from self._cut_short(timings)
        if timings and not any(visit["lines"] for visit in self._good("lines")):
            yield "Its lines could not be sampled: that takes a reading without workers, and `SIGALRM`."
        for first in self._good("warm-up")[:1]:
            warm = [each.samples_per_second.low for each in timings if each.workers == first["workers"]]
            if not first["batches"]:
                yield "It gives no batches."
            elif warm and warm[0] > _COLD * first["rate"] and first["seconds"] > 0.5:
                yield (
                    f"The first reading was {warm[0] / first['rate']:.0f} times as slow as the later ones, "
                    "which a cache served. Data that outgrows the cache will load at the slower rate, "
                    "and may want more workers."
                )

    def _cut_short(self, timings: Sequence[Timing]) -> Iterator[str]:
        cuts = []
        if hurried := [
            each.label for each in timings if each.rounds < FEWEST_ROUNDS and self._own("slow-start")
        ]:
            cuts.append(f"Timed in fewer than {FEWEST_ROUNDS} rounds: {', '.join(hurried)}.")
        if left_out := [describe(each["workers"], False) for each in self._own("left-out")]:
            cuts.append(f"Not timed: {', '.join(left_out)}.")
        if cuts:
            slowest = max(visit["start_up"] for visit in self._good("warm-up") if visit["workers"])
            why = f"Workers take up to {slowest:.1f} s to start, so the timing was cut short."
            yield f"{why} {' '.join(cuts)} A larger budget would time more."


def _setting(event: Event) -> tuple[int, bool]:
    return event["workers"], event["persistent"]


def _spread(values: Sequence[float]) -> Spread:
    return Spread(median(values), min(values), max(values))
