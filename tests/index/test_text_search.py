"""Layouts that the text search must see through. Each hides the only way to a fault."""

import pytest

import dslint
from dslint.index.import_text import imports
from dslint.index.tidying import tidy

LOADING = """\
from torch.utils.data import DataLoader
def make():
    return DataLoader([1, 2], num_workers=2)
def run():
    list(make())
"""
HOLDS_A_HANDLE = """
    def __init__(self):
        self.file = h5py.File("a.h5")
    def __getitem__(self, index):
        return self.file["x"][index]
"""
PATCHES = "import dill, multiprocessing.reduction as sending\n"


def codes(project, **files):
    project.write({f"{name}.py": text.encode() for name, text in files.items()})
    return [finding.code for finding in dslint.check(project.root, cache=False)]


UNGUARDED = {
    "spaces-round-a-dot": "import loading\nloading . run()",
    "break-before-a-dot": "import loading\n(loading  # now\n    .run())",
    "space-before-a-call": "from loading import run\nrun ()",
    "bracketed-callee": "from loading import run\n(run)()",
    "bracketed-module": "import loading\n(loading).run()",
    "import-after-a-semicolon": "import os; from loading import run\nrun()",
    "call-after-an-import": "if __name__ == '__main__':\n    pass\nimport loading; loading.run()",
    "import-in-a-one-line-suite": "try: from loading import run\nexcept ImportError: raise\nrun()",
    "backslashes-in-an-import": "from \\\n  loading \\\n  import run \\\n  as go\ngo()",
    "bracket-in-an-imports-comment": "from loading import (\n    make,  # (unused)\n    run,\n)\nrun()",
    "open-import-in-a-docstring": '"""Use:\nfrom train import (\n"""\nfrom loading import run\nrun()',
    "alias-after-a-semicolon": "from loading import run\nx = 1; go = run\ngo()",
    "alias-in-a-one-line-suite": "from loading import run\nif run: go = run\ngo()",
    "alias-in-a-bracketed-tuple": "from loading import run\n(\n    go,\n    x,\n) = run, 1\ngo()",
}


@pytest.mark.parametrize("script", UNGUARDED.values(), ids=UNGUARDED)
def test_a_script_is_found(project, script):
    assert codes(project, loading=LOADING, train=script + "\n") == ["DSL301"]


@pytest.mark.parametrize(
    "guard", ["if(__name__)=='__main__':", "if'__main__'==__name__:", "if (\n    __name__ == '__main__'\n):"]
)
def test_a_guard_makes_an_imported_file_a_script(project, guard):
    script = f"from torch.utils.data import DataLoader\n{guard}\n    DataLoader([1], timeout=5)\n"
    assert codes(project, train=script, other="import train\nif __name__ == '__main__': pass\n") == ["DSL306"]


@pytest.mark.parametrize(
    "header",
    [
        "class Scans((torch.utils).data.Dataset):",
        "class Scans \\\n    (torch.utils.data.Dataset):",
        "class Scans(  # (read-only)\n    torch.utils.data.Dataset\n):",
        "class Scans(namedtuple('Row', 'x'), torch.utils.data.Dataset):",
    ],
    ids=["brackets", "backslash", "comment", "call"],
)
def test_a_dataset_base_is_found(project, header):
    source = f"import h5py, torch\nfrom collections import namedtuple\n{header}{HOLDS_A_HANDLE}"
    assert codes(project, data=source) == ["DSL201"]


@pytest.mark.parametrize(
    "patch",
    [
        "sending . dump = dill.dump",
        "sending.dump \\\n    = dill.dump",
        "(sending).dump = dill.dump",
        "setattr (\n    sending,  # the module\n    'dump', dill.dump)",
        "import os; sending.dump = dill.dump",
    ],
)
def test_a_patch_is_found(project, patch):
    script = "import compat, loading\nif __name__ == '__main__':\n    loading.run()\n"
    assert codes(project, compat=f"{PATCHES}{patch}\n", loading=LOADING, train=script) == ["DSL401"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("import a . b as c, d", [("", 0, (("a.b", "c"), ("d", "d")), False)]),
        ("from.import(a)", [("", 1, (("a", "a"),), False)]),
        ("from . . a import*", [("a", 2, (("*", "*"),), False)]),
        ("def f(): import a", [("", 0, (("a", "a"),), True)]),
        ("# ends with \\\nimport a", [("", 0, (("a", "a"),), False)]),
        ("'''\nimport a\n'''\nx = 'a; import b'  # note: import c\nreimport = important", []),
    ],
)
def test_imports(text, expected):
    assert list(imports(text)) == expected


@pytest.mark.parametrize(
    "code",
    ["\nx = 1.\ny = ...\nz = f(a).b", "\nx = 1. if y else .5", "\nfrom . import a", "\nfrom .a import b"],
)
def test_tidying_joins_only_names(code):
    assert tidy(code) == code


def test_a_backslash_before_a_definitions_name(project):
    script = "from loading import run\ndef \\\n  main():\n    run()\nmain()\n"
    assert codes(project, loading=LOADING, train=script) == ["DSL301"]
