"""Compare what workers gave with what was read without them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from .baseline import Reading
from .fetching import WORKERS
from .fields import Field

_MIN_REPEATS_IN_ENDLESS_STREAM = 4


class Finding(NamedTuple):
    kind: str
    message: str
    path: str | None = None


def _label(path: str) -> str:
    return f"batch{path}"


def batches(indices: list[Any], got: list[dict[str, Field]], baselines: list[Reading]) -> Iterator[Finding]:
    """A field on which the baselines disagree is random or depends on order: only zeros count in it."""
    for at, batch in enumerate(got):
        versions = [reading.batches[at] for reading in baselines if at in reading.batches]
        for path, expected in versions[0].items() if versions else ():
            actual = batch.get(path)
            is_stable = (
                at >= WORKERS and bool(indices) and all(version.get(path) == expected for version in versions)
            )
            if actual and actual.is_zero and _is_never_zero(path, versions, baselines, is_stable=is_stable):
                which = f" for {_indices(indices[at])}" if indices else ""
                yield Finding(
                    "zeros",
                    f"`{_label(path)}` is all zeros{which}; without workers it starts {expected.rows[0][1]}",
                )
            elif is_stable and actual != expected:
                yield Finding("wrong-data", _difference(path, indices[at], expected, actual))


def _is_never_zero(
    path: str, versions: list[dict[str, Field]], baselines: list[Reading], *, is_stable: bool
) -> bool:
    """A few labels or a random mask may be all zeros by chance; an image that never is may not."""
    if is_stable:
        return not versions[0][path].is_zero and bool(versions[0][path].rows)
    seen = [batch.get(path) for reading in baselines for batch in reading.batches.values()]
    return all(field and field.rows and all(_is_dense(shown) for _, shown in field.rows) for field in seen)


def _is_dense(shown: str) -> bool:
    return shown.endswith("...]") and "0" not in shown[1:].split(", ")


def _indices(indices: Any) -> str:
    return f"indices {list(indices)[:8]}" if isinstance(indices, (list, tuple)) else f"index {indices}"


def _difference(path: str, indices: Any, expected: Field, actual: Field | None) -> str:
    if actual is None or actual.kind != expected.kind or len(actual.rows) != len(expected.rows):
        found = actual.kind if actual else "nothing"
        return f"`{_label(path)}` for {_indices(indices)}: expected {expected.kind}, got {found}"
    row = next(at for at in range(len(actual.rows)) if actual.rows[at] != expected.rows[at])
    if isinstance(indices, (list, tuple)) and len(indices) == len(actual.rows):
        indices = indices[row]
    want, have = expected.rows[row][1], actual.rows[row][1]
    later = " (they differ further on)" if want == have else ""
    return f"`{_label(path)}` for {_indices(indices)}: expected {want}, got {have}{later}"


def draws(events: list[dict[str, Any]]) -> Iterator[Finding]:
    """Generators that began and ended each worker's first batch in the same state."""
    by_worker = {event["worker"]: {tuple(state) for state in event["states"]} for event in events}
    if len(by_worker) == WORKERS:
        for name, _, _ in sorted(set.intersection(*by_worker.values())):
            yield Finding("same-random", f"both workers drew the same numbers from {name}")


def streams(events: list[dict[str, Any]], baselines: list[Reading]) -> Iterator[Finding]:
    shares = [
        [tuple(item) for e in events if e["worker"] == worker for item in e["samples"]]
        for worker in range(WORKERS)
    ]
    first, second = shares
    have_ended = {event["worker"] for event in events if event["ended"]} == set(range(WORKERS))
    common = min(len(first), len(second))
    needed = 2 if have_ended else _MIN_REPEATS_IN_ENDLESS_STREAM
    wholes = [Counter(map(tuple, reading.samples)) for reading in baselines if reading.has_ended]
    is_fixed = (
        have_ended and len(wholes) == len(baselines) > 0 and all(whole == wholes[0] for whole in wholes)
    )
    together = Counter(first + second)
    if is_fixed and together == wholes[0]:
        return
    if first[:common] == second[:common] and len(set(first[:common])) >= needed:
        yield Finding(
            "duplicates", f"both workers gave the same {common} samples, starting with {first[0][1]}"
        )
    elif is_fixed and set(together) <= set(wholes[0]):
        repeated, lost = list(together - wholes[0]), list(wholes[0] - together)
        if set(repeated) & set(first) & set(second):
            message = f"{len(repeated)} samples came from both workers, such as {repeated[0][1]}"
            yield Finding("duplicates", message + (f", and {len(lost)} came from neither" if lost else ""))
        elif len(lost) * 3 > len(wholes[0]):  # sharding may drop a remainder, but not this much
            yield Finding(
                "wrong-data", f"{len(lost)} of {len(wholes[0])} samples never came, such as {lost[0][1]}"
            )
