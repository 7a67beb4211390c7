"""Check that speed changes no finding in the packages that corpus.py unpacked into FOLDER.

Each package is analysed as usual, and again with file selection off: every file is parsed in one piece, and
each script, class and function that the text search passed over is run too, in one process.
The exit status is 1 if the findings, or the places left unchecked, differ.
"""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from corpus import packages

from dslint.engine import analyse
from dslint.engine.memory import Memory
from dslint.project.workspace import plan
from dslint.settings.config import Overrides


def results(folder: Path, *, exhaustive: bool) -> list[object]:
    found: list[object] = []
    for project, settings, _ in plan([str(folder)], Overrides(options={"no-cache": True}), {}):
        analysis = analyse(project, settings, Memory(exhaustive=True) if exhaustive else None)
        found += [*analysis.diagnostics, *analysis.unchecked]
    return found


def is_equivalent(folder: Path) -> bool:
    tuned, exhaustive = results(folder, exhaustive=False), results(folder, exhaustive=True)
    verdict = "equal" if tuned == exhaustive else "DIFFERENT"
    print(f"{folder.name}: {verdict} ({len(tuned)} tuned, {len(exhaustive)} exhaustive)", flush=True)
    for label, ours, theirs in (("tuned", tuned, exhaustive), ("exhaustive", exhaustive, tuned)):
        for result in ours:
            if result not in theirs:
                print(f"  only {label}: {result}")
    return tuned == exhaustive


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", metavar="PACKAGE,...", help="compare only these packages")
    args = parser.parse_args()
    names = args.only.split(",") if args.only else list(packages())
    if missing := [name for name in names if not (args.folder / name).is_dir()]:
        parser.error(f"{args.folder} lacks {', '.join(missing)}; run corpus.py first")
    verdicts = [is_equivalent(args.folder / name) for name in names]
    sys.exit(0 if all(verdicts) else 1)


if __name__ == "__main__":
    main()
