"""Check a user's table, and name the key that is wrong."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

from dslint.libraries.tables import shipped_tables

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
_LISTS = "a table of lists of strings"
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
    _LISTS: lambda value: isinstance(value, Mapping) and all(map(_FITS[_NAMES], value.values())),
    _SCALARS: lambda value: isinstance(value, Mapping) and all(map(_FITS[_SCALAR], value.values())),
}
_KIND_KEYS = {
    "loaders": {
        "like": _TEXT,
        "worker-init": _TEXT,
        "configured": _FLAG,
        **dict.fromkeys(["defaults", "typical", "threads"], _SCALARS),
        **dict.fromkeys(["parameters", "ignores", "also-if", "tolerates", "sends", "chains"], _NAMES),
        "applies": _NAMES,
        **dict.fromkeys(["builds", "iterates", "options", "also", "renames", "overwrites"], _TEXTS),
    },
    "datasets": {
        "makes": _TEXTS,
        **dict.fromkeys(["samples", "test-samples"], _INDEX),
        **dict.fromkeys(["like", "composes", "caches", "yields", "stages", "remedy", "rank-splitter"], _TEXT),
        "whole-on-ranks": _FLAG,
        **dict.fromkeys(["iterable", "shards", "subsets", "whole", "splits"], _FLAG),
        **dict.fromkeys(["split-hooks", "stage-hooks", "appends", "extends", "repeats"], _NAMES),
        **dict.fromkeys(["parameters", "hooks", "idle", "copies", "adds", "replaces", "sets"], _NAMES),
    },
    "samplers": {"like": _TEXT, "parameters": _NAMES, "order": _TEXT},
    "drivers": {
        "keeps-samplers": _FLAG,
        **dict.fromkeys(["like", "name", "seeded-by", "ranks", "epochs", "sampler-hook"], _TEXT),
        **dict.fromkeys(["splits", "switches", "sets-epoch", "agrees-on"], _NAMES),
    },
    "divisions": {
        "parameters": _NAMES,
        **dict.fromkeys(["splits", "by-epoch"], _FLAG),
        **dict.fromkeys(
            ["like", "data", "seed", "generator", "needs", "unless-off", "rank", "world-size"], _TEXT
        ),
    },
    "wrappers": {"parameters": _NAMES, "hooks": _NAMES},
    "stages": {"loaders": _TEXTS, "datamodule": _INDEX, "before-epoch": _NAMES, "after-epoch": _NAMES},
    "generators": {
        "shared": _FLAG,
        "ranges": _FLAG,
        "since": _RELEASE,
        **dict.fromkeys(["chance", "remedy"], _TEXT),
        **dict.fromkeys(["classes", "attributes", "reseeds", "composers", "seeded-by", "applies"], _NAMES),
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
        "takes-contents": _FLAG,
        **dict.fromkeys(["calls", "plain", "loads"], _NAMES),
        **dict.fromkeys(["when", "parts"], _TABLE),
    },
    "threads": {
        "serves": _TEXTS,
        **dict.fromkeys(["name", "size"], _TEXT),
        **dict.fromkeys(["calls", "waits", "defers", "starts", "stops"], _NAMES),
    },
    "fork-unsafe": {
        "makes": _LISTS,
        **dict.fromkeys(["when", "unless"], _TABLE),
        **dict.fromkeys(["name", "decorates", "switch", "failure", "depends", "remedy"], _TEXT),
        **dict.fromkeys(["starts", "needs", "needs-batch", "spared-by"], _NAMES),
        **dict.fromkeys(["spares-repeats", "per-object", "reports"], _FLAG),
    },
    "reopening": {
        "like": _TEXT,
        "mode": _TABLE,
        "stateless": _FLAG,
        **dict.fromkeys(["reads", "seeks", "seek-targets", "advances", "settings"], _NAMES),
        **dict.fromkeys(["queries", "writing-options"], _NAMES),
    },
}
_LIST_SECTIONS = ("calls", "members", "ranks", "spellings", "traits")
_MODE_KEYS = {"argument": _TEXT, "position": _INDEX, "values": _VALUES, "required": _FLAG}
_WHEN_TESTS = {"equals": _SCALAR, "suffix": _TEXT, "contains-any": _TEXT, "is-set": _FLAG}


def validate(table: Mapping[str, Any]) -> None:
    """Raise ValueError, with one line that names the key, unless `load` can use `table`."""
    _check_keys(table, dict.fromkeys(["aliases", *_LIST_SECTIONS, *_KIND_KEYS], _TABLE), "")
    for name, target in table.get("aliases", {}).items():
        _check_shape(target, _TEXT, f'aliases."{name}"')
    for section in _LIST_SECTIONS:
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
            _check_mode(entry["mode"], f'reopening."{name}".mode')
    for section in ("threads", "fork-unsafe"):
        for name, entry in table.get(section, {}).items():
            if "name" not in entry:
                raise ValueError(f'`{section}."{name}"` needs a `name`')
            for key in sorted(entry.keys() & {"when", "unless"}):
                _check_mode(entry[key], f'{section}."{name}".{key}')


def _check_mode(mode: Mapping[str, Any], place: str) -> None:
    _check_keys(mode, _MODE_KEYS, place)
    if not {"argument", "values"} <= mode.keys():
        raise ValueError(f"`{place}` needs `argument` and `values`")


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
