"""Keep track of a script's loaders, and probe them when the first one is iterated."""

from __future__ import annotations

import os
import pickle
import sys
import time
from collections import Counter
from collections.abc import Iterator
from typing import Any, NoReturn

from . import baseline, channel, device, fetching, frames, hooks
from .examine import Examination

_QUIET_EPOCHS = 20
_REPLAYED_BATCHES = 2


class Session:
    def __init__(self) -> None:
        self._names: dict[int, str] = {}
        self._loaders: dict[str, Any] = {}
        self._built_at: Counter[str] = Counter()
        self._batches: dict[str, list[Any]] = {}
        self._is_probing = False
        self._quiet_epochs = 0

    @property
    def _is_passive(self) -> bool:
        return self._is_probing or fetching.is_in_worker()

    def note(self, loader: Any) -> None:
        if self._is_passive or hooks.is_importing() or id(loader) in self._names:
            return
        stack = frames.of_caller()
        site = f"{stack[-1]['code']}:{stack[-1]['row']}" if stack else ""
        self._built_at[site] += 1
        name = self._names[id(loader)] = f"{site}#{self._built_at[site]}"
        self._loaders[name] = loader
        channel.emit(
            "built",
            loader=name,
            frames=stack,
            dataset=_dataset_name(loader.dataset),
            workers=loader.num_workers,
        )

    def refused(self, error: Exception) -> None:
        """A loader's constructor rejected its worker options."""
        if not self._is_passive and not hooks.is_importing():
            message = frames.describe(error)
            channel.emit(
                "fault", loader=None, kind="crash", message=message, frames=frames.of_caller(), advisory=False
            )

    def reached(self, loader: Any) -> Iterator[Any] | None:
        """The script iterates a loader. This returns only when later loaders are wanted."""
        if self._is_passive:
            return None
        hooks.refuse_during_import()  # with no workers of its own, a child would go on to train
        self.note(loader)
        self._claim()
        pending = [name for name in self._loaders if name not in self._batches]
        self._quiet_epochs = 0 if pending else self._quiet_epochs + 1
        if (
            not self.examine(pending)
            or not channel.config["later_loaders"]
            or self._quiet_epochs >= _QUIET_EPOCHS
        ):
            finish()
        return iter(self._batches[self._names[id(loader)]])

    def _claim(self) -> None:
        """Of several ranks, only the first to get here probes. The others wait to be ended."""
        mine = channel.path_of(f"probing-{os.getpid()}")
        if not os.path.exists(mine):
            try:
                open(channel.path_of("probing"), "x").close()
            except FileExistsError:
                while os.path.isdir(channel.config["folder"]):
                    time.sleep(1)
                os._exit(0)
            open(mine, "w").close()
            hooks.enable_dumps()

    def examine(self, names: list[str]) -> bool:
        """Probe loaders, those with workers first. False if the script cannot go on with their batches."""
        self._is_probing = True
        try:
            for name in sorted(names, key=lambda name: self._loaders[name].num_workers == 0):
                self._batches[name] = self._examine(name)[:_REPLAYED_BATCHES]
        finally:
            self._is_probing = False
        return all(self._batches[name] for name in names)

    def _examine(self, name: str) -> list[Any]:
        loader = self._loaders[name]
        number = list(self._loaders).index(name)
        paths = [os.path.join(channel.config["baselines"], f"{number}-{run}.pickle") for run in (0, 1)]
        run = channel.config["baseline_run"]
        if run is not None:
            return _store_baseline(loader, paths, run)
        stored = None
        if device.forbids_fork():
            if not os.listdir(channel.config["baselines"]):
                channel.emit("needs-baseline")
                finish()
            stored = _load_baselines(loader, paths)
        examination = Examination(name, loader, stored)
        examination.run()
        return examination.batches

    def adopt(self, loader: Any) -> str:
        """Take a loader that was built before the probe was there."""
        self.note(loader)
        self._claim()
        return self._names[id(loader)]


def _store_baseline(loader: Any, paths: list[str], run: int) -> list[Any]:
    """Read in this very process, which is then thrown away."""
    open(os.path.join(channel.config["baselines"], "tried"), "w").close()
    try:
        with baseline.standing_in():
            indices = _load(paths[0])[0] if run else baseline.draw_indices(loader)
            reading = baseline.read_all(loader, indices, run, in_forks=False)
            batches = baseline.first_batches(loader, indices) if channel.config["later_loaders"] else []
        with open(paths[run], "wb") as file:
            pickle.Pickler(file, 4).dump((indices, reading))
    except Exception:
        return []  # the probe finds no baseline, and says so
    return batches


def _load(path: str) -> Any:
    with open(path, "rb") as file:
        return pickle.Unpickler(file).load()


def _load_baselines(loader: Any, paths: list[str]) -> tuple[list[Any], list[baseline.Reading]]:
    if not all(map(os.path.exists, paths)):
        return baseline.draw_indices(loader), []
    (indices, first), (_, second) = map(_load, paths)
    return indices, [first, second]


def _dataset_name(dataset: Any) -> str:
    inner = getattr(dataset, "dataset", None) if type(dataset).__module__.startswith("torch.") else None
    return type(dataset).__name__ + (f"({_dataset_name(inner)})" if inner is not None else "")


def finish() -> NoReturn:
    """Stop before any training, and without the script's own clean-up code."""
    for stream in (sys.stdout, sys.stderr):
        stream.flush()
    channel.emit("finished")
    os._exit(0)


session = Session()
