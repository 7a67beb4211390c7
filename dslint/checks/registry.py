"""The rules that ask questions of the analysis."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from dslint.analysis.records import Observations
from dslint.checks import (
    copy_on_read,
    cuda_default_device,
    cuda_in_dataset,
    cuda_in_worker,
    duplicated_rng,
    handle_opened_early,
    lost_worker_state,
    main_only_global,
    missing_main_guard,
    notebook_definition,
    option_needs_workers,
    patched_pickler,
    pin_memory_on_cuda,
    process_in_worker,
    shared_handle,
    stale_worker_state,
    start_method_misuse,
    unpicklable_callable,
    unpicklable_state,
    unsharded_iterable,
)
from dslint.checks.common import Check, Methods
from dslint.evidence import Finding

CHECKS: dict[str, Check] = {
    rule.CODE: rule.check
    for rule in (
        cuda_in_dataset,
        cuda_in_worker,
        cuda_default_device,
        pin_memory_on_cuda,
        shared_handle,
        handle_opened_early,
        missing_main_guard,
        notebook_definition,
        main_only_global,
        start_method_misuse,
        process_in_worker,
        option_needs_workers,
        patched_pickler,
        unpicklable_callable,
        unpicklable_state,
        unsharded_iterable,
        duplicated_rng,
        lost_worker_state,
        stale_worker_state,
        copy_on_read,
    )
}


def findings(seen: Observations, codes: Collection[str], configured: Methods) -> Iterator[Finding]:
    """What the rules with these codes find."""
    for code, check in CHECKS.items():
        if code in codes:
            for found in check(seen, configured):
                yield found if isinstance(found, Finding) else Finding(found)
