"""Copied as `sitecustomize`, so that it reaches the script, its workers, its ranks and its kernel."""

import importlib
import importlib.machinery
import importlib.util
import os
import sys


def _run_the_one_it_hides() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    others = [entry for entry in sys.path if os.path.abspath(entry) != here]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", others)
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


if __name__ == "sitecustomize":
    try:
        _run_the_one_it_hides()
    finally:
        if os.environ.get("DSLINT_PROBE"):
            importlib.import_module("_dslint_probe.hooks").install(os.environ["DSLINT_PROBE"])
