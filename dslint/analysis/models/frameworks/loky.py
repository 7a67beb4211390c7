"""loky, the process library inside joblib."""

from __future__ import annotations

from dslint.analysis.core.values import NONE, Const, Value
from dslint.analysis.domains.processes import Context
from dslint.analysis.models.roles import Call, Role


def _context(call: Call) -> Value:
    call.vm.processes.has_own_context = True
    method = call.arguments.get(0, "method") or NONE
    return Context(Const("loky") if method is NONE else method)


ROLES: dict[str, Role] = {"loky-context": _context}
