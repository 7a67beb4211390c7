"""The base of the interpreter's parts, which call each other through the interpreter."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dslint.analysis.interpreter import Interpreter


class Part:
    def __init__(self, vm: Interpreter) -> None:
        self.vm = vm
        self.state = vm.state
        self.tables = vm.program.libraries
        self.prepare()

    def prepare(self) -> None:
        """Set up the part's own records."""
