"""Hold the fast paths of dslint.syntax to the plain ones: libcst's positions and a whole-file parse."""

import sys
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

import libcst
import pytest
from libcst.metadata import MetadataWrapper, PositionProvider

import dslint
from dslint import threads
from dslint.fix.cst import layout, numbering
from dslint.source.document import Cell
from dslint.syntax import codec, ir, parser
from dslint.syntax.outline import Outline
from dslint.syntax.unit import Unit

AWKWARD = '''\
"""A docstring that holds
def decoy(): pass
"""
größe = ("é😀", (a).b); c = d[1:2, ...](*e, **f)
total = first.value + \\
    second(1.5, -2, None, b"x")
@outer.wrap(
    option=lambda x=y: x.z,
)
class Shape(Base):
    side: int = default()
    def area(self,
width=unit.size):
        text = """
class Decoy:
"""
# a comment at the margin
        def inner(): return (yield self.side)
        return [p.q for p in text.split() if (r := p)]
if ready():
\tasync def fetch(): return await get(f"{host.name!r}")
try:
    with one() as a, two() as b: del a.x
except (OSError, os.error):
    from .. import thing as other
def tricky(a, /, *b: int, c: "#" = -1, **d) -> -x.y:  # a (decoy), "x.y"
    global g
    n -= -m.k ** -(o) if p is not q else r not in s.t  # r not in
    raise E(f"#{u.v:#{w}x}{{" "{" f'{y!r}') from z.cause
    return (  # ret.urn
        ret.urn,
        *more.items,
        {**k.w, (a): (b.c)},
        lambda *, i=j.k: .5 + i.f,
    )
match command:
    case {"if": [a, *_]} if check(a): go.on()
    case (Colour.RED): stop(now)
with (first() as f, second.cm):
    while w.h: pass
    else: w.e()
'''
PACKAGE = Path(dslint.__file__).parent
SOURCES = {"awkward": AWKWARD, "no final newline": "def f():\n    return g(x)"} | {
    name: (PACKAGE / name).read_text(encoding="utf-8")
    for name in ("syntax/unit.py", "syntax/outline.py", "analysis/core/values.py", "settings/config.py")
}
each_source = pytest.mark.parametrize("source", SOURCES.values(), ids=SOURCES)


def unit(source, stored=None, *, whole=False):
    return Unit("m.py", Cell(None, source, source), Outline(source), stored, whole=whole)


def resolved(owner, node):
    """The tree with deferred definitions parsed, and with type names, which tuple equality ignores."""
    if isinstance(node, ir.Deferred):
        definition = owner.definition(node)
        assert definition.span == node.span
        node = definition
    if isinstance(node, tuple):
        return (type(node).__name__, *(resolved(owner, child) for child in node))
    return node


def tree(owner):
    assert owner.body()
    return resolved(owner, owner.body())


def walk(node):
    if isinstance(node, tuple):
        yield node
        for child in node:
            yield from walk(child)


@each_source
def test_positions_equal_libcsts(source):
    kinds = {"Name", "Attribute", "Call", "Subscript"}
    expected = {
        (type(node).__name__, at.start.line, at.start.column + 1, at.end.line, at.end.column + 1)
        for node, at in MetadataWrapper(libcst.parse_module(source)).resolve(PositionProvider).items()
    }
    found = {
        (type(node).__name__, *node.span[2:])
        for node in walk(unit(source, whole=True).body())
        if type(node).__name__ in kinds
    }
    assert found
    assert found - expected == set()


@each_source
@pytest.mark.skipif(version("libcst") not in parser._TESTED_RELEASES, reason="this libcst gets no stand-in")
def test_bare_nodes_give_the_ir_that_libcsts_own_give(source, monkeypatch):
    monkeypatch.setattr(threads, "is_alone", lambda: True)
    assert not isinstance(parser.parse("pass"), libcst.Module)
    assert sys.modules["libcst"] is libcst
    bare = tree(unit(source, whole=True))
    monkeypatch.setattr(threads, "is_alone", lambda: False)
    assert isinstance(parser.parse("pass"), libcst.Module)
    assert tree(unit(source, whole=True)) == bare


