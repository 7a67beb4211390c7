"""Give things names that say nothing."""

import ast
import builtins
import re
import string
from functools import cache
from pathlib import Path, PurePosixPath

from .programs import inherit

FUNCTIONS = ast.FunctionDef | ast.AsyncFunctionDef
DEFINITIONS = FUNCTIONS | ast.ClassDef
_TABLES = Path(__file__).parents[2] / "rules" / "libraries"
_ALSO_KNOWN = "configure_optimizers dataset device forward id num_workers pin_memory seed training_step value"


def fresh_name(rng):
    return "".join(rng.choices(string.ascii_lowercase, k=3)) + str(rng.randrange(10_000))


def all_nodes(program, kind=ast.AST):
    return [node for piece in program.pieces for node in ast.walk(piece.tree) if isinstance(node, kind)]


def alias_name(alias):
    return alias.asname or alias.name.partition(".")[0]


def bound_names(node):
    """Every name that is bound anywhere inside a node, once for each binding."""
    for inner in ast.walk(node):
        if isinstance(inner, ast.Name) and not isinstance(inner.ctx, ast.Load):
            yield inner.id
        elif isinstance(inner, ast.arg):
            yield inner.arg
        elif isinstance(inner, ast.alias):
            yield alias_name(inner)
        elif isinstance(inner, DEFINITIONS | ast.ExceptHandler | ast.MatchAs | ast.MatchStar) and inner.name:
            yield inner.name


def replace(tree, new_for):
    """Put `new_for(node)` in the place of each node for which it is not None."""

    class Replacer(ast.NodeTransformer):
        def visit(self, node):
            return new_for(node) or self.generic_visit(node)

    Replacer().visit(tree)


@cache
def _library_words():
    """Members that a library may call or supply, so that their spelling has a meaning."""
    tables = " ".join(path.read_text(encoding="utf-8") for path in _TABLES.glob("*.toml"))
    kinds = (str, list, dict, set, Path, property)
    words = {word for kind in kinds for word in dir(kind)} | set(re.findall(r"\w+", tables))
    return words | set(_ALSO_KNOWN.split())


def _module_names(program):
    """Including those that a `%%writefile` cell makes."""
    written = {word for piece in program.pieces for word in re.findall(r"(\w+)\.py", piece.head)}
    return written | {part for piece in program.pieces for part in piece.path.removesuffix(".py").split("/")}


def _is_own(statement, modules):
    return bool(statement.level) or statement.module.partition(".")[0] in modules


def _quoted(program):
    """The words in configuration files and in strings without spaces, by which a name may be looked up."""
    texts = [node.value for node in all_nodes(program, ast.Constant) if isinstance(node.value, str)]
    texts = [text.lstrip("-").replace("-", "_") for text in texts if " " not in text]
    texts += [
        data.decode("latin-1") for path, data in program.other_files.items() if not path.endswith(".ipynb")
    ]
    return set(re.findall(r"\w+", " ".join(texts)))


def _keywords(program):
    """The keywords that go to the project's own parameters, and those that may go elsewhere."""
    takes = {node.name: set(bound_names(node)) for node in all_nodes(program, DEFINITIONS)}
    takes.pop("__init__", None)
    own, foreign = set(), set()
    for call in all_nodes(program, ast.Call):
        callee, wrapped = (
            getattr(n, "id", None) or getattr(n, "attr", None) for n in [call.func, *call.args, None][:2]
        )
        for keyword in call.keywords:
            (own if keyword.arg in takes.get(callee, ()) else foreign).add(keyword.arg)
            own |= {keyword.arg} & takes.get(wrapped, set())  # as `partial` passes it on
    return own, foreign


def _renameable(program):
    """The names to change wherever they occur, and those to change only where they are variables."""
    modules = _module_names(program)
    variables = {name for piece in program.pieces for name in bound_names(piece.tree)}
    attributes = all_nodes(program, ast.Attribute)
    in_classes = {
        name
        for cls in all_nodes(program, ast.ClassDef)
        for statement in cls.body
        for name in ([statement.name] if isinstance(statement, DEFINITIONS) else bound_names(statement))
    }
    shared = {node.attr for node in attributes if getattr(node.value, "id", None) in modules}
    for statement in all_nodes(program, ast.ImportFrom):
        if _is_own(statement, modules):
            shared |= {alias.name for alias in statement.names}
    for statement in all_nodes(program, ast.Import):
        for alias in statement.names:
            if alias.name.partition(".")[0] in modules:
                shared |= {node.attr for node in attributes if node.attr in variables}
    stored = {node.attr for node in attributes if getattr(node.value, "id", None) == "self"}
    stored &= {node.attr for node in attributes if isinstance(node.ctx, ast.Store)}
    members = stored | in_classes | shared
    own, foreign = _keywords(program)
    quoted = _quoted(program)
    foreign |= quoted | modules | ({node.attr for node in attributes} - members)
    foreign |= (stored | in_classes) & _library_words()
    foreign |= {node.attr for node in attributes} & _library_words()
    dotted = {alias_name(a) for a in all_nodes(program, ast.alias) if "." in a.name and not a.asname}
    fixed = {*dir(builtins), *dotted, "*"} | {name for name in variables | members if name.endswith("__")}
    fixed |= quoted & {node.name for node in all_nodes(program, DEFINITIONS)}
    # Lightning keeps arguments under their parameters' names.
    fixed |= {node.attr for node in attributes if getattr(node.value, "attr", None) == "hparams"}
    everywhere = (variables | members) - foreign - fixed
    return everywhere, variables - everywhere - fixed - in_classes - shared - own


