"""Turn the events of one run into loaders, trials and faults."""

from __future__ import annotations

import os
import signal
from collections.abc import Iterable
from dataclasses import replace

from dslint.source.decoding import read_document
from dslint.verify.probe.frames import parse_stack_dump
from dslint.verify.results import Fault, Frame, Loader, Problem, Result, Stack, Trial
from dslint.verify.supervisor import Event, Run
from dslint.verify.targets import INSTALL_HINT


class Reading:
    """One run, understood. `method` is the start method that was made the default."""

    def __init__(self, run: Run, method: str, timeout: float, path: str | None) -> None:
        self._run, self._method, self._timeout, self._path = run, method, timeout, path
        cells = read_document(path).cells if path and path.endswith(".ipynb") else ()
        self._cells = {cell.text.strip(): cell for cell in reversed(cells)}

    def loaders(self) -> dict[str, Loader]:
        loaders = {
            event["loader"]: Loader(event["dataset"], event["workers"], self._frames(event["frames"]))
            for event in self._run.all("built")
        }
        for start in self._run.all("probing"):
            loader = loaders.get(start["loader"], Loader("dataset", None, ()))
            loaders[start["loader"]] = replace(loader, trials=(*loader.trials, self._trial(start)))
        for event in self._run.all("fault"):
            if event["loader"] is None:  # The constructor raised, so there is no loader to name.
                fault = self._fault(event)
                trial = Trial(self._method, "would-fail" if fault.advisory else "failed", (fault,))
                loaders[repr(fault.frames)] = Loader("(not built)", None, fault.frames, (trial,))
        return loaders

    def problem(self) -> Problem | None:
        """Why the run proved nothing, if so."""
        run = self._run
        if run.ending == "unusable":
            return Problem(run.all("unusable")[0]["message"])
        if run.ending == "needs-baseline":
            return Problem("the data could not be read without workers, to compare with", (), run.output)
        if run.ending == "interrupted" or run.all("probing") or run.all("fault"):
            return None
        error = next((event for event in run.all("error") if event.get("role") == "main"), None)
        said = error["message"] if error else run.output
        for package in ("torch", "ipykernel_launcher"):
            if f"No module named '{package}'" in said or f"No module named {package}\n" in said:
                advice = f"name the training environment's interpreter with --python, or {INSTALL_HINT}"
                return Problem(f"the interpreter has no {package.partition('_')[0]}: {advice}")
        if error:
            message = f"it failed before any loader ran, with {self._method} as the start method: {said}"
            return Problem(message, self._frames(error.get("frames", ())))
        if run.status:
            return Problem(f"it {_death(run.status)} before any loader ran", (), run.output)
        return Problem("it ended without iterating a DataLoader", (), run.output)

    def _trial(self, start: Event) -> Trial:
        def own(name: str) -> list[Event]:
            return [event for event in self._run.all(name) if event["loader"] == start["loader"]]

        faults = [self._fault(event) for event in own("fault")]
        end = next(iter(own("probed")), {})
        if not end and self._run.ending in ("timeout", "stuck", "exited"):
            faults.append(self._sudden_end(start))
        result: Result
        if faults:
            result = "would-fail" if all(fault.advisory for fault in faults) else "failed"
        else:
            result = "passed" if end.get("verdict") == "passed" else "inconclusive"
        return Trial(
            start["method"],
            result,
            tuple(dict.fromkeys(faults)),
            end.get("reason", "") if end or faults else "the run was stopped",
            tuple(end.get("notes", ())),
            bool(end.get("simulated")),
        )

    def _sudden_end(self, start: Event) -> Fault:
        """The fault of a probe that never gave its verdict."""
        run, advisory = self._run, bool(start.get("advisory"))
        errors = [event for event in run.all("error") if event["time"] >= start["time"]]
        cause = f": {errors[0]['message']}" if errors else ""
        frames = self._frames(errors[0].get("frames", ())) if errors else ()
        if run.ending == "exited":
            dumped = next(filter(None, map(self._dumped, run.crashes.values())), ())
            message = f"the main process {_death(run.status or 0)}{cause}"
            return Fault("crash", message, frames or dumped, advisory=advisory)
        stacks = tuple(
            Stack("main process" if pid == start["pid"] else f"process {pid}", self._dumped(dump))
            for pid, dump in run.stacks.items()
        )
        message = f"no batch arrived in {self._timeout:g} s"
        if errors:
            message = f"the loader waits for ever after an error in a worker{cause}"
        return Fault("hang", message, frames, advisory=advisory, stacks=stacks)

    def _fault(self, event: Event) -> Fault:
        frames = self._frames(event.get("frames", ()))
        return Fault(event["kind"], event["message"], frames, event.get("path"), bool(event.get("advisory")))

    def _dumped(self, dump: str) -> tuple[Frame, ...]:
        libraries = [folder for event in self._run.all("started") for folder in event.get("libraries", ())]
        return self._frames(parse_stack_dump(dump, libraries))

    def _frames(self, frames: Iterable[Event]) -> tuple[Frame, ...]:
        return tuple(map(self._frame, frames))

    def _frame(self, raw: Event) -> Frame:
        path = raw["file"] if raw["file"].startswith("<") else os.path.abspath(raw["file"])
        frame = Frame(path, None, raw["row"] or 0, raw.get("function", ""), raw.get("code") or "")
        source = raw.get("cell_source")
        if not (source and self._path and (cell := self._cells.get(source.strip()))):
            return frame
        # IPython drops a cell's leading blank lines before it numbers the rest.
        return replace(frame, path=self._path, cell=cell.number, row=frame.row + _blank_rows(cell.text))


def _blank_rows(text: str) -> int:
    return text[: len(text) - len(text.lstrip())].count("\n")


def _death(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    names = {member.value: member.name for member in signal.Signals}
    return f"was killed by {names.get(-status, f'signal {-status}')}"
