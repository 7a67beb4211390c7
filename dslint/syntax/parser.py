"""Run libcst's parser without the cost of its node classes.

The parser is compiled, and builds each node by calling the class of that name in the `libcst` module.
Defining those classes takes a fifth of a second, and they validate every node. So while it runs, a module
of bare namespaces stands in for `libcst`. That is no public interface: it is used only with the releases
that it was tested on, and a test holds the two kinds of tree to the same IR. Any other release parses
through the public interface, which is only slower.
"""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, module_from_spec
from types import ModuleType, SimpleNamespace
from typing import TYPE_CHECKING

from dslint import threads

if TYPE_CHECKING:
    import libcst as cst

# Whole versions, since even a patch release may change how the parser builds its nodes.
_TESTED_RELEASES = ("1.8.4", "1.8.5", "1.8.6", "1.9.0", "1.10.0")
_VERSION = re.compile(r"""^__version__ = version = ['"](.+)['"]""", re.MULTILINE)
# The parser leaves out the fields that it has no value for.
_OPTIONAL_FIELDS = (
    "asname bound cause comma default exc format_spec guard inner_for_in keyword lower lpar module msg name "
    "orelse finalbody annotation pattern returns rpar star star_arg star_kwarg step type type_parameters "
    "upper value"
)


class ParseError(Exception):
    """libcst cannot read the code."""

    def __init__(self, *details: object, **_: object) -> None:
        super().__init__(*details)


def kind(node: object) -> str:
    """The name of a node's class, which is the same in both kinds of tree."""
    return type(node).__name__


def parse(code: str) -> cst.Module:
    """A tree that is sure to have libcst's fields, but neither its classes nor its methods."""
    bare = _bare_parser() if threads.is_alone() else None
    return bare(code) if bare else parse_fully(code)


def parse_fully(code: str) -> cst.Module:
    """libcst's own tree, validated."""
    import libcst as cst

    try:
        return cst.parse_module(code)
    except (cst.ParserSyntaxError, cst.CSTValidationError, cst.CSTLogicError) as error:
        raise ParseError from error


@cache
def _bare_parser() -> Callable[[str], cst.Module] | None:
    native = _native_module()
    if native is None:
        return None
    stand_in = _stand_in()

    def parse_bare(code: str) -> cst.Module:
        real = sys.modules.get("libcst")
        sys.modules["libcst"] = stand_in
        try:
            module: cst.Module = native.parse_module(code)
        finally:
            if real is None:
                del sys.modules["libcst"]
            else:
                sys.modules["libcst"] = real
        return module

    return parse_bare


def _native_module() -> ModuleType | None:
    package = find_spec("libcst")
    folders = list(package.submodule_search_locations or ()) if package else []
    spec = PathFinder.find_spec("libcst.native", folders)
    if spec is None or spec.loader is None or _release(folders[0]) not in _TESTED_RELEASES:
        return None
    native = module_from_spec(spec)
    spec.loader.exec_module(native)
    return native


def _release(folder: str) -> str | None:
    """libcst's version, without importing it."""
    try:
        with open(os.path.join(folder, "_version.py"), encoding="utf-8") as file:
            found = _VERSION.search(file.read())
    except OSError:
        return None
    return found[1] if found else None


def _stand_in() -> ModuleType:
    module = ModuleType("libcst")
    absent = dict.fromkeys(_OPTIONAL_FIELDS.split())

    def node_class(name: str) -> type:
        if name.startswith("_"):
            raise AttributeError(name)
        made = vars(module)[name] = type(name, (SimpleNamespace,), absent)
        return made

    # The parser imports the module once for each node, and each attribute that an import misses is slow.
    spec = ModuleSpec("libcst", None)
    vars(spec)["_initializing"] = False
    vars(module).update(__getattr__=node_class, __spec__=spec, __path__=[], ParserSyntaxError=ParseError)
    return module
