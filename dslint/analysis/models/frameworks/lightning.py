"""Lightning and Fabric, which ask for loaders and iterate them out of the program's sight."""

from __future__ import annotations

from typing import TYPE_CHECKING

from dslint.analysis.core.arguments import Arguments
from dslint.analysis.core.choices import possibilities, present
from dslint.analysis.core.values import (
    FROM_UNSEEN,
    MISSING,
    NONE,
    Class,
    Const,
    Instance,
    Mapping,
    Sequence,
    Unknown,
    Value,
    text_of,
)
from dslint.analysis.loading.builders import keep_arguments, start_all
from dslint.analysis.models.roles import Call, Role
from dslint.libraries import Stage

if TYPE_CHECKING:
    from dslint.analysis.interpreter import Interpreter


def _keep_options(call: Call) -> Value:
    made = Instance(call.vm.externals.named(call.name), call.span)
    made.is_unread = call.arguments.more_named
    keep_arguments(call.vm, made, (), call.arguments, call.span)
    return made


def _method_of_strategy(call: Call) -> str | None:
    vm, owner = call.vm, call.argument(0)
    given = vm.state.read(owner, "strategy") if isinstance(owner, Instance) else MISSING
    strategy = text_of(vm.conditions.presumed(given))
    members = vm.program.libraries.members
    return next((method for method in ("spawn", "fork") if strategy in members[f"{method}-strategies"]), None)


def _defines(vm: Interpreter, owner: Value, name: str) -> bool:
    return any(
        isinstance(item, Instance) and vm.attributes.in_lineage(item.lineage, name) is not MISSING
        for item in possibilities(owner)
    )


def _hook(call: Call, owner: Value, name: str, arguments: Arguments) -> Value:
    vm = call.vm
    return vm.state.each(owner, lambda item: vm.calls.method(item, name, arguments, call.span) or NONE)


def _never_validates(vm: Interpreter, model: Value) -> bool:
    return (
        isinstance(model, Instance)
        and not _defines(vm, model, "validation_step")
        and all(
            isinstance(base, Class) or getattr(base, "name", "").endswith(".LightningModule")
            for base in model.lineage
        )
    )


def _run_stage(call: Call) -> Value:
    vm, stage = call.vm, call.name.rpartition(".")[2]
    kind = vm.program.libraries.stages.get(stage) or Stage()
    wanted = list(kind.loaders.items())
    model = call.argument(1, "model")
    given = [call.arguments.get(2 + at, name) or NONE for at, (name, _) in enumerate(wanted)]
    data = call.arguments.get(kind.datamodule, "datamodule") or NONE
    if given and any(_defines(vm, given[0], hook) for _, hook in wanted):
        data, given[0] = given[0], NONE
    with vm.processes.started_by(_method_of_strategy(call)):
        for name, passed in (("prepare_data", Arguments()), ("setup", Arguments(Const(stage)))):
            for owner in (data, model):
                _hook(call, owner, name, passed)
        for loaders, (_, hook) in zip(given, wanted, strict=True):
            if hook == "val_dataloader" and _never_validates(vm, model):
                continue
            if loaders is NONE:
                loaders = _hook(call, data if _defines(vm, data, hook) else model, hook, Arguments())
            start_all(vm, loaders, call.span)
    return Unknown(FROM_UNSEEN)


def _save_arguments(call: Call) -> Value:
    """Keep the arguments of the running constructor as `hparams`."""
    vm, owner = call.vm, call.argument(0)
    if vm.frame.function is None or not isinstance(owner, Instance):
        return NONE
    saved = Mapping(exact=False, is_namespace=True)
    chosen = call.arguments.positional[1:]
    ignore = call.arguments.named.get("ignore", NONE)
    ignored = vm.containers.iterate(ignore, call.span).items if isinstance(ignore, Sequence) else [ignore]
    if chosen and not text_of(chosen[0]):
        vm.mappings.update(saved, chosen[0], call.span)
    else:
        for name, kind, _ in vm.frame.function.node.parameters[1:]:
            value = present(vm.state.read(vm.frame.scope, name))
            if kind == "**":
                vm.mappings.update(saved, value, call.span)
            elif name not in map(text_of, ignored) and (not chosen or name in map(text_of, chosen)):
                vm.mappings.put(saved, Const(name), value, call.span)
    vm.store(owner, "hparams", saved, call.span)
    return NONE


def _launch(call: Call) -> Value:
    function = call.arguments.get(1, "function")
    if function is None:
        return NONE
    arguments = call.arguments.shifted([call.argument(0)], drop=2)
    arguments.named.pop("function", None)
    with call.vm.processes.started_by(_method_of_strategy(call)):
        return call.vm.calls.call(function, arguments, call.span)


ROLES: dict[str, Role] = {
    "keeps-options": _keep_options,
    "runs-stage": _run_stage,
    "saves-arguments": _save_arguments,
    "launches": _launch,
}
