"""Run the analysis on a thread with a deep stack."""

from __future__ import annotations

import gc
import sys
import threading
from collections.abc import Callable
from typing import TypeVar

from dslint import threads

T = TypeVar("T")
_STACK_BYTES = 255 << 20  # Windows refuses 256 MB
_RECURSION_LIMIT = 30_000
_FRAME_SLOTS = 1 << 20


def _in_a_large_frame(work: Callable[[], T]) -> T:
    """CPython maps memory for its frames in small chunks, and unmaps each on the way back up.

    Deep recursion would spend a tenth of its time on that. A chunk that is made for one large frame has
    as much room again, which the frames above it then use.
    """

    def call() -> T:
        return work()

    call.__code__ = call.__code__.replace(co_stacksize=_FRAME_SLOTS)
    return call()


def run_with_deep_stack(work: Callable[[], T]) -> T:
    """Run with a stack deep enough for long expressions, and without pauses to collect garbage."""
    results: list[T] = []
    errors: list[BaseException] = []

    def target() -> None:
        try:
            results.append(_in_a_large_frame(work))
        except BaseException as error:
            errors.append(error)

    limit, collects, size = sys.getrecursionlimit(), gc.isenabled(), threading.stack_size(_STACK_BYTES)
    sys.setrecursionlimit(max(limit, _RECURSION_LIMIT))
    gc.disable()
    try:
        thread = threading.Thread(target=target, name=f"{threads.PREFIX}analysis", daemon=True)
        thread.start()
        threading.stack_size(size)
        thread.join()
    finally:
        if collects:
            gc.enable()
    sys.setrecursionlimit(limit)
    if errors:
        raise errors[0]
    return results[0]
