"""`dslint profile`. Linting loads nothing that it needs."""

from __future__ import annotations

from typing import Any

import click

from dslint.cli import verify
from dslint.cli.shared import split_lists, wants_colour
from dslint.profile import DEFAULT_BUDGET
from dslint.report.wrapping import columns


def _counts(_: click.Context, __: click.Parameter, lists: tuple[str, ...]) -> list[int]:
    words = split_lists(lists)
    if not all(word.isdecimal() for word in words):
        raise click.BadParameter(f"expected numbers of workers, such as 4,8, not {','.join(words)}")
    return list(map(int, words))


@click.command(cls=verify.TargetCommand)
@verify.target_argument
@verify.module_option
@click.option(
    "--workers",
    "counts",
    multiple=True,
    callback=_counts,
    metavar="COUNTS",
    help="Time these numbers of workers (default: a few, up to the cores available).",
)
@click.option(
    "--budget",
    type=verify.Seconds(),
    metavar="SECONDS",
    help=f"Take about so long in all (default: {DEFAULT_BUDGET:g}).",
)
@verify.python_option
@click.option(
    "--start-method",
    "start_methods",
    multiple=True,
    metavar="METHODS",
    help="Consider only these of fork, forkserver and spawn. The program's own choice stands.",
)
@verify.device_option
@verify.timeout_option
@click.option(
    "--ranks",
    type=click.IntRange(min=2),
    metavar="N",
    help="Run so many ranks, and time the first one's share.",
)
@click.option("--full", is_flag=True, help="Time whole epochs, however long that takes.")
@verify.later_loaders_option
@verify.format_option
@verify.config_option
def profile(
    words: tuple[str, ...],
    module: str | None,
    counts: list[int],
    python: str | None,
    start_methods: tuple[str, ...],
    output_format: str | None,
    config: str | None,
    **flags: Any,
) -> int:
    """Run your code, and find why its loaders are slow.

    \b
    dslint profile train.py -- --its --own --arguments
    dslint profile -m package.train
    dslint profile analysis.ipynb
    dslint profile data.py:make_dataset '{"root": "images"}'

    The program runs up to its first batch. Each loader is then timed with several numbers of workers, and
    its slow lines are named. Faster arguments are proposed only if the rules and `verify` pass them.
    """
    program, overrides, methods = verify.read_target(
        "profile", words, module, python, start_methods, flags["ranks"], config
    )
    from dslint.profile import command, data, rendering
    from dslint.report.json import dump

    options = verify.run_options(methods, DEFAULT_BUDGET, **flags)
    report = command.profile_program(program, options, counts, overrides)
    colour = wants_colour()
    if output_format == "json":
        body = dump(data.report_data(report))
    else:
        body = rendering.render(report, colour, columns())
    click.echo(body, nl=False, color=colour)
    return report.status
