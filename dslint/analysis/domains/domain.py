"""What all domains share: the machine that they observe, and the worker that may be running."""

from __future__ import annotations

from collections.abc import Hashable

from dslint.analysis.core.observer import Observer
from dslint.analysis.core.process import ChildProcess
from dslint.analysis.core.values import Value
from dslint.analysis.language.machine import Machine


class Worker(ChildProcess):
    """One run of a loader's worker."""

    def __init__(self, dataset: Value, depth: int) -> None:
        super().__init__(depth)
        self.dataset = dataset
        self.is_starting = True
        """It is still in `worker_init_fn`."""
        self.is_cut_off = False
        """A limit kept some of its code from being followed."""
        self.has_written = False
        """It changed an object that it was started with."""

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
