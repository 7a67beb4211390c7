"""Start methods, and code that asks which process it is in."""

from __future__ import annotations

from dslint.analysis.choices import possibilities
from dslint.analysis.language.conditions import MainOnly
from dslint.analysis.models.roles import Call, Role
from dslint.analysis.part import Part
from dslint.analysis.values import (
    FROM_FRESH_SEED,
    FROM_UNSEEN,
    FROM_WORKER_ID,
    NONE,
    Arguments,
    Const,
    External,
    Hidden,
    Mapping,
    Unknown,
    Value,
    number,
    text_of,
)
from dslint.diagnostic import START_METHODS, StartMethod

_MAIN_PID, _WORKER_PID = 1001, 1002


class Context(External):
    """What `get_context` returns: the module's functions, under a chosen start method."""

    def __init__(self, method: Value) -> None:
        super().__init__("multiprocessing")
        self.method = method


class Processes(Part):
    def methods(self, context: Value) -> tuple[StartMethod, ...] | None:
        """The start methods that the code selects for a loader; None if it may leave the default."""
        chosen: set[str | None] = set()
        for given in possibilities(context) or [NONE]:
            known = self.vm.conditions.presumed(given)
            if isinstance(given, Context):
                chosen |= self._names(given.method)
            elif known and known.value is not None:
                chosen |= self._names(known)
            else:
                chosen |= self._names(self.state.read(self.state.process, Hidden.START_METHOD))
        if not chosen <= set(START_METHODS):
            return None
        return tuple(method for method in START_METHODS if method in chosen)

    def _names(self, method: Value) -> set[str | None]:
        # A method that is set only sometimes is set where it matters: `if not set yet`, `if Linux`.
        return {text_of(self.vm.conditions.presumed(item)) for item in possibilities(method)} or {None}


def _set_start_method(call: Call) -> Value:
    state = call.vm.state
    state.write(state.process, Hidden.START_METHOD, call.argument(0, "method"))
    return NONE


def _get_context(call: Call) -> Value:
    state = call.vm.state
    return Context(call.arguments.get(0, "method") or state.read(state.process, Hidden.START_METHOD))


def _run_in_child(call: Call, function: Value, before: list[Value], extra: Value | None) -> Value:
    arguments = Arguments(*before)
    if extra:
        items, exact = call.vm.containers.iterate(extra, call.span)
        arguments.positional += items if exact else []
        arguments.more_positional = not exact
    call.vm.calls.call(function, arguments, call.span)
    return Unknown(FROM_UNSEEN)


def _spawn_ranks(call: Call) -> Value:
    state = call.vm.state
    state.write(state.process, Hidden.START_METHOD, call.arguments.get(5, "start_method") or Const("spawn"))
    return _run_in_child(call, call.argument(0, "fn"), [number(FROM_UNSEEN)], call.arguments.get(1, "args"))


def _process(call: Call) -> Value:
    return _run_in_child(call, call.argument(1, "target"), [], call.arguments.get(3, "args"))


def _current_process(call: Call) -> Value:
    process = Unknown(FROM_WORKER_ID if call.vm.worker else 0)
    if not call.vm.worker:
        process.slots["name"] = MainOnly("MainProcess")
    process.slots["pid"] = _process_id(call)
    return process


def _process_id(call: Call) -> Value:
    return Const(_WORKER_PID, FROM_WORKER_ID | FROM_FRESH_SEED) if call.vm.worker else Const(_MAIN_PID)


def _worker_info(call: Call) -> Value:
    worker = call.vm.worker
    if worker is None:
        return NONE
    count = number()
    count.is_positive = True
    info = Mapping(is_namespace=True)
    info.slots.update(
        {
            "id": number(FROM_WORKER_ID),
            "num_workers": count,
            "seed": number(FROM_FRESH_SEED),
            "dataset": worker.dataset,
        }
    )
    return info


ROLES: dict[str, Role] = {
    "set-start-method": _set_start_method,
    "get-context": _get_context,
    "spawn-ranks": _spawn_ranks,
    "process": _process,
    "current-process": _current_process,
    "parent-process": lambda call: Unknown() if call.vm.worker else MainOnly(None),
    "process-id": _process_id,
    "worker-info": _worker_info,
}
