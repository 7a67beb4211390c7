"""Define functions and classes, and make instances."""

from __future__ import annotations

from collections.abc import Callable

from dslint.analysis.core.arguments import Arguments
from dslint.analysis.core.choices import may_be_missing, or_else, possibilities
from dslint.analysis.core.frames import Frame
from dslint.analysis.core.values import (
    MISSING,
    NONE,
    Alias,
    Class,
    Const,
    External,
    Function,
    Instance,
    Lazy,
    Mapping,
    Memoized,
    Module,
    Scope,
    Sequence,
    Unknown,
    Value,
    tick,
)
from dslint.analysis.language.calls import unpassed
from dslint.analysis.language.part import Part
from dslint.diagnostic import Location
from dslint.syntax import ir


class Field(Value):
    """What `dataclasses.field` returns."""

    def __init__(self, default: Value | None, factory: Value | None, *, is_parameter: bool) -> None:
        self.default = default
        self.factory = factory
        self.is_parameter = is_parameter


class Classes(Part):
    def prepare(self) -> None:
        self.being_made: Class | None = None
        """What `type.__new__` gives to the metaclass that is running."""

    def define(self, node: ir.Definition) -> None:
        vm = self.vm
        frame = vm.frame
        if type(frame.scope) is Scope or vm.program.registers_itself(node):
            vm.names.bind(node.name, self._build(node), node.span)
            return
        when, main_only = tick(), self.state.main_only

        def build() -> Value:
            then = Frame(frame.scope, frame.module, vm.frame)
            then.as_of = when
            with vm.earlier(then, main_only=main_only):
                return self._build(node)

        vm.names.bind(node.name, Lazy(build), node.span)

    def _build(self, definition: ir.Definition) -> Value:
        vm = self.vm
        if (
            isinstance(definition, ir.Deferred)
            and vm.frame.as_of
            and not (definition.is_class or definition.is_decorated)
        ):
            return self._unparsed_function(definition)
        node = vm.program.definition(definition) if isinstance(definition, ir.Deferred) else definition
        value: Value = self.function(node) if isinstance(node, ir.FunctionDef) else self._class(node)
        for expression in reversed(node.decorators):
            decorated = vm.calls.call(vm.expressions.evaluate(expression), Arguments(value), node.span)
            if isinstance(decorated, Memoized):
                decorated.is_decorator = True
            # A decorator that cannot be followed most likely leaves the behaviour as it is.
            known = [item for item in possibilities(decorated) if not isinstance(item, (Unknown, Const))]
            if len(known) == 1:
                value = known[0]
            elif known and value not in known:
                value = decorated
        return value

    def function(self, node: ir.FunctionDef) -> Function:
        function = self._new_function(node, lambda _: node)
        self._work_out_defaults(function, node)
        return function

    def _unparsed_function(self, deferred: ir.Deferred) -> Function:
        vm = self.vm
        then, main_only = vm.frame, self.state.main_only

        def load(function: Function) -> ir.FunctionDef:
            node = vm.program.definition(deferred)
            assert isinstance(node, ir.FunctionDef)
            with vm.earlier(then, main_only=main_only):
                self._work_out_defaults(function, node)
            return node

        function = self._new_function(deferred, load)
        function.may_yield = "yield" in vm.program.text_of(deferred.span)
        return function

    def _new_function(
        self, node: ir.FunctionDef | ir.Deferred, load: Callable[[Function], ir.FunctionDef]
    ) -> Function:
        frame = self.vm.frame
        scope = frame.scope
        owner = scope if isinstance(scope, Class) else frame.function.owner if frame.function else None
        function = Function(node.name, node.span, load, scope, frame.module, owner)
        function.main_only = self.state.main_only
        if frame.function:
            function.top_name = frame.function.top_name
        elif owner:
            function.top_name = f"{owner.name}.{node.name}"
        return function

    def _work_out_defaults(self, function: Function, node: ir.FunctionDef) -> None:
        for parameter in node.parameters:
            if parameter.default is not None:
                function.defaults[parameter.name] = self.vm.expressions.evaluate(parameter.default)

    def _class(self, node: ir.ClassDef) -> Class:
        vm = self.vm
        frame = vm.frame
        cls = Class(node, frame.scope, frame.module)
        cls.main_only = self.state.main_only
        bases: list[Class | Unknown] = []
        for expression in node.bases:
            options = [
                base for base in possibilities(vm.expressions.evaluate(expression)) if not _is_object(base)
            ]
            for base in options[:1]:
                if isinstance(base, Alias):
                    cls.slots["__orig_bases__"] = Sequence("tuple", [base])
                known = base.cls if isinstance(base, Alias) else vm.foreign.base(base, node.name, node.span)
                bases.append(known if isinstance(known, (Class, Unknown)) else Unknown())
        cls.lineage += _linearise(bases)
        cls.has_fields = any(vm.externals.role_of(base) == "record-base" for base in cls.lineage)
        body = Frame(cls, frame.module, frame)
        body.as_of = frame.as_of
        with vm.running(body):
            vm.events.on_body(frame.module, node.body)
            vm.statements.run(node.body)
        self._announce(cls, bases)
        return cls

    def _announce(self, cls: Class, bases: list[Class | Unknown]) -> None:
        """Tell the class's bases and its metaclass of it, which may put it in a table."""
        vm, span = self.vm, cls.span
        named = {name: vm.expressions.evaluate(value) for name, value in cls.node.keywords}
        inherited = (base.metaclass for base in bases if isinstance(base, Class))
        cls.metaclass = named.pop("metaclass", None) or next(filter(None, inherited), None)
        hook = vm.attributes.in_lineage(cls.lineage[1:], "__init_subclass__")
        if hook is not MISSING:
            vm.calls.call(hook, Arguments(cls, **named), span)
        if isinstance(meta := cls.metaclass, Class):
            details = Const(cls.name), Sequence("tuple", bases), Mapping(cls)
            outer, self.being_made = self.being_made, cls
            for method, first in (("__new__", meta), ("__init__", cls)):
                if (hook := vm.attributes.in_lineage(meta.lineage, method)) is not MISSING:
                    vm.calls.call(hook, Arguments(first, *details, **named), span)
            self.being_made = outer

    def instantiate(self, cls: Class, arguments: Arguments, span: Location) -> Instance:
        vm = self.vm
        instance = Instance(cls, span)
        vm.calls.entered.add(cls.span)
        vm.foreign.construct(instance, lambda: self.initialise(instance, cls.lineage, arguments, span))
        if not instance.is_unread:
            vm.events.on_instance(instance, None)
        return instance

    def initialise(
        self, instance: Instance, lineage: list[Class | Unknown], arguments: Arguments, span: Location
    ) -> Value:
        """Run the first `__init__` in `lineage`."""
        vm = self.vm
        for base in lineage:
            if isinstance(base, Class):
                if "__init__" in base.slots:
                    return vm.calls.call(vm.names.read(base, "__init__"), arguments.shifted([instance]), span)
                if base.has_fields:
                    return self._fill_fields(instance, base, arguments, span)
            elif isinstance(base, External) and vm.foreign.initialise(instance, base, arguments, span):
                break
        return NONE

    def _fill_fields(self, instance: Instance, cls: Class, arguments: Arguments, span: Location) -> Value:
        vm = self.vm
        owners = [base for base in reversed(cls.lineage) if isinstance(base, Class) and base.has_fields]
        position = 0
        for name in {name: None for base in owners for name in base.node.fields}:
            declared = vm.attributes.in_lineage(cls.lineage, name)
            if not isinstance(declared, Field):
                declared = Field(None if declared is MISSING else declared, None, is_parameter=True)
            value = MISSING
            if declared.is_parameter:
                value = arguments.get(position, name) or MISSING
                position += 1
            if may_be_missing(value):
                default = (
                    vm.calls.call(declared.factory, Arguments(), span)
                    if declared.factory
                    else declared.default
                )
                value = or_else(value, unpassed(default, is_open=arguments.more_named))
            vm.store(instance, name, value, span)
        vm.calls.call_dunder(instance, "__post_init__", span)
        return NONE


def is_local(definition: Function | Class) -> bool:
    """Whether it was defined inside a function, where pickle cannot find it."""
    scope = definition.scope if isinstance(definition, Function) else definition.parent
    while isinstance(scope, Class):
        scope = scope.parent
    return not isinstance(scope, Module)


def is_local_function(value: Value) -> bool:
    return isinstance(value, Function) and (value.name == "<lambda>" or is_local(value))


def _is_object(base: Value) -> bool:
    names = ("builtins.object", "abc.ABC", "typing.Generic", "typing.Protocol")
    return isinstance(base, External) and base.name in names


def _linearise(bases: list[Class | Unknown]) -> list[Class | Unknown]:
    """Python's C3 method resolution order. Where there is none, any order will do."""
    lines: list[list[Class | Unknown]] = [
        list(base.lineage) if isinstance(base, Class) else [base] for base in bases
    ]
    order: list[Class | Unknown] = []
    while lines := [line for line in lines if line]:
        free = (line[0] for line in lines if not any(line[0] in other[1:] for other in lines))
        head = next(free, lines[0][0])
        order.append(head)
        lines = [[base for base in line if base is not head] for line in lines]
    return order
