"""What the subcommands share."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable

import click

from dslint.diagnostic import Related
from dslint.report.display import describe_unchecked, obeys_escapes


def split_lists(lists: tuple[str, ...]) -> list[str]:
    return [word.strip() for words in lists for word in words.split(",") if word.strip()]


def expand_wildcards(_: click.Context, __: click.Parameter, paths: tuple[str, ...]) -> tuple[str, ...]:
    """Windows's shells leave `*.py` to the program."""
    if sys.platform != "win32":
        return paths
    from glob import glob

    return tuple(found for path in paths for found in ("*" in path and sorted(glob(path))) or [path])


def wants_colour() -> bool:
    if os.environ.get("NO_COLOR"):
        return False
    return bool(os.environ.get("FORCE_COLOR")) or obeys_escapes(sys.stdout)


def warn_unchecked(places: Iterable[Related]) -> None:
    for place in places:
        click.echo(f"warning: {describe_unchecked(place)}", err=True)
