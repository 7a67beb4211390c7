"""What dslint knows about libraries: `rules/libraries/*.toml`, extended by the user's own table.

`docs/libraries.md` describes the keys.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from fnmatch import fnmatchcase
from functools import cache
from typing import Any, Generic, NamedTuple, TypeVar

import tomli

from dslint import rulebook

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
    chains: tuple[str, ...] = ()
    """Methods that add a stage in the main process, and give the same workers."""


class DatasetKind(NamedTuple):
    parameters: tuple[str, ...] = ()
    iterable: bool = False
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


class GeneratorKind(NamedTuple):
    """The random generator that each of a library's transforms has."""

    classes: tuple[str, ...] = ()
    attributes: tuple[str, ...] = ()
    shared: bool = False
    """Until a transform is seeded, it uses one that belongs to the class."""
    reseeds: tuple[str, ...] = ()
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
    """A condition on one argument of an opening call. Exactly one of the three tests is set."""

    argument: str
    position: int | None = None
    """Counts from 0, without `self`."""
    equals: bool | int | str | None = None
    suffix: str | None = None
    contains_any: str | None = None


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
    spellings: dict[str, re.Pattern[str]]
    """For each guess that is made from a name alone, what the name must contain."""

    def has(self, name: str, trait: str) -> bool:
        """Whether a dotted name has a property that a fix relies on."""
        return bool(self.traits[trait].get(name))

    def is_spelled_as(self, guess: str, text: str) -> bool:
        return bool(self.spellings[guess].search(text))


def load(user: Mapping[str, Any]) -> Libraries:
    """The shipped tables merged with the user's, which has passed `validate` and wins clashes."""
    tables = [*shipped_tables().values(), user]

    def entries(section: str) -> list[tuple[str, Any]]:
        return [entry for table in tables for entry in table.get(section, {}).items()]

    def kinds(section: str, make: Callable[..., T]) -> Table[T]:
        found: dict[str, dict[str, Any]] = {}
        for name, entry in entries(section):
            fields = _fields(entry)
            found[name] = {**found.get(fields.pop("like", ""), {}), **fields}
        return Table({name: make(**fields) for name, fields in found.items()})

    members: dict[str, frozenset[str]] = {}
    for group, names in entries("members"):
        members[group] = members.get(group, frozenset()).union(names)

    spellings = {
        guess: re.compile("|".join(map(re.escape, words)) or "(?!)") for guess, words in entries("spellings")
    }

    traits: dict[str, dict[str, bool]] = {}
    for trait, names in entries("traits"):
        traits.setdefault(trait, {}).update(dict.fromkeys(names, True))

    handles = {name: _handle_kind(name, entry) for name, entry in entries("handles")}
    own = user.get("handles", {})
    openers: dict[str, tuple[HandleKind, ...]] = {}
    for kind in sorted(handles.values(), key=lambda kind: (kind.when is None, kind.id not in own)):
        for call in kind.calls:
            openers[call] = (*openers.get(call, ()), kind)

    generators = [GeneratorKind(**_fields(entry)) for entry in dict(entries("generators")).values()]

    return Libraries(
        aliases=dict(entries("aliases")),
        loaders=kinds("loaders", LoaderKind),
        datasets=kinds("datasets", DatasetKind),
        wrappers=kinds("wrappers", WrapperKind),
        calls=Table({name: role for role, names in entries("calls") for name in names}),
        members=members,
        handles=handles,
        openers=Table(openers),
        traits={trait: Table(names) for trait, names in traits.items()},
        reopening=kinds("reopening", _reopening),
        stages=kinds("stages", Stage),
        generators=Table({name: kind for kind in generators for name in (*kind.classes, *kind.composers)}),
        devices=kinds("devices", DeviceKind),
        spellings=spellings,
    )


@cache
def shipped_tables() -> dict[str, dict[str, Any]]:
    """The contents of each file in `rules/libraries/`, by file name."""
    folder = os.path.join(rulebook.folder(), "libraries")
    tables = {}
    for name in sorted(os.listdir(folder)):
        if name.endswith(".toml"):
            with open(os.path.join(folder, name), "rb") as file:
                tables[name] = tomli.load(file)
    return tables


