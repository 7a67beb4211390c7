"""Calls that patch or extend pickling."""

from __future__ import annotations

from dslint.analysis.core.values import NONE, Class, External, Unknown, Value, text_of
from dslint.analysis.models.roles import Call, Role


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


ROLES: dict[str, Role] = {
    "mock": _mock,
    "register-reducer": _register_reducer,
    "change-reducers": _change_table,
}
