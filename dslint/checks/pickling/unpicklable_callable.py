"""A function or class that pickle cannot find by name is sent."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from dslint.analysis.records import Capture, Definition, Observations
from dslint.checks.common import (
    PICKLING,
    Methods,
    handed_over,
    in_play,
    severity,
    stores,
    story,
    with_workers,
)
from dslint.checks.prediction import ANY, Prediction
from dslint.diagnostic import Diagnostic
from dslint.evidence import Finding
from dslint.rulebook import Rule

RULE = Rule(
    "DSL402", "unpicklable-callable", "Workers need a function or class that cannot be pickled.", has_fix=True
)
_NOT_SENT = r"(?i)pickl|has no attribute '__\w+'"
PREDICTION = Prediction({"unpicklable": ANY, "crash": _NOT_SENT, "hang": _NOT_SENT})
_FLAWS = {
    "lambda": ("a lambda", '"Can\'t pickle <function <lambda>>", or "Can\'t pickle local object".'),
    "local": ("the local {noun} `{name}`", '"AttributeError: Can\'t pickle local object".'),
    "renamed": ("the class `{name}`", "Pickle looks for `{name}` in its module, where it has another name."),
    "mangled": ("the private method `{name}`", "The worker dies with \"object has no attribute '{name}'\"."),
}
_REMEDIES = {
    "mangled": "give the method a name with one leading underscore",
    "renamed": "give the class the name of the variable that holds it",
}
_HANGS = "A batch that cannot be pickled is dropped, and the loader waits for it forever."


class SentCallable(NamedTuple):
    """For a lambda, the variables around it as they were when one loader's workers started."""

    captures: tuple[Capture, ...]


def is_default_factory(definition: Definition) -> bool:
    """A `defaultdict` is reported as state, since the remedy is another dict."""
    return definition.holder is not None and definition.holder.path.endswith(".default_factory")


def check(seen: Observations, configured: Methods) -> Iterator[Finding]:
    for loader in with_workers(seen):
        for definition in loader.contents.definitions:
            holder = definition.holder
            methods = in_play(loader, configured, PICKLING if holder else None)
            is_lost_batch = holder is None and (definition.noun != "class" or not loader.is_loader)
            if (
                not methods
                or definition.home not in _FLAWS
                or is_default_factory(definition)
                or is_lost_batch
            ):
                continue
            what, detail = (text.format(**definition._asdict()) for text in _FLAWS[definition.home])
            diagnostic = Diagnostic(
                RULE.code,
                RULE.name,
                severity(loader),
                f"`{holder.path}` needs {what}, which cannot be pickled"
                if holder
                else f"batches hold {what}, which cannot be pickled",
                definition.span,
                help=_REMEDIES.get(
                    definition.home,
                    "define it at module level, and bind any arguments with `functools.partial`",
                ),
                label="workers cannot import this",
                detail=detail if holder else _HANGS,
                start_methods=methods,
                related=story(definition.span, [*stores(holder), handed_over(loader)]),
            )
            yield Finding(diagnostic, (SentCallable(definition.captures),))
