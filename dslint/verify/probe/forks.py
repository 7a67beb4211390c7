"""Run code in a throwaway fork, so that lazy handles and counters never change in the script."""

from __future__ import annotations

import contextlib
import os
import pickle
import signal
import stat
import sys
import time
import warnings
from collections.abc import Callable
from multiprocessing import util
from typing import Any, NamedTuple

import torch

from . import channel, device, frames

_DESCRIPTORS = "/proc/self/fd"
CAN_SEE_OFFSETS = sys.platform == "linux" and os.path.isdir(_DESCRIPTORS)


class Failure(NamedTuple):
    message: str


class OpenFile(NamedTuple):
    """A file that was inherited, and is now open privately."""

    path: str
    descriptor: int
    offset: int


def inherited_files() -> list[int]:
    """The descriptors of regular files that are open for reading."""
    if sys.platform != "linux":
        return []
    import fcntl

    found = []
    for descriptor in map(int, os.listdir(_DESCRIPTORS)):
        with contextlib.suppress(OSError):
            flags = fcntl.fcntl(descriptor, fcntl.F_GETFL)
            is_readable = flags & os.O_ACCMODE != os.O_WRONLY and not flags & os.O_APPEND
            is_shared_memory = os.readlink(f"{_DESCRIPTORS}/{descriptor}").startswith(("/dev/", "/memfd"))
            if (
                descriptor > 2
                and is_readable
                and stat.S_ISREG(os.fstat(descriptor).st_mode)
                and not is_shared_memory
            ):
                found.append(descriptor)
    return found


def _reopen_privately() -> list[OpenFile]:
    if sys.platform != "linux":
        return []
    import fcntl

    files = []
    for descriptor in inherited_files():
        with contextlib.suppress(OSError):
            link = f"{_DESCRIPTORS}/{descriptor}"
            offset = os.lseek(descriptor, 0, os.SEEK_CUR)
            private = os.open(link, fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE)
            os.lseek(private, offset, os.SEEK_SET)
            os.dup2(private, descriptor)
            files.append(OpenFile(os.readlink(link), private, offset))
    return files


def run(work: Callable[[list[OpenFile]], Any]) -> Any:
    """What `work` returns, or a `Failure`."""
    if sys.platform == "win32":
        return Failure("Windows cannot fork")
    result = channel.path_of(f"fork-{os.getpid()}.pickle")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        child = os.fork()
    if child == 0:
        try:
            _work_in_child(work, result)
        finally:
            os._exit(0)
    deadline = time.monotonic() + channel.config["timeout"] / 3
    while os.waitpid(child, os.WNOHANG)[0] == 0:
        if time.monotonic() > deadline:
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
            channel.emit("progress")
            return Failure("it did not finish in a forked copy of the program")
        time.sleep(0.003)
    channel.emit("progress")
    try:
        with open(result, "rb") as file:
            outcome = pickle.Unpickler(file).load()
        os.remove(result)
    except (OSError, EOFError):
        return Failure("it died in a forked copy of the program")
    return outcome


def _work_in_child(work: Callable[[list[OpenFile]], Any], result: str) -> None:
    try:
        device.forgive_fork()
        torch.set_num_threads(1)  # a pool of threads does not survive a fork
        vars(util)["_run_after_forkers"]()
        outcome = work(_reopen_privately() if CAN_SEE_OFFSETS else [])
    except BaseException as error:
        outcome = Failure(frames.describe(error))
    with open(result, "wb") as file:
        pickle.Pickler(file, 4).dump(outcome)
