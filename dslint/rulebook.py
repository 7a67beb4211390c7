"""The list of rules and their pages. Every command imports this, so it stays cheap."""

from __future__ import annotations

import os
import re
from typing import NamedTuple


class Rule(NamedTuple):
    code: str
    name: str
    summary: str
    default: bool = True
    """Whether the rule runs when nothing is selected."""


RULES: tuple[Rule, ...] = (
    Rule("DSL001", "unreadable-source", "A file or notebook cell cannot be decoded or parsed."),
    Rule("DSL002", "unused-suppression", "An ignore comment hides nothing or names no known rule."),
    Rule("DSL101", "cuda-in-dataset", "What is sent to workers holds a CUDA tensor or module."),
    Rule("DSL102", "cuda-in-worker", "Code that runs in a worker starts or uses CUDA."),
    Rule("DSL103", "cuda-default-device", "CUDA is the default device while a loader runs."),
    Rule("DSL104", "pin-memory-on-cuda", "A loader pins batches that hold a CUDA tensor."),
    Rule("DSL201", "shared-handle", "A file or connection is opened before workers start."),
    Rule("DSL202", "handle-opened-early", "The main process opens a lazy handle before workers start."),
    Rule("DSL301", "missing-main-guard", "Workers are started by code that runs at import."),
    Rule("DSL302", "notebook-definition", "Workers need a class or function from a notebook."),
    Rule("DSL303", "main-only-global", "A worker needs a global that only the main process sets."),
    Rule("DSL304", "start-method-misuse", "The start method is set when it is already fixed."),
    Rule("DSL305", "process-in-worker", "A worker, or a pool's process, starts processes of its own."),
    Rule("DSL306", "option-needs-workers", "An option that needs workers is set on a loader that has none."),
    Rule("DSL401", "patched-pickler", "The pickler that serves workers is monkeypatched."),
    Rule("DSL402", "unpicklable-callable", "Workers need a function or class that cannot be pickled."),
    Rule("DSL403", "unpicklable-state", "What is sent to workers holds an object that cannot be pickled."),
    Rule("DSL501", "unsharded-iterable", "Workers do not divide an iterable dataset between them."),
    Rule("DSL502", "duplicated-rng", "Random numbers repeat across workers or epochs."),
    Rule("DSL503", "lost-worker-state", "Worker code writes state that is lost with the worker."),
    Rule("DSL504", "stale-worker-state", "The main process changes state that running workers never see."),
    Rule(
        "DSL601",
        "copy-on-read",
        "Reading many Python objects copies them into each forked worker.",
        default=False,
    ),
)

# A phrase shorter than this ("TypeError: cannot pickle") is common to unrelated errors.
_TELLING_WORDS = 4


def find(code_or_name: str) -> Rule | None:
    """The rule with this code or name, in any letter case."""
    wanted = code_or_name.strip().lower()
    return next((rule for rule in RULES if wanted in (rule.code.lower(), rule.name)), None)


def folder() -> str:
    """Where the pages and `libraries/` are: inside the package, or beside it in a checkout."""
    package = os.path.dirname(os.path.abspath(__file__))
    shipped = os.path.join(package, "rules")
    return shipped if os.path.isdir(shipped) else os.path.join(os.path.dirname(package), "rules")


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
