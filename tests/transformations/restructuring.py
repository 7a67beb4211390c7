"""Move code about without changing what it does."""

import ast
import copy
from pathlib import PurePosixPath

from .programs import Piece, inherit, nodes
from .renaming import DEFINITIONS, FUNCTIONS, alias_name, bound_names, fresh_name, replace

_OWN_SCOPE = ast.Lambda | ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
_WORTH_A_HELPER = ast.Call | ast.Subscript | ast.BinOp | ast.IfExp | ast.Compare | ast.Dict | ast.List
_TIED_TO_ITS_FUNCTION = (
    *(ast.Return, ast.Yield, ast.YieldFrom, ast.Await, ast.NamedExpr, ast.Break, ast.Continue, ast.Delete),
    *(ast.Global, ast.Nonlocal, ast.Import, ast.ImportFrom, ast.FunctionDef, ast.ClassDef),
)
_SEE_THEIR_CALLER = {"super", "locals", "vars", "save_hyperparameters", "__name__"}
_HELPERS = 3


def _names(*trees):
    return {node.id for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Name)}


def _run_when_defined(node):
    """The parts of a definition that are evaluated where it stands."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, DEFINITIONS) and isinstance(node, ast.ClassDef):
            yield from _run_when_defined(child)
        elif isinstance(node, ast.ClassDef) or not isinstance(child, ast.stmt):
            yield child


def reorder(program, rng):
    """Swap neighbouring definitions, unless one of them uses any of those neighbours as it is defined."""
    for piece in program.pieces:
        for owner in [node for node in ast.walk(piece.tree) if isinstance(node, ast.Module | ast.ClassDef)]:
            body = owner.body
            defined = {node.name for node in body if isinstance(node, DEFINITIONS)}
            for _ in range(4 * len(body) if len(body) > 1 else 0):
                at = rng.randrange(len(body) - 1)
                pair = body[at : at + 2]
                if all(isinstance(node, DEFINITIONS) for node in pair) and pair[0].name != pair[1].name:
                    used = _names(*_run_when_defined(pair[0]), *_run_when_defined(pair[1]))
                    if not used & defined:
                        body[at : at + 2] = reversed(pair)


def move_class(program, rng):
    """Move a class, and the definitions that it uses, to a new module.

    A class stays if it is in a notebook or uses a module's variable: where those live can be the fault.
    """
    movable = [
        (piece, group)
        for piece in program.pieces
        for node in piece.tree.body
        if piece.cell is None and isinstance(node, ast.ClassDef) and (group := _with_needs(node, piece.tree))
    ]
    if not movable:
        return
    piece, group = rng.choice(movable)
    name, folder, body = fresh_name(rng), PurePosixPath(piece.path).parent, piece.tree.body
    moved = [node for node in body if node in group and isinstance(node, DEFINITIONS)]
    tree = ast.Module([copy.deepcopy(node) for node in body if node in group], [])
    is_in_package = any(other.path == str(folder / "__init__.py") for other in program.pieces)
    for node in moved:
        body[body.index(node)] = ast.ImportFrom(name, [ast.alias(node.name)], int(is_in_package))
    program.pieces.append(Piece(str(folder / f"{name}.py"), None, "", "", tree))


def _with_needs(cls, tree):
    """A class with the imports and definitions that it needs; None if it needs anything else."""
    providers, variables = {}, set()
    for node in tree.body:
        if isinstance(node, ast.Import | ast.ImportFrom | DEFINITIONS):
            for name in [node.name] if isinstance(node, DEFINITIONS) else map(alias_name, node.names):
                providers.setdefault(name, []).append(node)
        else:
            variables |= set(bound_names(node))
    variables |= {name for node in ast.walk(tree) if isinstance(node, ast.Global) for name in node.names}
    group = [cls, *providers.get("*", ())]
    for node in group:
        if isinstance(node, DEFINITIONS):
            if node.name in variables or len(providers[node.name]) > 1 or _free(node) & variables:
                return None
            group += [p for name in sorted(_names(node)) for p in providers.get(name, ()) if p not in group]
    return group


def _free(node):
    """The names that a definition may take from its module."""
    if isinstance(node, ast.ClassDef):
        return set().union(*(_free(child) for child in ast.iter_child_nodes(node)))
    declared = {name for inner in ast.walk(node) if isinstance(inner, ast.Global) for name in inner.names}
    local = set(bound_names(node)) if isinstance(node, FUNCTIONS) else set()
    return (_names(node) - local) | declared | _names(*getattr(node, "decorator_list", ()))


def _suites(piece):
    """Each list of statements that runs in a function or the module, with the definitions around it.

    Functions in a notebook are left out: a helper there would be one more thing that workers cannot import.
    """

    def visit(node, around):
        for field in ("body", "orelse", "finalbody", "handlers"):
            suite = getattr(node, field, [])
            if suite and field != "handlers" and not (around and isinstance(around[-1], ast.ClassDef)):
                yield suite, around
            for child in suite:
                if not isinstance(child, DEFINITIONS):
                    yield from visit(child, around)
                elif piece.cell is None:
                    yield from visit(child, (*around, child))

    return visit(piece.tree, ())


def _can_leave(*trees):
    """Whether code means the same in another function."""
    inner = [node for tree in trees for node in ast.walk(tree)]
    words = _names(*trees) | {node.attr for node in inner if isinstance(node, ast.Attribute)}
    is_private = any(word.startswith("__") and not word.endswith("__") for word in words)
    return not (
        is_private
        or words & _SEE_THEIR_CALLER
        or any(isinstance(node, _TIED_TO_ITS_FUNCTION) for node in inner)
    )


def _locals(around):
    functions = [node for node in around if isinstance(node, FUNCTIONS)]
    inner = [node for function in functions for node in ast.walk(function)]
    declared = {name for node in inner if isinstance(node, ast.Global) for name in node.names}
    return (
        {name for function in functions for name in bound_names(function)}
        - declared
        - {function.name for function in around[:1]}
    )


def _add_helper(piece, user, parameters, body, around, rng):
    """Define a function, or a method, before the statement that holds `user`. Returns a call of it."""
    name = fresh_name(rng)
    owner = around[0] if len(around) == 2 and isinstance(around[0], ast.ClassDef) else None
    is_method = owner and "self" in parameters and rng.random() < 0.5
    others = sorted(parameters - {"self"} if is_method else parameters)
    (helper,) = ast.parse(f"def {name}({', '.join(['self'] * bool(is_method) + others)}): pass").body
    helper.body = body
    holder = owner if is_method else piece.tree
    at = next(at for at, node in enumerate(holder.body) if user in ast.walk(node))
    holder.body.insert(at, helper)
    return ast.parse(f"{'self.' if is_method else ''}{name}({', '.join(others)})", mode="eval").body


def _expressions(node):
    """The expressions of one statement that are evaluated in its own scope."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, _WORTH_A_HELPER | _OWN_SCOPE) and not isinstance(child, ast.Lambda):
            yield child
        if not isinstance(child, ast.stmt | ast.ExceptHandler | ast.match_case | ast.JoinedStr | _OWN_SCOPE):
            yield from _expressions(child)


