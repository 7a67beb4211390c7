"""Projects of a chosen size, each with one planted fault: an open HDF5 file that is sent to workers."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

FAULT_CODE = "DSL201"
FAULT_FILE = "scans.py"

Files = dict[str, str]

_IMPORTS = "import h5py\nfrom torch.utils.data import DataLoader, Dataset\n"
_LOADER = "DataLoader(Scans('a.h5'), num_workers=2)"
# No base class, so the fault is found only by following the object to its loader.
_FAULTY = """
class Scans:
    def __init__(self, path):
        self.file = h5py.File(path, "r")

    def __len__(self):
        return 8

    def __getitem__(self, index):
        return self.file["x"][index]
"""


def _healthy(number: int) -> str:
    return f"""
class Rows{number}(Dataset):
    def __init__(self, path, scale={number}):
        self.path = path
        self.scale = scale

    def __len__(self):
        return 8

    def __getitem__(self, index):
        with h5py.File(self.path, "r") as file:
            return file["x"][index] * self.scale
"""


def _training(number: int) -> str:
    return f"""
def train{number}():
    for batch in DataLoader(Rows{number}("a.h5"), num_workers=2):
        print(batch)
"""


def _project(definitions: str = "", loader: str = _LOADER, calls: str = "") -> Files:
    main = f"if __name__ == '__main__':\n{calls}    list({loader})\n"
    return {
        FAULT_FILE: "import h5py\n" + _FAULTY,
        "train.py": f"{_IMPORTS}from scans import Scans\n{definitions}\n{main}",
    }


def many_files(count: int) -> Files:
    """Every file has a dataset and a loader, so none can be passed over."""
    return _project() | {f"part{n}.py": _IMPORTS + _healthy(n) + _training(n) for n in range(count)}


def many_loaders(count: int) -> Files:
    """One program runs them all, and the faulty one last."""
    definitions = "".join(_healthy(n) + _training(n) for n in range(count))
    return _project(definitions, calls="".join(f"    train{n}()\n" for n in range(count)))


def deep_calls(depth: int) -> Files:
    """The faulty dataset reaches its loader through a chain of calls."""
    steps = "".join(
        f"""
def step{n + 1}(dataset, level):
    if level < 0:
        raise ValueError(level)
    return step{n}(dataset, level + 1)
"""
        for n in range(depth)
    )
    last = "\ndef step0(dataset, level):\n    return DataLoader(dataset, num_workers=2)\n"
    return _project(last + steps, loader=f"step{depth}(Scans('a.h5'), 0)")


def long_file(classes: int) -> Files:
    """The faulty class ends a file of healthy datasets."""
    return _project() | {FAULT_FILE: _IMPORTS + "".join(map(_healthy, range(classes))) + _FAULTY}


_OWN_COMPOSE = """
class Compose:
    def __init__(self, steps):
        self.steps = steps

    def __call__(self, sample):
        for step in self.steps:
            sample = step(sample)
        return sample
"""
# Each kind of wrapper: what defines it, the innermost value, one wrapping of it, and the dataset.
WRAPPERS = {
    "Compose": ("from torchvision.transforms import Compose", "read", "Compose([it, abs])", "Mapped(it)"),
    "a project's own Compose": (_OWN_COMPOSE, "read", "Compose([it, abs])", "Mapped(it)"),
    "ConcatDataset": (
        "from torch.utils.data import ConcatDataset",
        "Mapped(read)",
        "ConcatDataset([it, Mapped(abs)])",
        "it",
    ),
}


def optional_wrappers(count: int, kind: str) -> Files:
    """Each option may wrap what the ones before it made. The faulty object is innermost."""
    definition, first, wrapped, dataset = WRAPPERS[kind]
    definitions = f"""import argparse
{definition}

class Mapped(Dataset):
    def __init__(self, transform):
        self.transform = transform

    def __getitem__(self, index):
        return self.transform(index)
"""
    lines = [
        "args = argparse.ArgumentParser().parse_args()",
        "read = Scans('a.h5').__getitem__",
        f"it = {first}",
    ]
    lines += [f"if args.use{n}: it = {wrapped}" for n in range(count)]
    calls = "".join(f"    {line}\n" for line in lines)
    return _project(definitions, f"DataLoader({dataset}, num_workers=2)", calls)


def without_loaders() -> Files:
    return {f"tool{n}.py": f"import os\n\ndef size{n}(path):\n    return os.stat(path)\n" for n in range(10)}


def write(folder: Path, files: Files) -> Path:
    folder.mkdir()
    for name, text in {"dslint.toml": "", **files}.items():
        (folder / name).write_text(text, encoding="utf-8")
    return folder


# What grows: its generator, and the smaller of the two sizes.
SHAPES: dict[str, tuple[Callable[[int], Files], int]] = {
    "files": (many_files, 30),
    "loaders": (many_loaders, 30),
    "call depth": (deep_calls, 60),
    "size of one file": (long_file, 30),
}