def _fields(entry: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key.replace("-", "_"): tuple(value) if isinstance(value, list) else value
        for key, value in entry.items()
    }


def _handle_kind(name: str, entry: Mapping[str, Any]) -> HandleKind:
    fields = _fields(entry)
    if "when" in fields:
        fields["when"] = When(**_fields(fields["when"]))
    for key in ("plain", "loads"):
        fields[key] = frozenset(fields.get(key, ()))
    return HandleKind(id=name, **fields)


def _reopening(mode: Mapping[str, Any] | None = None, **fields: Any) -> Reopening:
    return Reopening(Mode(**_fields(mode)) if mode else None, **fields)


# Each shape is named as an error message calls it.
_TEXT = "a string"
_RELEASE = 'a version such as "1.4.21"'
_FLAG = "true or false"
_NAMES = "a list of strings"
_TABLE = "a table"
_INDEX = "a whole number from 0"
_SCALAR = "a string, a whole number, true or false"
_VALUES = "a list of strings, whole numbers, true or false"
_TEXTS = "a table of strings"
_SCALARS = "a table of strings, whole numbers, true or false"
_FITS: dict[str, Callable[[Any], bool]] = {
    _TEXT: lambda value: isinstance(value, str),
    _RELEASE: lambda value: isinstance(value, str) and bool(re.fullmatch(r"[0-9]+(\.[0-9]+)*", value)),
    _FLAG: lambda value: isinstance(value, bool),
    _NAMES: lambda value: isinstance(value, list) and all(isinstance(v, str) for v in value),
    _TABLE: lambda value: isinstance(value, Mapping),
    _INDEX: lambda value: type(value) is int and value >= 0,
    _SCALAR: lambda value: isinstance(value, str | int),
    _VALUES: lambda value: isinstance(value, list) and all(map(_FITS[_SCALAR], value)),
    _TEXTS: lambda value: isinstance(value, Mapping) and all(map(_FITS[_TEXT], value.values())),
    _SCALARS: lambda value: isinstance(value, Mapping) and all(map(_FITS[_SCALAR], value.values())),
}
_KIND_KEYS = {
    "loaders": {
        "like": _TEXT,
        "worker-init": _TEXT,
        "configured": _FLAG,
        **dict.fromkeys(["defaults", "threads"], _SCALARS),
        **dict.fromkeys(["parameters", "ignores", "also-if", "tolerates", "sends", "chains"], _NAMES),
        **dict.fromkeys(["builds", "iterates", "options", "also", "renames", "overwrites"], _TEXTS),
    },
    "datasets": {
        "makes": _TEXTS,
        **dict.fromkeys(["like", "composes", "caches", "yields", "stages", "remedy"], _TEXT),
        **dict.fromkeys(["iterable", "shards", "subsets", "whole", "splits"], _FLAG),
        **dict.fromkeys(["split-hooks", "stage-hooks", "appends", "extends", "repeats"], _NAMES),
        **dict.fromkeys(["parameters", "hooks", "idle", "copies", "adds", "replaces", "sets"], _NAMES),
    },
    "wrappers": {"parameters": _NAMES},
    "stages": {"loaders": _TEXTS, "datamodule": _INDEX, "before-epoch": _NAMES, "after-epoch": _NAMES},
    "generators": {
        "shared": _FLAG,
        "since": _RELEASE,
        **dict.fromkeys(["chance", "remedy"], _TEXT),
        **dict.fromkeys(["classes", "attributes", "reseeds", "composers"], _NAMES),
        **dict.fromkeys(["always", "by-default", "replaced-by"], _NAMES),
    },
    "devices": {
        "like": _TEXT,
        "cpu-if": _SCALARS,
        **dict.fromkeys(["parameters", "arguments", "gpu-names"], _NAMES),
    },
    "handles": {
        **dict.fromkeys(["name", "fork", "pickle"], _TEXT),
        **dict.fromkeys(
            ["race", "stale", "stale-once-read", "wraps", "state", "exclusive", "fragile"], _FLAG
        ),
        **dict.fromkeys(["calls", "plain", "loads"], _NAMES),
        **dict.fromkeys(["when", "parts"], _TABLE),
    },
    "reopening": {
        "like": _TEXT,
        "mode": _TABLE,
        "stateless": _FLAG,
        **dict.fromkeys(["reads", "seeks", "seek-targets", "advances", "settings"], _NAMES),
        **dict.fromkeys(["queries", "writing-options"], _NAMES),
    },
}
_MODE_KEYS = {"argument": _TEXT, "position": _INDEX, "values": _VALUES, "required": _FLAG}
_WHEN_TESTS = {"equals": _SCALAR, "suffix": _TEXT, "contains-any": _TEXT}


