"""The start method of the caller's own process."""

from __future__ import annotations

import multiprocessing
from typing import cast

from dslint.diagnostic import StartMethod


def current_start_method() -> StartMethod:
    """Asking in the usual way would fix the default, and make a later `set_start_method` fail."""
    chosen = multiprocessing.get_start_method(allow_none=True)
    return cast(StartMethod, chosen or multiprocessing.get_all_start_methods()[0])
