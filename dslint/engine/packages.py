"""A fault inside an installed package is reported at the user's line that leads to it."""

from __future__ import annotations

from dslint.diagnostic import Related
from dslint.evidence import IN_PACKAGE, Finding
from dslint.index.packages import Packages


def at_users_line(finding: Finding, packages: Packages, *, is_unsure: bool) -> Finding | None:
    """None if no step of its story is in the user's code. What was only partly read gives no error."""
    found = finding.diagnostic
    package = packages.owner(found.location.path)
    if package is None:
        return finding
    step = next((step for step in found.related if not packages.owner(step.location.path)), None)
    if step is None:
        return None
    inside = Related(found.location, f"in `{package}`: {found.label}")
    moved = found._replace(
        severity="warning" if is_unsure and found.severity == "error" else found.severity,
        location=step.location,
        label=step.message,
        help=f"the cause is inside `{package}`: make that object in each worker, or start no workers"
        if found.related[-1].location != step.location
        else f"the cause is inside `{package}`, where the remedy is: {found.help}",
        related=(inside, *(other for other in found.related if other is not step)),
    )
    return Finding(moved, (IN_PACKAGE,))
