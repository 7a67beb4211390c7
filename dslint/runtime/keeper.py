"""A process between dslint and the program, which ends the run even if dslint is killed. It needs fork."""

from __future__ import annotations

import os
import select
import signal
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple, NoReturn

from dslint.runtime.probe import lifetime
from dslint.runtime.processes import Family

_POLL = 0.02


class Started(NamedTuple):
    """A run under way. `poll` gives its exit status once it has one, and `end` stops all its processes."""

    family: Family
    poll: Callable[[], int | None]
    end: Callable[[], None]


def start_kept(become: Callable[[], NoReturn], tidy: Callable[[set[int]], None]) -> Started:
    """Call `become` in a new grandchild. `tidy` gets the run's process ids, if dslint dies first."""
    (watched, alive), (statuses, status_out) = os.pipe(), os.pipe()
    keeper = _fork()
    if keeper == 0:
        try:
            os.close(alive)
            os.close(statuses)
            _keep(become, watched, status_out, tidy)
        finally:
            os._exit(1)
    os.close(watched)
    os.close(status_out)
    family = Family(keeper=keeper)
    ended: list[int] = []

    def poll() -> int | None:
        if not ended and select.select([statuses], [], [], 0)[0]:
            ended.append(int(os.read(statuses, 32) or 1))
        return ended[0] if ended else None

    def end() -> None:
        family.kill()
        with suppress(OSError):  # The caller may reap its children itself.
            os.write(alive, b".")
            os.waitpid(keeper, 0)
        os.close(alive)
        os.close(statuses)

    return Started(family, poll, end)


def _fork() -> int:
    if sys.platform == "win32":
        raise OSError("Windows cannot fork")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return os.fork()


def _keep(
    become: Callable[[], NoReturn], watched: int, status_out: int, tidy: Callable[[set[int]], None]
) -> None:
    if sys.platform == "win32":
        return
    os.setsid()  # so that a signal to dslint's whole group misses it
    lifetime.adopt_orphans()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    leader = _fork()
    if leader == 0:
        os.close(watched)
        os.close(status_out)
        os.setsid()
        lifetime.die_with_parent()
        become()
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1, 2):  # Whoever reads dslint's output must see it end.
        os.dup2(nowhere, descriptor)
    while not select.select([watched], [], [], _POLL)[0]:
        for pid, status in _reaped():
            if pid == leader:
                with suppress(OSError):
                    os.write(status_out, str(os.waitstatus_to_exitcode(status)).encode())
    is_abandoned = not os.read(watched, 1)
    family = Family(keeper=os.getpid())
    family.kill()
    _reaped()
    if is_abandoned:
        tidy(family.pids)


def _reaped() -> list[tuple[int, int]]:
    if sys.platform == "win32":
        return []
    found = []
    with suppress(ChildProcessError):
        while (child := os.waitpid(-1, os.WNOHANG))[0]:
            found.append(child)
    return found
