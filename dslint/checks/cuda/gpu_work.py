"""The evidence that the two CUDA rules share."""

from __future__ import annotations

from typing import NamedTuple

from dslint.analysis.records import LoaderRecord
from dslint.diagnostic import Location


class GpuWork(NamedTuple):
    """All the places that give one loader's workers something on the GPU."""

    loader: Location
    has_workers: bool
    tensors: tuple[Location, ...]
    modules: tuple[Location, ...]


def gpu_work(loader: LoaderRecord) -> GpuWork:
    values = [value for value in loader.contents.gpu_values if value.holder.pickled or value.used]
    tensors = [value.made for value in values if value.noun == "tensor"]
    tensors += [use.trail[-1] for use in loader.contents.gpu_uses]
    modules = [value.made for value in values if value.noun != "tensor"]
    return GpuWork(loader.site, loader.workers.presence != "none", tuple(tensors), tuple(modules))