def extract_expression(program, rng):
    program.keeps_expressions = False
    for _ in range(_HELPERS):
        choices = [
            (piece, statement, node, around)
            for piece in program.pieces
            for suite, around in _suites(piece)
            for statement in suite
            if not isinstance(statement, DEFINITIONS | ast.AnnAssign)
            for node in _expressions(statement)
            if isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
        ]
        rng.shuffle(choices)
        for piece, statement, node, around in choices:
            if _can_leave(node):
                parameters = (_names(node) - set(bound_names(node))) & _locals(around)
                call = _add_helper(
                    piece, statement, parameters, [inherit(ast.Return(node), statement)], around, rng
                )
                replace(statement, {node: call}.get)
                break


def extract_statements(program, rng):
    program.keeps_expressions = False
    for _ in range(_HELPERS):
        choices = [
            (piece, suite, at, around)
            for piece in program.pieces
            for suite, around in _suites(piece)
            for at in range(len(suite))
        ]
        rng.shuffle(choices)
        any(_extract_run(*choice, rng) for choice in choices)


def _extract_run(piece, suite, at, around, rng):
    """Names that the statements bind come back as results, so they must be bound by plain assignments."""
    run = suite[at : at + rng.randint(1, 3)]
    scope = around[-1] if around else piece.tree
    if not _can_leave(*run) or any(isinstance(node, ast.Global | ast.Nonlocal) for node in ast.walk(scope)):
        return False
    inside = {node for statement in run for node in ast.walk(statement)}
    elsewhere = {node.id for node in ast.walk(scope) if isinstance(node, ast.Name) and node not in inside}
    bound, parameters, results = set(), set(), set()
    for statement in run:
        stored = set(bound_names(statement))
        if isinstance(statement, ast.Assign):
            targets = {name for target in statement.targets for name in bound_names(target)}
            read = {
                n.id
                for n in nodes(statement)
                if isinstance(getattr(n, "ctx", 0), ast.Load) and hasattr(n, "id")
            }
            parameters |= ((_names(statement) - stored) | (read & targets)) - bound
            results |= targets
        elif stored & (elsewhere | parameters | set(bound_names(getattr(scope, "args", ast.Pass())))):
            return False
        else:
            parameters |= _names(statement) - stored - bound
        bound |= stored
    closures = [n for n in ast.walk(scope) if isinstance(n, FUNCTIONS | ast.Lambda) and n is not scope]
    if any(results & _free(closure) for closure in closures):
        return False  # one of them may run before the helper returns, or keep the helper's own variable
    parameters &= _locals(around) | results
    names = ", ".join(sorted(results))
    call = _add_helper(
        piece, run[0], parameters, run + ast.parse(names and f"return {names}").body, around, rng
    )
    (caller,) = ast.parse(f"{names} = _" if names else "_").body
    caller.value = call
    at = suite.index(run[0])
    suite[at : at + len(run)] = [inherit(caller, *(node for node in inside if isinstance(node, ast.stmt)))]
    return True
