"""What comparing the ranks says of one loader."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from dslint.verify.results import Fault, Shares


@dataclass
class Outcome:
    faults: list[Fault] = field(default_factory=list)
    suspicions: list[Fault] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    doubt: str = ""
    """Why this is no pass, even if nothing is found."""
    doubt_frames: list[dict[str, Any]] = field(default_factory=list)
    checked: set[str] = field(default_factory=set)
    unchecked: list[str] = field(default_factory=list)
    shares: Shares | None = None

    def report(self, kind: str, message: str) -> None:
        self.faults.append(Fault(kind, message))

    def suspect(self, kind: str, message: str, unless: str) -> None:
        """It is a fault if a finding predicts it, and otherwise no pass."""
        self.suspicions.append(Fault(kind, message))
        self.withhold_pass(f"{message}, which is a fault unless {unless}")

    def withhold_pass(self, reason: str) -> None:
        self.doubt = self.doubt or reason

    def lack_reference(self, why: str) -> None:
        """Only a single rank's reading tells how much data there is."""
        self.withhold_pass(f"samples that no rank reads could not be looked for, as {why}")

    def leave_out(self, what_and_why: str) -> None:
        """The question does not arise here. A pass names it, and speaks against no finding about ranks."""
        self.unchecked.append(what_and_why)
        self.checked.discard("ranks")
