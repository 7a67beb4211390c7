"""The baseline: a file of accepted findings, known by their source text so that lines can move."""

from __future__ import annotations

import contextlib
import json
import os
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple, get_args

from dslint.diagnostic import Diagnostic, Severity
from dslint.errors import DslintError
from dslint.source.decoding import read_document
from dslint.source.document import Document
from dslint.source.files import read_bytes, write_bytes

VERSION = 1
_SEVERITIES: tuple[str, ...] = get_args(Severity)
_ANALYSIS = 2
"""Goes up with each release that traces more, and so turns some warnings into errors."""
_ONE_FAULT = ("DSL201", "DSL202")
_MAX_SOURCE = 200
_MEGABYTES = 100


class Accepted(NamedTuple):
    """A finding without its position. `path` has forward slashes, and `source` is its line."""

    path: str
    code: str
    source: str
    severity: str
    message: str


def entries_for(
    diagnostics: Iterable[Diagnostic], read: Callable[[str], Document], base: str
) -> list[Accepted]:
    """An entry for each finding, in order, with paths relative to the folder `base`."""

    @lru_cache(maxsize=8)
    def lines_of(path: str) -> dict[int | None, list[str]]:
        return read(path).rows_by_cell()

    def entry(diagnostic: Diagnostic) -> Accepted:
        path, cell, row = diagnostic.location[:3]
        line = "".join(lines_of(path).get(cell, [])[row - 1 : row])
        with contextlib.suppress(ValueError):  # On another drive.
            path = os.path.relpath(path, base)
        source = " ".join(line.split())[:_MAX_SOURCE]
        return Accepted(
            path.replace(os.sep, "/"), diagnostic.code, source, diagnostic.severity, diagnostic.message
        )

    return list(map(entry, diagnostics))


def new_findings(
    diagnostics: Sequence[Diagnostic], read: Callable[[str], Document], file: str
) -> list[Diagnostic]:
    """The findings that the baseline in `file` does not account for. Each count is spent once."""
    unspent, is_current = _read(file)
    by_line: dict[tuple[str, ...], list[Accepted]] = {}
    for known in unspent:
        by_line.setdefault(known[:3], []).append(known)

    def spend(candidates: Iterable[Accepted]) -> bool:
        match = next((candidate for candidate in candidates if unspent[candidate] > 0), None)
        if match:
            unspent[match] -= 1
        return match is not None

    def similar(entry: Accepted) -> Iterable[Accepted]:
        at_least_as_grave = _SEVERITIES[: _SEVERITIES.index(entry.severity) + 1]
        if not is_current:  # its warning may be the very fault that this analysis traces to a loader
            at_least_as_grave += ("warning",)
        codes = (entry.code, *(_ONE_FAULT if entry.code in _ONE_FAULT else ()))
        known = (each for code in codes for each in by_line.get((entry.path, code, entry.source), ()))
        return (each for each in known if each.severity in at_least_as_grave)

    # Exact matches go first, so that of two equal lines the one in a new class is the one reported.
    entries = entries_for(diagnostics, read, os.path.dirname(file))
    inexact = [pair for pair in zip(diagnostics, entries, strict=True) if not spend([pair[1]])]
    unmatched = [diagnostic for diagnostic, entry in inexact if not spend(similar(entry))]

    def has_moved(diagnostic: Diagnostic) -> bool:
        """Another release may have put the finding at what is now a step of its story."""
        steps = [diagnostic._replace(location=step.location) for step in diagnostic.related]
        return any(spend(similar(entry)) for entry in entries_for(steps, read, os.path.dirname(file)))

    return [diagnostic for diagnostic in unmatched if not has_moved(diagnostic)]


def update(file: str, diagnostics: Iterable[Diagnostic], checked: Mapping[str, Collection[str]]) -> int:
    """Accept `diagnostics`, and return how many findings the file then holds.

    `checked` has the rules that were run on each path. Old entries outside it stay, while their file exists.
    """
    base = os.path.dirname(file)
    kept: Counter[Accepted] = Counter()
    for entry, count in (_read(file)[0] if os.path.exists(file) else {}).items():
        path = os.path.normpath(os.path.join(base, entry.path))
        if os.path.exists(path) and entry.code not in checked.get(path, ()):
            kept[entry] = count
    entries = kept | Counter(entries_for(diagnostics, read_document, base))
    findings = [{**entry._asdict(), "count": count} for entry, count in sorted(entries.items())]
    try:
        data = {"version": VERSION, "analysis": _ANALYSIS, "findings": findings}
        write_bytes(file, json.dumps(data, indent=2).encode() + b"\n")
    except OSError as error:
        raise DslintError(f"{file}: cannot write the baseline: {error.strerror}") from None
    return entries.total()


def _read(file: str) -> tuple[Counter[Accepted], bool]:
    """The findings, and whether this analysis wrote them. Raises DslintError for a bad file."""
    try:
        data = json.loads(read_bytes(file, _MEGABYTES))
    except FileNotFoundError:
        raise DslintError(f"{file}: there is no such baseline; create it with --update-baseline") from None
    except OSError as error:
        raise DslintError(f"{file}: cannot read the baseline: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise _broken(file, f"not valid JSON: {error}") from None

    version = data.get("version") if isinstance(data, dict) else None
    if type(version) is int and version > VERSION:
        raise DslintError(
            f"{file}: the baseline has version {version}, and this dslint reads {VERSION}; upgrade dslint"
        )
    if version != VERSION or not isinstance(data.get("findings"), list):
        raise _broken(file, f'expected an object with "version": {VERSION} and a list of "findings"')
    entries: Counter[Accepted] = Counter()
    for number, item in enumerate(data["findings"], 1):
        if not isinstance(item, dict) or not all(isinstance(item.get(key), str) for key in Accepted._fields):
            raise _broken(file, f"finding {number} needs the strings {', '.join(Accepted._fields)}")
        if type(item.get("count")) is not int or item["count"] < 1:
            raise _broken(file, f"finding {number} needs a count of 1 or more")
        entries[Accepted(*(item[key] for key in Accepted._fields))] += item["count"]
    return entries, data.get("analysis") == _ANALYSIS


def _broken(file: str, cause: str) -> DslintError:
    return DslintError(
        f"{file}: not a baseline ({cause}); correct it, or delete it and use --update-baseline"
    )
