"""Propose edits that cure a finding. Each rule's fix has a module, which is imported on first use."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from importlib import import_module

from dslint.diagnostic import Diagnostic, Fix
from dslint.engine.room import with_room
from dslint.source.document import Document

# A fix needs its whole file's tree, which for a long file would hold up a report for many seconds.
ROWS_TO_OFFER = 5_000
ROWS_TO_APPLY = 50_000
_MODULES: dict[str, str] = {
    # One line for each rule: its code, and its module in this package.
    "DSL101": "cuda_in_dataset",
    "DSL102": "cuda_in_worker",
    "DSL104": "pin_memory_on_cuda",
    "DSL304": "start_method_misuse",
    "DSL402": "unpicklable_callable",
    "DSL302": "notebook_definition",
    "DSL306": "option_needs_workers",
    "DSL401": "patched_pickler",
    "DSL201": "shared_handle",
    "DSL301": "missing_main_guard",
}


def fixes_for(diagnostic: Diagnostic, read: Callable[[str], Document]) -> Fix | None:
    """The fix for one finding, if there is one that leaves code that parses."""
    return with_fixes([diagnostic], read)[0].fix


def with_fixes(
    diagnostics: Iterable[Diagnostic], read: Callable[[str], Document], max_rows: int = ROWS_TO_OFFER
) -> list[Diagnostic]:
    """The findings with their `fix` filled in. Each file is parsed once."""
    found = list(diagnostics)
    if not any(diagnostic.code in _MODULES for diagnostic in found):
        return found

    from dslint.fix.context import Context, NoTreeError  # libcst is slow to import
    from dslint.fix.edits import edited

    context = Context(read, max_rows)

    def propose(diagnostic: Diagnostic) -> Fix | None:
        if diagnostic.code not in _MODULES:
            return None
        try:
            fix: Fix | None = import_module(f"dslint.fix.{_MODULES[diagnostic.code]}").fix(
                diagnostic, context
            )
        except (NoTreeError, RecursionError):
            return None
        except Exception:
            if os.environ.get("DSLINT_DEBUG"):
                raise
            return None  # the finding matters more than its fix
        return fix if fix and edited(fix.edits, context.read) else None

    return with_room(lambda: [diagnostic._replace(fix=propose(diagnostic)) for diagnostic in found])
