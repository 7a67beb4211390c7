"""Training frameworks, which ask for loaders, build them and iterate them out of the program's sight."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from dslint.analysis.arguments import Arguments
from dslint.analysis.choices import choose, options_of, possibilities, present
from dslint.analysis.models.loaders import TORCH_LOADER
from dslint.analysis.models.roles import Call, Role
from dslint.analysis.values import (
    FROM_UNSEEN,
    MISSING,
    NONE,
    Class,
    Const,
    External,
    Hidden,
    Instance,
    Mapping,
    Sequence,
    Unknown,
    Value,
    text_of,
)
from dslint.diagnostic import Location
from dslint.libraries import LoaderKind

if TYPE_CHECKING:
    from dslint.analysis.interpreter import Interpreter

_STAGES = {
    "fit": (("train_dataloaders", "train_dataloader"), ("val_dataloaders", "val_dataloader")),
    "validate": (("dataloaders", "val_dataloader"),),
    "test": (("dataloaders", "test_dataloader"),),
    "predict": (("dataloaders", "predict_dataloader"),),
}
"""The loaders of each of Lightning's stages: the argument that gives one, or else the hook."""


def keep_arguments(
    vm: Interpreter, owner: Instance, names: tuple[str, ...], arguments: Arguments, span: Location
) -> None:
    for name, value in (*zip(names, arguments.positional, strict=False), *arguments.named.items()):
        vm.store(owner, name, value, arguments.spans.get(name, span))
    if arguments.more_named:
        for name in names[len(arguments.positional) :]:
            if name not in arguments.named:
                vm.store(owner, name, Unknown(FROM_UNSEEN), span)


def builder_method(
    vm: Interpreter, owner: Instance, name: str, arguments: Arguments, span: Location
) -> Value | None:
    """A method of an object that builds its own loaders, such as Hugging Face's Trainer."""
    for base in owner.lineage:
        kind = vm.program.libraries.loaders.get(base.name) if isinstance(base, External) else None
        if kind and name in kind.builds:
            return _build(vm, owner, kind, kind.builds[name], arguments)
        if kind and (hook := kind.iterates.get(name)):
            # The first argument may be something else, such as a checkpoint to resume from.
            given = arguments.get(0, kind.builds.get(hook, ""))
            passed = Arguments(given) if given and _has_object(given) else Arguments()
            _start_all(vm, vm.calls.call(vm.attributes.get(owner, hook, span), passed, span), span)
            return Unknown(FROM_UNSEEN)
    return None


def _has_object(value: Value) -> bool:
    return any(isinstance(item, (Instance, Sequence)) for item in possibilities(value))


def _build(vm: Interpreter, owner: Instance, kind: LoaderKind, source: str, given: Arguments) -> Value:
    dataset = given.get(0, source) or NONE
    if dataset is NONE:
        dataset = present(vm.state.read(owner, source))
    arguments = Arguments(Unknown(FROM_UNSEEN) if dataset in (MISSING, NONE) else dataset)
    for option, path in kind.options.items():
        value: Value = owner
        for name in path.split("."):
            for holder in possibilities(value):
                if isinstance(holder, Instance) and name in holder.writes:
                    arguments.spans[option] = holder.writes[name].span
            value = choose(
                (guard, _setting(vm, item, name, is_own=item is owner)) for guard, item in options_of(value)
            )
        if value is not MISSING:
            arguments.named[option] = value
    loader = Instance(vm.library.external(TORCH_LOADER), owner.span)
    vm.loaders.initialise(loader, LoaderKind(defaults=kind.defaults), arguments, owner.span)
    return loader


def _setting(vm: Interpreter, holder: Value, name: str, *, is_own: bool) -> Value:
    """An attribute of an object of settings; MISSING if it is known to be left at its default."""
    if holder is MISSING or holder is NONE:
        return MISSING
    if not isinstance(holder, (Instance, Unknown)):
        return Unknown(FROM_UNSEEN)
    value = vm.state.read(holder, name)
    is_whole = isinstance(holder, Instance) and isinstance(holder.cls, External) and not holder.is_unread
    return value if value is not MISSING or is_own or is_whole else Unknown(FROM_UNSEEN)


