"""Time the language server from an edit to its diagnostics, against libcst's parse of the edited file.

FOLDER is the one that corpus.py filled. Each edit changes a statement in a dataset's `__iter__` to text
that the server has not seen. The file on disk is left alone.
"""

from __future__ import annotations

import argparse
import gc
import runpy
import shutil
import statistics
import sys
import sysconfig
import time
from pathlib import Path

import libcst

EDITED = "timm/data/naflex_dataset.py"
STATEMENT = "worker_id = worker_info.id if worker_info else 0"
TARGET = 4


def parse_seconds(text: str) -> float:
    """With the garbage collector off, which is libcst at its fastest."""
    gc.disable()
    started = time.perf_counter()
    libcst.parse_module(text)
    seconds = time.perf_counter() - started
    gc.enable()
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--edits", type=int, default=20)
    arguments = parser.parse_args()
    root = arguments.folder.resolve() / "timm"
    if not (root / EDITED).is_file() or STATEMENT not in (root / EDITED).read_text(encoding="utf-8"):
        sys.exit(f"{root} does not hold the pinned timm: run corpus.py first")

    client = runpy.run_path(str(Path(__file__).parents[1] / "tests/server/editor.py"))["Editor"]
    started = time.perf_counter()
    editor = client(shutil.which("dslint", path=sysconfig.get_path("scripts")), root)
    text = editor.open(EDITED)
    editor.findings(EDITED)
    first = time.perf_counter() - started

    waits, parses = [], []
    for number in range(1, arguments.edits + 1):
        edited = text.replace(STATEMENT, f"{STATEMENT} * {number}")
        started = time.perf_counter()
        version = editor.change(EDITED, edited)
        editor.wait(lambda message, version=version: message.get("params", {}).get("version") == version)
        waits.append(time.perf_counter() - started)
        parses.append(parse_seconds(edited))
    editor.close()
    if errors := editor.params_of("window/showMessage"):
        sys.exit(errors[0]["message"])

    wait, parse = statistics.median(waits), statistics.median(parses)
    print(f"{EDITED}: {len(text.splitlines())} lines, medians of {arguments.edits} edits")
    print(f"start to first diagnostics  {first * 1000:6.0f} ms")
    print(f"edit to diagnostics         {wait * 1000:6.0f} ms (slowest {max(waits) * 1000:.0f})")
    print(f"libcst's parse              {parse * 1000:6.0f} ms")
    print(f"ratio                       {wait / parse:6.1f} (target: at most {TARGET})")


if __name__ == "__main__":
    main()
