"""Whether this process is dslint's alone."""

from __future__ import annotations

import threading

PREFIX = "dslint-"
"""Starts the name of each thread that dslint's command runs."""


def is_alone() -> bool:
    """False beside a caller's or a server's threads, which a fork or a process-wide change could upset."""
    return sum(not thread.name.startswith(PREFIX) for thread in threading.enumerate()) <= 1
