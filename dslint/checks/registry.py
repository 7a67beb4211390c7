"""Import the rules that ask questions of the analysis."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from importlib import import_module

from dslint import rulebook
from dslint.analysis.records import Observations
from dslint.checks.common import Check, Methods
from dslint.checks.prediction import Prediction
from dslint.evidence import Finding

# In the order of the codes, which decides how findings merge. The DSL0 rules read text, not records.
_MODULES = {
    rule.code: import_module(module)
    for rule, module in rulebook.MODULES.items()
    if not rule.code.startswith("DSL0")
}
CHECKS: dict[str, Check] = {code: module.check for code, module in _MODULES.items()}
PREDICTIONS: dict[str, Prediction] = {code: module.PREDICTION for code, module in _MODULES.items()}


def findings(seen: Observations, codes: Collection[str], configured: Methods) -> Iterator[Finding]:
    """What the rules with these codes find."""
    for code, check in CHECKS.items():
        if code in codes:
            for found in check(seen, configured):
                yield found if isinstance(found, Finding) else Finding(found)
