"""`--statistics`: how many findings each rule has, the most frequent first."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from dslint.diagnostic import Diagnostic


def render(diagnostics: Sequence[Diagnostic], as_json: bool) -> str:
    counts = Counter(sorted((d.code, d.name) for d in diagnostics)).most_common()
    if as_json:
        from dslint.report.json import dump

        return dump([{"code": code, "name": name, "count": count} for (code, name), count in counts])
    width = len(str(counts[0][1])) if counts else 0
    return "".join(f"{count:>{width}}  {code}  {name}\n" for (code, name), count in counts)
