"""Which device tensors and modules are on."""

from __future__ import annotations

from collections.abc import Callable, Hashable

from dslint.analysis.core.arguments import Arguments
from dslint.analysis.core.choices import choose, conflicts, options_of, possibilities
from dslint.analysis.core.process import Notes
from dslint.analysis.core.values import (
    ALWAYS,
    FALSE,
    FROM_FOREIGN_STREAM,
    FROM_UNSEEN,
    MISSING,
    TRUE,
    Class,
    Const,
    External,
    Function,
    Guard,
    Hidden,
    Instance,
    Member,
    Module,
    Origin,
    Sequence,
    Store,
    Stream,
    Tensor,
    Text,
    Unknown,
    Value,
    is_opaque,
    taint_of,
)
from dslint.analysis.domains.domain import Domain
from dslint.analysis.language.machine import Machine
from dslint.analysis.records import GpuUse
from dslint.diagnostic import Location

PLACEMENT = Hidden()
"""The `OnGpu` of a tensor, a module or a generator."""
DEFAULT_DEVICE = Hidden()
_LOST = Hidden()
UNKNOWN_DEVICE = "an unknown device"
"""The name in the `Origin` of data that was moved to one."""
_UNLIKELY = "worker code uses CUDA on a branch that rests on an unknown value"
_MAX_LAYER_DEPTH = 3
CUDA = "cuda"


class Device(Value):
    type_name = "torch.device"

    def __init__(self, gpu: Guard | None, backend: str = CUDA) -> None:
        self.gpu = gpu
        """The conditions under which it is a GPU; None if it never is."""
        self.backend = "cpu" if gpu is None else backend
        self.pieces = (self.backend,)

    def signature(self) -> Hashable:
        return Device, self.backend


class OnGpu(Value):
    """How something came to be on the GPU."""

    def __init__(self, span: Location, verb: str, guard: Guard, *, in_worker: bool, by_default: bool) -> None:
        self.span = span
        self.verb = verb
        self.guard = guard
        self.in_worker = in_worker
        self.by_default = by_default
        self.is_guess = False
        self.backend = CUDA

    def signature(self) -> Hashable:
        return OnGpu, self.span, self.in_worker, self.by_default, self.backend


CPU, GPU = Device(None), Device(ALWAYS)


class GpuWork(Notes):
    def __init__(self) -> None:
        self.uses: dict[tuple[Location, str], GpuUse] = {}
        self.touched: dict[OnGpu, Location] = {}
        """Values that were on the GPU before the worker started, and where it used them."""


def lost(data: Unknown, span: Location) -> Unknown:
    """Mark data as having gone to a device that is not known."""
    data.origin = Origin(UNKNOWN_DEVICE, span)
    return data


def _is_cuda(device: Value) -> bool:
    return isinstance(device, Device) and device.backend == CUDA


