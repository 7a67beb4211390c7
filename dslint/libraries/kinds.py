"""The kinds of entry in the tables."""

from __future__ import annotations

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Generic, NamedTuple, TypeVar

T = TypeVar("T")


class LoaderKind(NamedTuple):
    parameters: tuple[str, ...] = ()
    """Names of the positional parameters; empty means those of torch's DataLoader."""
    defaults: Mapping[str, bool | int | str] = {}
    ignores: tuple[str, ...] = ()
    """Options that never reach torch as they were given."""
    builds: Mapping[str, str] = {}
    """For an object that builds loaders: from each method that returns one to its dataset's argument."""
    iterates: Mapping[str, str] = {}
    """From each method that iterates a loader to the method that builds it."""
    options: Mapping[str, str] = {}
    """From an option of the loaders that it builds to the dotted attribute that holds it."""
    configured: bool = False
    """The arguments in `builds` are no datasets, but loaders or dicts of their options."""
    also: Mapping[str, str] = {}
    """From a method in `iterates` to a second builder whose loader it iterates."""
    also_if: tuple[str, ...] = ()
    """Dotted attributes of which one must be set for that."""
    tolerates: tuple[str, ...] = ()
    """Options that it drops when it has no workers."""
    renames: Mapping[str, str] = {}
    """From an argument to the option of torch's whose part it plays."""
    threads: Mapping[str, bool | int | str] = {}
    """Arguments, each with the value that makes its workers threads."""
    worker_init: str = ""
    """The library function that is its `worker_init_fn` by default."""
    overwrites: Mapping[str, str] = {}
    """From an attribute that it sets on the dataset to the library function that makes the value."""
    sends: tuple[str, ...] = ()
    """Arguments that workers get a copy of, besides torch's."""
    applies: tuple[str, ...] = ()
    """Arguments, each a function or a list of them, that workers call on what they read."""
    typical: Mapping[str, bool | int | str] = {}
    """Defaults that depend on the machine."""
    chains: tuple[str, ...] = ()
    """Methods that add a stage in the main process, and give the same workers."""


class DatasetKind(NamedTuple):
    parameters: tuple[str, ...] = ()
    iterable: bool = False
    samples: int = 0
    """How many it has, if that is fixed."""
    test_samples: int = 0
    """How many it has with `train=False`."""
    hooks: tuple[str, ...] = ()
    """Methods that workers call, besides torch's own."""
    idle: tuple[str, ...] = ()
    """Arguments that it keeps, but that workers do not call."""
    shards: bool = False
    """Its stream may be split between workers out of sight."""
    subsets: bool = False
    """A subscript that is no number gives another dataset."""
    copies: tuple[str, ...] = ()
    """Methods that return a dataset like it."""
    adds: tuple[str, ...] = ()
    """Methods that return a copy which also calls their arguments."""
    replaces: tuple[str, ...] = ()
    """Methods that return a copy whose transform is their first argument."""
    sets: tuple[str, ...] = ()
    """Methods that make their first argument its own transform."""
    makes: Mapping[str, str] = {}
    """From a method to the library class that it calls, with the dataset as the first argument."""
    composes: str = ""
    """The wrapper that it puts around its `transform`."""
    caches: str = ""
    """An idle argument of whose steps workers run those from the first random or foreign one."""
    whole: bool = False
    """A source that gives every worker the same items."""
    yields: str = ""
    """An argument whose items it passes on."""
    splits: bool = False
    """It gives each worker a share of what it wraps."""
    split_hooks: tuple[str, ...] = ()
    """Methods by which a loader tells a subclass its share."""
    stages: str = ""
    """The attribute that lists its arguments: a source, and functions from a stream to a stream."""
    stage_hooks: tuple[str, ...] = ()
    """Methods that run a stage which is an object."""
    appends: tuple[str, ...] = ()
    """Methods that add their arguments to its stages."""
    extends: tuple[str, ...] = ()
    """Methods that return a copy with their arguments as further stages."""
    repeats: tuple[str, ...] = ()
    """Methods that return it with its stream repeated."""
    remedy: str = ""
    """How to split it between workers."""
    whole_on_ranks: bool = False
    """A stream that does not divide itself between ranks."""
    rank_splitter: str = ""
    """The argument that divides it between ranks, and without which it refuses to run on several."""


class SamplerKind(NamedTuple):
    parameters: tuple[str, ...] = ()
    order: str = ""
    """fixed, shuffled, drawn or by-epoch. Empty if it has the order of its `sampler`, or of a subclass."""


