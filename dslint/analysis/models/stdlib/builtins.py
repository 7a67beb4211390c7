"""Built-in functions, and the standard library's containers and paths."""

from __future__ import annotations

from fnmatch import fnmatchcase

from dslint.analysis.core.arguments import Arguments, Native, Partial
from dslint.analysis.core.choices import is_simple, possibilities, present
from dslint.analysis.core.values import (
    FALSE,
    FROM_CUT_OFF,
    FROM_FOREIGN_STREAM,
    FROM_PLUG_IN_NAME,
    FROM_UNSEEN,
    MISSING,
    NEVER,
    NONE,
    PLUG_IN,
    TRUE,
    Bound,
    Class,
    Const,
    Elements,
    External,
    Function,
    Instance,
    Mapping,
    Module,
    Origin,
    Sequence,
    Store,
    Super,
    Tensor,
    Text,
    Unknown,
    Value,
    detached,
    number,
    option,
    part_of,
    stranger,
    text_of,
)
from dslint.analysis.language.classes import is_local_function
from dslint.analysis.language.mappings import attribute_name
from dslint.analysis.language.operators import pieces_of
from dslint.analysis.models.roles import Call, Role
from dslint.diagnostic import Location

_MAX_COPY_DEPTH = 4


def _plain(call: Call) -> Value:
    """Returns ordinary data that keeps none of its arguments."""
    taint = call.vm.library.consume(call.arguments.values(), call.span)
    own_data = call.vm.program.libraries.members["gives-own-data"]
    if taint & FROM_CUT_OFF and any(fnmatchcase(call.name, pattern) for pattern in own_data):
        taint &= ~FROM_CUT_OFF
    result = Unknown(taint & ~(FROM_UNSEEN | FROM_FOREIGN_STREAM))
    # A class may well keep a callback, as scikit-learn's `FunctionTransformer` does.
    if call.name.rpartition(".")[2][:1].isupper() and any(map(is_local_function, call.arguments.values())):
        result.origin = Origin(call.name, call.span)
    return result


def _opaque(call: Call) -> Value:
    """Returns an object that keeps a loader from being called safe."""
    result = Unknown(_plain(call).taint)
    result.origin = Origin(call.name, call.span)
    return result


def _integer(call: Call) -> Value:
    def convert(value: Value) -> Value:
        if isinstance(value, Unknown) and value.is_number:
            return value
        known = call.vm.conditions.presumed(value)
        try:
            whole = Const(int(known.value), value.taint) if known and known.value is not None else None
        except (ValueError, OverflowError):
            whole = None
        if whole and isinstance(value, Const):
            return whole
        result = number(value.taint)
        result.default = whole
        return result

    return call.vm.state.each(call.argument(0), convert)


def _string(call: Call) -> Value:
    def convert(value: Value) -> Value:
        if isinstance(value, Unknown) and text_of(value.default) is not None:
            return value
        return call.vm.operators.concatenate([value])

    return call.vm.state.each(call.argument(0), convert)


def _extreme(call: Call) -> Value:
    vm = call.vm
    operands = call.arguments.positional
    if len(operands) == 1:
        operands, exact = vm.containers.iterate(operands[0], call.span)
        if not exact or not operands:
            return Unknown(call.taint)
    pick = max if call.name.endswith("max") else min

    def between(left: Value, right: Value) -> Value:
        result = vm.operators.calculate(pick, [left, right])
        if isinstance(result, Unknown):
            positive = [vm.conditions.test(side).no is None for side in (left, right)]
            result.is_positive = any(positive) if pick is max else all(positive)
        return result

    def fold(first: Value, rest: list[Value]) -> Value:
        if not rest:
            return first
        each = vm.state.each
        return fold(each(first, lambda left: each(rest[0], lambda right: between(left, right))), rest[1:])

    return fold(operands[0], operands[1:]) if 0 < len(operands) <= 4 else Unknown(call.taint)


def _collection(call: Call) -> Value:
    kind = call.name.rpartition(".")[2]
    source = call.arguments.get(0)
    items, exact = call.vm.containers.iterate(source, call.span) if source else Elements([], exact=True)
    keeps_order = kind in ("list", "tuple") or len(items) < 2
    return call.vm.containers.sequence(
        kind if kind in ("tuple", "set") else "list", Elements(items, exact and keeps_order)
    )


