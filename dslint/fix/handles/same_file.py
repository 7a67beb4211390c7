"""Prove that making the opening call again, in a worker, leads to the same file in the same way."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence

import libcst as cst

from dslint.analysis.records import ObstacleKind, Opening
from dslint.fix.context import Context
from dslint.fix.cst.arguments import callee_name, keyword
from dslint.fix.cst.names import local_names, reads, walk
from dslint.fix.cst.shapes import calls, dotted, is_preamble, sole
from dslint.fix.cst.tree import Tree
from dslint.fix.handles.family import Family
from dslint.fix.refusal import Refusal, require
from dslint.report.display import place

_OBSTACLES: dict[ObstacleKind, str] = {
    "kind": "opening this again is not known to give the same data",
    "may-write": "this may be open for writing, and opening it again could empty or lock it",
    "argument": "it is opened from an object, and not from a path",
    "in-memory": "it has no file, so opening it again would give an empty one",
    "replaced": "{} may replace or remove the file before workers could open it",
    "overwritten": "{} may write to the file before workers could open it",
    "folder": "{} changes the working directory before workers could open the file",
    "command": "{} runs a command that may replace the file before workers could open it",
    "temporary": "the file may be temporary, and {} removes it before workers could open it",
}
_MOVING_ROLES = ("replaces-path", "changes-folder", "visits-folder")
_EXTENSION = re.compile(r"""(\.\w+)["']\)*$""")


def require_no_obstacle(openings: Sequence[Opening]) -> None:
    require(len({(o.call, o.kind) for o in openings}) == 1, "this call opens several kinds of handle")
    for obstacle in filter(None, (opening.obstacle for opening in openings)):
        raise Refusal(_OBSTACLES[obstacle.kind].format(place(obstacle.span)))


def require_known_mode(context: Context, family: Family, call: cst.Call, openings: Sequence[Opening]) -> None:
    """A mode in a variable was seen to be for reading. That must hold for every object of the class."""
    reopening = context.libraries.reopening.get(openings[0].kind)
    if not (mode := reopening and reopening.mode):
        return
    positional = [given for given in call.args if not given.keyword]
    given = keyword(call, mode.argument) or next(iter(positional[mode.position or 0 :]), None)
    if not given or not reads(given.value) - {"True"} or (mode.position is None and not given.keyword):
        return
    seen = {span for opening in openings for span in opening.trail}
    names = {relative.name for relative in family.descendants}
    for tree, made in _calls_in(context, family.files):
        if callee_name(made) in names and (where := tree.location_of(made)) not in seen:
            raise Refusal(f"the mode is not known for the object that {place(where)} makes")


def require_plain_helper(context: Context, tree: Tree, call: cst.Call) -> None:
    """A function that returns the handle is called again, so it must do nothing else."""
    helper = tree.enclosing(call, cst.FunctionDef)
    if helper is None or helper.decorators or tree.parent(helper) is not tree.module:
        raise Refusal("the handle is opened by another method or a decorated function")
    reason = f"`{helper.name.value}` does more than open the handle from its arguments"
    lines = [line for line in helper.body.body if not is_preamble(line)]
    match [sole(line) for line in lines[-2:]]:
        case [*_, cst.Return(value)] if value is call:
            lines = lines[:-1]
        case [cst.Assign([cst.AssignTarget(cst.Name(name))], value), cst.Return(cst.Name(returned))]:
            require(value is call and name == returned, reason)
            lines = lines[:-2]
        case _:
            raise Refusal(reason)
    for line in lines:
        match sole(line):
            case cst.Assign([cst.AssignTarget(cst.Name())]):
                continue
        raise Refusal(reason)
    imports, pure = context.imports(tree.path), context.libraries.members["builds-path"]
    used = list(calls(helper))
    require(all(each is call or imports.qualified(each.func) in pure for each in used), reason)
    # Its parameters may be objects that change later, and its globals may differ in a worker.
    callees = {id(node) for each in used for node in walk(each.func)}
    looks_inside = (n for n in walk(helper.body) if isinstance(n, cst.Attribute | cst.Subscript))
    require(all(id(node) in callees for node in looks_inside), reason)
    names = reads(helper.body) - local_names(helper) - {"True", "False", "None"}
    require(names <= {(dotted(each.func) or "").partition(".")[0] for each in used}, reason)
    defaults = [node.default for node in walk(helper.params) if isinstance(node, cst.Param) and node.default]
    require(not set[str]().union(*map(reads, defaults)) - {"True", "False", "None"}, reason)


