"""`dslint explain`."""

from __future__ import annotations

import sys
from collections.abc import Sequence

import click

from dslint import rulebook
from dslint.errors import DslintError
from dslint.settings.selection import unknown_rule


# A pasted error may hold words that look like options.
@click.command(
    short_help="Explain a rule, or find the rules behind an error.",
    context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]},
)
@click.argument("words", nargs=-1, metavar="[RULE | ERROR TEXT | -]")
def explain(words: tuple[str, ...]) -> None:
    """Print a rule's page, list the rules, or name those behind an error.

    Give a rule's name or code, or paste the text of an error. `-` reads it from standard input.
    """
    if not words:
        click.echo(_table(rulebook.RULES))
        return
    text = (sys.stdin.buffer.read().decode(errors="replace") if words == ("-",) else " ".join(words)).strip()
    if rule := rulebook.find(text.replace("_", "-")):
        click.echo(rulebook.page(rule).rstrip("\n"))
    elif causes := rulebook.rules_for_error(text):
        click.echo(f"These faults can cause that error:\n\n{_table(causes)}\n")
        click.echo(f"`dslint .` looks for them, and `dslint explain {causes[0].name}` says more.")
    elif len(text.split()) == 1:
        raise DslintError(unknown_rule(text))
    else:
        raise DslintError("no rule is known to cause that error; `dslint explain` lists the rules")


def _table(rules: Sequence[rulebook.Rule]) -> str:
    width = max(len(rule.name) for rule in rules)
    return "\n".join(
        f"{rule.code}  {rule.name:<{width}}  {rule.summary}{'' if rule.default else ' (off by default)'}"
        for rule in rules
    )
