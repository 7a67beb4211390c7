"""Show on a terminal that a long run is still going: what it is doing, and the time elapsed."""

from __future__ import annotations

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from dslint import threads
from dslint.report.display import obeys_escapes, visible
from dslint.report.wrapping import width_of

_QUIET_SECONDS = 1.0
_CLEAR = "\r\033[K"


@contextmanager
def shown(activity: str) -> Iterator[Callable[[str], None]]:
    """Keep one line on standard error, and leave nothing behind. Gives a function to change the activity."""

    def change(text: str) -> None:
        nonlocal activity
        activity = text

    if not obeys_escapes(sys.stderr):
        yield change
        return
    done, began = threading.Event(), time.monotonic()

    def count() -> None:
        if not done.wait(_QUIET_SECONDS):
            while True:
                # A line that the terminal folded could not be cleared.
                room = (os.get_terminal_size(sys.stderr.fileno()).columns or 80) - 1
                line = f"[{time.monotonic() - began:.0f} s] {visible(activity)}"
                while width_of(line) > room:
                    line = line[:-1]
                print(_CLEAR + line, end="", file=sys.stderr, flush=True)
                if done.wait(0.25):
                    break
            print(_CLEAR, end="", file=sys.stderr, flush=True)

    thread = threading.Thread(target=count, name=f"{threads.PREFIX}progress", daemon=True)
    thread.start()
    try:
        yield change
    finally:
        done.set()
        thread.join()