def require_file_stays(
    context: Context, files: Collection[str], path: str, openings: Sequence[Opening]
) -> None:
    """The analysis weighed the calls that it met. None that it missed may move the file opened as `path`."""
    tables = context.libraries
    moving = {name for name in tables.calls.names() if tables.calls.get(name) in _MOVING_ROLES}
    methods = {name.rpartition(".")[2] for name in moving if name.startswith("pathlib.")}
    methods |= tables.members["cleans-up"]
    words = {name.rpartition(".")[2] for name in moving} | methods
    functions = "|".join(sorted(re.escape(name) for name in moving))
    telling = "|".join(sorted(words - {"replace", "remove", "rename", "move"}))
    others = context.search(rf"{functions}|(?:{telling})\(|import .*\b(?:{'|'.join(sorted(words))})\b")
    seen = {span for opening in openings for span in opening.changes_seen}
    for tree, call in _calls_in(
        context, {*files, *filter(lambda other: _is_used(context, other, files), others)}
    ):
        name = context.imports(tree.path).qualified(call.func)
        # A string's `replace` takes two arguments, and a frame's `rename` keywords.
        is_method = name is None and isinstance(call.func, cst.Attribute) and callee_name(call) in methods
        count = sum(not given.keyword for given in call.args)
        is_path_method = is_method and count == (callee_name(call) in ("replace", "rename"))
        where = tree.location_of(call)
        if (name in moving or is_path_method) and where not in seen and _may_run(context, tree, call, files):
            given = [argument.value for argument in call.args if not argument.keyword]
            given += [call.func.value] if isinstance(call.func, cst.Attribute) and is_path_method else []
            is_apart = given and all(_differ(tree.text_of(value), path) for value in given)
            require(is_apart, f"{place(where)} may move or remove the file before workers could open it")


def _calls_in(context: Context, paths: Collection[str]) -> Iterator[tuple[Tree, cst.Call]]:
    for path in sorted(paths):
        for tree in context.trees(path):
            yield from ((tree, node) for node in tree.walk() if type(node) is cst.Call)


def _is_used(context: Context, path: str, files: Collection[str]) -> bool:
    """Whether one of the files names this module, or its package."""
    words = re.split(r"[\\/]", path.removesuffix(".py"))[-2:]
    return not set(
        context.search(rf"(?:from|import) .*\b(?:{'|'.join(map(re.escape, words))})\b")
    ).isdisjoint(files)


def _may_run(context: Context, tree: Tree, call: cst.Call, files: Collection[str]) -> bool:
    """Anything in the files that know the class may run. Elsewhere, only what they can be seen to reach."""
    if tree.path in files:
        return True
    pending = [call]
    reached: set[cst.CSTNode] = set()
    for node in pending:  # It grows meanwhile.
        *_, top, _ = tree.ancestors(node)
        if isinstance(top, cst.FunctionDef | cst.ClassDef) and top not in reached:
            reached.add(top)
            if not set(context.mentioning(top.name.value)).isdisjoint(files):
                return True
            pending += [other for other in calls(tree.module) if callee_name(other) == top.name.value]
    return False


def _differ(one: str, other: str) -> bool:
    """Whether two paths, as they are written, end in different extensions."""
    first, second = _EXTENSION.search(one), _EXTENSION.search(other)
    return bool(first and second and first[1] != second[1])
