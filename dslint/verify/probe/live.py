"""Probe a dataset or loader that already exists in the caller's process."""

from __future__ import annotations

import contextlib
import copy
import multiprocessing
import os
import sys
import warnings
from collections.abc import Iterator
from typing import Any

import torch

from . import baseline, channel, device, frames, hooks, patches, randomness
from .examine import Examination
from .factory import as_loader
from .fetching import WORKERS
from .session import finish, session


def probe_in_child(target: Any, config_path: str, site_folder: str) -> int:
    if sys.platform == "win32":
        raise OSError("Windows cannot fork")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        child = os.fork()
    if child:
        return child
    try:
        os.setsid()
        channel.configure(config_path)
        with _new_processes_probed(config_path, site_folder):
            _act_as_script(target)
    except BaseException as error:
        hooks.report(error)
    finally:
        os._exit(1)


def _act_as_script(target: Any) -> None:
    with open(channel.path_of(channel.OUTPUT_FILE), "w") as output:
        for descriptor in (1, 2):
            os.dup2(output.fileno(), descriptor)
    sys.stdout = sys.stderr = open(1, "w", encoding="utf-8", closefd=False)  # noqa: SIM115 - a kernel's streams need its threads
    torch.set_num_threads(1)  # the caller's pool of threads did not survive the fork
    # multiprocessing does not tell a default that was used from a choice, so each method is tried.
    vars(multiprocessing.context)["_default_context"]._actual_context = None
    hooks.make_default(channel.config["method"])
    patches.apply(may_simulate=channel.config["device"] == "simulated")
    loader = as_loader(target)
    vars(loader)["num_workers"] = max(loader.num_workers, WORKERS)  # the question is whether they would work
    session.examine([session.adopt(loader)])
    finish()


def probe_here(target: Any, config_path: str, site_folder: str) -> None:
    """Without a fork, the baseline is read from copies of the dataset, if it can be copied."""
    channel.configure(config_path)
    try:
        with _new_processes_probed(config_path, site_folder), randomness.restored():
            _examine_here(target)
    except Exception as error:
        channel.emit("error", message=frames.describe(error), frames=frames.of_error(error), role="main")
    finally:
        channel.emit("finished")


def _examine_here(target: Any) -> None:
    gpu = device.gpu_name()
    if gpu is None and channel.config["device"] == "cuda":
        channel.emit("unusable", message=device.NO_GPU)
        return
    kind, libraries = "cuda" if gpu else "cpu", frames.library_folders()
    channel.emit("started", torch=torch.__version__, device=kind, gpu=gpu, libraries=libraries)
    loader = copy.copy(as_loader(target))
    vars(loader)["num_workers"] = WORKERS
    if loader.multiprocessing_context is None:
        loader.multiprocessing_context = multiprocessing.get_context(channel.config["method"])
    channel.emit("built", loader="live", frames=[], dataset=type(loader.dataset).__name__, workers=WORKERS)
    with patches.watching_workers():
        Examination("live", loader, baseline.read_copies(loader)).run()


@contextlib.contextmanager
def _new_processes_probed(config_path: str, site_folder: str) -> Iterator[None]:
    variables = channel.variables(config_path, site_folder)
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        with _own_fork_server():
            yield
    finally:
        for name in variables:
            os.environ.pop(name, None)
        os.environ.update(before)


@contextlib.contextmanager
def _own_fork_server() -> Iterator[None]:
    """The caller's server lacks the probe, and the caller must not be left with one that was killed."""
    from multiprocessing import forkserver

    server = vars(forkserver)["_forkserver"]
    before = dict(vars(server))
    server.__init__()
    try:
        yield
    finally:
        if server._forkserver_alive_fd is not None:
            os.close(server._forkserver_alive_fd)
        vars(server).update(before)
