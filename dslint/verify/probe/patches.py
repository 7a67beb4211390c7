"""Patch torch's loader, so that building one is noted and iterating one is probed."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
from collections.abc import Iterator
from typing import Any

import torch
from torch._utils import ExceptionWrapper
from torch.utils.data import dataloader

from . import channel, device, fetching, frames, hooks, randomness
from .session import session


def apply(*, may_simulate: bool = True) -> None:
    kind, gpu = device.choose(may_simulate=may_simulate)
    hooks.enable_dumps()
    if not hooks.is_importing():
        channel.emit(
            "started", torch=torch.__version__, device=kind, gpu=gpu, libraries=frames.library_folders()
        )
        if channel.config["baseline_run"] is not None or os.listdir(channel.config["baselines"]):
            randomness.seed_globals(0)  # separate runs must build the same dataset
    _patch_loader(dataloader)
    _patch_workers(dataloader)


def _patch_loader(module: Any) -> None:
    build, iterate, begin = (
        module.DataLoader.__init__,
        module.DataLoader.__iter__,
        module._BaseDataLoaderIter.__init__,
    )

    @functools.wraps(build)
    def build_and_note(loader: Any, *args: Any, **kwargs: Any) -> None:
        try:
            build(loader, *args, **kwargs)
        except ValueError as error:
            if "worker" in str(error) or "multi" in str(error):
                session.refused(error)
            raise
        session.note(loader)

    @functools.wraps(iterate)
    def probe_and_iterate(loader: Any) -> Iterator[Any]:
        replay = session.reached(loader)
        return iterate(loader) if replay is None else replay

    @functools.wraps(begin)
    def probe_and_begin(iterator: Any, loader: Any) -> None:
        session.reached(loader)  # a subclass that makes its iterator itself
        begin(iterator, loader)

    module.DataLoader.__init__ = build_and_note
    module.DataLoader.__iter__ = probe_and_iterate
    module._BaseDataLoaderIter.__init__ = probe_and_begin


@contextlib.contextmanager
def watching_workers() -> Iterator[None]:
    """Patch only what forked workers need, and only for a while."""
    places = [
        (dataloader._DatasetKind, "create_fetcher"),
        (ExceptionWrapper, "__init__"),
    ]
    originals = [(owner, name, vars(owner)[name]) for owner, name in places]
    _patch_workers(dataloader)
    try:
        yield
    finally:
        for owner, name, original in originals:
            setattr(owner, name, original)


def _patch_workers(module: Any) -> None:
    create = module._DatasetKind.create_fetcher
    wrap_error: Any = ExceptionWrapper.__init__

    def create_and_watch(kind: Any, *args: Any) -> Any:
        if fetching.is_new_worker():
            hooks.enable_dumps()
            _watch_for_lost_batches()
            return fetching.Watched(
                lambda: create(kind, *args), is_iterable=kind == module._DatasetKind.Iterable
            )
        return create(kind, *args)

    def report_and_wrap(wrapper: Any, *args: Any, **kwargs: Any) -> None:
        error = sys.exc_info()[1]
        if error and torch.utils.data.get_worker_info():
            hooks.report(error)
        wrap_error(wrapper, *args, **kwargs)

    module._DatasetKind.create_fetcher = staticmethod(create_and_watch)
    patched: Any = ExceptionWrapper
    patched.__init__ = report_and_wrap


def _watch_for_lost_batches() -> None:
    """The loader would wait for ever for a batch that cannot be pickled."""
    # Imported only in the worker: the module binds the pickler, which the script may yet replace.
    from multiprocessing import queues

    def report(error: BaseException, _: object) -> None:
        channel.emit("lost-batch", message=frames.describe(error))
        os._exit(1)

    queue: Any = queues.Queue
    queue._on_queue_feeder_error = staticmethod(report)