class DriverKind(NamedTuple):
    """A framework's method that prepares or iterates loaders for several ranks."""

    name: str = ""
    splits: tuple[str, ...] = ()
    """The datasets that it divides between ranks: `indexed` ones, `streams`, or both."""
    keeps_samplers: bool = False
    """It leaves a loader with a `DistributedSampler` alone, and replaces a batch sampler's own."""
    switches: tuple[str, ...] = ()
    """Arguments, of the method or its object, that turn the dividing off."""
    sets_epoch: tuple[str, ...] = ()
    """Whose `set_epoch` it calls: the `sampler`'s, the `dataset`'s."""
    agrees_on: tuple[str, ...] = ()
    """The samplers that it gives one seed on all ranks."""
    seeded_by: str = ""
    """The function whose seed its own sampler gets."""
    ranks: str = ""
    """When it is taken to have several ranks: `always`, by its `options`, or else on other evidence."""
    epochs: str = ""
    """The dotted attribute that says for how many epochs it trains."""
    sampler_hook: str = ""
    """The method that it asks for the sampler of a loader that it builds."""


class DivisionKind(NamedTuple):
    """A call that shuffles data, splits it at random, or takes a rank's share. Texts name parameters."""

    parameters: tuple[str, ...] = ()
    data: str = ""
    seed: str = ""
    generator: str = ""
    """The library whose global generator it uses without a seed. If empty, it uses fresh entropy."""
    splits: bool = False
    needs: str = ""
    unless_off: str = ""
    by_epoch: bool = False
    """It shuffles as it is iterated, in an order that only `set_epoch` changes."""
    rank: str = ""
    world_size: str = ""


class GeneratorKind(NamedTuple):
    """The random generator that each of a library's transforms has."""

    classes: tuple[str, ...] = ()
    attributes: tuple[str, ...] = ()
    shared: bool = False
    """Until a transform is seeded, it uses one that belongs to the class."""
    reseeds: tuple[str, ...] = ()
    seeded_by: tuple[str, ...] = ()
    """Functions that seed a generator which the first transform makes, and which all unseeded ones hold."""
    applies: tuple[str, ...] = ()
    """Methods that draw as calling the transform does."""
    ranges: bool = False
    """An argument that is a pair or list of different numbers is drawn from."""
    composers: tuple[str, ...] = ()
    """Classes whose constructor seeds the transforms that it is given."""
    chance: str = ""
    """The argument that says how likely a transform is to apply."""
    always: tuple[str, ...] = ()
    """Class names, without their module, that draw whenever they apply."""
    by_default: tuple[str, ...] = ()
    """Those whose chance is by default below 1."""
    since: str = ""
    replaced_by: tuple[str, ...] = ()
    remedy: str = ""

    @staticmethod
    def matches(name: str, patterns: tuple[str, ...]) -> bool:
        return any(fnmatchcase(name.rpartition(".")[2], pattern) for pattern in patterns)


class DeviceKind(NamedTuple):
    """How an object that prefers the GPU is told to use another device."""

    parameters: tuple[str, ...] = ()
    arguments: tuple[str, ...] = ()
    """Arguments that name a device. The first that is given decides."""
    gpu_names: tuple[str, ...] = ()
    cpu_if: Mapping[str, bool] = {}


class WrapperKind(NamedTuple):
    """An object such as `Compose`, which keeps its arguments and calls them."""

    parameters: tuple[str, ...] = ()
    hooks: tuple[str, ...] = ()
    """Methods of a subclass that calling it runs."""


class Stage(NamedTuple):
    """What a trainer's method with the role `runs-stage` iterates."""

    loaders: Mapping[str, str] = {}
    """From each argument that gives a loader to the hook that is asked for one otherwise."""
    datamodule: int | None = None
    """The position of the argument that gives a data module, counting `self`."""
    before_epoch: tuple[str, ...] = ()
    after_epoch: tuple[str, ...] = ()
    """Hooks of the model and the callbacks. A stage that has any runs for several epochs."""


class When(NamedTuple):
    """A condition on one argument of an opening call. Exactly one of the tests is set."""

    argument: str
    position: int | None = None
    """Counts from 0, without `self`."""
    equals: bool | int | str | None = None
    suffix: str | None = None
    contains_any: str | None = None
    is_set: bool | None = None


class HandleKind(NamedTuple):
    id: str
    name: str
    """A noun phrase with its article: "an HDF5 file"."""
    calls: tuple[str, ...] = ()
    fork: str | None = None
    """How it fails when forked workers use it; None if it survives."""
    race: bool = False
    """The failure under fork needs two processes that read."""
    stale: bool = False
    """Despite `race`, it fails when each epoch has one new worker."""
    stale_once_read: bool = False
    """The same, but only if the main process has read from it."""
    pickle: str | None = None
    """The error that pickling it raises; None if it pickles."""
    wraps: bool = False
    """Under fork it behaves as the handle that is its first argument, or that it is a part of."""
    takes_contents: bool = False
    """With `wraps`: its first argument may also be bytes or a tensor, and it then survives fork."""
    when: When | None = None
    parts: Mapping[str, str] = {}
    """From "method()", "attribute", "[]", "[str]", "*" or "iter" to the id of the result."""
    plain: frozenset[str] = frozenset()
    """Members that neither give a part nor touch the file."""
    loads: frozenset[str] = frozenset()
    """Methods after which it is safe under fork."""
    exclusive: bool = False
    """One process cannot have it open twice."""
    fragile: bool = False
    """A forked copy misbehaves even when it is only freed."""
    state: bool = False
    """Not a handle, only something that cannot be pickled."""


