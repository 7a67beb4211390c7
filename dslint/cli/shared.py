"""What the subcommands share."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable

import click

from dslint.diagnostic import Related
from dslint.report.text import describe_unchecked


def split_lists(lists: tuple[str, ...]) -> list[str]:
    return [word.strip() for words in lists for word in words.split(",") if word.strip()]


def wants_colour() -> bool:
    if os.environ.get("NO_COLOR"):
        return False
    return bool(os.environ.get("FORCE_COLOR")) or (sys.stdout.isatty() and os.environ.get("TERM") != "dumb")


def warn_unchecked(places: Iterable[Related]) -> None:
    for place in places:
        click.echo(f"warning: {describe_unchecked(place)}", err=True)
