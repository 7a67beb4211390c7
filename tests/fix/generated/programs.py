"""A generated program, and the means by which each family writes one."""

import random
import re
from collections.abc import Mapping
from string import Template
from typing import NamedTuple

SAFE = ("--fix",)
UNSAFE = ("--fix", "--unsafe-fixes")

_MODULES = """argparse collections contextlib copy dataclasses functools gzip h5py inspect io itertools json
logging os pickle random shutil sqlite3 sys tarfile tempfile threading time torch unittest uuid zipfile"""
_IMPORTS = {
    **{rf"{name}\.": f"import {name}" for name in _MODULES.split()},
    r"setattr\(pickle,": "import pickle",
    r"np\.": "import numpy as np",
    r"mp\.": "import torch.multiprocessing as mp",
    r"Path\(": "from pathlib import Path",
    r"ForkingPickler\b": "from multiprocessing.reduction import ForkingPickler",
    **{
        rf"{name}\b": f"from torch.utils.data import {name}"
        for name in ("DataLoader", "Dataset", "IterableDataset", "Subset", "random_split")
    },
}


class Program(NamedTuple):
    files: dict[str, str | bytes]
    flags: tuple[str, ...] = UNSAFE
    entry: str = "train.py"
    # Where the fault spoils the original's run: files that stand in, with a worker count that avoids it.
    stand_ins: Mapping[str, str] = {}
    # Such a program runs alike whatever the default method is, so one run is enough.
    sets_start_method: bool = False
    needs_one_guard: bool = False

    def write(self, folder):
        # The settings file makes each folder a project, so that one command can lint many.
        for name, content in {"dslint.toml": "", **self.files}.items():
            path = folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return folder


def pick(seed, topic, options):
    """Each topic draws its own numbers, so leaving a hazard out does not change the rest of a program."""
    return random.Random(f"{seed} {topic}").choice(list(options))


def merged(*parts):
    """The slots of all the parts. A list adds to its slot, and anything else replaces it."""
    slots = {}
    for part in parts:
        for name, value in part.items():
            slots[name] = [*slots.get(name, ()), *value] if isinstance(value, list) else value
    return slots


def filled(template, slots):
    """`$name` alone on a line takes a block, which is indented to match, and may be missing."""
    lines = []
    for line in template.split("\n"):
        if match := re.fullmatch(r"( *)\$(\w+)", line):
            value = slots.get(match[2], [])
            for block in value if isinstance(value, list) else [value]:
                lines += [row and match[1] + row for row in filled(block, slots).split("\n")]
        elif "$" in line:
            lines.append(filled(Template(line).substitute(slots), slots))
        else:
            lines.append(line)
    return "\n".join(lines)


def module(template, slots):
    """The text of a file, with imports for the libraries that it names."""
    text = filled(template, slots).strip("\n")
    imports = dict.fromkeys(line for use, line in _IMPORTS.items() if re.search(rf"(?<![\w.]){use}", text))
    text = re.sub(r"\n{3,}(?= )", "\n\n", re.sub(r":\n\n+(?= )", ":\n", text))
    return re.sub(r"\n{4,}", "\n\n\n", "\n".join([*imports, "", text, ""])).lstrip("\n")


def worker_count(seed):
    """Mostly one, since each spawned worker imports torch."""
    return pick(seed, "workers", "11112")


# Where the statements in the slot `main` stand.
ENTRIES = (
    'if __name__ == "__main__":\n    $main',
    'def main():\n    $main\n\n\nif __name__ == "__main__":\n    main()',
)
