"""What a verification found."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, TypeAlias

from dslint.diagnostic import Diagnostic, Location

Result: TypeAlias = Literal["passed", "failed", "would-fail", "inconclusive"]
Standing: TypeAlias = Literal["confirmed", "not-reproduced", "inconclusive"]


@dataclass(frozen=True)
class Frame:
    """A line of the user's code. In a notebook, `row` counts within `cell`."""

    path: str
    cell: int | None
    row: int
    function: str = ""
    code: str = ""

    def is_within(self, location: Location) -> bool:
        return (self.path, self.cell) == location[:2] and location.row <= self.row <= location.end_row


@dataclass(frozen=True)
class Stack:
    """Where one process stood when a loader hung."""

    process: str
    frames: tuple[Frame, ...]


@dataclass(frozen=True)
class Fault:
    """Something that went wrong. It is advisory if only workers suffer it, and the loader has none."""

    kind: str
    message: str
    frames: tuple[Frame, ...] = ()
    path: str | None = None
    advisory: bool = False
    stacks: tuple[Stack, ...] = ()


@dataclass(frozen=True)
class Trial:
    """One loader under one start method. `notes` name the checks that were skipped."""

    method: str
    result: Result
    faults: tuple[Fault, ...] = ()
    reason: str = ""
    notes: tuple[str, ...] = ()
    simulated: bool = False


@dataclass(frozen=True)
class Loader:
    """A loader that was built. The last frame is the call; one that was never probed has no trials."""

    dataset: str
    workers: int | None
    frames: tuple[Frame, ...]
    trials: tuple[Trial, ...] = ()


@dataclass(frozen=True)
class Problem:
    """Why a run proved nothing."""

    message: str
    frames: tuple[Frame, ...] = ()
    output: str = ""


@dataclass(frozen=True)
class Verdict:
    """What the runs say of a static finding."""

    finding: Diagnostic
    standing: Standing
    reason: str
    faults: tuple[Fault, ...] = ()


@dataclass(frozen=True, repr=False)
class VerificationReport:
    """What happened to each loader under each start method. It is true if all is well."""

    target: str
    loaders: tuple[Loader, ...] = ()
    problems: tuple[Problem, ...] = ()
    torch: str | None = None
    device: str | None = None
    gpu: str | None = None
    interrupted: bool = False
    verdicts: tuple[Verdict, ...] = ()
    unreached: tuple[Frame, ...] = ()

    @property
    def faults(self) -> tuple[Fault, ...]:
        """The distinct faults, less the advisory ones."""
        found = (fault for loader in self.loaders for trial in loader.trials for fault in trial.faults)
        return tuple(dict.fromkeys(fault for fault in found if not fault.advisory))

    @property
    def status(self) -> int:
        """The command's exit status: 1 for a fault, 0 for none, 2 if that is unknown, 130 if interrupted."""
        if self.interrupted:
            return 130
        if self.faults:
            return 1
        decided = any(trial.result != "inconclusive" for loader in self.loaders for trial in loader.trials)
        return 0 if decided and not self.problems else 2

    @property
    def ok(self) -> bool:
        return self.status == 0

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        from dslint.verify.text import render

        return render(self, colour=False).rstrip("\n")
