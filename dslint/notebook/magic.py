"""The `%dslint` magic."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from IPython.core.error import UsageError
from IPython.core.magic import no_var_expand

import dslint
from dslint.errors import DslintError, did_you_mean
from dslint.notebook.messages import Question
from dslint.report.display import visible
from dslint.runtime.start_method import current_start_method

_COMMANDS = ("verify", "profile")
_PROGRESS_WIDTH = 79
_USAGE = "use `%dslint`, `%dslint verify NAME` or `%dslint profile NAME`"


def line_magic(
    shell: Any, check: Callable[[], None], question: Callable[[], Question]
) -> Callable[[str], None]:
    @no_var_expand
    def dslint_magic(line: str) -> None:
        """Find the faults that break DataLoader workers.

        %dslint               check the cells run so far, without running anything
        %dslint verify NAME   read a live dataset or loader with real workers, and compare
        %dslint profile NAME  measure its speed, its slow lines and the best number of workers
        """
        # A `#` within the expression may be part of a string, and Python skips a comment after it.
        command, name = [*line.split(maxsplit=1), "", ""][:2]
        try:
            if command[:1] in ("", "#"):
                check()
            elif command not in _COMMANDS:
                raise DslintError(
                    f"unknown command `{command}`{did_you_mean(command, _COMMANDS) or f'; {_USAGE}'}"
                )
            elif name[:1] in ("", "#"):
                raise DslintError(f"name a dataset or loader, as in `%dslint {command} train_loader`")
            else:
                report = _run(command, _evaluate(name.strip(), shell), question)
                shell.display_pub.publish(*shell.display_formatter.format(report))
        except (DslintError, OSError) as error:
            raise UsageError(visible(str(error))) from None

    return dslint_magic


def _evaluate(expression: str, shell: Any) -> object:
    try:
        return shell.ev(expression)
    except NameError as error:
        raise DslintError(f"{error}{did_you_mean(expression, shell.user_ns)}") from None
    except Exception as error:
        from dslint.runtime.probe import frames
        from dslint.verify.cells import with_cells

        own = [frame for frame in frames.of_error(error) if "run_line_magic" not in frame["code"]]
        where = "".join(f", at {frame['file']}:{frame['row']}" for frame in own[-1:])
        raise DslintError(with_cells(f"`{expression}` gives {frames.describe(error)}{where}")) from None


def _run(command: str, subject: object, question: Callable[[], Question]) -> object:
    methods = [current_start_method()]
    if command == "verify":
        return dslint.verify_dataset(subject, start_methods=methods)
    from dslint.index.sources import SourceCache
    from dslint.notebook import checking
    from dslint.profile.api import cells
    from dslint.profile.rules import Answer, Assumed
    from dslint.syntax.cache import SyntaxCache

    def check_cells(assumed: Assumed) -> Answer:
        result = checking.check(question(), SourceCache(SyntaxCache(None)), assumed)
        return result.findings, result.checked.analysis.loader_sites

    before = cells.set(check_cells)
    # A profile takes about a minute, so one line says what it is doing, and is wiped at the end.
    try:
        return dslint.profile_dataset(subject, start_methods=methods, progress=_show_progress)
    finally:
        cells.reset(before)
        _show_progress("")


def _show_progress(text: str) -> None:
    print(f"\r{visible(text)[:_PROGRESS_WIDTH]:{_PROGRESS_WIDTH}}", end="" if text else "\r", flush=True)
