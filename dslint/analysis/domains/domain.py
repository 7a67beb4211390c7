"""What all domains share: the machine that they observe, and the worker that may be running."""

from __future__ import annotations

from collections.abc import Hashable

from dslint.analysis.core.observer import Observer
from dslint.analysis.core.process import ChildProcess
from dslint.analysis.core.values import Guard, Value
from dslint.analysis.language.machine import Machine
from dslint.diagnostic import Location, Related


class Worker(ChildProcess):
    """One run of a loader's worker."""

    def __init__(self, dataset: Value, depth: int, path: Guard) -> None:
        super().__init__(depth)
        self.dataset = dataset
        self.path = path
        """The conditions under which it was started."""
        self.is_starting = True
        """It is still in `worker_init_fn`."""
        self.doubt: Related | None = None
        """The first place at which it did something that could not be followed."""
        self.has_written = False
        """It changed an object that it was started with."""

    def lose_track(self, span: Location, reason: str) -> None:
        self.doubt = self.doubt or Related(span, reason)

    @property
    def phase(self) -> Hashable:
        return self.is_starting, super().phase


class Domain(Observer):
    def __init__(self, vm: Machine) -> None:
        self.vm = vm
        self.state = vm.state
        self.tables = vm.program.libraries

    @property
    def worker(self) -> Worker | None:
        child = self.vm.child
        return child if isinstance(child, Worker) else None
