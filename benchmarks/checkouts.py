"""The pinned public repositories, whose checkouts are folders named owner+name."""

from __future__ import annotations

import subprocess
import sys
from pathlib import Path


def pinned(listing: str) -> dict[str, str]:
    """From each owner/name in a file beside this one to its commit."""
    lines = Path(__file__).with_name(listing).read_text(encoding="utf-8").splitlines()
    rows = [line.split() for line in lines if line and not line.startswith("#")]
    return {row[0]: row[1] for row in rows}


def projects() -> dict[str, str]:
    """From the folder of each training project to its commit."""
    return {name.replace("/", "+"): commit for name, commit in pinned("projects.txt").items()}


def warn_of_another_commit(checkout: Path, commit: str) -> None:
    head = subprocess.run(["git", "rev-parse", "HEAD"], cwd=checkout, capture_output=True, text=True)
    if not head.stdout.startswith(commit):
        print(f"{checkout}: not at commit {commit}", file=sys.stderr)