@pytest.mark.parametrize("release", ["1.10.1", "1.10.0.dev3", "2.0.0", None])
def test_an_unknown_libcst_parses_with_its_own_nodes(release, monkeypatch):
    known = tree(unit(AWKWARD))
    monkeypatch.setattr(threads, "is_alone", lambda: True)
    monkeypatch.setattr(parser, "_release", lambda folder: release)
    monkeypatch.setattr(parser, "_bare_parser", parser._bare_parser.__wrapped__)
    assert isinstance(parser.parse("pass"), libcst.Module)
    assert tree(unit(AWKWARD)) == known


def check_layout(source):
    module = libcst.parse_module(source + "\n")
    found = layout.Layout(module)
    assert found.code == module.code
    for node, at in MetadataWrapper(module, unsafe_skip_copy=True).resolve(PositionProvider).items():
        assert found.range_of(node) == (at.start.line, at.start.column, at.end.line, at.end.column)
        children = {child for child in node.children if not isinstance(child, libcst.SimpleWhitespace)}
        assert children <= set(found.children(node)) <= set(node.children)
        assert all(found.parent(child) is node for child in children)


@each_source
def test_the_layout_for_fixes_equals_libcsts(source):
    check_layout(source)


@pytest.fixture
def codegen(monkeypatch):
    """The user of libcst's private interface, which is tried out afresh for each layout."""
    if version("libcst") not in parser._TESTED_RELEASES:
        pytest.skip("this libcst may lack the private interface")
    monkeypatch.setattr(layout, "_fast_way", layout._fast_way.__wrapped__)
    return import_module("dslint.fix.cst.codegen")


@each_source
def test_the_fast_layout_is_used_and_equals_the_public_one(source, codegen):
    assert layout._fast_way() is codegen.number
    module = libcst.parse_module(source + "\n")
    assert layout._answers(codegen.number(module)) == layout._answers(numbering.number(module))


def test_the_layout_needs_no_private_interface(codegen, monkeypatch):
    monkeypatch.delitem(sys.modules, codegen.__name__)
    monkeypatch.delattr("libcst._nodes.internal.CodegenState")
    assert layout._fast_way() is None
    check_layout(AWKWARD)


@pytest.mark.parametrize(
    ("hook", "changed"),
    [
        ("__init__", lambda self: None),
        ("after_codegen", lambda self, node: None),
        ("__exit__", lambda self, *failure: None),
    ],
    ids=["raises", "loses nodes", "misplaces nodes"],
)
def test_a_private_interface_that_misbehaves_is_not_used(hook, changed, codegen, monkeypatch):
    monkeypatch.setattr(codegen._Recorder, hook, changed)
    assert layout._fast_way() is None
    check_layout(AWKWARD)


def test_a_private_interface_may_fail_on_one_file(monkeypatch):
    monkeypatch.setattr(layout, "_fast_way", lambda: lambda module: module.no_such_method())
    check_layout(AWKWARD)


@each_source
def test_pieces_equal_the_whole(source):
    pieces = unit(source)
    assert any(isinstance(node, ir.Deferred) for node in walk(pieces.body()))
    assert tree(pieces) == tree(unit(source, whole=True))
    assert "_whole" not in vars(pieces), "fell back to parsing the whole file"


@each_source
def test_stored_pieces_need_no_parser(source, monkeypatch):
    stored = {}
    parsed = tree(unit(source, stored))
    monkeypatch.delattr(Unit, "_parse")
    assert tree(unit(source, stored)) == parsed


@each_source
@pytest.mark.parametrize("whole", [False, True])
def test_codec_round_trip(source, whole):
    body = unit(source, whole=whole).body()
    assert repr(codec.decode(codec.encode(body), "m.py", None)) == repr(body)
