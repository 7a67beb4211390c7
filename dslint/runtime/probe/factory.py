"""Build a dataset from a class or a factory, and examine it: `python -m ... FILE NAME JSON`."""

from __future__ import annotations

import importlib
import json
import os
import sys
from typing import Any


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
    from .frameworks import loaders_of
    from .session import finish, session

    session.examine_given(loaders_of(make(**given) if isinstance(given, dict) else make(*given)))
    finish()


if __name__ == "__main__":
    main(*sys.argv[1:])
