"""Tell which settings are faster beyond the noise, and spell one as arguments."""

from __future__ import annotations

from collections.abc import Sequence

from dslint.profile.results import Argument, LoaderProfile, Spread, Timing

_WORTH_CHANGING = 1.1
_AS_GOOD = 1.05
FEWEST_ROUNDS = 3
_BEYOND_UNKNOWN_NOISE = 1.5
"""The gain that counts where there were too few rounds to show the noise."""
_NEUTRAL: dict[str, Argument] = {"prefetch_factor": None, "multiprocessing_context": None, "timeout": 0}
"""torch refuses any other value without workers."""


def cost(timing: Timing) -> Spread:
    """An epoch's seconds or, where its length is not known, a sample's."""
    rate = timing.samples_per_second
    return timing.epoch_seconds or Spread(1 / rate.median, 1 / rate.high, 1 / rate.low)


def gains(loader: LoaderProfile) -> list[Timing]:
    """The settings that beat the loader as built: clearly in the median, and in every pair of rounds."""
    built = loader.as_built
    return [timing for timing in loader.timings if built and _beats(timing, built)]


def _beats(timing: Timing, built: Timing) -> bool:
    margin = 1 if min(timing.rounds, built.rounds) >= FEWEST_ROUNDS else _BEYOND_UNKNOWN_NOISE
    ours, theirs = cost(timing), cost(built)
    return ours.high * margin < theirs.low and ours.median * _WORTH_CHANGING <= theirs.median


def is_undecided(loader: LoaderProfile) -> bool:
    """Whether a setting was clearly faster in the median, and only the noise keeps it from counting."""
    built = loader.as_built
    if not built or gains(loader):
        return False
    return any(cost(timing).median * _WORTH_CHANGING <= cost(built).median for timing in loader.timings)


def best(timings: Sequence[Timing]) -> Timing:
    """Of those that are about as fast as the fastest, the one that asks for least."""
    fastest = min(cost(timing).median for timing in timings)
    close = [timing for timing in timings if cost(timing).median <= fastest * _AS_GOOD]
    return min(close, key=lambda timing: (timing.persistent, timing.workers))


def arguments(timing: Timing, loader: LoaderProfile, needs_workers: Sequence[str]) -> dict[str, Argument]:
    """`needs_workers` names the arguments that the loader has, and that are an error without workers."""
    found: dict[str, Argument] = {"num_workers": timing.workers}
    if timing.persistent or loader.persistent:
        found["persistent_workers"] = timing.persistent
    if not timing.workers:
        found |= {name: _NEUTRAL[name] for name in needs_workers}
    return found