class Devices(Domain):
    def __init__(self, vm: Machine, is_training: Callable[[], bool]) -> None:
        super().__init__(vm)
        self._is_training = is_training
        self._defaults_outside: list[Value | None] = []
        self._forwarding = False
        self._gpus = {CUDA: GPU}
        """One object for each kind, so that two devices of one name compare equal."""
        self.saved: list[tuple[Value, Location]] = []
        """The paths to which CUDA tensors were saved."""
        self.loaded_at_import: Location | None = None
        """The first call by which importing the script loads CUDA's driver."""
        self.available = CUDA
        """The kind of GPU that the machine is taken to have."""
        self.has_used_cuda = False

    def device(self, value: Value | None) -> Value:
        """The device that an argument names. It is missing where the argument names none."""
        if value is None:
            return MISSING
        return choose([(guard, self._device(item)) for guard, item in options_of(value)])

    def _device(self, value: Value) -> Value:
        if isinstance(value, Device):
            return value
        if isinstance(value, Tensor):
            return self.device_of(value)
        if isinstance(value, External):
            role = self.vm.externals.role_of(value)
            return GPU if role == "gpu-tensor" else CPU if role == "cpu-tensor" else MISSING
        known = self.vm.conditions.presumed(value)
        name = known.value if known else value.pieces[0] if isinstance(value, Text) else None
        if isinstance(name, str):
            backend = CUDA if name.startswith((CUDA, "torch.cuda.")) else name.partition(":")[0]
            if backend != CUDA and backend not in self.tables.members["unshareable-devices"]:
                return CPU
            if isinstance(value, Unknown) and known and value.default is known:
                return Device(self.vm.conditions.equals(value, known), backend)
            return self._gpus.setdefault(backend, Device(ALWAYS, backend))
        if type(name) is int:
            return GPU if name >= 0 else CPU
        return GPU if isinstance(value, Unknown) and value.is_number else MISSING

    def origin(self, value: Value) -> Value:
        """The `OnGpu` of a value, under each condition; missing where it is not on the GPU."""
        found = []
        for guard, item in options_of(value):
            placed = self.state.read(item, PLACEMENT) if isinstance(item, Store) else MISSING
            found.append((guard, placed))
        if len(found) == 1 and found[0][1] is MISSING:
            return MISSING
        path = self.state.path
        origins = options_of(choose(found))
        return choose(
            (guard, MISSING if isinstance(item, OnGpu) and conflicts(item.guard, path) else item)
            for guard, item in origins
        )

    def device_of(self, value: Value) -> Value:
        origins = options_of(self.origin(value))
        return choose(
            (guard, Device(item.guard, item.backend) if isinstance(item, OnGpu) else CPU)
            for guard, item in origins
        )

    def use(
        self,
        action: str,
        span: Location,
        source: Location | None = None,
        *,
        is_guess: bool = False,
        backend: str = CUDA,
    ) -> None:
        """Note that the code needs a GPU here."""
        if backend == CUDA:
            self.has_used_cuda = True
            self.load_driver(span)
        worker = self.worker
        if worker and self._is_unlikely(self.state.path):
            worker.lose_track(span, _UNLIKELY)
        elif worker and (span, backend) not in (uses := worker.of(GpuWork).uses):
            uses[span, backend] = GpuUse(
                action, self.vm.frame.trail(span, worker.depth), source, is_guess, backend
            )

    def _is_unlikely(self, guard: Guard) -> bool:
        """Whether a worker needs one of the conditions that only an unknown value speaks for."""
        worker = self.worker
        return worker is not None and not self.vm.conditions.unlikely.isdisjoint(guard - worker.path)

    def load_driver(self, span: Location) -> None:
        if self.loaded_at_import is None and not self.worker and self.vm.runs_on_import:
            self.loaded_at_import = span

    def placement(
        self, device: Value, verb: str, span: Location, *, by_default: bool = False, is_guess: bool = False
    ) -> Value:
        """The origin of something that is put on `device` here."""
        path = self.state.path

        def on(gpu: Guard | None, backend: str, guard: Guard) -> Value:
            if gpu is None or conflicts(gpu, path):
                return MISSING
            if self.worker and self._is_unlikely(path | guard):
                self.worker.lose_track(span, _UNLIKELY)
                return MISSING
            if not by_default:
                self.use(f"{verb} the GPU", span, is_guess=is_guess, backend=backend)
            origin = OnGpu(span, verb, path | gpu, in_worker=bool(self.worker), by_default=by_default)
            origin.is_guess, origin.backend = is_guess, backend
            return origin

        return choose(
            [
                (guard, on(item.gpu, item.backend, guard) if isinstance(item, Device) else MISSING)
                for guard, item in options_of(device)
            ]
        )

    def is_unknown(self, target: Value | None, span: Location) -> bool:
        """Whether an argument may name a device of which nothing is known. A worker then loses track."""
        is_unknown = any(
            is_opaque(item) and self._device(item) is MISSING and not self._is_harmless(item)
            for item in possibilities(target)
        )
        if is_unknown and self.worker:
            self.worker.lose_track(span, "worker code moves data to a device that is not known")
        return is_unknown

    def _is_harmless(self, target: Unknown) -> bool:
        """A dtype, no device at all, or that of data which is not known to be on a GPU."""
        if isinstance(target, Member):
            is_own = target.name == "device" and (
                isinstance(target.receiver, Tensor) or not target.taint & FROM_UNSEEN
            )
            is_fresh = bool(self.worker and target.name == "device" and target.born > self.worker.began)
            return is_own or is_fresh or self.tables.is_spelled_as("dtype", target.name)
        return target.default is not None

    def tensor(self, origin: Value, taint: int = 0, *, may_be_module: bool = False) -> Tensor:
        result = Tensor(taint)
        result.may_be_module = may_be_module
        if possibilities(origin):
            result.slots[PLACEMENT] = origin
        return result

    def new_origin(self, named: Value | None, span: Location) -> Value:
        """Where a new tensor or module lands: on the device named, or else on the default one."""
        device = self.device(named)
        self.is_unknown(named, span)
        if possibilities(device) or isinstance(named, Unknown):
            return self.placement(device, "made on", span)
        default = self.state.read(self.state.process, DEFAULT_DEVICE)
        return MISSING if default is MISSING else self.placement(default, "made on", span, by_default=True)

    def place_new(self, module: Instance, named: Value | None, span: Location) -> None:
        if possibilities(origin := self.new_origin(named, span)):
            module.slots[PLACEMENT] = origin

    def derive(self, sources: list[Value], span: Location, taint: int = 0) -> Tensor:
        """The result of a tensor operation, which is where its inputs are."""
        result = self.tensor(
            self.first_origin(sources, span), (taint | taint_of(sources)) & ~FROM_FOREIGN_STREAM
        )
        if sources and type(first := sources[0]) is Tensor:
            result.origin = first.origin
        return result

    def first_origin(self, sources: list[Value], span: Location) -> Value:
        for source in sources:
            inputs = self.vm.containers.elements(source).items if isinstance(source, Sequence) else [source]
            for item in inputs:
                origin = self.origin(item)
                if origin is not MISSING and (placed := possibilities(origin)):
                    self._touch(placed, span)
                    return origin
        return MISSING

    def _touch(self, origins: list[Value], span: Location) -> None:
        if worker := self.worker:
            for origin in origins:
                if isinstance(origin, OnGpu) and not origin.in_worker:
                    worker.of(GpuWork).touched.setdefault(origin, span)

    def is_module(self, value: Value) -> bool:
        return isinstance(value, Instance) and any(
            self.vm.externals.role_of(base) == "module" for base in value.lineage
        )

    def attribute(self, owner: Tensor | Device, name: str, span: Location) -> Value:
        if isinstance(owner, Device):
            return Const(owner.backend) if name == "type" else Unknown()
        if name in self.tables.members["tensor-views"]:
            return self.derive([owner], span)
        if name == "is_cuda" or (name == "device" and (self.worker or self.origin(owner) is not MISSING)):
            device = self.device_of(owner)
            return (
                device
                if name == "device"
                else self.state.each(device, lambda item: TRUE if _is_cuda(item) else FALSE)
            )
        return Member(owner, name)

    def module_attribute(self, owner: Instance, name: str, span: Location) -> Value | None:
        if PLACEMENT not in owner.slots:
            return None
        if name == "device":
            return self.device_of(owner)
        return self.derive([owner], span) if name in ("weight", "bias") else None

    def method(
        self, receiver: Instance | Unknown, name: str, arguments: Arguments, span: Location
    ) -> Value | None:
        members = self.tables.members
        if name in ("to", "cuda", "cpu", "type", "type_as") or name in members["unshareable-devices"]:
            return self._move(receiver, name, arguments, span)
        if name == "pin_memory" and not isinstance(receiver, Instance):
            self.use("pinned for the GPU", span)
            return Tensor(receiver.taint)
        is_module = self.is_module(receiver)
        if not is_module and not isinstance(receiver, Tensor):
            return receiver if name in members["module-modes"] and not arguments.positional else None
        may_be_module = is_module or (isinstance(receiver, Tensor) and receiver.may_be_module)
        if may_be_module and (name in members["module-modes"] or name in members["module-casts"]):
            return receiver
        if name in ("parameters", "buffers"):
            return Sequence("list", [self.derive([receiver], span)], exact=False)
        if isinstance(receiver, Tensor) and name in members["tensor-operations"]:
            if "device" in arguments.named:
                return self.tensor(self.new_origin(arguments.named["device"], span), receiver.taint)
            return self.derive([receiver, *arguments.values()], span)
        if name in members["tensor-to-host"]:
            self.first_origin([receiver], span)
        elif may_be_module and name in members["module-calls"]:
            return self.forward(receiver, arguments, span)
        return None

    def _move(
        self, receiver: Instance | Unknown, name: str, arguments: Arguments, span: Location
    ) -> Value | None:
        device = self.device(arguments.get(0, "device") if name in ("to", "type", "type_as") else Const(name))
        before = self.first_origin([receiver], span)
        if possibilities(device):
            origin = self.placement(device, "moved to", span)
        elif name == "type" and not arguments.values():
            return None
        else:
            # A dtype leaves it where it is; a device that is unknown may be anywhere.
            target = arguments.get(0, "device")
            is_dtype = (
                target is None or isinstance(target, External) or getattr(target, "name", "") == "dtype"
            )
            origin = before if is_dtype else MISSING
        is_lost = name == "to" and self.is_unknown(arguments.get(0, "device"), span)
        is_tensor = isinstance(receiver, Tensor) and not receiver.may_be_module
        if isinstance(receiver, Instance):
            self._move_in_place(receiver, origin, _MAX_LAYER_DEPTH)
            if is_lost or _LOST in receiver.slots:
                self.state.write(receiver, _LOST, lost(Unknown(), span) if is_lost else MISSING)
            return receiver
        if (
            not is_tensor
            and self.vm.expressions.discarded is span
            and (name == "cpu" or isinstance(receiver, Tensor))
        ):
            self.state.write(receiver, PLACEMENT, origin)  # only a module moves in place
        moved = self.tensor(origin, receiver.taint, may_be_module=not is_tensor)
        return lost(moved, span) if is_lost else moved

    def _move_in_place(self, holder: Store, origin: Value, depth: int) -> None:
        if isinstance(holder, Instance):
            self.state.write(holder, PLACEMENT, origin)
        for key, held in list(holder.slots.items()) if depth else ():
            if isinstance(held, Store) and (self.is_module(held) or isinstance(held, Sequence)):
                self._move_in_place(held, origin, depth - 1)
            elif isinstance(held, Tensor) and origin is MISSING and PLACEMENT in held.slots:
                self.state.write(holder, key, Tensor(held.taint))  # perhaps a parameter, which moves too

    def forward(self, module: Value, arguments: Arguments, span: Location) -> Value:
        """Call a network. Its own `forward` is followed once, and never in a training loop."""
        vm = self.vm
        origin = self.first_origin([*arguments.values(), module], span)
        if self.worker or not (self._forwarding or self._is_training()):
            was, self._forwarding = self._forwarding, True
            try:
                result = vm.calls.method(module, "forward", arguments, span)
            finally:
                self._forwarding = was
            if result:
                return result
        computed = [
            (guard, self._computed(item, span))
            for guard, item in options_of(origin)
            if isinstance(item, OnGpu)
        ]
        for value in arguments.values():
            if isinstance(value, Stream):
                vm.containers.iterate(value, span)
        return self.tensor(choose(computed), taint_of(arguments.values()))

    def _computed(self, source: OnGpu, span: Location) -> OnGpu:
        origin = OnGpu(
            span, "computed on", source.guard, in_worker=bool(self.worker), by_default=source.by_default
        )
        origin.backend = source.backend
        return origin

    def on_global(self, module: Module, value: Value, span: Location) -> None:
        if self.vm.child and not isinstance(value, (Class, Function, Module, External)):
            self.first_origin([value], span)

    def on_with(self, manager: Value, span: Location) -> None:
        """`with torch.device(...)` sets the default device for its body."""
        before = None
        if any(isinstance(item, Device) for item in possibilities(manager)):
            before = self.state.read(self.state.process, DEFAULT_DEVICE)
            self.vm.store(self.state.process, DEFAULT_DEVICE, manager, span)
        self._defaults_outside.append(before)

    def on_with_end(self, manager: Value) -> None:
        if before := self._defaults_outside.pop():
            self.state.write(self.state.process, DEFAULT_DEVICE, before)

    @property
    def default_is_gpu(self) -> bool:
        default = self.state.read(self.state.process, DEFAULT_DEVICE)
        return any(map(_is_cuda, possibilities(default)))
