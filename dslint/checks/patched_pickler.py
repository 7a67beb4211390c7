"""DSL401: the pickling machinery that workers rely on is monkeypatched."""

from __future__ import annotations

from collections.abc import Iterator

from dslint.analysis.records import Observations
from dslint.checks.common import Methods
from dslint.diagnostic import Diagnostic

CODE = "DSL401"
_CODE_DETAIL = (
    "It does not rescue lambdas or local classes in a dataset, and it bypasses torch's reducers, "
    "which move batches through shared memory."
)
_DATA_DETAIL = (
    "It changes pickling for every library in the process, and torch's workers rely on the original."
)


def check(seen: Observations, configured: Methods) -> Iterator[Diagnostic]:
    for patch in seen.patches:
        yield Diagnostic(
            CODE,
            "patched-pickler",
            "error" if patch.replaces_code else "warning",
            f"`{patch.target}` is {'replaced' if patch.replaces_code else 'changed'}",
            patch.span,
            help="remove the patch; make what is sent picklable, or use `ForkingPickler.register`",
            label="patched here",
            detail=_CODE_DETAIL if patch.replaces_code else _DATA_DETAIL,
            start_methods=configured,
        )
