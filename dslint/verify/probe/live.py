"""Probe a dataset or loader that already exists in the caller's process."""

from __future__ import annotations

import os
import sys
import warnings
from typing import Any

from . import channel, hooks
from .factory import as_loader
from .hooks import refuse_during_import

__all__ = ["can_fork", "probe_here", "probe_in_child", "refuse_during_import"]


def can_fork() -> bool:
    from . import device

    return not device.forbids_fork()


def _environment(config_path: str, site_folder: str) -> dict[str, str]:
    """What makes spawned workers load the probe."""
    paths = os.pathsep.join(filter(None, [site_folder, os.environ.get("PYTHONPATH")]))
    return {"PYTHONPATH": paths, "DSLINT_PROBE": config_path, "PYTHONDONTWRITEBYTECODE": "1"}


def probe_in_child(target: Any, config_path: str, site_folder: str) -> int:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        child = os.fork()
    if child:
        return child
    try:
        os.setsid()
        _act_as_script(target, config_path, site_folder)
    except BaseException as error:
        hooks.report(error)
    finally:
        os._exit(1)


def _act_as_script(target: Any, config_path: str, site_folder: str) -> None:
    from multiprocessing import context, forkserver

    import torch

    from . import patches
    from .session import finish, session

    channel.configure(config_path)
    with open(channel.path_of("live-output.txt"), "w") as output:
        for descriptor in (1, 2):
            os.dup2(output.fileno(), descriptor)
    sys.stdout = sys.stderr = open(1, "w", closefd=False)  # noqa: SIM115 - a kernel's streams need its threads
    os.environ.update(_environment(config_path, site_folder))
    torch.set_num_threads(1)  # the caller's pool of threads did not survive the fork
    vars(forkserver)["_forkserver"].__init__()  # the caller's server lacks the probe
    # multiprocessing does not tell a default that was used from a choice, so each method is tried.
    vars(context)["_default_context"]._actual_context = None
    hooks.make_default(channel.config["method"])
    patches.apply(may_simulate=channel.config["device"] == "simulated")
    loader = as_loader(target)
    vars(loader)["num_workers"] = max(loader.num_workers, 2)  # the question is whether workers would work
    session.examine([session.adopt(loader)])
    finish()


def probe_here(target: Any, config_path: str, site_folder: str) -> None:
    """Without a fork, the baseline is read from copies of the dataset, if it can be copied."""
    import copy
    import multiprocessing

    import torch

    from . import baseline, frames, patches
    from .examine import Examination

    channel.configure(config_path)
    environment = dict(os.environ)
    os.environ.update(_environment(config_path, site_folder))
    try:
        is_real = torch.cuda.is_initialized()  # type: ignore[no-untyped-call]
        gpu = torch.cuda.get_device_name() if is_real else None
        libraries = frames.library_folders()
        channel.emit(
            "started", torch=torch.__version__, device="cuda" if gpu else "cpu", gpu=gpu, libraries=libraries
        )
        loader = copy.copy(as_loader(target))
        vars(loader)["num_workers"] = 2
        if loader.multiprocessing_context is None:
            loader.multiprocessing_context = multiprocessing.get_context(channel.config["method"])
        channel.emit("built", loader="live", frames=[], dataset=type(loader.dataset).__name__, workers=2)
        with patches.watching_workers():
            Examination("live", loader, baseline.read_copies(loader)).run()
    except Exception as error:
        channel.emit(
            "error",
            message=frames.describe(error),
            frames=frames.of_error(error),
            role="main",
            importing=False,
        )
    finally:
        os.environ.clear()
        os.environ.update(environment)
        channel.emit("finished")
