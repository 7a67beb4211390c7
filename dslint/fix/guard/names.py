"""Who else needs the names that guarded statements bind: the script's functions, or other files."""

from __future__ import annotations

import ast
import builtins
import os
import re
from collections.abc import Collection

from dslint.fix.context import Context
from dslint.fix.guard.effects import Effects
from dslint.fix.guard.modules import imported_name, parsed
from dslint.fix.guard.program import Definition, Variable
from dslint.fix.guard.reach import body_of, executed
from dslint.fix.refusal import require
from dslint.report.display import relative_path


def fits_in_main(effects: Effects, guarded: Collection[ast.stmt]) -> bool:
    """Whether the statements have names, and do the same with them as a function's locals."""
    program = effects.program
    nodes = {node for statement in guarded for node in executed(statement)}
    own = [
        v
        for v, binders in program.binders.items()
        if v.scope is program.script and nodes.intersection(binders)
    ]
    is_taken = program.resolve(Variable(program.script, "main")) or any(
        isinstance(node, ast.Name) and node.id == "main" for node in nodes
    )
    if not own or is_taken or any(isinstance(node, ast.Global | Definition) for node in nodes):
        return False
    if nodes.intersection(program.stars[program.script]) or program.script.body[-1] not in guarded:
        return False
    for node in program.nodes:
        # Locals are freed when the function returns, and globals only as the interpreter ends.
        if program.is_in(node, "outlives-script") or getattr(node, "name", "") == "__del__":
            return False
        if program.is_in_script(node) and any(act.kind == "dynamic" for act in effects.acts.of(node)):
            return False
    for variable in own:
        mentions = program.mentions[variable]
        if not nodes.issuperset([*program.binders[variable], *mentions]):
            return False
        # Until it is assigned, the name may stand for a builtin or for what a star import gave.
        has_other = hasattr(builtins, variable.name) or variable.name.startswith("__")
        has_other |= len(program.resolve(variable)) > 1
        has_other |= any(isinstance(program.origin(star), str) for star in program.stars[program.script])
        if has_other and not all(map(effects.reach.is_scratch, mentions)):
            return False
    return True


def require_no_importer(effects: Effects, guarded: Collection[ast.stmt], context: Context) -> None:
    """No other file may take from the script what only running it as the main program now gives."""
    program = effects.program
    stem = os.path.basename(os.path.splitext(program.path)[0])
    stem = os.path.basename(os.path.dirname(program.path)) if stem == "__init__" else stem
    word = re.escape(stem)
    by_name = rf"(?:%run\b.*|(?:import_module|__import__|run_module|run_path)\(.*)\b{word}\b"
    for path in context.search(by_name):
        require(path == program.path, f"{relative_path(path)} runs this script and may need its names")
    for path in context.search(r"(?<!\w)__main__(?:\.\w| +import\b)|import +__main__\b"):
        is_loaded = any(place == path for place, _ in program.places.values())
        require(not is_loaded, f"{relative_path(path)} reads this script's names through `__main__`")
    for path in context.mentioning(stem):
        if path == program.path or not re.search(
            rf"(?s)\b(?:import|from)\b.*\b{word}\b", _text(path, context)
        ):
            continue
        for node in (node for _, statement in parsed(path, context) for node in ast.walk(statement)):
            for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
                assert isinstance(node, ast.Import | ast.ImportFrom)
                module = imported_name(node, alias)
                if _is_script(
                    f"{module}.{alias.name}" if isinstance(node, ast.ImportFrom) else module,
                    path,
                    program.path,
                    context,
                ):
                    require(False, f"{relative_path(path)} imports this script, and would no longer run it")
                elif _is_script(module, path, program.path, context):
                    is_whole = alias.name != "*" and _is_untouched(
                        Variable(program.script, alias.name), effects, guarded
                    )
                    require(
                        is_whole,
                        f"{relative_path(path)} imports `{alias.name}`, which needs the guarded code",
                    )


def _text(path: str, context: Context) -> str:
    return "\n".join(cell.code for cell in context.read(path).cells)


def _is_script(module: str, importer: str, script: str, context: Context) -> bool:
    """Whether the name may mean the script. A file of that name beside the importer comes first."""
    tail = os.sep + os.path.join("", *filter(None, module.split(".")))
    beside = os.path.dirname(importer) + tail + ".py"
    stem = script.removesuffix(".py").removesuffix(os.sep + "__init__")
    return stem.endswith(tail) and (beside == script or beside not in context.project.files)


def _is_untouched(variable: Variable, effects: Effects, guarded: Collection[ast.stmt]) -> bool:
    nodes = [node for function in effects.reach.held(variable) for node in body_of(function)]
    return not any(
        one in effects.of(statement).binds or effects.changes(one) & effects.of(statement).nodes
        for one in {variable, *effects.reach.globals_read(nodes)}
        for statement in guarded
    )