class Mode(NamedTuple):
    """The argument of an opening call that says whether it only reads."""

    argument: str
    values: tuple[bool | int | str, ...]
    position: int | None = None
    required: bool = False
    """The default is none of `values`."""


class Reopening(NamedTuple):
    """What a program may do with a kind of handle, if a second one is to give the same data."""

    mode: Mode | None = None
    stateless: bool = False
    """No method changes what a later one returns."""
    reads: tuple[str, ...] = ()
    seeks: tuple[str, ...] = ()
    seek_targets: tuple[str, ...] = ()
    """If there are any, a method in `seeks` is a setting unless its first argument is one of these."""
    advances: tuple[str, ...] = ()
    settings: tuple[str, ...] = ()
    queries: tuple[str, ...] = ()
    writing_options: tuple[str, ...] = ()


class ThreadKind(NamedTuple):
    """An object that works only while a thread serves it."""

    name: str
    calls: tuple[str, ...] = ()
    waits: tuple[str, ...] = ()
    defers: tuple[str, ...] = ()
    """Members that give a future."""
    serves: Mapping[str, str] = {}
    """From a method that a thread of the program calls to the wait that it ends. A pool has none."""
    starts: tuple[str, ...] = ()
    """Methods that start a pool's threads. Without any, they run from its making."""
    stops: tuple[str, ...] = ()
    size: str = ""
    """The first argument, if it limits a pool that adds threads as they are needed."""


class ForkUnsafeKind(NamedTuple):
    """A library whose own threads a forked worker waits for."""

    name: str
    starts: tuple[str, ...] = ()
    needs: tuple[str, ...] = ()
    needs_batch: tuple[str, ...] = ()
    makes: Mapping[str, list[str]] = {}
    """From a type to the calls that give one. The type's methods are then known by dotted names."""
    when: Mode | None = None
    unless: Mode | None = None
    decorates: str = ""
    """The calls in `makes` are decorators, for functions that contain this word."""
    switch: str = ""
    spared_by: tuple[str, ...] = ()
    spares_repeats: bool = False
    per_object: bool = False
    reports: bool = True
    failure: str = "the loader hangs"
    depends: str = ""
    remedy: str = "use it in only one of the two processes"


class ForkUnsafeCall(NamedTuple):
    """What one dotted name means for such a library."""

    kind: ForkUnsafeKind
    makes: str
    starts: bool
    needs: bool
    needs_batch: bool


class Table(Generic[T]):
    """Values by dotted name, where a key may be a pattern with `*`."""

    def __init__(self, entries: Mapping[str, T]) -> None:
        self._entries = entries
        self._answers: dict[str, T | None] = dict(entries)
        patterns = (key for key in entries if "*" in key)
        self._patterns = sorted(patterns, key=lambda key: -len(re.sub(r"\*|\[.*?\]", "", key)))

    def get(self, name: str) -> T | None:
        """The value for this exact name, else for the most specific pattern that matches it."""
        if name not in self._answers:
            matches = (self._entries[key] for key in self._patterns if fnmatchcase(name, key))
            self._answers[name] = next(matches, None)
        return self._answers[name]

    def names(self) -> tuple[str, ...]:
        return tuple(self._entries)


class Libraries(NamedTuple):
    aliases: dict[str, str]
    loaders: Table[LoaderKind]
    datasets: Table[DatasetKind]
    wrappers: Table[WrapperKind]
    calls: Table[str]
    """From a dotted name to its role."""
    members: dict[str, frozenset[str]]
    handles: dict[str, HandleKind]
    openers: Table[tuple[HandleKind, ...]]
    """From a call to the kinds that it may open, those with a condition first."""
    traits: dict[str, Table[bool]]
    reopening: Table[Reopening]
    """By the id of a kind of handle."""
    stages: Table[Stage]
    generators: Table[GeneratorKind]
    """By the name of a transform's class."""
    devices: Table[DeviceKind]
    threads: Table[ThreadKind]
    """By the call that makes one."""
    fork_unsafe: Table[ForkUnsafeCall]
    thread_settings: frozenset[str]
    """The variables, options and calls that decide whether those libraries use threads."""
    samplers: Table[SamplerKind]
    drivers: Table[DriverKind]
    divisions: Table[DivisionKind]
    ranks: Table[str]
    """From a dotted name to what it has to do with ranks, besides its role."""
    spellings: dict[str, re.Pattern[str]]
    """For each guess that is made from a name alone, what the name must contain."""

    def has(self, name: str, trait: str) -> bool:
        """Whether a dotted name has a property that a fix relies on."""
        return bool(self.traits[trait].get(name))

    def is_spelled_as(self, guess: str, text: str) -> bool:
        return bool(self.spellings[guess].search(text))
