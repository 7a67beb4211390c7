"""Choose where to start, by text search: only code that can reach a loader is ever parsed."""

from __future__ import annotations

import os
import re
from collections import defaultdict, deque
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from dslint.analysis.sources import WORD, Part, Source, Sources
from dslint.libraries import Libraries

_EFFECT_ROLES = ("set-start-method", "set-default-device")
_RENAMED = re.compile(r"(\w+)[ \t]+as[ \t]+(\w+)")
_CLASS_HEADER = re.compile(r"class[ \t]+\w+[^(:]*\(([^)]*)")
_ASSIGNED = re.compile(r"\n[ \t]*(\w+)[ \t]*(?::[^=\n]*)?=(?!=)")
_STATEMENT = re.compile(r"\n(?=[^\s)\]}])")
_PATCH = "<patch>"
FAR = 1000
"""The distance of code that only leads to a dataset, not to a loader."""


def stem(path: str) -> str:
    folder, name = os.path.split(path)
    return os.path.basename(folder) if name == "__init__.py" else name.removesuffix(".py")


def mentions(text: str, names: Iterable[str]) -> list[str]:
    present = [name for name in names if name in text]
    words = set(WORD.findall(text)) if present else ()
    return [name for name in present if name in words]


class Leads(NamedTuple):
    """What in one file leads to a loader or a dataset."""

    names: dict[str, int]
    """Each name's distance, in definitions, from a loader, a patch or a process-wide setting."""
    datasets: set[str]
    """The names that may be dataset classes."""


