"""Note what a run reads inside each file, so that an edit elsewhere in the file does not repeat it."""

from __future__ import annotations

from collections import defaultdict

from dslint.engine.results import WHOLE_FILE, Reading
from dslint.index.program import Program


def begin(program: Program) -> None:
    program.definitions_read, program.words_sought, program.methods_asked = set(), set(), {}


def so_far(program: Program) -> tuple[Reading, ...]:
    found: dict[str, tuple[list[int], list[str], list[tuple[str, bool]]]] = defaultdict(lambda: ([], [], []))
    for path, row in program.definitions_read:
        found[path][0].append(row)
    for path in program.parsed:
        if any(unit.is_parsed_whole for unit in program.sources[path].units):
            found[path][0].append(WHOLE_FILE)
    for path, word in program.words_sought:
        found[path][1].append(word)
    for (path, name), answer in program.methods_asked.items():
        found[path][2].append((name, answer))
    return tuple(Reading(path, tuple(a), tuple(b), tuple(c)) for path, (a, b, c) in found.items())
