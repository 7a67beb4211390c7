"""Watch one run: collect its events, enforce the timeout, and leave no process behind."""

from __future__ import annotations

import json
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeAlias

import psutil

from dslint.verify.probe.channel import OUTPUT_FILE
from dslint.verify.processes import Family
from dslint.verify.targets import Started, Target

Event: TypeAlias = dict[str, Any]
Ending: TypeAlias = Literal[
    "finished", "needs-baseline", "unusable", "exited", "timeout", "stuck", "interrupted"
]

_POLL = 0.02
_CENSUS_EVERY = 0.5
_STUCK_AFTER = 3.0
"""How long a loader may stay silent after an error in one of its workers."""
_DUMP_WAIT = 0.5
_END_PATIENCE = 10.0
"""torch takes five seconds to notice that a loader's workers were killed."""
_TAIL_BYTES, _TAIL_LINES = 4000, 15
_FINAL_EVENTS: tuple[Ending, ...] = ("unusable", "needs-baseline", "finished")


@dataclass
class Run:
    """All that one run left. `stacks` and `crashes` hold faulthandler's output by process id."""

    events: list[Event] = field(default_factory=list)
    ending: Ending = "interrupted"
    status: int | None = None
    stacks: dict[int, str] = field(default_factory=dict)
    crashes: dict[int, str] = field(default_factory=dict)
    output: str = ""

    def all(self, name: str) -> list[Event]:
        return [event for event in self.events if event["event"] == name]


class _Inbox:
    """Reads what the run's processes have added to their event files."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._offsets: dict[Path, int] = {}

    def fresh(self) -> list[Event]:
        return sorted(self._read(), key=lambda event: event["time"])

    def _read(self) -> Iterator[Event]:
        for path in self._folder.glob("events-*.jsonl"):
            with path.open("rb") as file:
                file.seek(self._offsets.get(path, 0))
                for line in file:
                    if not line.endswith(b"\n"):
                        break
                    self._offsets[path] = self._offsets.get(path, 0) + len(line)
                    with suppress(ValueError):  # A process may be killed in mid-line.
                        yield json.loads(line)


def supervise(
    target: Target, config: Path, site: Path, timeout: float, watch: Callable[[Event], None]
) -> Run:
    run, folder = Run(), config.parent
    inbox = _Inbox(folder)
    started = target.start(config, site)
    try:
        run.ending = _follow(run, started, inbox, timeout, watch)
        if run.ending in ("timeout", "stuck"):
            run.stacks = _dump_stacks(started.family, folder)
    except KeyboardInterrupt:
        run.ending = "interrupted"
    finally:
        started.family.kill(spare_trackers=started.is_in_process)
        _await_end(started)
    run.events.sort(key=lambda event: event["time"])
    dumps = {int(path.stem.partition("-")[2]): _text(path) for path in folder.glob("fault-*.txt")}
    run.crashes = {pid: dump for pid, dump in dumps.items() if dump}
    run.output = _tail(folder / OUTPUT_FILE)
    return run


def _follow(
    run: Run, started: Started, inbox: _Inbox, timeout: float, watch: Callable[[Event], None]
) -> Ending:
    probing = worker_failed = False
    last_progress = last_event = last_census = time.monotonic()
    while True:
        run.status = started.poll()  # Before reading, so that a process's last words are not missed.
        now = time.monotonic()
        events = inbox.fresh()
        run.events += events
        for event in events:
            watch(event)
            name, last_event = event["event"], now
            if name in ("probing", "progress", "probed"):
                last_progress = now
            if name in ("probing", "probed"):
                probing = name == "probing"
            worker_failed = name == "error" and (worker_failed or event.get("role") == "worker")
        for ending in _FINAL_EVENTS:
            if any(event["event"] == ending for event in events):
                return ending
        if run.status is not None:
            return "exited"
        if probing and worker_failed and now - last_event > _STUCK_AFTER:
            return "stuck"
        if probing and now - last_progress > timeout:
            return "timeout"
        if now - last_census > _CENSUS_EVERY:
            started.family.living()
            last_census = now
        time.sleep(_POLL)


def _await_end(started: Started) -> None:
    """A killed process can be reaped only once its threads are gone, and a run in a thread must tidy up."""
    deadline = time.monotonic() + _END_PATIENCE
    while started.poll() is None and time.monotonic() < deadline:
        time.sleep(_POLL)


def _dump_stacks(family: Family, folder: Path) -> dict[int, str]:
    if sys.platform == "win32":
        return {}
    asked: dict[int, Path] = {}
    for process in family.living():
        # Without the file there is no handler, and the signal would end the process.
        if (path := folder / f"stack-{process.pid}.txt").exists():
            with suppress(psutil.Error):
                process.send_signal(signal.SIGUSR1)
                asked[process.pid] = path
    time.sleep(_DUMP_WAIT)
    return {pid: _text(path) for pid, path in sorted(asked.items())}


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace")


def _tail(path: Path) -> str:
    if not path.exists():
        return ""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _TAIL_BYTES))
        return "\n".join(file.read().decode(errors="replace").strip().splitlines()[-_TAIL_LINES:])
