"""Calls that replace, link or remove files and folders."""

from __future__ import annotations

from dslint.analysis.core.values import (
    FROM_UNSEEN,
    Const,
    Unknown,
    Value,
)
from dslint.analysis.models.roles import Call, Role
from dslint.analysis.models.stdlib.builtins import ROLES as BUILTIN_ROLES
from dslint.analysis.records import ObstacleKind


def _changes(kind: ObstacleKind) -> Role:
    def role(call: Call) -> Value:
        given = call.arguments.values()
        for path in [None] if kind == "folder" else given[:1] if kind == "command" else given[:2]:
            if not isinstance(path, Const) or isinstance(path.value, str):
                call.vm.file_history.changed(kind, path, call.span)
        return BUILTIN_ROLES["plain"](call)

    return role


def _links(call: Call) -> Value:
    call.vm.file_history.has_links = True
    return BUILTIN_ROLES["plain"](call)


def _lasts_a_while(kind: ObstacleKind) -> Role:
    def role(call: Call) -> Value:
        manager = Unknown(FROM_UNSEEN)
        if kind == "folder":
            call.vm.file_history.changed(kind, None, call.span)
        call.vm.file_history.make_temporary(kind, manager, call.span)
        return manager

    return role


ROLES: dict[str, Role] = {
    "replaces-path": _changes("replaced"),
    "overwrites-path": _changes("overwritten"),
    "changes-folder": _changes("folder"),
    "runs-command": _changes("command"),
    "keeps-offset": lambda call: Unknown(call.taint),
    "links-path": _links,
    "visits-folder": _lasts_a_while("folder"),
    "temporary-path": _lasts_a_while("temporary"),
}
