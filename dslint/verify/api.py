"""Verify a dataset or loader that lives in the caller's process."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from dslint.diagnostic import START_METHODS
from dslint.errors import DslintError
from dslint.verify import DEFAULT_TIMEOUT, DEVICES
from dslint.verify.results import VerificationReport
from dslint.verify.targets import Started, require


def verify_dataset(
    dataset_or_loader: object,
    *,
    start_methods: Iterable[str] | None = None,
    device: Literal["auto", "cuda", "simulated", "cpu"] = "auto",
    timeout: float = DEFAULT_TIMEOUT,
) -> VerificationReport:
    """Read a few batches with real workers and without, and report faults. This runs the dataset's code.

    The report is true if nothing went wrong, so a test can assert it. Raises DslintError for a bad
    argument, or if torch or psutil is missing.
    """
    require("torch", "psutil")
    from dslint.verify.probe import hooks
    from dslint.verify.trials import Options, verify

    hooks.refuse_during_import()
    named = START_METHODS if start_methods is None else start_methods
    methods = [named] if isinstance(named, str) else list(dict.fromkeys(named))
    if not methods or not set(methods) <= set(START_METHODS):
        raise DslintError(f"start_methods must be among {', '.join(START_METHODS)}, not {methods}")
    if device not in DEVICES:
        raise DslintError(f"device must be one of {', '.join(DEVICES)}, not {device!r}")
    if not timeout > 0:
        raise DslintError(f"timeout must be above 0, not {timeout}")
    kind = type(dataset_or_loader)
    is_data = hasattr(kind, "__getitem__") or hasattr(kind, "__iter__")
    if not is_data or isinstance(dataset_or_loader, str | os.PathLike):
        raise DslintError(f"verify_dataset needs a dataset or a DataLoader, not a {kind.__name__}")
    report = verify(_Live(kind.__name__, dataset_or_loader), Options(methods, device, timeout))
    if report.interrupted:
        raise KeyboardInterrupt
    return report


@dataclass(frozen=True)
class _Live:
    label: str
    subject: object
    path: None = None

    def start(self, config: Path, site: Path) -> Started:
        from dslint.verify.probe import device, live
        from dslint.verify.processes import Family

        arguments = (self.subject, str(config), str(site))
        if sys.platform == "win32" or device.forbids_fork():
            family = Family(owns_new_children=True)
            thread = threading.Thread(target=live.probe_here, args=arguments, daemon=True)
            thread.start()
            return Started(family, lambda: None if thread.is_alive() else 0, is_in_process=True)
        family = Family(owns_new_children=False)
        pid = live.probe_in_child(*arguments)
        family.add_leader(pid)
        statuses: list[int] = []

        def poll() -> int | None:
            if not statuses:
                ended, status = pid, 0
                with suppress(ChildProcessError):  # The caller may reap its children itself.
                    ended, status = os.waitpid(pid, os.WNOHANG)
                if ended:
                    statuses.append(os.waitstatus_to_exitcode(status))
            return statuses[0] if statuses else None

        return Started(family, poll)
