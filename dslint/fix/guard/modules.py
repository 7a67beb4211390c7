"""Parse a project's files, and find the file that an import names."""

from __future__ import annotations

import ast
import os
import warnings
from collections.abc import Iterator, Sequence
from weakref import WeakKeyDictionary

from dslint.fix.context import Context
from dslint.fix.refusal import Refusal, require
from dslint.report.display import relative_path
from dslint.source.document import Cell

_BY_NAME: WeakKeyDictionary[Context, dict[str, list[str]]] = WeakKeyDictionary()


def parsed(
    path: str, context: Context, cells: Sequence[Cell] | None = None
) -> Iterator[tuple[Cell, ast.stmt]]:
    """The top-level statements of these cells, or of all that the file runs."""
    if cells is None:
        document = context.read(path)
        require(not document.problem, f"{relative_path(path)} cannot be read")
        cells = [cell for cell in document.cells if cell.writes is None]
    for cell in cells:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                module = ast.parse(cell.code)
        except (SyntaxError, ValueError, MemoryError):
            raise Refusal(f"the Python that runs dslint cannot parse {relative_path(path)}") from None
        yield from ((cell, statement) for statement in module.body)


def is_main_test(node: ast.AST) -> bool:
    is_comparison = isinstance(node, ast.Compare)
    return is_comparison and ast.unparse(node) in ("__name__ == '__main__'", "'__main__' == __name__")


def imported_name(node: ast.Import | ast.ImportFrom, alias: ast.alias) -> str:
    """The module, with a relative import's dots."""
    return alias.name if isinstance(node, ast.Import) else "." * node.level + (node.module or "")


def find_module(
    name: str, importer: str, script: str, context: Context, is_known: bool = False
) -> str | None:
    """The project's file for a module. A known library is hidden only by a file beside the script."""
    if context not in _BY_NAME:
        _BY_NAME[context] = {}
        for path in sorted(context.project.files):
            if path.endswith(".py"):
                _BY_NAME[context].setdefault(os.path.basename(_stem(path)), []).append(path)
    bare = name.lstrip(".")
    folder = os.path.dirname(script if bare == name else importer)
    for _ in range(len(name) - len(bare) - 1):
        folder = os.path.dirname(folder)
    parts = bare.split(".") if bare else []
    stem = os.path.join(folder, *parts)
    candidates = _BY_NAME[context].get(os.path.basename(stem), [])
    if beside := [path for path in candidates if _stem(path) == stem]:
        return beside[-1]
    if bare != name or is_known:
        return None
    tail = os.sep + os.path.join(*parts)
    roots = {path: _stem(path).removesuffix(tail) for path in candidates if _stem(path).endswith(tail)}
    found = [
        path for path, root in roots.items() if os.path.join(root, "__init__.py") not in context.project.files
    ]
    found = [path for path in found if script.startswith(roots[path] + os.sep)] or found
    require(len(found) < 2, f"several of your files could be the module `{name}`")
    return found[0] if found else None


def _stem(path: str) -> str:
    return path.removesuffix(".py").removesuffix(os.sep + "__init__")
