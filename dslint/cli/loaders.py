"""`dslint loaders`."""

from __future__ import annotations

import os

import click

from dslint.cli.shared import expand_wildcards, split_lists, wants_colour, warn_unchecked
from dslint.cli.verify import python_option
from dslint.project.workspace import plan
from dslint.report.wrapping import columns
from dslint.settings.config import Overrides


@click.command(short_help="List each loader, and whether workers are safe in it.")
@click.argument("paths", nargs=-1, metavar="[PATH]...", callback=expand_wildcards)
@click.option(
    "--output-format",
    type=click.Choice(["table", "json"]),
    default="table",
    help="How to print the list (default: table).",
)
@click.option("--exclude", multiple=True, metavar="GLOBS", help="Skip these files and folders.")
@python_option
@click.option("--no-cache", is_flag=True, help="Neither read nor write the cache.")
@click.option("--config", metavar="FILE", help="Read settings from this file instead of the project's.")
def loaders(
    paths: tuple[str, ...],
    output_format: str,
    exclude: tuple[str, ...],
    python: str | None,
    no_cache: bool,
    config: str | None,
) -> int:
    """List each loader, and whether workers are safe in it under each start method.

    A loader without workers is judged as if it had them. The exit status is 0 whatever the verdicts.
    """
    from dslint.engine import analyse
    from dslint.report import loaders as report

    options = {"exclude": split_lists(exclude), "no-cache": no_cache, "python": python}
    overrides = Overrides(config, {key: value for key, value in options.items() if value})
    jobs = plan(paths or (os.curdir,), overrides, {})
    sites, calls = [], []
    for project, settings, unlisted in jobs:
        unchecked = list(unlisted)
        if project.named:
            analysis = analyse(project, settings)
            unchecked += analysis.unchecked
            sites += [site for site in analysis.sites_of(project.named) if site.is_loader]
            calls += [call for call in analysis.unreached if call.path in project.named]
        warn_unchecked(unchecked)
    rows, colour = report.rows(sites, calls), wants_colour()
    body = report.as_json(rows) if output_format == "json" else report.as_table(rows, colour, columns())
    click.echo(body, nl=False, color=colour)
    return 0
