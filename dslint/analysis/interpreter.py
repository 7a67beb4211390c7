"""The abstract interpreter: its parts, what is running, and its budget."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from contextlib import contextmanager

from dslint.analysis.budget import DEFINITION, SCRIPT, Budget
from dslint.analysis.cutoffs import CutOffs
from dslint.analysis.effects import Effects
from dslint.analysis.frames import Frame, Worker
from dslint.analysis.language.attributes import Attributes
from dslint.analysis.language.calls import Calls
from dslint.analysis.language.classes import Classes
from dslint.analysis.language.conditions import Conditions
from dslint.analysis.language.containers import Containers
from dslint.analysis.language.expressions import Expressions
from dslint.analysis.language.imports import Imports
from dslint.analysis.language.lookups import Lookups
from dslint.analysis.language.mappings import Mappings
from dslint.analysis.language.names import Names
from dslint.analysis.language.operators import Operators
from dslint.analysis.language.statements import Statements
from dslint.analysis.models.datasets import Datasets
from dslint.analysis.models.file_history import FileHistory
from dslint.analysis.models.gpu import Gpu
from dslint.analysis.models.handles import Handles
from dslint.analysis.models.library import Library
from dslint.analysis.models.loaders import Loaders
from dslint.analysis.models.pickling import Pickling
from dslint.analysis.models.processes import Processes
from dslint.analysis.models.randomness import Randomness
from dslint.analysis.program import Program
from dslint.analysis.state import State
from dslint.analysis.summaries import Summaries
from dslint.analysis.values import Module, Resource, Scope, Store, Value
from dslint.analysis.workers import Workers
from dslint.diagnostic import Location


class Interpreter:
    """Runs one entry point of a program, from a clean start."""

    def __init__(self, program: Program, path: str, *, as_script: bool) -> None:
        self.program = program
        self.path = path
        self.as_script = as_script
        self.state: State = State()
        self.steps = 0
        self.misses = 0
        """Counts reads of attributes and keys that do not exist, which a `try` may be waiting for."""
        self.worker: Worker | None = None
        self.loops: list[int] = []
        """When each loop began that is being run once to stand for all their rounds."""
        nowhere = Module("", None, None)
        self.frame = Frame(nowhere, nowhere)

        self.budget: Budget = Budget(self, SCRIPT if as_script else DEFINITION)
        self.cut_offs: CutOffs = CutOffs(self)
        self.summaries: Summaries = Summaries(self)
        self.names = Names(self)
        self.imports = Imports(self)
        self.lookups: Lookups = Lookups(self)
        self.statements = Statements(self)
        self.expressions = Expressions(self)
        self.conditions: Conditions = Conditions(self)
        self.operators = Operators(self)
        self.attributes = Attributes(self)
        self.containers: Containers = Containers(self)
        self.mappings: Mappings = Mappings(self)
        self.calls: Calls = Calls(self)
        self.classes = Classes(self)
        self.library: Library = Library(self)
        self.processes = Processes(self)
        self.gpu: Gpu = Gpu(self)
        self.handles = Handles(self)
        self.file_history: FileHistory = FileHistory(self)
        self.datasets = Datasets(self)
        self.loaders = Loaders(self)
        self.pickling = Pickling(self)
        self.randomness: Randomness = Randomness(self)
        self.effects = Effects(self)
        self.workers = Workers(self)

    def store(self, store: Store, key: Hashable, value: Value, span: Location) -> None:
        """A write that the program makes, remembered so that a finding can point at it."""
        if type(store) is not Scope:
            if isinstance(value, Resource):
                value.whole.homes.append((store, key))
            self.effects.write(store, key, value, span)
        self.state.write(store, key, value)

    @contextmanager
    def running(self, frame: Frame) -> Iterator[None]:
        outer, self.frame = self.frame, frame
        try:
            yield
        finally:
            self.frame = outer

    @contextmanager
    def earlier(self, frame: Frame, *, main_only: bool) -> Iterator[None]:
        """Run an import or a definition now, as the main process ran it before."""
        outer = self.worker, self.loops, self.effects.is_importing
        self.worker, self.loops = None, []
        self.effects.is_importing = frame.module.name != "__main__" or frame.as_of is not None
        try:
            with self.state.timeless(main_only=main_only), self.running(frame):
                yield
        finally:
            self.worker, self.loops, self.effects.is_importing = outer