def rename(program, rng):
    """Variables, parameters, functions, classes, attributes and what imports bind."""
    everywhere, only_variables = _renameable(program)
    modules, share = _module_names(program), rng.choice((0.5, 1))
    new = {
        name: re.match("_*", name)[0] + fresh_name(rng)
        for name in sorted(everywhere | only_variables)
        if rng.random() < share
    }
    members = {name: new[name] for name in new if name in everywhere}
    for node in all_nodes(program):
        if isinstance(node, ast.Import | ast.ImportFrom):
            is_own = isinstance(node, ast.ImportFrom) and _is_own(node, modules)
            for alias in node.names:
                bound = new.get(alias_name(alias), alias.asname or alias.name)
                alias.name = members.get(alias.name, alias.name) if is_own else alias.name
                alias.asname = alias.asname and bound if bound == alias.name else bound
        elif isinstance(node, ast.Global | ast.Nonlocal):
            node.names = [new.get(name, name) for name in node.names]
        elif not isinstance(node, ast.alias):
            names = members if isinstance(node, ast.Attribute | ast.keyword) else new
            for field in ("id", "arg", "name", "attr"):
                if getattr(node, field, None) in names:
                    setattr(node, field, names[getattr(node, field)])


def rename_modules(program, rng):
    """Files and packages, which also changes the order that they sort in."""
    files = [piece for piece in program.pieces if piece.cell is None]
    fixed = {"__init__", "__main__", *(node.attr for node in all_nodes(program, ast.Attribute))}
    fixed |= _quoted(program)
    fixed |= {part for path in program.other_files for part in PurePosixPath(path).parent.parts}
    for alias in all_nodes(program, ast.alias):
        fixed |= set(alias.name.split(".") if "." in alias.name and not alias.asname else ())
    parts = {part for piece in files for part in piece.path.removesuffix(".py").split("/")}
    fixed |= {node.name for node in all_nodes(program, DEFINITIONS)}
    new = {part: fresh_name(rng) for part in sorted(parts - fixed)}

    def renamed(name, separator="."):
        return separator.join(new.get(part, part) for part in name.split(separator))

    for node in all_nodes(program, ast.Import | ast.ImportFrom):
        is_plain = isinstance(node, ast.Import)
        if is_plain or _is_own(node, parts):
            for alias in node.names:
                if alias.name.partition(".")[0] in parts and renamed(alias.name) != alias.name:
                    alias.name, alias.asname = renamed(alias.name), alias_name(alias)
            if not is_plain and node.module:
                node.module = renamed(node.module)
    for piece in files:
        piece.path = renamed(piece.path.removesuffix(".py"), "/") + ".py"


def _is_imported(piece, program):
    named = [node.name for node in all_nodes(program, ast.alias)]
    named += [node.module or "" for node in all_nodes(program, ast.ImportFrom)]
    return any(PurePosixPath(piece.path).stem in name.split(".") for name in named)


def qualify_imports(program, rng):
    """`from a import b` becomes `import a as c`, with `c.b` for `b`. Not for a variable, which is copied."""
    modules = _module_names(program)
    defined = {node.name for node in all_nodes(program, DEFINITIONS)}
    exported = {a.name for n in all_nodes(program, ast.ImportFrom) if _is_own(n, modules) for a in n.names}
    exported |= {node.attr for node in all_nodes(program, ast.Attribute)} & defined
    if any(node.id in ("eval", "globals") for node in all_nodes(program, ast.Name)):
        return  # any name may be looked up by its spelling
    for piece in program.pieces:
        bound = list(bound_names(piece.tree))
        for at, node in enumerate(piece.tree.body if piece.cell is None else ()):
            if not isinstance(node, ast.ImportFrom) or node.level or node.module == "__future__":
                continue
            names = {alias_name(alias): alias.name for alias in node.names}
            if "*" in names or any(bound.count(name) > 1 for name in names):
                continue
            is_own = _is_own(node, modules)
            is_offered = piece.path.endswith("__init__.py") or (
                exported & set(names) and _is_imported(piece, program)
            )
            if is_offered or (is_own and set(names.values()) - defined):
                continue
            module = fresh_name(rng)
            piece.tree.body[at] = inherit(ast.Import([ast.alias(node.module, module)]), node)

            def qualified(use, names=names, module=module):
                if isinstance(use, ast.Name) and use.id in names:
                    return ast.Attribute(
                        inherit(ast.Name(module, ast.Load()), use), names[use.id], ast.Load()
                    )
                return None

            replace(piece.tree, qualified)
