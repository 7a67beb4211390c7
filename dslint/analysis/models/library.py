"""Hand each operation on a library's object to the domain or role that models it."""

from __future__ import annotations

from collections.abc import Callable

from dslint.analysis.core.arguments import Arguments
from dslint.analysis.core.choices import choose, possibilities
from dslint.analysis.core.values import (
    FALSE,
    FROM_PICKLE,
    FROM_UNSEEN,
    FROM_WORKER_ID,
    MISSING,
    Choice,
    Class,
    Const,
    External,
    Guard,
    Instance,
    Mapping,
    Member,
    Module,
    Sequence,
    Store,
    Stream,
    Tensor,
    Text,
    Unknown,
    Value,
    blurred,
    is_opaque,
    taint_of,
)
from dslint.analysis.domains.devices import Device
from dslint.analysis.domains.randomness import Random
from dslint.analysis.domains.resources import Resource
from dslint.analysis.domains.sharding import WorkSplit
from dslint.analysis.loading import chains
from dslint.analysis.loading.part import Part
from dslint.analysis.models import properties, ranks
from dslint.analysis.models.frameworks import lightning
from dslint.analysis.models.registry import ROLES
from dslint.analysis.models.roles import Call
from dslint.analysis.models.stdlib import records, values
from dslint.diagnostic import Location

_DATA_METHODS = frozenset(name for kind in (str, bytes, list, dict, set, float) for name in dir(kind))
_GIVES_A_PART = frozenset({"copy", "clone", "get", "pop", "popitem", "setdefault"})
"""Of those, the ones whose result is as little known as their object."""