def _start_all(vm: Interpreter, loaders: Value, span: Location, depth: int = 2) -> None:
    """Iterate a loader, or each of a list or dict of them."""

    def start(item: Value) -> Value:
        if isinstance(item, Instance) and vm.loaders.is_loader(item):
            vm.datasets.iterate(item, span)
        elif isinstance(item, (Sequence, Mapping)) and depth:
            for inner in list(item.slots.values()):
                _start_all(vm, inner, span, depth - 1)
        return NONE

    if loaders is not MISSING:
        vm.state.each(loaders, start)


def _keep_options(call: Call) -> Value:
    made = Instance(call.vm.library.external(call.name), call.span)
    made.is_unread = call.arguments.more_named
    keep_arguments(call.vm, made, (), call.arguments, call.span)
    return made


@contextmanager
def _started_by(vm: Interpreter, method: str | None) -> Iterator[None]:
    """Ranks inherit the start method that started them, and their parent keeps its own."""
    state = vm.state
    before = state.read(state.process, Hidden.START_METHOD)
    if method:
        state.write(state.process, Hidden.START_METHOD, Const(method))
    yield
    if method:
        state.write(state.process, Hidden.START_METHOD, before)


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
    wanted = _STAGES.get(stage, ())
    model = call.argument(1, "model")
    given = [call.arguments.get(2 + at, name) or NONE for at, (name, _) in enumerate(wanted)]
    data = call.arguments.get(4 if stage == "fit" else None, "datamodule") or NONE
    if given and any(_defines(vm, given[0], hook) for _, hook in wanted):
        data, given[0] = given[0], NONE
    with _started_by(vm, _method_of_strategy(call)):
        for name, passed in (("prepare_data", Arguments()), ("setup", Arguments(Const(stage)))):
            for owner in (data, model):
                _hook(call, owner, name, passed)
        for loaders, (_, hook) in zip(given, wanted, strict=True):
            if hook == "val_dataloader" and _never_validates(vm, model):
                continue
            if loaders is NONE:
                loaders = _hook(call, data if _defines(vm, data, hook) else model, hook, Arguments())
            _start_all(vm, loaders, call.span)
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


def _pass_through(call: Call) -> Value:
    given = call.arguments.positional[1:]
    if call.arguments.more_positional or not given:
        return Unknown(FROM_UNSEEN)
    return given[0] if len(given) == 1 else Sequence("tuple", given)


def _launch(call: Call) -> Value:
    function = call.arguments.get(1, "function")
    if function is None:
        return NONE
    arguments = call.arguments.shifted([call.argument(0)], drop=2)
    arguments.named.pop("function", None)
    with _started_by(call.vm, _method_of_strategy(call)):
        return call.vm.calls.call(function, arguments, call.span)


def _fork_ranks(call: Call) -> Value:
    vm = call.vm
    items, exact = vm.containers.iterate(call.arguments.get(1, "args") or Sequence("tuple"), call.span)
    arguments = Arguments(*items) if exact else Arguments()
    arguments.more_positional = not exact
    count = vm.conditions.presumed(call.argument(2, "num_processes"))
    with _started_by(vm, None if count and count.value == 1 else "fork"):
        vm.calls.call(call.argument(0, "function"), arguments, call.span)
    return NONE


def _load_dataset(call: Call) -> Value:
    vm = call.vm
    streaming = vm.conditions.presumed(call.arguments.named.get("streaming", NONE))
    unseen = vm.library.unknown_call(call.arguments, call.span)
    if streaming is None or (call.arguments.more_named and "streaming" not in call.arguments.named):
        return unseen
    name = "datasets.IterableDataset" if streaming.value else "datasets.Dataset"
    return Instance(vm.library.external(name), call.span)


ROLES: dict[str, Role] = {
    "keeps-options": _keep_options,
    "runs-stage": _run_stage,
    "saves-arguments": _save_arguments,
    "passes-through": _pass_through,
    "launches": _launch,
    "fork-ranks": _fork_ranks,
    "loads-dataset": _load_dataset,
}
