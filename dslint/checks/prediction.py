"""What a run would show if a rule's finding is true. `dslint verify` judges findings by this."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

ANY = ""
"""The pattern that every message matches."""


class Need(NamedTuple):
    """What a passing run must have checked to speak against a finding."""

    checked: str
    reason: str
    """Why a run may not have checked it."""


WHOLE_EPOCHS = Need("epochs", "only a part of the two epochs was read")
RANKS = Need("ranks", "ranks are compared only with `--ranks`")


class Prediction(NamedTuple):
    faults: Mapping[str, str]
    """The kinds of fault that confirm a finding, each with a pattern that its message must hold."""
    needs: Need | None = None
    beyond_a_run: str = ""
    """Why no passing run speaks against a finding, if none does."""
    withholds_pass: bool = False
    """The fault is this loader's, and a run may be blind to it, so a clean run is not called a pass."""
    needs_workers: bool = True
    """If not, a loader without workers has the fault as it is built, and not only once it gets some."""
    spared_by_note: str = ""
    """A kind of fault that does no harm if the finding is only a note, which a run cannot know."""
