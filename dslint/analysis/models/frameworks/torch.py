"""Library functions that make tensors and modules, or that need CUDA."""

from __future__ import annotations

from dslint.analysis.core.choices import is_simple, or_else, possibilities
from dslint.analysis.core.values import (
    FALSE,
    FROM_PICKLE,
    MISSING,
    NONE,
    TRUE,
    Instance,
    Mapping,
    Sequence,
    Stream,
    Tensor,
    Unknown,
    Value,
    Write,
)
from dslint.analysis.domains.devices import CUDA, DEFAULT_DEVICE, GPU, lost
from dslint.analysis.domains.randomness import Random
from dslint.analysis.language.operators import pieces_of
from dslint.analysis.models.roles import Call, Role


def _inputs(call: Call) -> list[Value]:
    vm = call.vm
    vm.library.consume(
        [value for value in call.arguments.values() if not isinstance(value, (Stream, Random))], call.span
    )
    return [
        vm.containers.any_element(value, call.span) if isinstance(value, Stream) else value
        for value in call.arguments.values()
    ]


def _new_tensor(call: Call) -> Value:
    gpu = call.vm.devices
    named = call.arguments.named
    if "pin_memory" in named and call.vm.conditions.test(named["pin_memory"]).no is None:
        gpu.use("pinned for the GPU", call.span)
    taint = gpu.derive(_inputs(call), call.span).taint
    if ".rand" in call.name:
        taint |= call.vm.randomness.draw_for_tensor(call.name, call.arguments, call.span)
    made = gpu.tensor(gpu.new_origin(named.get("device"), call.span), taint)
    return lost(made, call.span) if gpu.is_unknown(named.get("device"), call.span) else made


def _tensor_operation(call: Call) -> Value:
    if "device" in call.arguments.named:
        return _new_tensor(call)
    return call.vm.devices.derive(_inputs(call), call.span)


def _converts_to_tensor(call: Call) -> Value:
    """A tensor that is passed in stays on its device."""
    return _tensor_operation(call) if isinstance(call.argument(0), Tensor) else _new_tensor(call)


def _gpu_tensor(call: Call) -> Value:
    gpu = call.vm.devices
    return gpu.tensor(gpu.placement(GPU, "made on", call.span), call.taint)


def _starts_cuda(call: Call) -> Value:
    call.vm.devices.use(f"calls `{call.name}`", call.span)
    return Unknown(call.taint)


def _asks_for_cuda(call: Call) -> Value:
    vm = call.vm
    if vm.devices.available != CUDA:
        return FALSE
    # With this variable set, torch asks NVML and leaves the driver alone.
    texts = (vm.program.sources[path].text for path in {vm.path, vm.frame.module.path or vm.path})
    if not any("PYTORCH_NVML_BASED_CUDA_CHECK" in text for text in texts):
        vm.devices.load_driver(call.span)
    return TRUE


def _asks_for_other_gpu(call: Call) -> Value:
    """It is asked of the backend's own module, as in `torch.xpu.is_available`."""
    backend = call.name.split(".")[-2]
    call.vm.other_gpus.asked_for.add(backend)
    return TRUE if backend == call.vm.devices.available else FALSE


def _device(call: Call) -> Value:
    return or_else(
        call.vm.devices.device(call.arguments.get(0, "type") or call.arguments.get(0, "device")), Unknown()
    )


def _module(call: Call) -> Value:
    vm = call.vm
    module = Instance(vm.externals.named(call.name), call.span)
    named = call.arguments.named
    vm.devices.place_new(module, named.get("device") or named.get("device_map"), call.span)
    layers = [value for value in call.arguments.values() if not is_simple(value)]
    if layers:
        module.slots["layers"] = Sequence("list", layers)
        module.handed.append("layers")
    return module


def _wraps_module(call: Call) -> Value:
    return call.argument(0, "module") if call.arguments.positional else call.argument(None, "model")


def _save(call: Call) -> Value:
    gpu = call.vm.devices
    saved = call.argument(0, "obj")
    parts = [value for _, value in call.vm.mappings.entries(saved)] if isinstance(saved, Mapping) else [saved]
    if gpu.first_origin([part for part in parts if not isinstance(part, Instance)], call.span) is not MISSING:
        gpu.saved.append((call.argument(1, "f"), call.span))
    return NONE


def _same_path(one: Value, other: Value) -> bool:
    pieces = pieces_of(one)
    return one is other or (
        pieces == pieces_of(other) and any(piece and piece.strip("/") for piece in pieces)
    )


def _load(call: Call) -> Value:
    gpu = call.vm.devices
    call.vm.library.consume(call.arguments.values(), call.span)
    target = call.arguments.get(1, "map_location") or call.arguments.get(1, "device")
    origin, taint = MISSING, call.taint
    if target and target is not NONE:
        origin = gpu.placement(gpu.device(target), "loaded onto", call.span)
    else:
        taint |= FROM_PICKLE  # it goes back to whichever device it was saved from
        paths = possibilities(call.argument(0, "f"))
        for saved, where in gpu.saved:
            if any(_same_path(path, other) for path in paths for other in possibilities(saved)):
                gpu.use("loaded onto the GPU", call.span, where)
                origin = gpu.placement(GPU, "loaded onto", call.span)
                break
    return gpu.tensor(origin, taint, may_be_module=True)


def _set_default_device(call: Call) -> Value:
    vm = call.vm
    device = vm.devices.device(call.arguments.get(0, "device"))
    vm.state.write(vm.state.process, DEFAULT_DEVICE, device)
    if vm.devices.default_is_gpu:  # a finding points here, never at a branch that chooses the CPU
        vm.state.process.writes[DEFAULT_DEVICE] = Write(call.span)
    return NONE


def _no_gradients(call: Call) -> Value:
    call.vm.passes.without_gradients.add(manager := Unknown())
    return manager


ROLES: dict[str, Role] = {
    "no-gradients": _no_gradients,
    "new-tensor": _new_tensor,
    "converts-to-tensor": _converts_to_tensor,
    "cpu-tensor": lambda call: Tensor(call.vm.devices.derive(_inputs(call), call.span).taint),
    "gpu-tensor": _gpu_tensor,
    "tensor-operation": _tensor_operation,
    "starts-cuda": _starts_cuda,
    "asks-for-cuda": _asks_for_cuda,
    "asks-for-other-gpu": _asks_for_other_gpu,
    "device": _device,
    "gpu-device": lambda _: GPU,
    "module": _module,
    "wraps-module": _wraps_module,
    "save": _save,
    "load": _load,
    "set-default-device": _set_default_device,
}
