"""Find by text search the names that lead to a loader or a dataset, so that little else is parsed."""

from __future__ import annotations

import os
import re
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator

from dslint.index.excerpts import BASES, Excerpt
from dslint.index.import_text import ImportText
from dslint.index.importers import Importers
from dslint.index.sources import Source, Sources
from dslint.index.tidying import GAP, tidy
from dslint.libraries import Libraries

_EFFECT_ROLES = ("set-start-method", "set-default-device")
_MEMBER = re.compile(rf"{GAP}(?:\){GAP})*\.{GAP}(\w+)")
_BEFORE_A_DOT_OR_COMMA = re.compile(rf"{GAP}(?:\){GAP})*[.,]")
_ENDS_AN_ARGUMENT = re.compile(rf"{GAP}[,)]")
_COMMENT = re.compile("#.*")
_PATCH_CALL = re.compile(r"patch *\(")
_NEAR_A_PATCH = 200
_WORD = re.compile(r"\w+")
FAR = 1_000_000
"""Distances from here on count the way to a dataset class that leads to no loader."""
_MAX_DISTANCE = FAR + 3


class RelevantNames:
    """The names in one file that lead to a loader, a dataset, a patch or a process-wide setting."""

    def __init__(
        self, words: Iterable[str] = (), patch: re.Pattern[str] | None = None, datasets: Iterable[str] = ()
    ) -> None:
        self.names: dict[str, int] = {}
        """How many definitions lie between each name and a loader, a patch or a process-wide setting."""
        self.words = set(words)
        """The library names that it uses, which may follow a dot."""
        self.datasets = set(datasets)
        """The names that may be dataset classes."""
        self.patch = patch

    def distance(self, code: Excerpt, besides: str = "") -> int | None:
        """The distance of a definition with this code; None if it is not relevant."""
        if not self.words.isdisjoint(code.last_words) or (self.patch and self.patch.search(code.text)):
            return 0
        nearest = min(
            (self.names[name] for name in code.names & self.names.keys() if name != besides), default=None
        )
        return None if nearest is None or nearest >= _MAX_DISTANCE else nearest + 1

    def has_dataset_base(self, code: Excerpt, *, nested: bool = False) -> bool:
        bases = " ".join(BASES.findall(code.text)) if nested else code.bases
        return not self.datasets.isdisjoint(_WORD.findall(bases))

    def learn(self, name: str, distance: int | None) -> bool:
        is_nearer = distance is not None and distance < self.names.get(name, _MAX_DISTANCE + 1)
        if is_nearer and distance is not None:
            self.names[name] = distance
        return is_nearer


def seeds(
    sources: Sources, libraries: Libraries
) -> tuple[dict[str, RelevantNames], dict[str, RelevantNames]]:
    """The files that themselves name a loader, dataset, setting or patch; and those with the last two."""
    settings = _last_words(
        name for name in libraries.calls.names() if libraries.calls.get(name) in _EFFECT_ROLES
    )
    # Many projects have a `Trainer` of their own, so such a word counts only beside its library.
    homes = {
        word: name.partition(".")[0]
        for name in libraries.loaders.names()
        if "Loader" not in (word := name.rpartition(".")[2])
    }
    # In the library's own source, the class is followed like any other.
    own = {
        os.path.basename(folder)
        for folder in (sources.root, *sources.folders)
        if sources.exists(os.path.join(folder, "__init__.py"))
    }
    homes = {word: "" if library in own else library for word, library in homes.items()}
    by_fragment: dict[str, set[str]] = defaultdict(set)  # a few short strings are quick to search for
    for word in sorted(settings | _last_words(libraries.loaders.names()), key=len):
        if homes.get(word) != "":
            by_fragment[next((known for known in ("Loader", *by_fragment) if known in word), word[:9])].add(
                word
            )
    dataset_words = _last_words(libraries.datasets.names())
    sought = hash(
        (*libraries.loaders.names(), *libraries.datasets.names(), *sorted(settings), *homes.values())
    ) ^ hash((libraries.members["configured-builders"], libraries.spellings["dataset"]))
    everything, process_wide = {}, {}
    for path in sources.paths:
        source = sources[path]
        if source.seed is None or source.seed[0] != sought:
            source.seed = sought, _seed(source, by_fragment, dataset_words, homes, libraries)
        words, patch, datasets = source.seed[1]
        if words or patch or datasets:
            everything[path] = RelevantNames(_with_aliases(words, source), patch, datasets)
        if words & settings or patch:
            process_wide[path] = RelevantNames(_with_aliases(words & settings, source), patch)
    return everything, process_wide


