"""What the checks share: the real run, a way to read the data again, and what has been found."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

from .. import channel, stand_in, walk
from ..epochs import RealRun
from ..references import Failure, Forks, InProcess, Job
from ..stand_in import Lap, Reading, Turn

_MIN_PATIENCE = 5.0


class Finding(NamedTuple):
    kind: str
    message: str
    path: str | None = None
    frames: Sequence[dict[str, Any]] = ()
    without_workers: bool = False
    """The loader would suffer it with no workers too."""
    is_suspicion: bool = False
    """It may well be meant, and counts only where a rule predicts it."""


class NeedsOwnProcess(Exception):  # noqa: N818
    """A forked copy cannot answer, so the question waits until all loaders' workers have run."""


class Case:
    def __init__(
        self, run: RealRun, method: str, held: list[tuple[str, Any]], references: Forks | InProcess
    ) -> None:
        self.run, self.method, self.held, self.references = run, method, held, references
        self.budget: float = channel.config["budget"]
        self.findings: list[Finding] = []
        self.notes: list[str] = []
        self.doubt: Failure | None = None
        """Why this is no pass, even if nothing is found."""
        self.checked: set[str] = set()
        """What the run could have shown."""
        self.unstable: set[str] = set()
        """The fields that differ from one reading to the next, as time stamps do."""
        self.warmed_up: set[str] = set()
        """The fields that differ from a later reading in the first epoch only."""
        self.compared_batches = 0
        self.stream_length: int | None = None
        self._runs_sampler = self.is_forked and stand_in.sampler_reaches_dataset(run.loader)

    @property
    def is_forked(self) -> bool:
        return isinstance(self.references, Forks)

    @property
    def real_seconds(self) -> float:
        """Time enough for one stand-in to read what a worker did."""
        return self.budget + (self.run.seconds * 3 if channel.config["full"] else 0)

    def report(self, kind: str, message: str, **details: Any) -> None:
        self.findings.append(Finding(kind, message, **details))

    def report_unless_meant(self, kind: str, message: str) -> None:
        """For what repeats from one epoch to the next, which the training loop may have a way to prevent."""
        self.report(kind, message, is_suspicion=walk.may_change_with_the_epoch(self.held))

    def ask(self, jobs: Sequence[Job], seconds: float = 0.0) -> list[Any]:
        slowest = self.run.longest_wait * self.run.workers
        return self.references.run(
            jobs, seconds + max(_MIN_PATIENCE, 3 * slowest, 3 * self.run.longest_start)
        )

    def read(self, turns: Sequence[Turn]) -> list[Any]:
        """For each turn, a list of readings or a `Failure`."""
        lengths = [len(epoch.schedule.given) for epoch in self.run.epochs] if self._runs_sampler else None
        if not self.is_forked:  # One after another, they share the time.
            turns = [turn._replace(seconds=turn.seconds / len(turns)) for turn in turns]
        jobs = [partial(stand_in.read, turn=turn, sampler_lengths=lengths) for turn in turns]
        return self.ask(jobs, max(turn.seconds for turn in turns))

    def read_alone(
        self, laps: list[Lap], seconds: float, seed: int = 0, **options: bool
    ) -> list[Reading] | Failure:
        """Read without workers or, if the dataset counts on `worker_init_fn`, as the only worker."""
        turn = Turn(laps, seconds, base_seed=seed, **options)
        (found,) = self.read([turn])
        if isinstance(found, Failure) and self.run.loader.worker_init_fn:
            (found,) = self.read([turn._replace(workers=1)])
        return found  # type: ignore[no-any-return]

    def lap(self, epoch: int, positions: Sequence[int]) -> Lap:
        own = self.run.epochs[epoch]
        return Lap(epoch, [own.schedule.given[at] for at in positions], list(positions), own.shared_seed)

    def turns(self) -> list[Turn]:
        """What each real worker read, to be read again by a stand-in."""
        run = self.run
        shares = [epoch.shares() for epoch in run.epochs]
        groups = [range(len(shares))] if run.persists else [range(at, at + 1) for at in range(len(shares))]
        return [
            Turn(
                [self.lap(epoch, shares[epoch][worker]) for epoch in group],
                self.real_seconds,
                worker,
                run.workers,
                run.epochs[group[0]].base_seed,
            )
            for group in groups
            for worker in range(run.workers)
        ]


def label(path: str) -> str:
    return f"`batch{path}`"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