def _namespace(call: Call) -> Value:
    result = call.vm.mappings.build(call.arguments, call.span)
    result.is_namespace = True
    return result


def _default_dict(call: Call) -> Value:
    result = call.vm.mappings.build(call.arguments.shifted(drop=1), call.span)
    result.factory = call.arguments.get(0)
    return result


def _counter(call: Call) -> Value:
    result = Mapping(exact=not call.arguments.values())
    result.factory = call.vm.externals.named("builtins.int")
    return result


def _get_attribute(call: Call) -> Value:
    vm = call.vm
    default = call.arguments.get(2)

    def get(owner: Value, name: Value) -> Value:
        text = text_of(vm.conditions.presumed(name))
        if text is None:
            if isinstance(owner, Module) and isinstance(name, Text):
                vm.imports.run(owner)
                return present(vm.mappings.find(Mapping(owner), name))
            if isinstance(owner, External) and not vm.externals.is_described(owner.name):
                return stranger(owner.name, call.span)
            return (
                vm.lookups.member(owner, name) if isinstance(owner, Module) else part_of(owner, FROM_UNSEEN)
            )
        text = attribute_name(text)
        if default is None or isinstance(owner, (Module, External)):
            return vm.attributes.get(owner, text, call.span)
        if isinstance(owner, Unknown) and text not in owner.slots:
            is_setting = is_simple(default) and not (owner.origin and default is NONE)
            return option(default) if is_setting else part_of(owner, FROM_UNSEEN)
        yes, no = vm.conditions.test(vm.attributes.has(owner, text))
        arms = [(yes, lambda: vm.attributes.get(owner, text, call.span)), (no, lambda: default)]
        return vm.state.split([(guard, arm) for guard, arm in arms if guard is not None])

    each = vm.state.each
    return each(call.argument(0), lambda owner: each(call.argument(1), lambda name: get(owner, name)))


def _set_attribute(call: Call) -> Value:
    vm = call.vm
    owner, name = call.argument(0), text_of(call.argument(1))
    value = call.arguments.get(2) or MISSING
    if name is not None:
        return vm.attributes.set(owner, attribute_name(name), value, call.span)
    if isinstance(owner, (Instance, Mapping)) and (value is MISSING or not is_simple(value)):
        vm.mappings.put(
            owner if isinstance(owner, Mapping) else Mapping(owner), call.argument(1), value, call.span
        )
    return NONE


def _has_attribute(call: Call) -> Value:
    name = text_of(call.argument(1))
    if name is None:
        return Unknown()
    return call.vm.state.each(
        call.argument(0), lambda owner: call.vm.attributes.has(owner, attribute_name(name))
    )


def _is_callable(call: Call) -> Value:
    def decide(value: Value) -> Value:
        if isinstance(value, (Const, Sequence, Mapping)):
            return FALSE
        return TRUE if isinstance(value, (Function, Bound, Partial, Class)) else Unknown()

    return call.vm.state.each(call.argument(0), decide)


def _super(call: Call) -> Value:
    frame = call.vm.frame
    after = call.arguments.get(0)
    if not isinstance(after, Class):
        after = frame.function.owner if frame.function else None
    receiver = call.arguments.get(1) or frame.receiver
    return Super(after, receiver) if after and receiver else Unknown(FROM_UNSEEN)


def _type(call: Call) -> Value:
    value = call.argument(0)
    return value.cls if isinstance(value, Instance) else Unknown()


