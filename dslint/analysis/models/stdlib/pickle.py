"""Calls that patch or extend pickling."""

from __future__ import annotations

from dslint.analysis.core.values import FROM_PICKLE, NONE, Class, External, Unknown, Value, text_of
from dslint.analysis.models.roles import Call, Role
from dslint.analysis.models.stdlib.builtins import ROLES as BUILTIN_ROLES


def _mock(call: Call) -> Value:
    vm = call.vm
    if call.name.endswith(".object"):
        owner, name = call.argument(0, "target"), text_of(call.argument(1, "attribute"))
        target = f"{owner.name}.{name}" if isinstance(owner, External) else None
    else:
        target = text_of(call.argument(0, "target"))
    if target:
        vm.events.on_patch(vm.externals.named(target), Unknown(), call.span)
    return Unknown()


def _register_reducer(call: Call) -> Value:
    kind = call.argument(0)
    if isinstance(kind, (Class, External)):
        call.vm.pickling.reduced.add(kind)
    return NONE


def _change_table(call: Call) -> Value:
    call.vm.pickling.changed(call.vm.externals.named(call.name.rpartition(".")[0]), call.span)
    return Unknown()


def _unpickle(call: Call) -> Value:
    return Unknown(BUILTIN_ROLES["plain"](call).taint | FROM_PICKLE)


def _may_unpickle(call: Call) -> Value:
    allowed = call.arguments.get(2, "allow_pickle")
    is_allowed = allowed is not None and call.vm.conditions.test(allowed).yes is not None
    return _unpickle(call) if is_allowed else BUILTIN_ROLES["plain"](call)


ROLES: dict[str, Role] = {
    "may-unpickle": _may_unpickle,
    "unpickles": _unpickle,
    "mock": _mock,
    "register-reducer": _register_reducer,
    "change-reducers": _change_table,
}
