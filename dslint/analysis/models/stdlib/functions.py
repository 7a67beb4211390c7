"""Decorators and the tools that wrap functions and classes."""

from __future__ import annotations

from dslint.analysis.core.arguments import Arguments, Native, Partial
from dslint.analysis.core.values import (
    FROM_UNSEEN,
    Bound,
    Class,
    Const,
    Descriptor,
    Function,
    Instance,
    Memoized,
    Sequence,
    Unknown,
    Value,
    text_of,
)
from dslint.analysis.language.classes import Field
from dslint.analysis.models.roles import Call, Role
from dslint.diagnostic import Location
from dslint.syntax import ir


def _descriptor(call: Call) -> Value:
    kind = call.name.rpartition(".")[2].replace("_", "-")
    return Descriptor(kind, call.argument(0, "fget"), call.arguments.get(1, "fset"))


def _memoize(call: Call) -> Value:
    function = call.arguments.get(0)
    if isinstance(function, (Function, Bound, Partial)):
        return Memoized(function, call.span)
    return Native(lambda arguments, span: Memoized(arguments.get(0) or Unknown(), span))


def _wraps(call: Call) -> Value:
    original = call.argument(0)

    def rename(arguments: Arguments, _: Location) -> Value:
        wrapper = arguments.get(0) or Unknown()
        if isinstance(wrapper, Function):
            wrapper.pickled_as = original
        return wrapper

    return Native(rename)


def _dataclass(call: Call) -> Value:
    def mark(arguments: Arguments, _: Location) -> Value:
        cls = arguments.get(0)
        if not isinstance(cls, Class):
            return Native(mark)
        cls.has_fields = True
        return cls

    return mark(call.arguments, call.span)


def _field(call: Call) -> Value:
    named = call.arguments.named
    is_parameter = named.get("init", Const(True))
    factory = named.get("default_factory") or named.get("factory")
    return Field(
        named.get("default"), factory, is_parameter=call.vm.conditions.test(is_parameter).yes is not None
    )


def _named_tuple(call: Call) -> Value:
    """Make the class that deriving from `typing.NamedTuple` would."""
    vm = call.vm
    name, given = text_of(call.argument(0, "typename")), call.argument(1, "field_names")
    items, exact = vm.containers.iterate(given, call.span) if isinstance(given, Sequence) else ([given], True)
    texts = [text_of(item) or "" for item in items]
    if not (name and exact and all(texts)):
        return Unknown(FROM_UNSEEN)
    fields = tuple(" ".join(texts).replace(",", " ").split())
    cls = Class(ir.ClassDef(name, (), (), (), fields, call.span), vm.frame.scope, vm.frame.module)
    cls.lineage.append(vm.externals.named("typing.NamedTuple"))
    cls.has_fields = cls.has_bare_name = True
    cls.main_only = vm.state.main_only
    return cls


def _runs_main(call: Call) -> Value:
    """A command-line library that calls the function with arguments from the user."""
    function = call.arguments.get(0)
    if function is None or isinstance(function, Instance):
        return Unknown(FROM_UNSEEN)
    arguments = Arguments()
    arguments.more_named = True
    return call.vm.calls.call(function, arguments, call.span)


ROLES: dict[str, Role] = {
    "partial": lambda call: Partial(call.argument(0), call.arguments.shifted(drop=1)),
    "holds-function": lambda call: Partial(call.argument(0), Arguments()),
    "descriptor": _descriptor,
    "memoize": _memoize,
    "wraps": _wraps,
    "dataclass": _dataclass,
    "field": _field,
    "named-tuple": _named_tuple,
    "runs-main": _runs_main,
}
