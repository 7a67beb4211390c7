"""Generated programs print and write the same after fixing. `benchmarks/fixes.py` tries many more."""

import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parents[1]))

from fix.generated import FAMILIES, HARMED, Judge, Recipe, Runner, draw

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="forks a process that has imported torch")

SEEDS = {"handles": 12, "guard": 12, "options": 9, "lambdas": 6, "start-method": 2, "pickler": 2}


@pytest.fixture(scope="module")
def runner():
    with Runner() as running:
        yield running


@pytest.mark.parametrize("family", FAMILIES)
def test_no_program_is_harmed_and_ordinary_ones_are_cured(runner, family):
    recipes = [draw(family, seed) for seed in range(SEEDS[family])]
    # Spawn takes seconds, so only the first clean program gets it. A forkserver imports and pickles alike.
    judge = Judge(runner, methods=["spawn", *["forkserver"] * len(recipes)])
    verdicts = dict(zip(recipes, judge.verdicts(recipes), strict=True))
    assert {str(recipe): verdict.problems for recipe, verdict in verdicts.items() if verdict.problems} == {}
    assert {verdict.cured for recipe, verdict in verdicts.items() if not recipe.hazards} == {True}


@pytest.mark.parametrize(
    ("recipe", "wrong_fix", "harm"),
    [
        (Recipe("handles", 0), lambda text: text.replace('"a.', '"b.'), "under fork: printed"),
        (Recipe("options", 0), lambda text: text + "# Nothing is mended.\n", "under fork: exit 1"),
        (Recipe("guard", 0), lambda text: text + 'open("extra", "w")\n', "left other contents in extra"),
        (Recipe("lambdas", 0), lambda text: text + "# Nothing is mended.\n", "under forkserver: exit 1"),
    ],
    ids=["other data", "crash", "other files", "only without fork"],
)
def test_a_wrong_fix_is_caught(runner, tmp_path, recipe, wrong_fix, harm):
    program = recipe.program()
    script = program.write(tmp_path) / program.entry
    script.write_text(wrong_fix(script.read_text("utf-8")), "utf-8")
    assert harm in Judge(runner, methods=["forkserver"]).harm(program, tmp_path, clean=True)[HARMED]