def _seed(
    source: Source,
    by_fragment: dict[str, set[str]],
    dataset_words: set[str],
    homes: dict[str, str],
    libraries: Libraries,
) -> tuple[set[str], re.Pattern[str] | None, set[str]]:
    text = source.text
    words = {
        word for fragment, some in by_fragment.items() if fragment in text for word in some if word in text
    }
    for builder in libraries.members["configured-builders"]:
        parts = builder.split(".")
        if parts[-1] in text and parts[0] in text:
            words.add(parts[-1])
    words = {word for word in words if word not in homes or _imports(source, homes[word])}
    patch = _patch_pattern(source) if "ickle" in text or "multiprocessing" in text else None
    return words, patch, _dataset_bases(source, dataset_words, libraries.spellings["dataset"])


def _imports(source: Source, library: str) -> bool:
    return library in source.text and any(
        (statement.module or name).partition(".")[0] == library
        for statement in source.imports
        for name, _ in statement.names
    )


def _with_aliases(words: set[str], source: Source) -> set[str]:
    return words | {new for statement in source.imports for old, new in statement.names if old in words}


def _dataset_bases(source: Source, known: set[str], spelling: re.Pattern[str]) -> set[str]:
    bases = set(_WORD.findall(" ".join(BASES.findall(source.text))))
    found = {word for word in bases if spelling.search(word) or word in known}
    for statement in source.imports if bases else ():
        found |= {
            new
            for old, new in statement.names
            if new in bases and (old in known or spelling.search(statement.module + old))
        }
    return found


class RelevanceIndex:
    """Spreads relevant names from the files that have them to the files that import those."""

    def __init__(
        self,
        sources: Sources,
        importers: Importers,
        relevant: dict[str, RelevantNames],
        reach: int = _MAX_DISTANCE,
    ) -> None:
        self._sources = sources
        self._importers = importers
        self._reach = reach
        self.files = relevant
        self._spread()

    def _spread(self) -> None:
        pending = dict.fromkeys(self.files)
        while pending:
            path = next(iter(pending))
            del pending[path]
            relevant = self.files[path]
            _close(relevant, self._sources[path])
            for importer, statement, alias in self._importers.of(path) if relevant.names else ():
                if self._offer(relevant, importer, statement, alias):
                    pending[importer] = None

    def _offer(self, offered: RelevantNames, importer: str, statement: ImportText, alias: str | None) -> bool:
        """Pass a module's relevant names to a file that imports it. True if that file learnt something."""
        if alias:
            last = alias.rpartition(".")[2]
            used = _members(last, self._sources[importer].text)
            taken = [(name, f"{last}.{name}") for name in offered.names if name in used]
            is_menu = 2 * sum(distance >= FAR for distance in offered.names.values()) >= len(offered.names)
            # Inside a package, a module of mostly other things is passed around for those.
            is_library = not is_menu and self._sources.exists(
                os.path.join(os.path.dirname(importer), "__init__.py")
            )
            if not is_library and _is_passed_whole(alias, self._sources[importer]):
                taken.append((min(offered.names, key=offered.names.__getitem__), alias))
        elif statement.is_star:
            taken = [(name, name) for name in offered.names]
        else:
            taken = [(old, new) for old, new in statement.names if old in offered.names]
        taken = [(old, new) for old, new in taken if offered.names[old] <= self._reach]
        if not taken:
            return False
        relevant = self.files.setdefault(importer, RelevantNames())
        known = len(relevant.datasets)
        relevant.datasets |= {new.rpartition(".")[2] for old, new in taken if old in offered.datasets}
        return (
            sum(relevant.learn(new, offered.names[old]) for old, new in taken) > 0
            or len(relevant.datasets) > known
        )

    def runs(self, path: str, *, on_import: bool, limit: int = _MAX_DISTANCE) -> bool:
        """Whether a file's top-level code does something with a relevant name."""
        relevant = self.files.get(path)
        return relevant is not None and any(
            statement.acts and (distance := relevant.distance(statement)) is not None and distance <= limit
            for statement in self._sources[path].statements
            if not (on_import and statement.is_guarded)
        )


