"""Check that renaming, reformatting and refactoring a project leave its findings the same.

Each project in FOLDER is changed in each way, and in a mixture of ways, once for each seed. A mixture that
fails is cut down to the changes that it needs. The exit status is 1 if any finding changed.
"""

from __future__ import annotations

import argparse
import sys
import tempfile
from collections import Counter
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1] / "tests"
sys.path.insert(0, str(TESTS))

from transformations import CHANGES, Program, differences, faults_of_fixing, mixture, transformed  # noqa: E402

MIXTURE = "mixture"


class Subject:
    def __init__(self, folder: Path, *, fix: bool) -> None:
        self.name, self._fix = folder.name, fix
        self.program = Program.read(folder)
        with tempfile.TemporaryDirectory() as root:
            self._before = self.program.findings(Path(root))

    def faults(self, changes: list[str], seed: str) -> list[str]:
        changed = transformed(self.program, changes, seed)
        with tempfile.TemporaryDirectory() as root:
            try:
                after = changed.findings(Path(root))
            except Warning as unfinished:
                return [str(unfinished)]
            found = differences(self._before, after, exact=changed.keeps_expressions)
            return found + (faults_of_fixing(Path(root).resolve())[1] if self._fix and after else [])

    def fewest(self, changes: list[str], seed: str) -> list[str]:
        for change in list(changes):
            rest = [other for other in changes if other != change]
            if rest and self.faults(rest, seed):
                changes = rest
        return changes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", metavar="FOLDER", type=Path, nargs="?", default=TESTS / "cases")
    parser.add_argument("--seeds", type=int, default=1, help="how many seeds to try")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--only", metavar="CHANGE,...", help=f"of {', '.join(CHANGES)}, {MIXTURE}")
    parser.add_argument("--projects", metavar="GLOB", default="*", help="only the projects with such a name")
    parser.add_argument("--fix", action="store_true", help="also check that fixes converge and parse")
    parser.add_argument("--keep", metavar="FOLDER", type=Path, help="write the programs that fail here")
    args = parser.parse_args()
    kinds = args.only.split(",") if args.only else [*CHANGES, MIXTURE]
    if unknown := set(kinds) - {*CHANGES, MIXTURE}:
        parser.error(f"no such change: {', '.join(sorted(unknown))}")
    folders = [path for path in sorted(args.folder.glob(args.projects)) if path.is_dir()]
    if not folders:
        parser.error(f"{args.folder} holds no project that matches {args.projects}")
    among = [kind for kind in kinds if kind != MIXTURE] or CHANGES
    tried, failed = 0, Counter[str]()
    for folder in folders:
        subject = Subject(folder, fix=args.fix)
        for number in range(args.first_seed, args.first_seed + args.seeds):
            seed = f"{subject.name} {number}"
            for kind in kinds:
                changes = mixture(seed, among) if kind == MIXTURE else [kind]
                tried += 1
                if subject.faults(changes, seed):
                    changes = subject.fewest(changes, seed)
                    label = "+".join(sorted(changes))
                    failed[label] += 1
                    print(f"{seed} {label}: {'; '.join(subject.faults(changes, seed))}", flush=True)
                    if args.keep:
                        kept = args.keep / f"{subject.name}-{number}-{label}"
                        transformed(subject.program, changes, seed).write(kept)
    for label, count in failed.most_common():
        print(f"{count:6} {label}")
    print(f"{failed.total()} of {tried} programs failed")
    sys.exit(1 if failed else 0)


if __name__ == "__main__":
    main()
