"""Whether a project has, or asks for, a release of a library that the tables do not describe."""

from __future__ import annotations

import os
import re

from dslint.index.data_files import MARK
from dslint.index.program import Program

_FILES = ("environment.yml", "environment.yaml", "requirements.txt", "pyproject.toml")
_COMMENT = re.compile("#.*")
_UPPER_BOUND = re.compile(r"(<=?|~=|(?<![>!])==?)[ \"']*(\d+(?:\.\d+)*)")


def rules_out(program: Program, name: str, since: str, replaced_by: tuple[str, ...]) -> bool:
    """Whether the library of a dotted name is held below `since`, or another package stands in for it."""
    if any(map(program.packages.release, replaced_by)):
        return True
    if since and (installed := program.packages.release(name.partition(".")[0])):
        return _numbers(installed) < _numbers(since)
    for file in _FILES if since or replaced_by else ():
        path = os.path.join(program.sources.root, file)
        program.consulted.add(MARK + path)
        text = _COMMENT.sub("", program.data_files.text(path)).lower()
        if any(_mentions(text, package) for package in replaced_by):
            return True
        bounds = [
            bound for rest in _mentions(text, name.partition(".")[0]) for bound in _UPPER_BOUND.findall(rest)
        ]
        if since and any(
            _is_below(operator, _numbers(version), _numbers(since)) for operator, version in bounds
        ):
            return True
    return False


def _mentions(text: str, package: str) -> list[str]:
    """The version constraints that follow each mention of a package."""
    return re.findall(rf"(?<![\w-]){re.escape(package)}(?![\w-])(?:\[.*?\])?([ \"'<>=~!,.*\d]*)", text)


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(int(part[:9]) for part in version.split("."))


def _is_below(operator: str, bound: tuple[int, ...], since: tuple[int, ...]) -> bool:
    if operator == "~=":
        return bound[:-1] < since[: len(bound) - 1]
    return bound <= since if operator == "<" else bound < since