def _ends_of(word: str, text: str) -> Iterator[int]:
    at = text.find(word)
    while at >= 0:
        yield at + len(word)
        at = text.find(word, at + len(word))


def _members(owner: str, text: str) -> set[str]:
    """The names that follow `owner` and a dot."""
    return {found[1] for end in _ends_of(owner, text) if (found := _MEMBER.match(text, end))}


def _is_passed_whole(module: str, source: Source) -> bool:
    """Whether a module is an argument, as of `getattr`, so that any of its names may be used."""
    if not any(_ENDS_AN_ARGUMENT.match(source.text, end) for end in _ends_of(module, source.text)):
        return False
    name = re.escape(module)
    use = re.compile(rf"getattr *\([\s(]*{name}[\s)]*,|\n(?! *def ).*,\s*{name}\s*\)")
    rebinds = re.search(rf"\n[ \t]*{name} =", source.text)
    return not rebinds and any(use.search(code.text) for code in (*source.definitions, *source.statements))


def _close(relevant: RelevantNames, source: Source) -> None:
    """Extend a file's relevant names to the definitions and variables that use them."""
    pending = deque([*source.definitions, *source.statements])
    users: dict[str, list[Excerpt]] = defaultdict(list)
    for code in pending:
        for name in code.names:
            users[name].append(code)
    while pending:
        code = pending.popleft()
        for name in code.binds:
            is_new = False
            if code.is_definition and relevant.datasets and relevant.has_dataset_base(code, nested=True):
                is_new = relevant.learn(name, FAR)
                if name not in relevant.datasets and relevant.has_dataset_base(code):
                    relevant.datasets.add(name)
                    is_new = True
            if relevant.learn(name, relevant.distance(code, besides=name)) or is_new:
                pending += users[name]


def _last_words(names: Iterable[str]) -> set[str]:
    return {word for name in names if (word := name.rpartition(".")[2]).isidentifier()}


def _patch_pattern(source: Source) -> re.Pattern[str] | None:
    """What finds an assignment into `pickle` or `multiprocessing.reduction`, if the file may have one."""
    aliases = {"pickle", "Pickler", "reduction"}
    for statement in source.imports:
        aliases.update(
            new
            for old, new in statement.names
            if old != new and any(word in old for word in ("ickle", "reduction"))
        )
    name = rf"(?:{'|'.join(sorted(map(re.escape, aliases)))})\b"
    pattern = re.compile(
        rf"{name}\.[\w., ]*=(?!=)|(?:setattr|patch\.object) *\([\s(]*[\w.]*{name}"
        r"|_extra_reducers|\bpatch *\([\s(]*\[\]"
    )
    text = source.text
    for alias in aliases:
        for end in _ends_of(alias, text):
            if _BEFORE_A_DOT_OR_COMMA.match(text, end):
                nearby = tidy(_COMMENT.sub("", text[max(end - _NEAR_A_PATCH, 0) : end + _NEAR_A_PATCH]))
                if pattern.search(nearby) or _PATCH_CALL.search(nearby):
                    return pattern
    return None
