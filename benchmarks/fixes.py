"""Check that fixes never change what a program prints or writes, on generated programs.

Each program that dslint changes is run with real workers under fork, and under spawn too once dslint calls
it clean. A failing mixture is cut down to the hazards that it needs. The exit status is 1 on any problem.
"""

from __future__ import annotations

import argparse
import shlex
import sys
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from fix.generated import DSLINT, FAMILIES, PROBLEMS, Judge, Recipe, Runner, Verdict, draw

BATCH = 15
COLUMNS = ("tried", "changed", "cured", *PROBLEMS)


def judged(judge: Judge, families: list[str], seeds: range) -> Iterator[tuple[Recipe, Verdict]]:
    """The families take turns, so a run that is cut short has tried them all. No program is tried twice."""
    seen = set()
    for start in range(0, len(seeds), BATCH):
        for family in families:
            recipes = []
            for recipe in (draw(family, seed) for seed in seeds[start : start + BATCH]):
                if (files := frozenset(recipe.program().files.items())) not in seen:
                    seen.add(files)
                    recipes.append(recipe)
            yield from zip(recipes, judge.verdicts(recipes), strict=True)


def fewest(judge: Judge, recipe: Recipe, verdict: Verdict) -> tuple[Recipe, Verdict]:
    fewer = [
        recipe._replace(hazards=tuple(other for other in recipe.hazards if other != hazard))
        for hazard in recipe.hazards
    ]
    for smaller, outcome in zip(fewer, judge.verdicts(fewer), strict=True):
        if outcome.problems.keys() & verdict.problems.keys():
            return fewest(judge, smaller, outcome)
    return recipe, verdict


def keep(folder: Path, recipe: Recipe, verdict: Verdict) -> None:
    program = recipe.program()
    program.write(folder / "before")
    program._replace(files=verdict.fixed_files).write(folder / "after")
    command = f"dslint {' '.join(program.flags)}; python {program.entry}"
    (folder / "problems.txt").write_text(f"{command}\n{described(verdict)}\n", encoding="utf-8")


def described(verdict: Verdict) -> str:
    return "; ".join(f"{problem}: {detail}" for problem, detail in verdict.problems.items())


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="\n".join(f"{problem:10} {meaning}" for problem, meaning in PROBLEMS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=100, help="how many seeds to try in each family")
    parser.add_argument("--family", action="append", choices=FAMILIES, help="only this one; may be repeated")
    parser.add_argument("--minutes", type=float, default=float("inf"), help="stop after this long")
    parser.add_argument("--keep", metavar="FOLDER", type=Path, help="write the programs that fail here")
    parser.add_argument("--whole", action="store_true", help="do not cut down the mixtures that fail")
    parser.add_argument(
        "--dslint", metavar="COMMAND", type=shlex.split, default=DSLINT, help="with absolute paths"
    )
    parser.add_argument(
        "--start-method",
        choices=("spawn", "forkserver"),
        default="spawn",
        help="forkserver starts with torch imported, so it is much faster, but it misses the order of sets",
    )
    return parser.parse_args()


def main() -> None:
    args = arguments()
    deadline = time.monotonic() + args.minutes * 60
    counts = {family: Counter[str]() for family in args.family or FAMILIES}
    with Runner() as runner:
        judge = Judge(runner, args.dslint, [args.start_method])
        for recipe, verdict in judged(judge, list(counts), range(args.seed, args.seed + args.count)):
            counts[recipe.family].update(
                verdict.problems.keys(), tried=1, changed=int(verdict.changed), cured=int(verdict.cured)
            )
            if verdict.problems:
                if not args.whole:
                    recipe, verdict = fewest(judge, recipe, verdict)
                print(f"{recipe}: {described(verdict)}", flush=True)
                if args.keep:
                    keep(args.keep / str(recipe), recipe, verdict)
            if time.monotonic() > deadline:
                break
    counts["all"] = sum(counts.values(), Counter())
    print(f"{'':12}", *(f"{column:>9}" for column in COLUMNS))
    for family, count in counts.items():
        print(f"{family:12}", *(f"{count[column]:9}" for column in COLUMNS))
    sys.exit(1 if counts["all"].keys() & PROBLEMS else 0)


if __name__ == "__main__":
    main()
