"""What a verification found."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, TypeAlias

from dslint.diagnostic import Diagnostic, Location
from dslint.runtime.leftovers import WrittenFile
from dslint.verify import advice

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

    @property
    def help(self) -> str:
        """What to do about it."""
        return advice.help_for(self.kind, self.message)


@dataclass(frozen=True)
class Coverage:
    """What real workers read. `total` is None where the number of samples is not known."""

    workers: int
    epochs: int
    whole_epochs: int
    samples: int
    total: int | None
    batches: int
    compared: int
    """How many of the batches were compared with a reading in a single process."""
    spread: bool

    def __str__(self) -> str:
        epochs = ["part of an epoch", "1 epoch"][self.whole_epochs] if self.epochs == 1 else None
        epochs = (
            epochs or ["parts of 2 epochs", "1 epoch and part of a second", "2 epochs"][self.whole_epochs]
        )
        samples = f"{self.samples:,}{'' if self.total is None else f' of {self.total:,}'} samples"
        compared = f", {self.compared:,} of {self.batches:,} batches compared" * (
            0 < self.compared < self.batches
        )
        return f"{epochs}, {samples}{' spread over the dataset' * self.spread}{compared}"


@dataclass(frozen=True)
class Shares:
    """What each rank read in the first epoch. `distinct` is None where samples could not be told apart."""

    samples: tuple[int, ...]
    batches: tuple[int, ...]
    distinct: int | None
    whole: bool

    def __str__(self) -> str:
        def each(counts: tuple[int, ...]) -> str:
            return f"{counts[0]:,}" if len(set(counts)) == 1 else f"{min(counts):,} to {max(counts):,}"

        distinct = "" if self.distinct is None else f", {self.distinct:,} different ones in all"
        start = "" if self.whole else "the first "
        return f"{len(self.samples)} ranks: {start}{each(self.samples)} samples each{distinct}"


@dataclass(frozen=True)
class Ranks:
    """The ranks of a run. `launcher` is `torchrun` or `program`; `backend` is None with no process group."""

    count: int
    launcher: str
    backend: str | None
    replaced_nccl: bool


@dataclass(frozen=True)
class Trial:
    """One loader under one start method. `notes` name the checks that were skipped.

    `frames` is the traceback behind an inconclusive result.
    """

    method: str
    result: Result
    faults: tuple[Fault, ...] = ()
    reason: str = ""
    notes: tuple[str, ...] = ()
    simulated: bool = False
    coverage: Coverage | None = None
    frames: tuple[Frame, ...] = ()
    checked: frozenset[str] = frozenset()
    """What the run could have shown: values, epochs, counts, draws, offsets, loop, ranks or rank-order."""
    suspicions: tuple[Fault, ...] = ()
    """What may well be meant, and becomes a fault only if a finding predicts it."""
    shares: Shares | None = None
    unchecked: tuple[str, ...] = ()
    """The questions about ranks that do not arise for this loader, each with the reason."""


@dataclass(frozen=True)
class Loader:
    """A loader that was built. The last frame is the call; one that was never probed has no trials."""

    dataset: str
    workers: int | None
    frames: tuple[Frame, ...]
    trials: tuple[Trial, ...] = ()

    @property
    def has_verdict(self) -> bool:
        return bool(self.trials) and all(trial.result != "inconclusive" for trial in self.trials)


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
    written: tuple[WrittenFile, ...] = ()
    notes: tuple[str, ...] = ()
    ranks: Ranks | None = None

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
        is_decided = self.loaders and all(loader.has_verdict for loader in self.loaders)
        return 0 if is_decided and not self.problems else 2

    @property
    def ok(self) -> bool:
        return self.status == 0

    def raise_for_faults(self) -> None:
        """Raise AssertionError with the whole report, unless all is well. No verdict is not a pass."""
        __tracebackhide__ = True  # pytest then points at the test.
        if not self.ok:
            raise AssertionError(f"dslint did not pass {self!r}")

    def _repr_html_(self) -> str:
        from dslint.report.html import from_terminal
        from dslint.verify.rendering import render

        return from_terminal(render(self, colour=True))

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        from dslint.verify.rendering import render

        return render(self, colour=False).rstrip("\n")