def validate(table: Mapping[str, Any]) -> None:
    """Raise ValueError, with one line that names the key, unless `load` can use `table`."""
    _check_keys(
        table, dict.fromkeys(["aliases", "calls", "members", "spellings", "traits", *_KIND_KEYS], _TABLE), ""
    )
    for name, target in table.get("aliases", {}).items():
        _check_shape(target, _TEXT, f'aliases."{name}"')
    for section in ("calls", "members", "spellings", "traits"):
        if section in table:
            _check_keys(table[section], dict.fromkeys(_shipped_keys(section), _NAMES), section)
    for section, keys in _KIND_KEYS.items():
        earlier = _shipped_keys(section)
        for name, entry in table.get(section, {}).items():
            _check_keys(entry, keys, f'{section}."{name}"')
            if (like := entry.get("like")) is not None and like not in earlier:
                raise ValueError(f'unknown entry `{like}` in `{section}."{name}".like`{_hint(like, earlier)}')
            earlier.append(name)
    for name, entry in table.get("handles", {}).items():
        _check_handle(entry, {*table["handles"], *_shipped_keys("handles")}, f'handles."{name}"')
    for name, entry in table.get("reopening", {}).items():
        if "mode" in entry:
            _check_keys(entry["mode"], _MODE_KEYS, f'reopening."{name}".mode')
            if not {"argument", "values"} <= entry["mode"].keys():
                raise ValueError(f'`reopening."{name}".mode` needs `argument` and `values`')


def _shipped_keys(section: str) -> list[str]:
    return [key for table in shipped_tables().values() for key in table.get(section, {})]


def _check_handle(entry: Mapping[str, Any], ids: Collection[str], place: str) -> None:
    if "name" not in entry:
        raise ValueError(f'`{place}` needs a `name`, such as "an HDF5 file"')
    for part, target in entry.get("parts", {}).items():
        _check_shape(target, _TEXT, f'{place}.parts."{part}"')
        if target not in ids:
            raise ValueError(f"unknown handle `{target}` in `{place}.parts`{_hint(target, ids)}")
    if "when" in entry:
        when = entry["when"]
        _check_keys(when, {"argument": _TEXT, "position": _INDEX, **_WHEN_TESTS}, f"{place}.when")
        if "argument" not in when or sum(test in when for test in _WHEN_TESTS) != 1:
            tests = ", ".join(f"`{test}`" for test in _WHEN_TESTS)
            raise ValueError(f"`{place}.when` needs `argument` and exactly one of {tests}")


def _check_keys(table: Any, shapes: Mapping[str, str], place: str) -> None:
    _check_shape(table, _TABLE, place or "libraries")
    for key, value in table.items():
        path = f"{place}.{key}" if place else key
        if key not in shapes:
            raise ValueError(f"unknown key `{path}`{_hint(key, shapes)}")
        _check_shape(value, shapes[key], path)


def _check_shape(value: Any, shape: str, place: str) -> None:
    if not _FITS[shape](value):
        raise ValueError(f"`{place}` must be {shape}, not {value!r}")


def _hint(word: str, known: Iterable[str]) -> str:
    from difflib import get_close_matches

    choices = sorted(known)
    if nearest := get_close_matches(word, choices, n=1):
        return f"; did you mean `{nearest[0]}`?"
    return f"; expected one of {', '.join(choices)}" if 0 < len(choices) <= 30 else ""
