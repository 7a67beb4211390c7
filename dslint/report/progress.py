"""Show on a terminal that a long run is still going."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from dslint import threads
from dslint.report.display import obeys_escapes

_QUIET_SECONDS = 1.0
_CLEAR = "\r\033[K"


@contextmanager
def shown() -> Iterator[None]:
    """After a second, count the seconds on standard error, and leave nothing behind."""
    if not obeys_escapes(sys.stderr):
        yield
        return
    done, began = threading.Event(), time.monotonic()

    def count() -> None:
        if not done.wait(_QUIET_SECONDS):
            while True:
                print(
                    f"{_CLEAR}Tracing loaders... {time.monotonic() - began:.0f} s",
                    end="",
                    file=sys.stderr,
                    flush=True,
                )
                if done.wait(0.5):
                    break
            print(_CLEAR, end="", file=sys.stderr, flush=True)

    thread = threading.Thread(target=count, name=f"{threads.PREFIX}progress", daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
