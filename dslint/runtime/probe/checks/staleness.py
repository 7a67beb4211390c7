"""While the program's own loop runs, find changes that it makes too late for persistent workers."""

from __future__ import annotations

import itertools
from functools import partial
from typing import Any

from .. import channel, stand_in, state
from ..epochs import is_iterable
from ..references import Failure, Forks
from ..stand_in import Lap, Turn
from .values import difference, is_incidental

_BATCHES = 4
_SENT = ("dataset", "collate_fn")


class Staleness:
    """Made when the program first iterates the loader, which is when its workers would take their copies."""

    def __init__(self, name: str, loader: Any) -> None:
        self._name, self._loader = name, loader
        self._first: Forks | None = Forks(loader)
        self._before = state.snapshot(stand_in.sent_by(loader))

    def check(self) -> None:
        """Called as each later epoch begins. Shared memory reaches the old copy too, as it would a worker."""
        now = state.snapshot(stand_in.sent_by(self._loader))
        changes = [change for change in state.changes(self._before, now) if change.path.startswith(_SENT)]
        channel.emit("checked", loader=self._name, what="loop")
        if not changes or not self._first:
            return
        indices = list(itertools.islice(self._loader._index_sampler, _BATCHES))
        turn = Turn(
            [Lap(0, indices)], channel.config["budget"], 0, self._loader.num_workers, reseeds_all=True
        )
        job, patience = (
            partial(stand_in.read, turn=turn),
            channel.config["budget"] + channel.config["timeout"],
        )
        fresh = Forks(self._loader)
        readings = [forks.run([job], patience)[0] for forks in (self._first, fresh, self._first, fresh)]
        fresh.close()
        if any(isinstance(reading, Failure) for reading in readings):
            return
        for at, (old, new, old_again, new_again) in enumerate(zip(*(laps[0].batches for laps in readings))):
            for path, field in new.items():
                is_stable = (
                    field.equals(new_again.get(path))
                    and path in old
                    and old[path].equals(old_again.get(path))
                )
                if is_stable and not field.equals(old[path]) and not is_incidental(field):
                    text = difference(
                        path, None if is_iterable(self._loader) else indices[at], at, field, old[path]
                    )
                    change = changes[0]
                    message = f"`{change.path}` became {change.after} once persistent workers had their copy"
                    message += f"; {text}"
                    channel.emit(
                        "fault", loader=self._name, kind="stale-state", message=message, path=change.path
                    )
                    self._first.close()
                    self._first = None
                    return
