"""`dslint verify`, and the second half of `dslint check --verify`. Linting loads nothing that they need."""

from __future__ import annotations

import math
import os
import shlex
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from dslint.cli.shared import split_lists, wants_colour
from dslint.errors import DslintError
from dslint.report.wrapping import columns, wrapped
from dslint.settings.config import Overrides
from dslint.verify import DEFAULT_BUDGET, DEFAULT_TIMEOUT, DEVICES

if TYPE_CHECKING:
    from dslint.project.run import RunResult
    from dslint.runtime.programs import Program
    from dslint.verify.trials import Options


class Seconds(click.FloatRange):
    """click's range lets `nan` through, with which no time is ever up."""

    def __init__(self) -> None:
        super().__init__(min=0, min_open=True)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        seconds = super().convert(value, param, ctx)
        return self.fail(f"{value} is not a number.", param, ctx) if math.isnan(seconds) else seconds


target_argument = click.argument("words", nargs=-1, metavar="TARGET [-- ARGUMENT...]")
module_option = click.option(
    "-m", "module", metavar="MODULE", help="Run a module, as `python -m` does, instead of a file."
)
format_option = click.option(
    "--output-format", type=click.Choice(["full", "json"]), help="How to print the report."
)
config_option = click.option(
    "--config", metavar="FILE", help="Read settings from this file instead of the project's."
)
python_option = click.option(
    "--python", metavar="PATH", help="The training environment's interpreter (default: the active one)."
)
device_option = click.option(
    "--device",
    type=click.Choice(DEVICES),
    help="What CUDA means in a run (default: auto, the GPU if there is one, else simulated).",
)
timeout_option = click.option(
    "--timeout",
    type=Seconds(),
    metavar="SECONDS",
    help=f"Call it a hang after so long without a batch (default: {DEFAULT_TIMEOUT:g}).",
)
budget_option = click.option(
    "--budget",
    type=Seconds(),
    metavar="SECONDS",
    help=f"Read each loader for about so long under each start method (default: {DEFAULT_BUDGET:g}).",
)
later_loaders_option = click.option(
    "--later-loaders", is_flag=True, help="Go on to loaders built later. This runs training code."
)
ranks_option = click.option(
    "--ranks",
    type=click.IntRange(min=2),
    metavar="N",
    help="Run so many ranks on this machine, as torchrun does, and compare what they read.",
)


class TargetCommand(click.Command):
    """A command whose target may have options of its own."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        given = list(args)
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            at = next((at for at, word in enumerate(given) if word.startswith(error.option_name)), 0)
            if not at:
                raise
            command = shlex.join([*given[:at], "--", *given[at:]])
            hint = f"Put your program's own arguments after `--`: dslint {self.name} {command}"
            raise DslintError(f"{error.format_message().rstrip('.')}. {hint}") from None


@click.command(cls=TargetCommand)
@target_argument
@module_option
@python_option
@click.option(
    "--start-method",
    "start_methods",
    multiple=True,
    metavar="METHODS",
    help="Try only these of fork, forkserver and spawn. The program's own choice stands.",
)
@device_option
@timeout_option
@budget_option
@ranks_option
@click.option("--full", is_flag=True, help="Read both epochs whole, however long that takes.")
@later_loaders_option
@format_option
@config_option
def verify(
    words: tuple[str, ...],
    module: str | None,
    python: str | None,
    start_methods: tuple[str, ...],
    output_format: str | None,
    config: str | None,
    **flags: Any,
) -> int:
    """Run your code, and try its loaders with real workers.

    \b
    dslint verify train.py -- --its --own --arguments
    dslint verify --ranks 2 train.py
    dslint verify -m package.train
    dslint verify analysis.ipynb
    dslint verify data.py:make_dataset '{"root": "images"}'

    The program runs once for each start method, up to its first batch. Each loader is then read for two
    epochs. The exit status is 1 for a fault, 0 if every loader passed, and 2 if one has no verdict.
    """
    program, overrides, methods = read_target(
        "verify", words, module, python, start_methods, flags["ranks"], config
    )
    from dslint.report.json import dump
    from dslint.verify import command, data, rendering

    report = command.verify_program(program, run_options(methods, DEFAULT_BUDGET, **flags), overrides)
    colour = wants_colour()
    if output_format == "json":
        body = dump(data.report_data(report))
    else:
        body = rendering.render(report, colour, width=columns())
    click.echo(body, nl=False, color=colour)
    return report.status


def run_options(
    methods: Sequence[str],
    usual_budget: float,
    *,
    device: str | None,
    timeout: float | None,
    budget: float | None,
    ranks: int | None,
    later_loaders: bool,
    full: bool = False,
) -> Options:
    """The keywords are the flags of the same names, which are None where they were not given."""
    from dslint.verify.trials import Options

    return Options(
        methods,
        device or "auto",
        timeout or DEFAULT_TIMEOUT,
        budget or usual_budget,
        full,
        later_loaders,
        ranks,
    )


def read_target(
    command: str,
    words: tuple[str, ...],
    module: str | None,
    python: str | None,
    start_methods: tuple[str, ...],
    ranks: int | None,
    config: str | None,
) -> tuple[Program, Overrides, tuple[str, ...]]:
    """The program, and the start methods that its project's settings and the flags ask for."""
    from dslint.runtime import programs

    if not (words or module):
        raise DslintError(f"name a script, a notebook, FILE:FACTORY or `-m MODULE` to {command}")
    from dslint.project.workspace import plan

    def program_under(interpreter: str | None) -> programs.Program:
        found = programs.find_python(interpreter)
        return programs.module(module, words, found) if module else programs.parse(words[0], words[1:], found)

    program = program_under(python)
    if ranks and program.factory:
        raise DslintError("--ranks needs a script or a module, which sets up the ranks; a factory does not")
    flags = {"start-methods": split_lists(start_methods), "python": python}
    # A cache would be a file in the project.
    overrides = Overrides(config, {**{key: value for key, value in flags.items() if value}, "no-cache": True})
    settings = plan([program.path or os.curdir], overrides, {})[0].settings
    return program_under(settings.python), overrides, settings.start_methods


def verify_outcome(outcome: RunResult, body: str, **flags: Any) -> int:
    """Print `body`, the usual text of the findings, and then their verdicts. Returns the exit status."""
    from dslint.report.json import dump
    from dslint.runtime import programs
    from dslint.verify import command, data, rendering

    python = programs.find_python(outcome.settings.python)
    colour, as_json = wants_colour(), outcome.settings.output_format == "json"
    if not as_json:
        click.echo(body, nl=False, color=colour)
    options = run_options(outcome.settings.start_methods, DEFAULT_BUDGET, **flags)
    reports, verdicts = command.verify_findings(outcome, python, options)
    for report in reports:
        shown = rendering.render(report, colour and not as_json, with_verdicts=False, width=columns())
        click.echo(f"\n{shown}", nl=False, color=colour, err=as_json)
    if as_json:
        click.echo(dump([data.finding_data(verdict) for verdict in verdicts]), nl=False)
    elif verdicts:
        lines = [rendering.verdict_line(verdict, colour) for verdict in verdicts]
        click.echo("\n" + wrapped("\n".join(lines), columns()), color=colour)
    return max((report.status for report in reports if report.status != 2), default=0)
