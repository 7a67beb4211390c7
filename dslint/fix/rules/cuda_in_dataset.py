"""DSL101: leave the dataset's tensor on the CPU."""

from __future__ import annotations

from dslint.diagnostic import Diagnostic, Fix
from dslint.fix.context import Context
from dslint.fix.rules.cpu import keep_on_cpu


def fix(diagnostic: Diagnostic, context: Context) -> Fix:
    return keep_on_cpu(diagnostic, context)
