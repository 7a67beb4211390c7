"""What the analysis saw. Rules ask questions of these records and of nothing else."""

from __future__ import annotations

from typing import Literal, NamedTuple

from dslint.diagnostic import Location, StartMethod
from dslint.libraries import HandleKind


class Workers(NamedTuple):
    """How many workers a loader has. `possible` covers an unknown count and an option that is 0."""

    presence: Literal["none", "possible", "some"]
    number: int | None = None


class Holder(NamedTuple):
    """Where something sits in what is sent to the workers."""

    path: str
    stored: tuple[Location, ...]
    """The assignments that put it there, innermost first."""
    pickled: bool
    """False where `__getstate__` or a reducer leaves it out."""


class GpuValue(NamedTuple):
    noun: str
    made: Location
    verb: str
    holder: Holder
    used: Location | None


class GpuUse(NamedTuple):
    action: str
    trail: tuple[Location, ...]
    """The calls in worker code that lead to it, ending with the use."""
    source: Location | None = None


class Handle(NamedTuple):
    """A handle that exists when the workers start. One without a holder is global."""

    kind: HandleKind
    under_fork: HandleKind
    """The kind that decides what fork does to it, which for a wrapper is what it wraps."""
    trail: tuple[Location, ...]
    """The calls that opened it."""
    holder: Holder | None
    used: Location | None
    """Where worker code uses the open handle that it inherited."""
    is_lazy: bool
    """Worker code would have opened it for itself."""
    at_import: bool


class Definition(NamedTuple):
    """A class or function that pickle has to find by name in another process."""

    name: str
    noun: str
    span: Location
    home: Literal["notebook", "main-only", "lambda", "local", "mangled"]
    holder: Holder | None
    """None if it is needed by a sample on its way back."""


class Contents(NamedTuple):
    """What a loader's workers hold and do."""

    gpu_values: tuple[GpuValue, ...] = ()
    gpu_uses: tuple[GpuUse, ...] = ()
    handles: tuple[Handle, ...] = ()
    definitions: tuple[Definition, ...] = ()


class LoaderRecord(NamedTuple):
    """One start of a loader's workers, or a dataset class that no loader was seen to receive."""

    site: Location
    is_loader: bool
    datasets: tuple[str, ...]
    workers: Workers
    chosen_methods: tuple[StartMethod, ...] | None
    """The start methods that the code selects; None leaves it to the platform."""
    at_import: tuple[Location, ...]
    """If importing the script starts the workers, the calls that do, ending with the iteration."""
    contents: Contents


class Patch(NamedTuple):
    """A change to pickling machinery."""

    target: str
    span: Location
    replaces_code: bool


class IdleOption(NamedTuple):
    """An option that needs workers, given to a loader that has none."""

    name: str
    span: Location
    site: Location
    workers: Location | None
    """Where the worker count is given, if it is."""
    is_certain: bool
    """False where the count is only a parameter's default, and the caller was not seen."""


class Observations(NamedTuple):
    """All that one run of the interpreter saw."""

    loaders: tuple[LoaderRecord, ...]
    patches: tuple[Patch, ...] = ()
    idle_options: tuple[IdleOption, ...] = ()
