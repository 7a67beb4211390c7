"""What `%load_ext dslint` adds to a shell: a check before each cell, and the `%dslint` magic."""

from __future__ import annotations

import contextlib
import multiprocessing
import os
import sys
from functools import partial
from typing import Any

from dslint.errors import DslintError
from dslint.notebook.analyst import Analyst
from dslint.notebook.magic import line_magic
from dslint.notebook.messages import Answer, Question
from dslint.notebook.modules import UsersModules, import_path
from dslint.notebook.reach import Reach
from dslint.notebook.recording import Recording
from dslint.report.display import visible
from dslint.runtime.start_method import current_start_method

PATIENCE = 10.0
"""The most seconds that a cell waits for its check."""
_loaded: dict[object, Extension] = {}


def load(shell: Any) -> None:
    extension = _loaded[shell] = Extension(shell)
    shell.events.register("pre_run_cell", extension.before_cell)
    shell.events.register("post_run_cell", extension.after_cell)
    all_cells = partial(extension.question, is_about_last_cell=False)
    shell.register_magic_function(line_magic(shell, extension.check, all_cells), "line", "dslint")


def unload(shell: Any) -> None:
    extension = _loaded.pop(shell)
    shell.events.unregister("pre_run_cell", extension.before_cell)
    shell.events.unregister("post_run_cell", extension.after_cell)
    del shell.magics_manager.magics["line"]["dslint"]
    extension.analyst.close()


class Extension:
    def __init__(self, shell: Any) -> None:
        self.shell = shell
        self.analyst = Analyst()
        self._recording = Recording(shell)
        self._modules = UsersModules()
        self._modules.refresh()
        self._reach = Reach(shell.user_global_ns)
        self._told: set[str] = set()
        self._is_paused = False

    def before_cell(self, info: Any) -> None:
        try:
            if not self._recording.begin(info) or self._is_paused:
                return
            code = "\n".join(
                row for row in info.raw_cell.split("\n") if not row.lstrip().startswith("%dslint")
            )
            if self._reach.may_use_loader(code, self._modules.folders()):
                answer = self.analyst.ask(self.question(is_about_last_cell=True), PATIENCE)
                self._told |= answer.told
                self._show(answer)
        except TimeoutError:
            self._is_paused = True
            self._say_once(f"a check took over {PATIENCE:g} s, so cells run unchecked until `%dslint` is run")
        except KeyboardInterrupt:
            self._show(Answer("dslint: the check was interrupted, and the cell runs unchecked"))
        except Exception as error:  # Nothing that goes wrong here may keep the cell from running.
            cause = error if isinstance(error, DslintError) else repr(error)
            self._say_once(f"this cell runs unchecked: {cause}")

    def after_cell(self, result: Any) -> None:
        self._recording.end(result)
        with contextlib.suppress(OSError):  # The cell may have removed the working folder.
            self._modules.refresh()

    def check(self) -> None:
        self._modules.refresh()
        self._show(self.analyst.ask(self.question(is_about_last_cell=False), None))
        self._is_paused = False

    def question(self, *, is_about_last_cell: bool) -> Question:
        magics = self.shell.magics_manager.registry.get("AutoreloadMagics")
        if getattr(getattr(magics, "_reloader", None), "enabled", False):
            self._modules.read_again()
        reloads = is_about_last_cell and "reload(" in self._recording.cells[-1].text
        return Question(
            tuple(self._recording.cells),
            is_about_last_cell,
            current_start_method(),
            multiprocessing.get_start_method(allow_none=True) is not None,
            os.getcwd(),
            self._modules.folders(),
            tuple(import_path()),
            {} if reloads else self._modules.sources(),
            frozenset(self._told),
        )

    def _say_once(self, message: str) -> None:
        if message not in self._told:
            self._told.add(message)
            self._show(Answer(f"dslint: {visible(message)}"))

    def _show(self, answer: Answer) -> None:
        if answer.text:
            self.shell.display_pub.publish(
                {"text/plain": answer.text} | ({"text/html": answer.html} if answer.html else {})
            )
            # A thread sends the output, and a frozen cell may never let it run. This waits for it.
            sys.stdout.flush()
