"""`dslint check`."""

from __future__ import annotations

import atexit
import gc
import os
import sys
from collections.abc import Sequence

import click

from dslint.cli.rendering import FOR_TOOLS, render
from dslint.cli.shared import expand_wildcards, split_lists, wants_colour, warn_unchecked
from dslint.cli.verify import (
    budget_option,
    device_option,
    later_loaders_option,
    python_option,
    ranks_option,
    timeout_option,
    verify_outcome,
)
from dslint.errors import DslintError
from dslint.project.run import RunResult, run, update_baselines
from dslint.report import progress
from dslint.report.display import counted, relative_path, visible
from dslint.settings.config import OUTPUT_FORMATS, Overrides
from dslint.source.decoding import decode_document, read_document
from dslint.source.document import Document

_STDIN = "-"


@click.command(short_help="Check files and folders. This is the default command.")
@click.argument("paths", nargs=-1, metavar="[PATH]...", callback=expand_wildcards)
@click.option(
    "--select", multiple=True, metavar="RULES", help="Run only these rules: names, codes, prefixes or ALL."
)
@click.option("--ignore", multiple=True, metavar="RULES", help="Do not run these rules.")
@click.option("--exclude", multiple=True, metavar="GLOBS", help="Skip these files and folders.")
@click.option("--force-exclude", is_flag=True, help="Skip excluded paths even when they are named.")
@click.option(
    "--start-method",
    "start_methods",
    multiple=True,
    metavar="METHODS",
    help="Assume only these of fork, forkserver and spawn, where the code selects none.",
)
@click.option("--fix/--no-fix", default=None, help="Apply the fixes that cannot change a working program.")
@click.option("--unsafe-fixes", is_flag=True, help="With --fix or --diff, include the other fixes too.")
@click.option("--diff", is_flag=True, help="Print the fixes as a diff, and change nothing.")
@click.option("--output-format", metavar="FORMAT", help=f"One of {', '.join(OUTPUT_FORMATS)}.")
@click.option("--baseline", metavar="FILE", help="Report only the findings that are not in this file.")
@click.option("--update-baseline", is_flag=True, help="Accept today's findings into the baseline.")
@click.option("--statistics", is_flag=True, help="Print a count for each rule instead of the findings.")
@click.option("--exit-zero", is_flag=True, help="Exit with status 0 even if there are findings.")
@click.option("--no-cache", is_flag=True, help="Neither read nor write the cache.")
@click.option("--config", metavar="FILE", help="Read settings from this file instead of the project's.")
@click.option("--stdin-filename", metavar="PATH", help="The file that standard input stands for.")
@click.option("--verify", is_flag=True, help="Run the scripts that lead to findings. This runs your code.")
@python_option
@device_option
@timeout_option
@budget_option
@ranks_option
@later_loaders_option
def check(
    paths: tuple[str, ...],
    config: str | None,
    stdin_filename: str | None,
    fix: bool | None,
    diff: bool,
    update_baseline: bool,
    verify: bool,
    python: str | None,
    device: str | None,
    timeout: float | None,
    budget: float | None,
    ranks: int | None,
    later_loaders: bool,
    **flags: tuple[str, ...] | str | bool | None,
) -> int:
    """Check files and folders (default: the current folder; `-` is standard input).

    The whole project is analysed, and the findings that touch the named paths are shown. Lists are
    separated by commas. --device, --timeout, --budget, --ranks and --later-loaders go with --verify. The
    exit status is 0 if clean, 1 with findings, and 2 if dslint could not finish.
    """
    if not verify:
        gc.disable()  # The process ends soon, and collecting at its exit would only delay that.
        atexit.register(gc.freeze)
    paths = paths or (_STDIN if stdin_filename else os.curdir,)
    if not verify and (device or timeout or budget):
        raise DslintError("--device, --timeout and --budget need --verify")
    if (ranks or later_loaders) and not verify:
        raise DslintError("--ranks and --later-loaders need --verify")
    if verify and (_STDIN in paths or flags["statistics"]):
        raise DslintError("--verify works with neither standard input nor --statistics")
    if (diff and verify) or (update_baseline and (diff or fix)):
        raise DslintError("--diff does not go with --verify, nor --fix or --diff with --update-baseline")
    buffers: dict[str, Document] = {}
    given: dict[str, bytes] = {}
    if _STDIN in paths:
        name = os.path.abspath(stdin_filename or "<stdin>.py")
        given[name] = sys.stdin.buffer.read()
        buffers[name] = decode_document(name, given[name])
        paths = tuple(name if path == _STDIN else path for path in paths)
    elif stdin_filename:
        raise DslintError("--stdin-filename needs `-` among the paths")
    options = {
        key.replace("_", "-"): split_lists(value) if isinstance(value, tuple) else value
        for key, value in {**flags, "python": python}.items()
        if value
    }
    if update_baseline:
        if verify or buffers:
            raise DslintError("--update-baseline works with neither standard input nor --verify")
        return _update_baselines(paths, Overrides(config, options))
    if verify:
        options["no-cache"] = True  # Verifying leaves no files in the project.
    overrides = Overrides(config, options)
    with progress.shown("tracing loaders"):
        outcome = run(paths, overrides, buffers)
    fix = outcome.settings.fix if fix is None else fix
    is_written = True
    if diff or (fix and (outcome.diagnostics or given)):
        from dslint.cli import fixing

        mended = fixing.mend_paths(paths, overrides, outcome.settings.unsafe_fixes, given)
        if diff:
            warn_unchecked(outcome.unchecked)
            return _status(outcome, has_findings=bool(fixing.show_diff(mended)))
        is_written = fixing.write(mended, given)
        if mended.changes:
            buffers = {path: decode_document(path, data) for path, data in given.items()}
            outcome = run(paths, overrides, buffers)

    def read(path: str) -> Document:
        return buffers.get(path) or read_document(path)

    if outcome.diagnostics:
        from dslint.fix.folding import folded
        from dslint.fix.offers import offered

        offers = offered(outcome.diagnostics, outcome.checked)
        offers = fixing.without_refused(offers, mended) if fix else offers
        outcome = outcome._replace(diagnostics=folded(offers, outcome.checked))

    warn_unchecked(outcome.unchecked)
    if not outcome.file_count and not outcome.settings.force_exclude:
        click.echo("warning: no Python files or notebooks were found", err=True)
    colour = wants_colour()
    body = render(outcome, read, colour)
    failed = any(diagnostic.severity != "note" for diagnostic in outcome.diagnostics)
    if verify:
        if outcome.settings.output_format in FOR_TOOLS:
            raise DslintError(f"--verify prints full, concise or json, not {outcome.settings.output_format}")
        status = verify_outcome(
            outcome,
            body,
            device=device,
            timeout=timeout,
            budget=budget,
            ranks=ranks,
            later_loaders=later_loaders,
        )
        if status > 1:
            return status
        failed = failed or bool(status)
    else:
        click.echo(body, nl=False, color=colour, err=bool(fix and given))
    return _status(outcome, has_findings=failed) if is_written else 2


def _status(outcome: RunResult, *, has_findings: bool) -> int:
    if outcome.settings.exit_zero:
        return 0
    return 1 if has_findings else 2 if outcome.unchecked else 0


def _update_baselines(paths: Sequence[str], overrides: Overrides) -> int:
    sizes, unchecked = update_baselines(paths, overrides)
    warn_unchecked(unchecked)
    for file, size in sizes.items():
        click.echo(f"{visible(relative_path(file))} now holds {counted(size, 'finding')}.")
    return 0