class Library(Part):
    """What the language cannot work out itself: see `Foreign`."""

    def prepare(self) -> None:
        self.dataset_methods: dict[str, Value] = {}
        self.registered: dict[str, set[Value]] = {}
        """What any registry has under each name."""
        self._networks_being_built = 0
        self._only_has_role: dict[str, bool] = {}

    def call(self, callee: Value, arguments: Arguments, span: Location) -> Value:
        return self.vm.samples.result_of(callee, arguments, self._call(callee, arguments, span), span)

    def _call(self, callee: Value, arguments: Arguments, span: Location) -> Value:
        vm = self.vm
        if isinstance(callee, External):
            result = vm.handles.result_of(callee, self.call_named(callee.name, arguments, span))
            return ranks.of_function(Call(vm, callee.name, arguments, span), result)
        if isinstance(callee, Member):
            result = self._call_member(callee.receiver, callee.name, arguments, span)
            return ranks.of_method(vm, callee, arguments, span, vm.handles.result_of(callee, result))
        if isinstance(callee, Instance):
            result = vm.datasets.inherited_call(callee, arguments, span)
            vm.gradients.computed(callee, arguments, result, span)
            return result
        if isinstance(callee, Tensor):
            if callee.taint & FROM_PICKLE:
                self._doubt_call(callee, span)
            return vm.devices.forward(callee, arguments, span)
        return self._call_unknown(callee, "__call__", arguments, span)

    def _call_unknown(self, receiver: Value, method: str, arguments: Arguments, span: Location) -> Value:
        vm = self.vm
        is_seen = isinstance(receiver, Unknown) and method != "__call__"
        result = vm.calls.unknown(arguments, span, receiver.taint, is_seen=is_seen)
        if isinstance(receiver, Unknown) and isinstance(result, Unknown) and method in _GIVES_A_PART:
            result.origin = receiver.origin
        if (
            not is_opaque(receiver)
            or method in _DATA_METHODS
            or method in self.tables.members["data-methods"]
        ):
            return result
        if receiver.taint & (FROM_UNSEEN | FROM_PICKLE):
            self._doubt_call(receiver, span)
        if "device" in arguments.named:
            result = vm.installed.unread(arguments, span, result)
        if isinstance(result, Unknown):
            result.origin = receiver.origin
        return result

    def _doubt_call(self, callee: Unknown, span: Location) -> None:
        worker = self.vm.worker
        if worker and not callee.origin and callee.born < worker.began:
            worker.lose_track(span, "worker code calls an object that was not traced")

    def wrap_any(self, methods: Choice, arguments: Arguments, span: Location) -> Value | None:
        """Wrapping each option of a dataset apart would double them with each optional step."""
        members = [(guard, item) for guard, item in methods.options if isinstance(item, Member)]
        wrappers = {chains.wrapper_of(self.vm, member.receiver, member.name) for _, member in members}
        if len(members) < len(methods.options) or len(wrappers) > 1 or (wrapper := wrappers.pop()) is None:
            return None
        wrapped = choose((guard, member.receiver) for guard, member in members)
        return self.vm.calls.call(wrapper, arguments.shifted([wrapped]), span)

    def call_named(self, name: str, arguments: Arguments, span: Location) -> Value:
        vm = self.vm
        owner, _, method = name.rpartition(".")
        receiver = arguments.get(0)
        if isinstance(receiver, Instance) and (base := vm.externals.named(owner)) in receiver.lineage:
            if method == "__init__":
                self._initialise(receiver, base, arguments.shifted(drop=1), span)
                return Unknown()
            if method.startswith("__"):
                return self._call_member(receiver, method, arguments.shifted(drop=1), span)
        if not self._only_has_role.get(name):
            tables = (
                self.tables.loaders,
                self.tables.datasets,
                self.tables.wrappers,
                self.tables.openers,
                self.tables.samplers,
            )
            named = vm.externals.named(name)
            self._only_has_role[name] = all(t.get(name) is None is t.get(named.name) for t in tables)
            if made := vm.datasets.create(named, arguments, span) or vm.handles.open(name, arguments, span):
                return made
        if seeded := vm.generators.seed_all(name, arguments, span):
            return seeded
        role = ROLES.get(self.tables.calls.get(name) or "")
        if (
            role is None
            and vm.worker
            and self.tables.is_spelled_as("worker", name.lower())
            and not vm.program.source_of(name)
        ):
            return vm.calls.unknown(arguments, span, FROM_WORKER_ID)  # it may well ask which worker this is
        if role:
            return role(Call(vm, name, arguments, span))
        return vm.installed.call(name, arguments, span)

    def _call_member(self, receiver: Value, name: str, arguments: Arguments, span: Location) -> Value:
        """Call a method that the program does not define."""
        vm = self.vm
        if isinstance(receiver, Sequence):
            return vm.containers.method(receiver, name, arguments, span)
        if isinstance(receiver, Mapping):
            return vm.mappings.method(receiver, name, arguments, span)
        if isinstance(receiver, (Const, Text)):
            return vm.operators.string_method(receiver, name, arguments, span)
        if isinstance(receiver, Random):
            return vm.randomness.method(receiver, name, arguments, span)
        if isinstance(receiver, Resource):
            return vm.handles.method(receiver, name, arguments, span)
        if name in self.tables.members["training-steps"]:
            vm.passes.training_step()
        if name in self.tables.members["cleans-up"]:
            vm.file_history.cleans_up(receiver, span)
        if isinstance(receiver, Stream) and name in ("next", "__next__"):
            return vm.iterators.next_item(receiver, span)
        if isinstance(receiver, (Instance, Class)) and (
            result := records.method(vm, receiver, name, arguments, span)
        ):
            return result
        if isinstance(receiver, Instance):
            for base in receiver.lineage:
                if isinstance(base, External) and f"{base.name}.{name}" in vm.program.library_names:
                    return self.call_named(f"{base.name}.{name}", arguments.shifted([receiver]), span)
            if result := vm.datasets.method(receiver, name, arguments, span):
                return result
        if isinstance(receiver, (Instance, Unknown)) and (
            result := vm.devices.method(receiver, name, arguments, span)
        ):
            return result
        if isinstance(receiver, Unknown) and not isinstance(receiver, Tensor) and not arguments.positional:
            if name in self.tables.members["same-text"]:
                return receiver
            if name in ("items", "keys", "values"):
                return values.view(vm, receiver, name, span)
        if is_opaque(receiver) and (result := values.method(vm, receiver, name, arguments, span)):
            return result
        return self._call_unknown(receiver, name, arguments, span)

    def consume(self, values: list[Value], span: Location) -> int:
        taint = taint_of(values)
        for value in values:
            for item in () if type(value) is Const or type(value) is Unknown else possibilities(value):
                if isinstance(item, Stream):
                    taint |= taint_of(self.vm.containers.iterate(item, span).items)
                elif isinstance(item, Resource):
                    self.vm.handles.use(item, span)
                elif isinstance(item, Random):
                    taint |= self.vm.randomness.draw(item, "", Arguments(), span).taint
        if taint & FROM_WORKER_ID and self.vm.worker:
            self.vm.worker.of(WorkSplit).steered(taint & FROM_WORKER_ID)
        return blurred(taint)

    def attribute(self, owner: Value, name: str, span: Location) -> Value | None:
        vm = self.vm
        if isinstance(owner, Instance):
            return vm.devices.module_attribute(owner, name, span) or properties.attribute(vm, owner, name)
        if isinstance(owner, (Tensor, Device)):
            return vm.devices.attribute(owner, name, span)
        if isinstance(owner, Resource):
            return vm.handles.attribute(owner, name, span)
        if name == "is_cuda":
            return FALSE  # nothing is taken to be on the GPU without evidence
        if name == "type" and vm.worker and isinstance(owner, Member) and owner.name == "device":
            return Const("cpu")
        return None

    def get_item(self, container: Value, key: Value, span: Location) -> Value | None:
        if inner := records.contents(self.vm, container, "__getitem__"):
            return self.vm.containers.get_item(inner, key, span)
        if isinstance(container, Instance):
            return self.vm.datasets.get_item(container, key, span)
        if isinstance(container, Resource):
            return self.vm.handles.get_item(container, key, span)
        return self.vm.devices.derive([container], span, key.taint) if isinstance(container, Tensor) else None

    def element(self, source: Value, span: Location) -> Value | None:
        if inner := records.contents(self.vm, source, "__iter__"):
            return self.vm.containers.any_element(inner, span)
        if isinstance(source, Instance):
            return self.vm.datasets.iterate(source, span)
        if isinstance(source, Resource):
            return self.vm.handles.part(source, "iter", span) or Unknown(source.taint)
        return self.vm.devices.derive([source], span) if isinstance(source, Tensor) else None

    def measure(self, instance: Instance, span: Location) -> None:
        self.vm.datasets.measure(instance, span)

    def binary(self, operator: str, left: Value, right: Value, span: Location) -> Value | None:
        vm = self.vm
        if isinstance(left, Tensor) or isinstance(right, Tensor):
            return vm.devices.derive([left, right], span)
        if operator == "Add" and (isinstance(left, Instance) or isinstance(right, Instance)):
            own = vm.calls.call_dunder(left, "__add__", span, right)
            return own or vm.datasets.concatenated(left, right, span)
        return None

    def is_instance(self, value: Value, kind: Value) -> bool | None:
        if isinstance(value, Resource):
            return self.vm.handles.is_instance(value, kind)
        if isinstance(value, Unknown) and value.is_scalar and isinstance(kind, External):
            return False if kind.name in self.tables.members["containers"] else None
        is_gpu_type = self.vm.externals.role_of(kind) == "gpu-tensor"
        return self.vm.devices.origin(value) is not MISSING if is_gpu_type else None

    def construct(self, instance: Instance, initialise: Callable[[], object]) -> None:
        vm = self.vm
        is_network = vm.devices.is_module(instance)
        if is_network:
            vm.devices.place_new(instance, None, instance.span)
        # The layers inside a network are most of a project's code, and none of its data loading.
        if is_network and self._networks_being_built and not vm.datasets.is_dataset(instance):
            instance.is_unread = True
            return
        self._networks_being_built += is_network
        initialise()
        self._networks_being_built -= is_network

    def initialise(self, instance: Instance, base: External, arguments: Arguments, span: Location) -> bool:
        vm = self.vm
        return records.initialise(vm, instance, base, arguments, span) or self._initialise(
            instance, base, arguments, span
        )

    def _initialise(self, instance: Instance, base: External, arguments: Arguments, span: Location) -> bool:
        ranks.of_function(Call(self.vm, base.name, arguments, span), instance)
        if self.vm.externals.role_of(base) == "command-line-trainer":
            lightning.run_command_line(Call(self.vm, base.name, arguments, span), instance)
            return True
        return self.vm.datasets.initialise(instance, base, arguments, span)

    def base(self, base: Value, heir: str, span: Location) -> Value:
        return self.vm.installed.base(base, heir, span) if isinstance(base, External) else base

    def may_vary(self, store: Store, key: str) -> bool:
        """Whoever trains sets the epoch, seen or not, unless nothing in the project could."""
        is_spelled_as = self.tables.is_spelled_as
        if not is_spelled_as("epoch", key):
            return False
        if (
            not isinstance(store, Instance)
            or key not in store.writes
            or not self.vm.datasets.is_dataset(store)
        ):
            return True
        names = (name for base in store.lineage if isinstance(base, Class) for name in base.slots)
        has_setter = any(is_spelled_as("epoch", str(name)) for name in names)
        return has_setter or self.vm.program.may_be_set_elsewhere(store.writes[key].span.path, key)

    def offered(self, module: Module) -> dict[str, Value]:
        return self.vm.lookups.offered(module)

    def members(self, module: Module, name: Value) -> list[tuple[Guard, Value]]:
        return self.vm.lookups.members(module, name)
