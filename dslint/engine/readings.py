"""Note what a run reads inside each file, so that an edit elsewhere in the file does not repeat it."""

from __future__ import annotations

from collections import defaultdict

from dslint.engine.results import WHOLE_FILE, Reading
from dslint.index.program import Program


def begin(program: Program) -> None:
    program.definitions_read, program.words_sought = set(), set()
    program.methods_asked, program.globals_asked = {}, {}


def so_far(program: Program) -> tuple[Reading, ...]:
    rows, words, constants = defaultdict(list), defaultdict(list), defaultdict(list)
    leading = defaultdict(list)
    for path, row in program.definitions_read:
        rows[path].append(row)
    for path in program.parsed:
        if any(unit.is_parsed_whole for unit in program.sources[path].units):
            rows[path].append(WHOLE_FILE)
    for path, word in program.words_sought:
        words[path].append(word)
    for (path, name), answer in program.methods_asked.items():
        leading[path].append((name, answer))
    for (path, name), has_changers in program.globals_asked.items():
        if has_changers:
            rows[path].append(WHOLE_FILE)
        else:
            constants[path].append(name)
    return tuple(
        Reading(path, tuple(rows[path]), tuple(words[path]), tuple(leading[path]), tuple(constants[path]))
        for path in {**rows, **words, **leading, **constants}
    )
