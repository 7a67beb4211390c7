"""The rules that ask questions of the analysis."""

from __future__ import annotations

from dslint.checks import (
    cuda_in_dataset,
    cuda_in_worker,
    missing_main_guard,
    notebook_definition,
    option_needs_workers,
    patched_pickler,
    shared_handle,
)
from dslint.checks.common import Check

CHECKS: dict[str, Check] = {
    rule.CODE: rule.check
    for rule in (
        cuda_in_dataset,
        cuda_in_worker,
        shared_handle,
        missing_main_guard,
        notebook_definition,
        option_needs_workers,
        patched_pickler,
    )
}
