"""What pickle makes of the things that are sent."""

from __future__ import annotations

from typing import TYPE_CHECKING

from dslint.analysis.core.choices import possibilities
from dslint.analysis.core.values import (
    MISSING,
    Bound,
    Class,
    DictView,
    External,
    Function,
    Instance,
    Memoized,
    Module,
    Stream,
    Value,
)
from dslint.analysis.domains.randomness import Random
from dslint.analysis.language.classes import is_local
from dslint.analysis.records import Definition, Holder, Unpicklable

if TYPE_CHECKING:
    from dslint.analysis.interpreter import Interpreter

_NAMED_OBJECTS = ("module", "standard-stream", "environment")
"""Roles that are also kinds of unpicklable state."""


def definition(value: Value, holder: Holder | None) -> Definition | None:
    """The class or function that pickle needs for `value`, if another process cannot import it."""
    if isinstance(value, Bound) and isinstance(method := value.function, Function):
        is_mangled = method.name.startswith("__") and not method.name.endswith("__")
        return Definition(method.name, "method", method.span, "mangled", holder) if is_mangled else None
    needed = value.cls if isinstance(value, Instance) else value
    if isinstance(needed, Memoized) and needed.is_decorator:
        needed = needed.function
    needed = getattr(needed, "pickled_as", needed)
    if not isinstance(needed, (Class, Function)):
        return None
    found = Definition(
        needed.name, "class" if isinstance(needed, Class) else "function", needed.span, "local", holder
    )
    if needed.name == "<lambda>":
        return found._replace(home="lambda")
    if is_local(needed) and not _is_published(needed):
        return found
    if (
        isinstance(needed, Class)
        and needed.parent is needed.module
        and needed.name not in needed.module.slots
    ):
        return found._replace(home="renamed")
    if needed.module.is_notebook:
        return found._replace(home="notebook")
    return found._replace(home="main-only") if needed.main_only and needed.module.name == "__main__" else None


def _is_published(needed: Class | Function) -> bool:
    return (
        isinstance(needed, Class)
        and needed.has_bare_name
        and needed in possibilities(needed.module.slots.get(needed.name, MISSING))
    )


def unpicklable(vm: Interpreter, value: Value, holder: Holder) -> Unpicklable | None:
    """Objects that are no handles, and that pickle refuses."""
    kinds = vm.program.libraries.handles
    if isinstance(value, (Stream, DictView)) and value.kind:
        kind, span = value.kind, value.span
    elif isinstance(value, Memoized) and not value.is_decorator:
        kind, span = kinds["cache-wrapper"], value.span
    elif isinstance(value, Random) and value.made and value.name == "torch.Generator":
        kind, span = kinds["torch-generator"], value.made
    elif holder.stored and (isinstance(value, Module) or (isinstance(value, External) and value.is_module)):
        kind, span = kinds["module"], holder.stored[0]
    elif holder.stored and (role := vm.externals.role_of(value) or "") in _NAMED_OBJECTS:
        kind, span = kinds[role], holder.stored[0]
    elif isinstance(value, Instance) and vm.externals.role_of(value.cls) == "process-pool":
        is_executor = isinstance(value.cls, External) and value.cls.name.endswith("Executor")
        kind, span = kinds["process-executor" if is_executor else "process-pool"], value.span
    else:
        return None
    return Unpicklable(kind, span, holder)
