"""Check and fix many programs with three runs of the dslint command, as a user would see them."""

import json
import os
import subprocess
import sys
from collections import Counter
from typing import NamedTuple

from .running import contents

DSLINT = (sys.executable, "-m", "dslint")


class Fixed(NamedTuple):
    changed: bool = False
    # The codes of the errors and warnings before and after fixing.
    found: tuple[str, ...] = ()
    remaining: tuple[str, ...] = ()
    # Why a fix that the check offered was not applied.
    unapplied: str = ""
    settled: bool = True
    crash: str = ""


class _CrashError(Exception):
    pass


def fix(root, programs, command=DSLINT):
    """Write {name: program} to folders of `root`, and fix them there. All must have the same flags."""
    try:
        return _fix_together(root, programs, command)
    except _CrashError as crash:
        if len(programs) == 1:
            return dict.fromkeys(programs, Fixed(crash=str(crash)))
        return {name: fix(root, {name: program}, command)[name] for name, program in programs.items()}


def _fix_together(root, programs, command):
    (flags,) = {program.flags for program in programs.values()}
    before = {name: contents(program.write(root / name)) for name, program in programs.items()}
    found, _ = _lint(root, [*command, *programs])
    remaining, warnings = _lint(root, [*command, *programs, *flags])
    after = {name: contents(root / name) for name in programs}
    if changed := [name for name in programs if after[name] != before[name]]:
        again, _ = _lint(root, [*command, *changed, *flags])
        remaining |= {name: again.get(name, []) for name in changed}
    results = {}
    for name in programs:
        old, new = found.get(name, []), remaining.get(name, [])
        left_out = [line for line in warnings if "left out" in line and f" {name}/" in line]
        results[name] = Fixed(
            changed=name in changed,
            found=_serious(old),
            remaining=_serious(new),
            unapplied="; ".join(left_out or _still_there(old, new, "--unsafe-fixes" in flags)),
            settled=contents(root / name) == after[name],
        )
    return results


def _lint(root, arguments):
    """The findings by folder, and the lines of standard error."""
    result = subprocess.run(
        [*arguments, "--no-cache", "--output-format", "json"],
        cwd=root,
        env=os.environ | {"DSLINT_DEBUG": "1", "PYTHONIOENCODING": "utf-8"},
        capture_output=True,
        encoding="utf-8",
        check=False,
    )
    if result.returncode not in (0, 1) or "Traceback" in result.stderr or not result.stdout:
        raise _CrashError(result.stderr.strip().rpartition("\n")[2] or f"exit {result.returncode}")
    findings = {}
    for finding in json.loads(result.stdout):
        findings.setdefault(finding["filename"].partition("/")[0], []).append(finding)
    return findings, result.stderr.splitlines()


def _serious(findings):
    return tuple(finding["code"] for finding in findings if finding["severity"] in ("error", "warning"))


def _still_there(before, after, unsafe):
    offered = {f["code"] for f in before if f["fix"] and (unsafe or f["fix"]["applicability"] == "safe")}
    gone = Counter(f["code"] for f in before) - Counter(f["code"] for f in after)
    return [f"{code} was offered a fix and remains" for code in sorted(offered - set(gone))]
