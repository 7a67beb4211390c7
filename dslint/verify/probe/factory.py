"""Build a dataset from a class or a factory, and iterate it: `python -m ... FILE NAME JSON`."""

from __future__ import annotations

import importlib
import json
import os
import sys
from typing import Any


def as_loader(target: Any) -> Any:
    """A loader with workers: the one given, or one around the dataset given."""
    from torch.utils.data import DataLoader

    if isinstance(target, DataLoader):
        return target
    # Samples of different sizes are no fault of the workers, so they are not stacked.
    return DataLoader(target, batch_size=None, num_workers=2)


def _import(file: str) -> Any:
    """Import a file under the name that workers will look for, inside its package if it has one."""
    folder, name = os.path.split(os.path.splitext(os.path.abspath(file))[0])
    while os.path.exists(os.path.join(folder, "__init__.py")):
        folder, package = os.path.split(folder)
        name = f"{package}.{name}"
    sys.path.insert(0, folder)
    return importlib.import_module(name.removesuffix(".__init__"))


def main(file: str, name: str, arguments: str) -> None:
    import torch  # noqa: F401 - importing it installs the probe, whatever the file imports

    make = _import(file)
    for part in name.split("."):
        make = getattr(make, part)
    given = json.loads(arguments)
    iter(as_loader(make(**given) if isinstance(given, dict) else make(*given)))


if __name__ == "__main__":
    main(*sys.argv[1:])
