"""Decide whether fixing a program cured it, harmed it or left it alone."""

import itertools
import re
import tempfile
from pathlib import Path
from typing import NamedTuple

from .fixing import DSLINT, fix
from .running import contents

HARMED = "harmed"
UNAPPLIED = "unapplied"
UNSETTLED = "unsettled"
UNCURED = "uncured"
GUARDS = "guards"
INVALID = "invalid"
PROBLEMS = {
    HARMED: "the fixed program prints or writes something else, or dslint crashed",
    UNAPPLIED: "the check offered a fix that was not applied",
    UNSETTLED: "a second run fixed more",
    UNCURED: "an ordinary program keeps a finding, or never had one",
    GUARDS: "the script does not have exactly one main guard",
    INVALID: "the original fails, which is a fault of the generator",
}


class Verdict(NamedTuple):
    changed: bool
    cured: bool
    # Details, by the keys of PROBLEMS.
    problems: dict[str, str]
    fixed_files: dict[str, bytes]


class Judge:
    """A program that dslint calls clean must also survive another start method: the next of `methods`."""

    def __init__(self, runner, command=DSLINT, methods=("spawn",)):
        self._runner, self._command, self._methods = runner, command, itertools.cycle(methods)

    def verdicts(self, recipes):
        """Yields one for each recipe, in order. The recipes must be of one family."""
        if not recipes:
            return
        programs = {f"p{number}": recipe.program() for number, recipe in enumerate(recipes)}
        with tempfile.TemporaryDirectory() as scratch:
            root = Path(scratch).resolve()
            results = fix(root, programs, self._command)
            for recipe, (name, program) in zip(recipes, programs.items(), strict=True):
                yield self._verdict(program, root / name, results[name], ordinary=not recipe.hazards)

    def harm(self, program, folder, clean):
        """Compare `program` with its changed copy in `folder`. Returns the problems."""
        truth = self.original(program._replace(files=program.files | program.stand_ins))
        if truth.status:
            return {INVALID: truth.last_error}
        others = [next(self._methods)] if clean and not program.sets_start_method else []
        for method in ("fork", *others):
            run = self._runner.run(folder, program.entry, method)
            if difference := run.difference(truth):
                # A fault that dslint still reports may spoil the run as it did before.
                if not clean and program.stand_ins and not run.difference(self.original(program)):
                    return {}
                return {HARMED: f"under {method}: {difference}"}
        return {}

    def original(self, program):
        with tempfile.TemporaryDirectory() as scratch:
            return self._runner.run(program.write(Path(scratch)), program.entry, "fork")

    def _verdict(self, program, folder, fixed, ordinary):
        problems = {}
        if fixed.crash:
            problems[HARMED] = f"dslint crashed: {fixed.crash}"
        if fixed.unapplied:
            problems[UNAPPLIED] = fixed.unapplied
        if not fixed.settled:
            problems[UNSETTLED] = PROBLEMS[UNSETTLED]
        if fixed.changed:
            problems |= self.harm(program, folder, clean=not fixed.remaining)
        if program.needs_one_guard and fixed.changed and (guards := _guards(folder / "train.py")) != 1:
            problems[GUARDS] = f"{guards} main guards"
        cured = fixed.changed and not fixed.remaining and not problems.keys() & {HARMED, INVALID}
        if ordinary and not cured and not problems:
            problems[UNCURED] = f"{', '.join(fixed.remaining)} remains" if fixed.found else "no finding"
        return Verdict(fixed.changed, cured, problems, contents(folder))


def _guards(script):
    return len(re.findall(r"""__name__ *[=!]= *["']__main__["']""", script.read_text("utf-8")))
