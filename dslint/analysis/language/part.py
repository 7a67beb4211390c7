"""The base of the language's parts, which call each other through the machine."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dslint.analysis.language.machine import Machine


class Part:
    def __init__(self, vm: Machine) -> None:
        self.vm = vm
        self.state = vm.state
        self.tables = vm.program.libraries
        self.prepare()

    def prepare(self) -> None:
        """Set up the part's own records."""
