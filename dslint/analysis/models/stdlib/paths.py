"""Which file or folder a path names, and the folders that a program adds to `sys.path`."""

from __future__ import annotations

import os

from dslint.analysis.core.values import NONE, Const, Text, Unknown, Value, folder_above, spelling_of
from dslint.analysis.domains.resources import Resource
from dslint.analysis.models.roles import Call, Role
from dslint.analysis.models.stdlib.builtins import ROLES as BUILTIN_ROLES
from dslint.source.globs import is_within


def places(call: Call, path: Value) -> list[str]:
    """Where in the project a path may lead: a program is started from its own folder, or from the root."""
    spelling, root = spelling_of(path), call.vm.program.sources.root
    if spelling is None:
        return []
    starts = (os.path.dirname(call.vm.path), root)
    found = dict.fromkeys(os.path.normpath(os.path.join(start, spelling)) for start in starts)
    return [place for place in found if is_within(place, root)]


def _parent_folder(call: Call) -> Value:
    path = call.argument(0)
    return folder_above(path, 1) if spelling_of(path) else BUILTIN_ROLES["plain"](call)


def _same_path(call: Call) -> Value:
    """An object that stands for a path, such as an entry of a folder, gives only its text."""
    path = call.argument(0)
    return Unknown(path.taint) if isinstance(path, Resource) else path


def _working_folder(call: Call) -> Value:
    result = Text((None,), is_path=call.name.startswith("pathlib."))
    result.spelling = os.curdir
    return result


def _add_import_folder(call: Call) -> Value:
    imports, given = call.vm.imports, call.arguments.positional
    folders = tuple(places(call, given[-1])) if given else ()
    before, after = imports.added_folders
    if len(given) < 2:
        imports.added_folders = before, (*after, *folders)
    elif isinstance(given[0], Const) and given[0].value == 0:
        imports.added_folders = (*folders, *before), after
    else:
        imports.added_folders = before, (*folders, *after)
    return NONE


def _read_text(call: Call) -> Value:
    result = BUILTIN_ROLES["plain"](call)
    result.read_from = call.argument(0)
    return result


ROLES: dict[str, Role] = {
    "parent-folder": _parent_folder,
    "same-path": _same_path,
    "working-folder": _working_folder,
    "add-import-folder": _add_import_folder,
    "read-text": _read_text,
}
