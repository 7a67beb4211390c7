"""Run the listings in inference.md, and compare each revealed value with the comment beside it."""

import re
from collections import defaultdict
from pathlib import Path

import pytest

from dslint import libraries
from dslint.analysis.core.arguments import Native
from dslint.analysis.core.choices import possibilities
from dslint.analysis.core.values import NONE, Const, Function, Instance, Sequence, Tensor, Unknown
from dslint.analysis.domains.resources import Resource
from dslint.analysis.interpreter import Interpreter
from dslint.index.program import Program
from dslint.index.sources import SourceCache, Sources
from dslint.source.project import Project
from dslint.syntax.cache import SyntaxCache

PAGE = (Path(__file__).parent / "inference.md").read_text(encoding="utf-8")
LISTINGS = dict(re.findall(r"^## ([^\n]+)\n\n```python\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL))


def describe(vm, value):
    if isinstance(value, Const):
        return repr(value.value)
    if isinstance(value, Sequence):
        items, exact = vm.containers.elements(value)
        return f"[{', '.join(describe(vm, item) for item in items)}{'' if exact else ', ...'}]"
    if isinstance(value, Tensor):
        return "CUDA tensor" if possibilities(vm.devices.origin(value)) else "tensor"
    if isinstance(value, Unknown):
        return f"option({value.default.value!r})" if value.default else "unknown"
    if isinstance(value, Resource):
        return value.kind.name
    assert isinstance(value, (Function, Instance))
    return f"def {value.name}" if isinstance(value, Function) else f"{value.cls.name}()"


@pytest.mark.parametrize("title", LISTINGS)
def test_revealed_values(project, title):
    code, path = LISTINGS[title], str(project.root / "script.py")
    project.write({"script.py": code})
    sources = Sources(Project(str(project.root), [path]), SourceCache(SyntaxCache()))
    vm = Interpreter(Program(sources, libraries.load({})), path, as_script=True)
    revealed, lookup = defaultdict(set), vm.names.lookup

    def reveal(arguments, span):
        revealed[span.row] |= {describe(vm, item) for item in possibilities(arguments.get(0))}
        return NONE

    vm.names.lookup = lambda name, span: Native(reveal) if name == "reveal" else lookup(name, span)
    vm.imports.run_entry()
    rows = enumerate(code.splitlines(), 1)
    expected = {row: set(line.partition("  # ")[2].split(" | ")) for row, line in rows if "reveal(" in line}
    assert revealed == expected != {}
