"""The base of the parts that know both the language and the domains."""

from __future__ import annotations

from typing import TYPE_CHECKING

from dslint.analysis.core.observer import Observer

if TYPE_CHECKING:
    from dslint.analysis.interpreter import Interpreter


class Part(Observer):
    def __init__(self, vm: Interpreter) -> None:
        self.vm = vm
        self.state = vm.state
        self.tables = vm.program.libraries
        self.prepare()

    def prepare(self) -> None:
        """Set up the part's own records."""
