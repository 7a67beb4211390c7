"""Ask each finding's rule for its fix. Where it refuses, the finding's help gives the reason."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from importlib import import_module
from typing import TYPE_CHECKING

from dslint.diagnostic import Diagnostic, Fix
from dslint.engine.deep_stack import run_with_deep_stack
from dslint.fix.refusal import Refusal, require
from dslint.project.run import Checked
from dslint.report.display import relative_path
from dslint.rulebook import RULES

if TYPE_CHECKING:
    from dslint.fix.context import Context

# A fix needs its whole file's tree, which for a long file would hold up a report for many seconds.
ROWS_TO_OFFER = 5_000
ROWS_TO_APPLY = 50_000
FIXABLE = frozenset(rule.code for rule in RULES if rule.has_fix)


def with_fixes(diagnostics: Sequence[Diagnostic], projects: Sequence[Checked]) -> list[Diagnostic]:
    """The findings, each with its fix or with the reason why it has none."""
    answers: dict[Diagnostic, Fix | str] = {}
    for checked, found in by_project(diagnostics, projects):
        from dslint.fix.context import Context  # libcst is slow to import

        answers.update(
            zip(found, propose(found, Context(checked, ROWS_TO_OFFER, is_offer=True)), strict=True)
        )
    return [answered(diagnostic, answers.get(diagnostic)) for diagnostic in diagnostics]


def by_project(
    diagnostics: Iterable[Diagnostic], projects: Sequence[Checked]
) -> list[tuple[Checked, list[Diagnostic]]]:
    """The findings whose rule has a fix, with the first project that found them."""
    left = [diagnostic for diagnostic in diagnostics if diagnostic.code in FIXABLE]
    groups = []
    for checked in projects:
        known = set(checked.analysis.diagnostics)
        if own := [diagnostic for diagnostic in left if diagnostic in known]:
            groups.append((checked, own))
            left = [diagnostic for diagnostic in left if diagnostic not in known]
    return groups


def answered(diagnostic: Diagnostic, answer: Fix | str | None) -> Diagnostic:
    if isinstance(answer, str):
        return diagnostic._replace(fix=None, help=f"{diagnostic.help}; no automatic fix, because {answer}")
    return diagnostic._replace(fix=answer)


def propose(diagnostics: Sequence[Diagnostic], context: Context) -> list[Fix | str]:
    """For each finding, its fix or the reason why there is none."""
    return run_with_deep_stack(lambda: [_fix_or_reason(diagnostic, context) for diagnostic in diagnostics])


def _fix_or_reason(diagnostic: Diagnostic, context: Context) -> Fix | str:
    from dslint.fix.edits import edited

    context.rows_needed.clear()
    try:
        require(not context.is_in_package(diagnostic), "the cause is in an installed package")
        rule = import_module(f"dslint.fix.rules.{diagnostic.name.replace('-', '_')}")
        fix: Fix = rule.fix(diagnostic, context)
        require(fix, "none is known")
        for edit in fix.edits:
            path = edit.location.path
            require(path in context.project.named, f"it would edit {relative_path(path)}, which is not named")
        require(edited(fix.edits, context.read), "the edited code would not parse")
    except Refusal as refusal:
        return str(refusal)
    except RecursionError:
        return "the code is nested too deeply"
    except Exception as error:
        if os.environ.get("DSLINT_DEBUG"):
            raise
        return f"dslint failed on it with {error!r}"  # the finding matters more than its fix
    return fix
