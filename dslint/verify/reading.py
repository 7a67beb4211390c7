"""Turn the events of one run into loaders, trials and faults."""

from __future__ import annotations

import math
import os
import re
import signal
from collections.abc import Iterable, Mapping
from dataclasses import replace

from dslint.runtime.probe.frames import parse_stack_dump
from dslint.runtime.programs import INSTALL_HINT
from dslint.runtime.supervisor import Event, Run
from dslint.source.decoding import read_document
from dslint.verify.cells import blank_rows
from dslint.verify.ranks.outcome import Outcome
from dslint.verify.results import Coverage, Fault, Frame, Loader, Problem, Result, Stack, Trial

_IDLE = ("sent", "start")
_METHOD_ALREADY_SET = "context has already been set"
_WANTS_RANKS = re.compile(
    r"environment variable \w+ expected|Default process group has not been initialized"
    r"|(KeyError|TypeError|AssertionError).*\b((LOCAL_)?(RANK|WORLD_SIZE)|MASTER_(ADDR|PORT))\b|torchrun"
)
_WANTS_GPUS = re.compile(r"You requested gpu: \[([\d, ]+)\]")
"""Lightning's words."""


class Reading:
    """One run, understood. `method` is the start method that was made the default."""

    def __init__(self, run: Run, method: str, timeout: float, path: str | None) -> None:
        self._run, self.method, self._timeout, self._path = run, method, timeout, path
        cells = read_document(path).cells if path and path.endswith(".ipynb") else ()
        self._cells = {cell.text.strip(): cell for cell in reversed(cells)}

    def loaders(self, outcomes: Mapping[str, Outcome]) -> dict[str, Loader]:
        """`outcomes` has what comparing the ranks showed, by loader."""
        loaders = {
            event["loader"]: Loader(event["dataset"], event["workers"], self.frames(event["frames"]))
            for event in self._run.all("built")
        }
        for start in self._run.all("probing"):
            loader = loaders.get(start["loader"], Loader("dataset", None, ()))
            trial = self._across_ranks(self._trial(start), outcomes.get(start["loader"], Outcome()))
            loaders[start["loader"]] = replace(loader, trials=(*loader.trials, trial))
        for name, outcome in outcomes.items():
            if outcome.faults and not loaders[name].trials:
                trial = self._across_ranks(Trial(self.method, "failed"), outcome)
                loaders[name] = replace(loaders[name], trials=(trial,))
        for trial in self._unbuilt():
            frames = trial.frames or trial.faults[0].frames
            loaders[repr(frames)] = Loader("(not built)", None, frames, (trial,))
        return loaders

    def _across_ranks(self, trial: Trial, outcome: Outcome) -> Trial:
        if outcome.faults:
            trial = replace(trial, result="failed", reason="", frames=())
        elif outcome.doubt and trial.result in ("passed", "would-fail"):
            frames = self.frames(outcome.doubt_frames)
            trial = replace(trial, result="inconclusive", reason=outcome.doubt, frames=frames)
        return replace(
            trial,
            faults=(*outcome.faults, *trial.faults),
            notes=(*trial.notes, *dict.fromkeys(outcome.notes)),
            checked=trial.checked | outcome.checked,
            suspicions=(*trial.suspicions, *outcome.suspicions),
            shares=outcome.shares,
            unchecked=tuple(outcome.unchecked),
        )

    def cut_short(self) -> str:
        """Why the program's loop did not run its course, if it did not."""
        if error := self._main_error():
            return f"the program failed: {error['message']}"
        if self._run.ending == "exited":
            return f"the program {death(self._run.status)}" if self._run.status else ""
        return "" if self._run.ending == "finished" else "the run was stopped"

    def ranks_hint(self, given: int | None) -> str:
        """Empty unless the program failed for want of a launcher, or of more GPUs."""
        error = self._main_error()
        code = [frame["code"] for frame in error.get("frames", ())[-1:]] if error else []
        said = " ".join([error["message"], *code]) if error else self._run.output
        if gpus := _WANTS_GPUS.search(said):
            count = max(map(int, re.findall(r"\d+", gpus[1]))) + 1
            return f"It asks for {count} GPUs: pass `--ranks {count}`, which simulates them."
        if not given and _WANTS_RANKS.search(said):
            return "It seems to be written for several ranks: pass `--ranks 2`, or as many as it needs."
        return ""

    def _unbuilt(self) -> list[Trial]:
        """What went wrong where there is no loader to name: in its constructor, or on the way to it."""
        run, method = self._run, self.method
        failures = [event for event in run.all("fault") if event["loader"] is None]
        error = self._main_error()
        if error and _METHOD_ALREADY_SET in error["message"] and not run.all("probing"):
            failures.append({**error, "kind": "crash"})
        return [
            *(Trial(method, "failed", (self._fault(event),)) for event in failures),
            *(
                Trial(method, "inconclusive", reason=event["message"], frames=self.frames(event["frames"]))
                for event in run.all("unbuilt")
                if event["frames"]
            ),
        ]

    def _main_error(self) -> Event | None:
        return next((event for event in self._run.all("error") if event.get("role") == "main"), None)

    def problem(self) -> Problem | None:
        """Why the run proved nothing, if so."""
        run = self._run
        if run.ending == "unusable":
            return Problem(run.all("unusable")[0]["message"])
        if unbuilt := [event for event in run.all("unbuilt") if not event["frames"]]:
            return Problem(unbuilt[0]["message"])
        for stuck in run.all("stuck")[:1]:
            frames = {rank: self.dumped(dump) for rank, dump in stuck["stacks"]}
            rank = max(frames, key=lambda rank: bool(frames[rank]), default=0)
            message = f"the ranks made no progress for {self._timeout:g} s, and were stopped"
            return Problem(
                message + f"; rank {rank} was here:" * bool(frames.get(rank)), frames.get(rank, ())
            )
        if run.ending == "interrupted" or run.all("probing") or self._unbuilt():
            return None
        error = self._main_error()
        said = error["message"] if error else run.output
        for package in ("torch", "ipykernel_launcher"):
            if f"No module named '{package}'" in said or f"No module named {package}\n" in said:
                advice = f"name the training environment's interpreter with --python, or {INSTALL_HINT}"
                return Problem(f"the interpreter has no {package.partition('_')[0]}: {advice}")
        if error:
            who = f"rank {error['rank']}" if error.get("rank") else "it"
            message = f"{who} failed before any loader ran, with {self.method} as the start method: {said}"
            return Problem(message, self.frames(error.get("frames", ())))
        if run.status:
            return Problem(f"it {death(run.status)} before any loader ran", (), run.output)
        return Problem("it ended without iterating a DataLoader", (), run.output)

    def _trial(self, start: Event) -> Trial:
        def own(name: str) -> list[Event]:
            return [event for event in self._run.all(name) if event["loader"] == start["loader"]]

        faults = [self._fault(event) for event in own("fault")]
        end = next(iter(own("probed")), {})
        # From here on the main process read the data itself, so what stops it is no fault of workers.
        resumed = next((event["time"] for event in own("resumed")), math.inf)
        faults += [self._hang(event, start) for event in own("hang")[:1] if event["time"] < resumed]
        is_last = start is self._run.all("probing")[-1] and not self._run.all("resumed")
        if not end and is_last and self._run.ending == "exited":
            faults.append(self._sudden_end(start))
        reason = end.get("reason", "") if end else self._why_stopped(bool(own("resumed")))
        result: Result
        if any(not fault.advisory for fault in faults):
            result = "failed"
        else:
            result = "inconclusive" if reason else "would-fail" if faults else "passed"
        return Trial(
            start["method"],
            result,
            tuple(dict.fromkeys(faults)),
            reason if result == "inconclusive" else "",
            tuple(end.get("notes", ())),
            bool(end.get("simulated")),
            Coverage(**end["coverage"]) if end.get("coverage") else None,
            self.frames(end.get("frames", ())) if result == "inconclusive" else (),
            frozenset([*end.get("checked", ()), *(event["what"] for event in own("checked"))]),
            tuple(map(self._fault, own("suspicion"))),
        )

    def _why_stopped(self, was_reading_alone: bool) -> str:
        if was_reading_alone and self._run.ending != "interrupted":
            return (
                f"reading it without workers {'hung' if self._run.ending == 'hung' else 'ended the program'}"
            )
        return "the run was stopped"

    def _errors_since(self, start: Event) -> list[Event]:
        return [event for event in self._run.all("error") if event["time"] >= start["time"]]

    def _sudden_end(self, start: Event) -> Fault:
        run, errors = self._run, self._errors_since(start)
        frames = self.frames(errors[0].get("frames", ())) if errors else ()
        dumped = next(filter(None, map(self.dumped, run.crashes.values())), ())
        message = f"the main process {death(run.status or 0)}" + "".join(
            f": {e['message']}" for e in errors[:1]
        )
        return Fault("crash", message, frames or dumped, advisory=start["advisory"])

    def _hang(self, hang: Event, start: Event) -> Fault:
        doing = {pid: status for pid, status in hang["doing"] if status not in _IDLE}
        stacks = tuple(
            Stack(
                "main process"
                if pid == start["pid"]
                else "a worker" + f", at {doing.get(pid)}" * (pid in doing),
                frames,
            )
            for pid, dump in hang["stacks"]
            if (frames := self.dumped(dump)) or pid in doing
        )
        errors = [e for e in self._errors_since(start) if e["time"] < hang["time"] and "stage" not in e]
        if errors:
            message = f"the loader waits for ever after an error in a worker: {errors[0]['message']}"
            return Fault(
                "hang", message, self.frames(errors[0].get("frames", ())), advisory=start["advisory"]
            )
        earlier = [
            e for e in self._run.all("progress") if start["time"] <= e["time"] < hang["time"] and "epoch" in e
        ]
        when = f" in epoch {earlier[-1]['epoch']}" if earlier and earlier[-1]["epoch"] > 1 else ""
        where = "".join(f", at {status}" for status in list(doing.values())[:1])
        if not doing and not any(stack.process.startswith("a worker") for stack in stacks):
            where = ", and no worker is in your code"
        message = f"no batch arrived in {self._timeout:g} s{when}{where}"
        return Fault("hang", message, advisory=start["advisory"], stacks=tuple(dict.fromkeys(stacks)))

    def _fault(self, event: Event) -> Fault:
        frames = self.frames(event.get("frames", ()))
        return Fault(event["kind"], event["message"], frames, event.get("path"), bool(event.get("advisory")))

    def dumped(self, dump: str) -> tuple[Frame, ...]:
        libraries = [folder for event in self._run.all("started") for folder in event.get("libraries", ())]
        return self.frames(parse_stack_dump(dump, libraries))

    def frames(self, frames: Iterable[Event]) -> tuple[Frame, ...]:
        return tuple(map(self._frame, frames))

    def _frame(self, raw: Event) -> Frame:
        path = raw["file"] if raw["file"].startswith("<") else os.path.abspath(raw["file"])
        frame = Frame(path, None, raw["row"] or 0, raw.get("function", ""), raw.get("code") or "")
        source = raw.get("cell_source")
        if not (source and self._path and (cell := self._cells.get(source.strip()))):
            return frame
        return replace(frame, path=self._path, cell=cell.number, row=frame.row + blank_rows(cell.text))


def death(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    names = {member.value: member.name for member in signal.Signals}
    return f"was killed by {names.get(-status, f'signal {-status}')}"
