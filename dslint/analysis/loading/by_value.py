"""Contexts such as loky's, which send functions and classes by value."""

from __future__ import annotations

from typing import TYPE_CHECKING

from dslint.analysis.core.values import Value
from dslint.analysis.records import LoaderRecord

if TYPE_CHECKING:
    from dslint.analysis.interpreter import Interpreter


def as_sent(vm: Interpreter, record: LoaderRecord, context: Value) -> LoaderRecord:
    """The record without the faults that such a context does not have."""
    members = vm.program.libraries.members
    chosen = vm.processes.chosen(context)
    if chosen.isdisjoint(members["by-value-contexts"]):
        return record
    contents, script = record.contents, vm.program.sources[vm.path].document.path
    return record._replace(
        at_import=record.at_import if chosen.isdisjoint(members["scriptless-contexts"]) else (),
        contents=contents._replace(
            definitions=(),
            unpicklables=tuple(item for item in contents.unpicklables if item.kind.id != "module"),
            # The script's functions travel with the globals that they read.
            missing_globals=tuple(item for item in contents.missing_globals if item.read.path != script),
        ),
    )
