"""The list of rules and their pages.

Each rule is declared in its own file under `checks/`. Every command needs the list, and importing the checks
would slow them all, so the declarations are read as text. A test holds that reading equal to the import.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

_PACKAGE = os.path.dirname(os.path.abspath(__file__))


class Rule(NamedTuple):
    """Declared as `RULE = Rule(...)`, with three plain string literals and then keywords."""

    code: str
    name: str
    summary: str
    default: bool = True
    """Whether the rule runs when nothing is selected."""
    has_fix: bool = False
    """Whether `fix/rules/` has a module named after the rule."""


def _declared() -> Iterator[tuple[Rule, str]]:
    checks = os.path.join(_PACKAGE, "checks")
    families = [entry.name for entry in os.scandir(checks) if entry.is_dir()]
    for family in filter(_is_module_name, families):
        for file_name in os.listdir(os.path.join(checks, family)):
            module = file_name.removesuffix(".py")
            if module != file_name and _is_module_name(module):
                with open(os.path.join(checks, family, file_name), "rb", buffering=0) as file:
                    declaration = file.read().decode().partition("\nRULE = Rule(")[2]
                if declaration:
                    yield _parse(declaration), f"dslint.checks.{family}.{module}"


def _is_module_name(name: str) -> bool:
    return name.isidentifier() and not name.startswith("_")


def _parse(declaration: str) -> Rule:
    _, code, _, name, _, summary, rest = declaration.split('"', 6)
    keywords = rest.partition(")")[0]
    return Rule(code, name, summary, "default=False" not in keywords, "has_fix=True" in keywords)


MODULES: dict[Rule, str] = dict(sorted(_declared()))
"""The name of the module that declares each rule, in the order of the codes."""
RULES: tuple[Rule, ...] = tuple(MODULES)

# A phrase shorter than this ("TypeError: cannot pickle") is common to unrelated errors.
_TELLING_WORDS = 4


def find(code_or_name: str) -> Rule | None:
    """The rule with this code or name, in any letter case."""
    wanted = code_or_name.strip().lower()
    return next((rule for rule in RULES if wanted in (rule.code.lower(), rule.name)), None)


def folder() -> str:
    """Where the pages and `libraries/` are: inside the package, or beside it in a checkout."""
    shipped = os.path.join(_PACKAGE, "rules")
    return shipped if os.path.isdir(shipped) else os.path.join(os.path.dirname(_PACKAGE), "rules")


def page(rule: Rule) -> str:
    """The rule's page, as Markdown."""
    with open(os.path.join(folder(), f"{rule.name}.md"), encoding="utf-8") as file:
        return file.read()


def error_messages(rule: Rule) -> list[str]:
    """The fenced lines of the page's "Error messages" section, where `...` stands for any text."""
    section = page(rule).partition("\n## Error messages\n")[2].partition("\n## ")[0]
    blocks = re.findall(r"^```text\n(.*?)^```", section, re.MULTILINE | re.DOTALL)
    return [line for block in blocks for line in block.splitlines() if line]


def rules_for_error(text: str) -> list[Rule]:
    """The rules that cause a pasted error (a fragment or a whole traceback), best match first."""
    pasted = _words(text)
    scores = {
        rule: max((_overlap(pasted, message) for message in error_messages(rule)), default=0)
        for rule in RULES
    }
    return sorted((rule for rule in RULES if scores[rule]), key=lambda rule: -scores[rule])


def _words(text: str) -> str:
    """`text` without case or punctuation, which shells and terminals mangle, space-padded."""
    return " ".join(["", *re.findall(r"\w+", text.lower()), ""])


def _overlap(pasted: str, message: str) -> int:
    """How many characters of `message` the paste has; 0 when it is some other error."""
    if pasted in _words(message):
        # A lone word counts only if it is long enough to be a name, such as BadZipFile.
        return len(pasted) if len(pasted.split()) > 1 or len(pasted.strip()) >= 10 else 0
    body = re.sub(r"^[\w.]+: ", "", message)
    phrases = [_words(phrase) for phrase in re.split(r"\.\.\.|\. ", body)]
    phrases = [phrase for phrase in phrases if phrase.strip()]
    found = [phrase for phrase in phrases if phrase in pasted]
    if found == phrases or any(len(phrase.split()) >= _TELLING_WORDS for phrase in found):
        return sum(map(len, found))
    return 0
