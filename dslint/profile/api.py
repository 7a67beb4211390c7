"""Profile a dataset or loader that lives in the caller's process."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from typing import TYPE_CHECKING, Literal

from dslint.errors import DslintError
from dslint.profile import DEFAULT_BUDGET
from dslint.profile.results import ProfileReport
from dslint.verify import DEFAULT_TIMEOUT
from dslint.verify.api import checked_arguments

if TYPE_CHECKING:
    from dslint.profile.rules import Checker

cells: ContextVar[Checker | None] = ContextVar("cells", default=None)
"""Set by a notebook, so that the rules can read a dataset which is defined in its cells."""


def profile_dataset(
    dataset_or_loader: object,
    *,
    workers: Iterable[int] | None = None,
    start_methods: Iterable[str] | None = None,
    device: Literal["auto", "cuda", "simulated", "cpu"] = "auto",
    timeout: float = DEFAULT_TIMEOUT,
    budget: float = DEFAULT_BUDGET,
    full: bool = False,
    progress: Callable[[str], None] | None = None,
) -> ProfileReport:
    """Time it with several numbers of workers, and find its slow lines. This runs the dataset's code.

    It takes about `budget` seconds, and tells `progress` what it is doing. Raises DslintError for a bad
    argument, or if torch is missing.
    """
    methods = checked_arguments("profile_dataset", dataset_or_loader, start_methods, device, timeout, budget)
    counts = None if workers is None else list(workers) if isinstance(workers, Iterable) else [workers]
    if counts is not None and not (counts and all(type(count) is int and count >= 0 for count in counts)):
        raise DslintError(f"workers must be numbers of workers, such as [2, 8], not {counts}")
    from dslint.profile.profiling import Source, profile
    from dslint.runtime.live import Live
    from dslint.runtime.start_method import current_start_method
    from dslint.settings.config import Overrides
    from dslint.verify.cells import with_cells
    from dslint.verify.trials import Options

    began = time.monotonic()

    def tell(text: str) -> None:
        if progress:
            progress(f"[{time.monotonic() - began:.0f} s] {text}")

    options = Options(methods, device, timeout, budget, full, progress=tell)
    source = Source(Overrides(None, {"start-methods": methods, "no-cache": True}), False, cells.get())
    report = profile(
        Live(type(dataset_or_loader).__name__, dataset_or_loader),
        options,
        current_start_method(),
        counts,
        source,
    )
    if report.interrupted:
        raise KeyboardInterrupt
    return with_cells(report)
