"""Datasets that run the first of their transforms ahead of time, and leave the rest to workers."""

from __future__ import annotations

from itertools import dropwhile
from typing import TYPE_CHECKING

from dslint.analysis.core.choices import possibilities
from dslint.analysis.core.values import External, Instance, Unknown, Value
from dslint.libraries import DatasetKind

if TYPE_CHECKING:
    from dslint.analysis.interpreter import Interpreter


def remaining_steps(vm: Interpreter, dataset: Instance, kinds: list[DatasetKind]) -> list[Value]:
    """The steps from the first that is random, or that does not extend a library's transform."""

    def is_cached(step: Value) -> bool:
        if not isinstance(step, Instance):
            return isinstance(step, Unknown)
        return not vm.generators.kind(step) and any(isinstance(base, External) for base in step.lineage)

    found: list[Value] = []
    for name in {kind.caches for kind in kinds if kind.caches}:
        for steps in possibilities(vm.state.read(dataset, name)):
            if isinstance(steps, Instance):
                found += dropwhile(is_cached, vm.datasets.held(steps))
    return found
