"""Hugging Face datasets."""

from __future__ import annotations

from dslint.analysis.core.values import (
    NONE,
    Instance,
    Value,
)
from dslint.analysis.models.roles import Call, Role


def _load_dataset(call: Call) -> Value:
    vm = call.vm
    streaming = vm.conditions.presumed(call.arguments.named.get("streaming", NONE))
    unseen = vm.calls.unknown(call.arguments, call.span)
    if streaming is None or (call.arguments.more_named and "streaming" not in call.arguments.named):
        return unseen
    name = "datasets.IterableDataset" if streaming.value else "datasets.Dataset"
    return Instance(vm.externals.named(name), call.span)


ROLES: dict[str, Role] = {"loads-dataset": _load_dataset}
