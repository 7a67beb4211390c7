"""Which device a run uses: a real GPU, a simulated one, or none."""

from __future__ import annotations

import os
import subprocess
import sys
from typing import Any

import torch

from . import channel

NO_GPU = "the device `cuda` needs a GPU, and torch finds none in this environment"
_simulator: Any = None


def choose(*, may_simulate: bool = True) -> tuple[str, str | None]:
    """The device and the GPU's name."""
    global _simulator
    wanted = channel.config["device"]
    if wanted == "cpu":
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
        return "cpu", None
    if wanted != "simulated" and (gpu := gpu_name()):
        return "cuda", gpu
    if wanted == "cuda":
        channel.emit("unusable", message=NO_GPU)
        os._exit(2)
    if not may_simulate:
        return "cpu", None
    from . import simulator

    simulator.install()
    _simulator = simulator
    return "simulated", None


def gpu_name() -> str | None:
    """Counting GPUs leaves forks usable, but asking torch for a name would start CUDA."""
    if not (torch.backends.cuda.is_built() and torch.cuda.device_count()):  # type: ignore[no-untyped-call]
        return None
    query = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
    try:
        return subprocess.run(
            query, capture_output=True, text=True, timeout=20, check=True
        ).stdout.splitlines()[0]
    except (OSError, subprocess.SubprocessError, IndexError):
        return "GPU"


def is_on_gpu(tensor: torch.Tensor) -> bool:
    return bool(_simulator.is_on_gpu(tensor) if _simulator else tensor.is_cuda)


def simulated_uses() -> int:
    """How often this process has used the simulated GPU, or tried to."""
    return int(_simulator.uses()) if _simulator else 0


def is_simulated() -> bool:
    return _simulator is not None


def can_fork() -> bool:
    # macOS's own libraries may abort in a forked copy, which would pass for a fault of the program.
    return sys.platform != "darwin" and hasattr(os, "fork")


def forbids_fork() -> bool:
    """Whether a forked copy of this process could not do all that this process can."""
    return not can_fork() or (_simulator is None and torch.cuda.is_initialized())  # type: ignore[no-untyped-call]


def forgive_fork() -> None:
    if _simulator:
        _simulator.forgive_fork()
