"""What `--fix` and `--diff` do."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence

import click

from dslint.diagnostic import Diagnostic
from dslint.fix.apply.converge import Mended, mend
from dslint.fix.apply.files import replace_file
from dslint.project.workspace import plan
from dslint.report import diff
from dslint.report.display import counted, place, relative_path, visible
from dslint.settings.config import Overrides
from dslint.source.decoding import decode_document


def mend_paths(
    paths: Sequence[str], overrides: Overrides, unsafe: bool, given: Mapping[str, bytes]
) -> Mended:
    buffers = {path: decode_document(path, data) for path, data in given.items()}
    total = Mended([], [], [])
    for project, settings, _ in plan(paths, overrides, buffers):
        if project.named:
            changes, applied, left_out = mend(project, settings, unsafe, given)
            total = Mended(total.changes + changes, total.applied + applied, total.left_out + left_out)
    for finding, reason in total.left_out:
        where = place(finding.location)
        click.echo(f"warning: {where}: fix for {finding.code} left out: {visible(reason)}", err=True)
    return total


def show_diff(mended: Mended) -> int:
    for change in mended.changes:
        click.echo(diff.render(*change, sys.stdout.isatty()).encode(errors="replace"), nl=False)
    click.echo(f"Would fix {counted(len(mended.applied), 'finding')}.", err=True)
    return int(bool(mended.changes))


def without_refused(findings: list[Diagnostic], mended: Mended) -> list[Diagnostic]:
    """Stop offering the fixes that were tried and did not hold."""
    refused = {(finding.code, finding.location) for finding, _ in mended.left_out}
    return [f._replace(fix=None) if (f.code, f.location) in refused else f for f in findings]


def write(mended: Mended, given: dict[str, bytes]) -> bool:
    """Whether every file was written. Standard input is updated in `given`, and printed."""
    failed = set()
    for change in mended.changes:
        if change.path in given:
            given[change.path] = change.after
        elif cause := replace_file(*change):
            click.echo(f"error: {visible(relative_path(change.path))}: not fixed: {cause}", err=True)
            failed.add(change.path)
    for data in given.values():
        click.echo(data, nl=False)
    fixes = [finding.fix for finding in mended.applied if finding.fix]
    done = [fix for fix in fixes if not any(edit.location.path in failed for edit in fix.edits)]
    if done:
        click.echo(f"Fixed {counted(len(done), 'finding')}.", err=True)
    # An unsafe fix wants review, and its message may say what is left to do.
    for fix in done:
        if not fix.is_safe:
            click.echo(
                f"  {visible(relative_path(fix.edits[0].location.path))}: {visible(fix.message)}", err=True
            )
    return not failed
