"""Decline to fix a finding, and say why."""

from __future__ import annotations


class Refusal(Exception):  # noqa: N818
    """Something that the fix needs was not proved. Its text follows "no automatic fix, because"."""


def require(condition: object, otherwise: str) -> None:
    """State what must hold. `otherwise` says what the user's code does instead."""
    if not condition:
        raise Refusal(otherwise)
