"""IPython's syntax becomes Python with the same rows."""

import ast

import pytest

from dslint.source.magics import make_cell

REWRITTEN = [
    ("!pip install torch\nx = 1", "pass\nx = 1", ()),
    ("!python a.py \\\n  --b 'c \\\n  --d\nx = 1", "pass\n\n\nx = 1", ()),
    ("!echo it's (odd\nx = 1\n%ls", "pass\nx = 1\npass", ()),
    ("files = !ls \\\n  -l", "files = get_ipython()\n", ()),
    ("a, b['='[0]] = 1, 2\nhere = %pwd", "a, b['='[0]] = 1, 2\nhere = get_ipython()", ()),
    ("x[a == 1] = !ls\nx['#='] = %pwd", "x[a == 1] = get_ipython()\nx['#='] = get_ipython()", ()),
    ("x = 1\n\fy = 2\n\f", "x = 1\ny = 2\n\f", ((2, 1),)),
    ("torch.load?\n??torch\nnp.*load*?", "pass\npass\npass", ()),
    ("for i in x:\n    !echo {i}\n    %cd ..", "for i in x:\n    pass\n    pass", ()),
    ("%time x = f()", "x = f()", ((1, 6),)),
    ("if a:\n    %time  x = f(1, \\\n  2)", "if a:\n    x = f(1, \\\n  2)", ((2, 7),)),
    ("x = %time f()", "x =       f()", ()),
    ("x = %timeit -o f()", "x = get_ipython()", ()),
    ("%timeit -n 10 -r3 f()", "f()", ((1, 18),)),
    ("%time\n%time !ls", "pass\npass", ()),
    ("%%time\nx = 1\n!ls", "\nx = 1\npass", ()),
    ("\n%%capture out\n%%time\nx = 1", "\n\n\nx = 1", ()),
    ("%%timeit -n 1 x = 1\nf(x)", "x = 1\nf(x)", ((1, 14),)),
    ("%%timeit -n 1\nf(x)", "\nf(x)", ()),
    ("%%bash\nls -l | wc", "", ()),
    ("%%writefile notes.txt\nsome words", "", ()),
    ("  x = 1\n  y = 2", "x = 1\ny = 2", ((1, 2), (2, 2))),
]


@pytest.mark.parametrize(("text", "code", "shifts"), REWRITTEN)
def test_rewritten(text, code, shifts):
    assert make_cell(3, text) == (3, text, code, shifts, None)
    ast.parse(code)


@pytest.mark.parametrize("text", ["pip install torch", "cd /content/drive", "ls -la ~/data", "cd .."])
def test_magics_without_their_percent_sign(text):
    assert make_cell(1, text).code == "pass"


def test_colab_title_above_a_cell_magic():
    assert make_cell(1, "#@title Set-up\n%%capture\nx = 1").code == "#@title Set-up\n\nx = 1"


@pytest.mark.parametrize(
    "text",
    [
        's = """\n!not a command\n%neither\nwhy?\n"""',
        "s = '''a \\''' b\n%c'''",
        "x = (a\n  % b\n  != c)",
        "x = a \\\n  % b",
        "x = 1  # why?",
        's = """why?\n"""',
        'print("a=%d" % x)',
        "x = '#' + (a\n% 3)",
        "ls = 1\ncd += 2\nrun (3)\nenv if ls else cd\ncat ['a']",
        "await f()",
        "x = 1  # y = !z",
    ],
)
def test_python_is_left_alone(text):
    assert make_cell(1, text) == (1, text, text, (), None)


@pytest.mark.parametrize(
    ("line", "target"),
    [("%%writefile m.py", "m.py"), ("%%file 'my pkg/m.py' ", "my pkg/m.py"), ("%%writefile -a m.py", "m.py")],
)
def test_writefile_is_a_module(line, target):
    cell = make_cell(1, f"{line}\nimport os\nx = 1")
    assert (cell.writes, cell.code) == (target, "\nimport os\nx = 1")