def _copy(call: Call, levels: int = 0) -> Value:
    vm = call.vm
    copies: dict[Value, Value] = {}

    def duplicate(value: Value, depth: int) -> Value:
        if value in copies or depth < 0:
            return copies.get(value, value)
        made: Store
        if isinstance(value, Instance):
            made = twin = Instance(value.cls, value.span)
            twin.handed, twin.is_unread = list(value.handed), value.is_unread
            vm.events.on_instance(twin, value)
        elif isinstance(value, Mapping):
            made = Mapping(exact=value.exact, is_namespace=value.is_namespace)
        elif isinstance(value, Sequence):
            made = Sequence(value.kind, exact=value.exact)
        elif isinstance(value, Tensor):
            made = tensor = Tensor()
            tensor.may_be_module = value.may_be_module
        else:
            return detached(value) if vm.child and isinstance(value, Unknown) and value.layout else value
        copies[value] = made
        if isinstance(value, (Mapping, Sequence)):
            made.type_name = value.type_name
        home = value.home if isinstance(value, Mapping) else value
        made.taint, made.writes = value.taint, dict(home.writes)
        for key, held in list(home.slots.items()):
            made.slots[key] = duplicate(held, depth - 1)
        return made

    return vm.state.each(call.argument(0), lambda value: duplicate(value, levels))


def _path(call: Call) -> Value:
    parts = [part for value in call.arguments.positional for part in (Const("/"), value)][1:]
    return call.vm.operators.concatenate(parts, is_path=call.name.startswith("pathlib."))


def _import_module(call: Call) -> Value:
    vm = call.vm

    def load(name: Value) -> Value:
        pieces = pieces_of(vm.conditions.presumed(name) or name)
        if len(pieces) != 1 or pieces[0] is None:
            found = vm.lookups.modules(pieces)
            if type(found) is not Unknown:
                return found
            is_plug_in = name.taint & FROM_PLUG_IN_NAME or vm.conditions.is_opted_into(name)
            return stranger(PLUG_IN if is_plug_in else call.name, call.span)
        dotted = pieces[0].lstrip(".")
        return vm.imports.module_named(dotted, vm.frame.module, len(pieces[0]) - len(dotted))

    return vm.state.each(call.argument(0), load)


def _item_getter(call: Call) -> Value:
    def get(arguments: Arguments, span: Location) -> Value:
        owner = arguments.get(0) or Unknown(FROM_UNSEEN)
        items = [call.vm.containers.get_item(owner, key, span) for key in call.arguments.positional]
        is_exact = not call.arguments.more_positional
        return items[0] if len(items) == 1 and is_exact else Sequence("tuple", items, exact=is_exact)

    return Native(get)


def _variables(call: Call) -> Value:
    owner = call.arguments.get(0) or (call.vm.frame.module if call.name.endswith("globals") else None)
    return (
        call.vm.attributes.get(owner, "__dict__", call.span) if possibilities(owner) and owner else Unknown()
    )


ROLES: dict[str, Role] = {
    "plain": _plain,
    "opaque": _opaque,
    "ignored": lambda _: NONE,
    "exits": lambda _: NEVER,
    "true": lambda _: TRUE,
    "false": lambda _: FALSE,
    "first-argument": lambda call: call.argument(0),
    "last-argument": lambda call: call.argument(
        len(call.arguments.positional) - 1 if call.arguments.positional else 0
    ),
    "object": lambda call: Instance(call.vm.externals.named(call.name), call.span),
    "item-getter": _item_getter,
    "integer": _integer,
    "string": _string,
    "boolean": lambda call: call.vm.conditions.negate(call.vm.conditions.negate(call.argument(0))),
    "length": lambda call: call.vm.state.each(
        call.argument(0), lambda item: call.vm.containers.length(item, call.span)
    ),
    "extreme": _extreme,
    "collection": _collection,
    "dict": lambda call: call.vm.mappings.build(call.arguments, call.span),
    "namespace": _namespace,
    "counter": _counter,
    "default-dict": _default_dict,
    "get-attribute": _get_attribute,
    "set-attribute": _set_attribute,
    "has-attribute": _has_attribute,
    "is-instance": lambda call: call.vm.conditions.is_instance(call.argument(0), call.argument(1)),
    "is-subclass": lambda call: (
        FALSE if call.vm.externals.role_of(call.argument(1)) == "gpu-tensor" else Unknown()
    ),
    "is-callable": _is_callable,
    "super": _super,
    "type": _type,
    "copy": _copy,
    "deep-copy": lambda call: _copy(call, _MAX_COPY_DEPTH),
    "path": _path,
    "import-module": _import_module,
    "evaluate": lambda call: call.vm.state.each(
        call.argument(0), lambda code: call.vm.lookups.evaluate(code, call.span)
    ),
    "variables": _variables,
}