class Selection:
    def __init__(self, sources: Sources, libraries: Libraries) -> None:
        self._sources = sources
        self.loader_words = _last_words(libraries.loaders.names())
        effects = [name for name in libraries.calls.names() if libraries.calls.get(name) in _EFFECT_ROLES]
        self._words = self.loader_words | _last_words(effects)
        self._dataset_words = {
            word for word in _last_words(libraries.datasets.names()) if "ataset" not in word
        }
        self.leads: dict[str, Leads] = {}
        self._spread([path for path in sources.paths if self._seed(sources[path])])

    def _seed(self, source: Source) -> bool:
        text = source.text
        names = {word: -1 for word in self._words if word in text} if self._has_any(text) else {}
        datasets: set[str] = set()
        if bases := " ".join(_CLASS_HEADER.findall(text)):
            origins = [module + " " + imported for module, imported in source.imports]
            imported = {word for origin in origins if "ataset" in origin for word in WORD.findall(origin)}
            likely = imported | self._dataset_words
            datasets = {word for word in WORD.findall(bases) if "ataset" in word or word in likely}
        if ("ickle" in text or ".reduction" in text or "import reduction" in text) and _may_patch(
            source, text
        ):
            names[_PATCH] = -1
        if names or datasets:
            self.leads[source.path] = Leads(names, datasets)
        return bool(names or datasets)

    def _has_any(self, text: str) -> bool:
        return any(fragment in text for fragment in self._fragments)

    @cached_property
    def _fragments(self) -> set[str]:
        """Fewer, shorter strings to search all the text for."""
        return {
            "Loader" if "Loader" in word else "set_" + word[4:9] if word.startswith("set_") else word
            for word in self._words
        }

    @cached_property
    def importers(self) -> dict[str, list[str]]:
        """The files whose imports name each module, by the last part of the module's name."""
        index: dict[str, list[str]] = defaultdict(list)
        for path in self._sources.paths:
            words: set[str] = set()
            for module, names in self._sources[path].imports:
                words.update(module.split("."), WORD.findall(names))
                if module and not module.strip("."):
                    words.add(
                        os.path.basename(os.path.normpath(os.path.join(path, *[os.pardir] * len(module))))
                    )
            for word in words:
                index[word].append(path)
        return index

    def _spread(self, seeds: list[str]) -> None:
        pending = deque(seeds)
        waiting = set(seeds)
        while pending:
            path = pending.popleft()
            waiting.discard(path)
            offered = self._close(self._sources[path])
            for importer in self.importers.get(stem(path), ()) if offered.names else ():
                if (
                    importer != path
                    and self._offer(self._sources[importer], offered, stem(path))
                    and importer not in waiting
                ):
                    pending.append(importer)
                    waiting.add(importer)

    def _close(self, source: Source) -> Leads:
        """Extend a file's leads to its own definitions, and return those that it offers to others."""
        names, datasets = self.leads[source.path]
        for _, imported in source.imports:
            for old, new in _RENAMED.findall(imported):
                if old in names:
                    names.setdefault(new, names[old])
                if old in datasets:
                    datasets.add(new)
        known = -1
        while known != (known := len(names) + len(datasets) + sum(names.values())):
            for part in source.parts:
                if datasets and self.is_dataset_class(part, datasets, nested=False):
                    datasets.add(part.name)
                    names.setdefault(part.name, FAR)
                self._lead_through(part.name, part.text, source, names)
                if part.name not in names and self.is_dataset_class(part, datasets, nested=True):
                    names[part.name] = FAR
            if mentions(source.top_level, names):
                for statement in _STATEMENT.split(source.top_level):
                    for name in _ASSIGNED.findall("\n" + statement):
                        self._lead_through(name, statement, source, names)
        return Leads(
            {name: far for name, far in names.items() if name != _PATCH and name not in self._words}, datasets
        )

    def _lead_through(self, name: str, text: str, source: Source, names: dict[str, int]) -> None:
        distance = self.distance(text, source, names, besides=name)
        if distance is not None and distance < names.get(name, FAR + 1):
            names[name] = distance

    def distance(self, text: str, source: Source, names: dict[str, int], besides: str = "") -> int | None:
        """How many definitions lie between this code and a loader; None if it leads nowhere."""
        found = [names[name] for name in mentions(text, names) if name != besides or names[name] < 0]
        if _PATCH in names and _may_patch(source, text):
            found.append(-1)
        return min(min(found) + 1, FAR) if found else None

    def is_dataset_class(self, part: Part, datasets: set[str], *, nested: bool) -> bool:
        headers = _CLASS_HEADER.findall(part.text)
        if not nested:
            headers = (
                headers[:1]
                if part.is_class and re.search(rf"class\s+{re.escape(part.name)}[^(:]*\(", part.text)
                else []
            )
        return any(mentions(header, datasets) for header in headers)

    def _offer(self, importer: Source, offered: Leads, module: str) -> bool:
        """Pass a module's leads to a file that imports it. True if that file learnt something."""
        passes_all = any(
            names.strip() == "*" and origin.rpartition(".")[2] == module for origin, names in importer.imports
        )
        taken = list(offered.names) if passes_all else mentions(importer.text, offered.names)
        if not taken:
            return False
        names, datasets = self.leads.setdefault(importer.path, Leads({}, set()))
        closer = {
            name: offered.names[name] for name in taken if offered.names[name] < names.get(name, FAR + 1)
        }
        new_datasets = offered.datasets.intersection(taken) - datasets
        names.update(closer)
        datasets |= new_datasets
        return bool(closer or new_datasets)

    def runs(self, source: Source, code: str, limit: int) -> bool:
        """Whether top-level code calls or passes on something within `limit` of a loader."""
        distance = self.distance(code, source, self.leads[source.path].names)
        return distance is not None and distance <= limit and ("(" in code or "=" in code or "for " in code)

    @cached_property
    def with_own_effects(self) -> list[str]:
        """The files that, when imported, may start workers or change the whole process."""
        sources = (self._sources[path] for path in self.leads)
        return [source.path for source in sources if self.runs(source, source.unguarded, FAR - 1)]

    @cached_property
    def with_effects(self) -> frozenset[str]:
        """Those, and the files that import them."""
        found = set(self.with_own_effects)
        pending = list(found)
        while pending:
            for importer in self.importers.get(stem(pending.pop()), ()):
                if importer not in found:
                    found.add(importer)
                    pending.append(importer)
        return frozenset(found)


def _last_words(names: Iterable[str]) -> set[str]:
    return {word for name in names if (word := name.rpartition(".")[2]).isidentifier()}


def _may_patch(source: Source, text: str) -> bool:
    """Whether code may assign into `pickle` or `multiprocessing.reduction`, under any alias."""
    aliases = {"ickle", "ickler", "reduction"}
    for module, names in source.imports:
        if "ickle" in module + names or "reduction" in module + names:
            aliases.update(new for _, new in _RENAMED.findall(names))
    for alias in aliases:
        for use in re.finditer(rf"{alias}\b", text):
            row = text[text.rfind("\n", 0, use.start()) + 1 : use.end() + 200]
            if re.match(rf"[^=\n(]*{alias}\.[\w., ]*=(?!=)|.*(?:setattr|patch|_reducers)", row):
                return True
    return "patch" in text and bool(re.search(r"patch\(\s*(?:\[\]|['\"][\w.]*(?:ickle|reduction))", text))
