"""Which GPUs besides CUDA's are worth another run of the program.

Most treat all GPUs alike, and so send their workers nothing on another if they send nothing on CUDA's.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from dslint.analysis.core.values import Function, Module
from dslint.analysis.domains.devices import CUDA
from dslint.analysis.loading.part import Part
from dslint.analysis.records import LoaderRecord
from dslint.syntax import ir

SHORT_RUN_STEPS = 2_000
"""A shorter run costs so little that it is repeated for each GPU that it asked for."""


class OtherGpus(Part):
    def prepare(self) -> None:
        self.asked_for: set[str] = set()
        """The kinds whose presence the program has tested."""
        self._scopes: dict[tuple[int, bool], tuple[Module, ir.Block]] = {}
        """The code that has run, by its identity and by whether a worker ran it."""

    def on_call(self, function: Function) -> None:
        self.on_body(function.module, function.node.body)

    def on_body(self, module: Module, body: ir.Block) -> None:
        self._scopes[id(body), self.vm.child is not None] = module, body

    def worth_a_run(self, loaders: Iterable[LoaderRecord]) -> frozenset[str]:
        """Those that this run, as on a machine with CUDA, does not speak for."""
        vm = self.vm
        if vm.devices.available != CUDA or not self.asked_for:
            return frozenset()
        has_gpu = any(each.contents.gpu_values or each.contents.gpu_uses for each in loaders)
        if has_gpu or vm.steps < SHORT_RUN_STEPS or not vm.devices.has_used_cuda:
            return frozenset(self.asked_for)
        return frozenset(filter(self._is_treated_apart, self.asked_for))

    def _is_treated_apart(self, backend: str) -> bool:
        paths = {module.path for module, _ in self._scopes.values()}
        naming = {path for path in paths if path and backend in self.vm.program.sources[path].text.lower()}
        return any(
            _mentions(body, backend)
            if in_worker
            else _is_chosen_without_cuda(body, backend) or self._branches_to_a_move(body, backend)
            for (_, in_worker), (module, body) in self._scopes.items()
            if module.path in naming
        )

    def _branches_to_a_move(self, body: ir.Block, backend: str) -> bool:
        """As in `if device.type == "mps": data = data.to(device)`."""
        for node in _own_nodes(body):
            if not isinstance(node, (ir.If, ir.Conditional)) or not _mentions(node.test, backend):
                continue
            arm: object = node.then
            if _is_negated(node.test, backend):
                is_left = any(type(each) in (ir.Return, ir.Jump) for each in _own_nodes(node.then))
                arm = body if is_left else node.otherwise
            elif _mentions(node.test, CUDA) and not _is_negated(node.test, CUDA):
                continue  # this run took the same branch
            if any(type(each) is ir.Call and self._may_move(each, backend) for each in _own_nodes(arm)):
                return True
        return False

    def _may_move(self, call: ir.Call, backend: str) -> bool:
        if type(call.callee) is ir.Attribute and call.callee.name in ("to", backend):
            return True
        words = (word for each in call.arguments for word in (each.keyword or "", _spelling(each.value)))
        return any(word.lower().lstrip("_") in self.tables.members["device-arguments"] for word in words)


def _is_chosen_without_cuda(body: ir.Block, backend: str) -> bool:
    """As in `device = "mps" if has_mps else "cpu"`."""
    returns = tuple(node for node in _own_nodes(body) if type(node) is ir.Return)
    for statement in body:
        if _gives_device(statement, backend) and not _gives_device(statement, CUDA):
            is_returned = any(type(node) is ir.Return for node in _own_nodes(statement))
            if not (is_returned and _gives_device(returns, CUDA)):
                return True
    return False


def _gives_device(code: object, backend: str) -> bool:
    """Whether a device's name is written out, other than to compare with."""
    nodes = ir.walk(code, skip=(ir.Compare, ir.FunctionDef, ir.ClassDef))
    return any(type(node) is ir.Literal and _spelling(node).partition(":")[0] == backend for node in nodes)


def _mentions(code: object, backend: str) -> bool:
    return any(backend in re.split(r"[\W_]", _spelling(node).lower()) for node in ir.walk(code))


def _is_negated(test: ir.Expr, backend: str) -> bool:
    """Whether the test asks for any device but this one."""
    negations = (
        node
        for node in ir.walk(test)
        if type(node) is ir.Not or (type(node) is ir.Compare and "Not" in node.operator)
    )
    return sum(_mentions(node, backend) for node in negations) % 2 == 1


def _own_nodes(code: object) -> Iterator[object]:
    return ir.walk(code, skip=(ir.FunctionDef, ir.ClassDef))


def _spelling(node: object) -> str:
    if type(node) is ir.Literal:
        return node.value if isinstance(node.value, str) else ""
    return node.name if isinstance(node, (ir.Name, ir.Attribute)) else ""
