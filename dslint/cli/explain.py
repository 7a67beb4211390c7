"""`dslint explain`."""

from __future__ import annotations

import sys

import click

from dslint import rulebook
from dslint.errors import DslintError, did_you_mean
from dslint.settings.selection import unknown_rule


# A pasted error may hold words that look like options.
@click.command(
    short_help="Find the causes of an error or a symptom, or explain a rule.",
    context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]},
)
@click.argument("words", nargs=-1, metavar="[RULE | ERROR TEXT | SYMPTOM | -]")
def explain(words: tuple[str, ...]) -> None:
    """Give the likely causes of an error or a symptom, print a rule's page, or list the rules.

    \b
    dslint explain "received 0 items of ancdata"
    dslint explain my loader hangs
    python train.py 2>&1 | dslint explain -
    dslint explain shared-handle

    The exit status is 2 if the error is not known.
    """
    from dslint.cli.paging import show_markdown

    if not words:
        if sys.stdout.isatty():
            show_markdown(
                "\n".join(f"- {rule.code} `{rule.name}`: {_summary(rule)}" for rule in rulebook.RULES)
            )
        else:
            click.echo(_table())
        return
    text = (_piped_text() if words == ("-",) else " ".join(words)).strip()
    rule = rulebook.find(text.replace("_", "-"))
    show_markdown(rulebook.page(rule).rstrip("\n") if rule else _advice(text))


def _piped_text() -> str:
    return sys.stdin.buffer.read().decode(errors="replace") if sys.stdin else ""


def _advice(text: str) -> str:
    from dslint.report import advice
    from dslint.symptoms.diagnosis import Diagnosis, diagnose
    from dslint.symptoms.pages import pages

    if not text:
        raise DslintError(
            "there is no text to explain; a traceback is on standard error, so pipe it with `2>&1 |`"
        )
    if page := pages().get(text.lower().replace("_", "-")):
        return advice.render(Diagnosis(page))
    is_one_word = len(text.split()) == 1
    # A misspelt name holds words of symptoms, as `pin-memory-on-cdua` does.
    if (
        is_one_word
        and "-" in text
        and (hint := did_you_mean(text, [*pages(), *(r.name for r in rulebook.RULES)]))
    ):
        raise DslintError(f"unknown rule `{text}`{hint}")
    if diagnosis := diagnose(text):
        return advice.render(diagnosis)
    if is_one_word:
        raise DslintError(unknown_rule(text))
    raise DslintError(
        "not known: no rule is known to cause that, and no advice matches it. If it comes from a loader, "
        "give the whole traceback or a symptom such as `hangs` or `slow`, or run `dslint verify`"
    )


def _summary(rule: rulebook.Rule) -> str:
    return rule.summary + ("" if rule.default else " (off by default)")


def _table() -> str:
    width = max(len(rule.name) for rule in rulebook.RULES)
    return "\n".join(f"{rule.code}  {rule.name:<{width}}  {_summary(rule)}" for rule in rulebook.RULES)
