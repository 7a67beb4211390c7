"""What the interpreter computes with, in place of the program's real objects."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from functools import cached_property
from itertools import count
from typing import NamedTuple, TypeAlias, TypeGuard

from dslint.diagnostic import Location
from dslint.libraries import HandleKind
from dslint.syntax import ir

Guard: TypeAlias = frozenset[int]
"""Conditions that all hold. A positive number says that one is true, its negative that it is false."""
ALWAYS: Guard = frozenset()
UNDER_MAIN_GUARD = 1
tick = count(2).__next__
"""Orders events and names conditions."""

# Taints: what a value was computed from.
FROM_WORKER_ID = 1
FROM_FRESH_SEED = 2  # differs between workers and between epochs
FROM_INDEX = 4
FROM_UNSEEN = 8  # an input, or code that the analysis cannot read
FROM_FOREIGN_STREAM = 16  # an iterable that may split itself between workers
FROM_LOOP = 32
FROM_CUT_OFF = 64  # stands for what a limit of the analysis left out
FROM_PARENT = 128  # differs between runs or epochs, but every worker gets the same one
FROM_PICKLE = 256  # read from a pickle, and taken for data until it is called
FROM_PLUG_IN_NAME = 512  # a part of a dotted name that the program has only if the user gives it
FROM_SAMPLE = 1 << 15  # the data of a stored sample
FROM_RANK = 1 << 16
FROM_LOCAL_RANK = 1 << 17  # numbers the ranks of one machine
FROM_ANY_RANK = FROM_RANK | FROM_LOCAL_RANK
FROM_WORLD_SIZE = 1 << 18
FROM_RANKS_DRAW = 1 << 19  # may differ between ranks, as a draw does, but does not number them
FROM_RANK_GROUP = 1 << 20  # numbers a group of ranks, or the ranks of one group
FIRST_LABEL = 1 << 21
LABELS = -FIRST_LABEL  # this bit and all above it, each for one share or shuffle of the ranks
OF_RANKS = -FROM_RANK  # all that tells ranks apart, and means nothing to the workers of one


class Hidden:
    """The key of a slot that the program cannot name, in which a domain keeps what it knows of an object."""


class Value:
    taint = 0
    type_name: str | None = None
    """The dotted name of its class, for a value that a domain defines."""
    pieces: tuple[str | None, ...] = (None,)
    """The known pieces of its text. None stands for the rest."""
    spelling: str | None = None
    """For a path, what it is when every option has its default."""
    read_from: Value | None = None
    """For an open file or its text, the path."""

    def signature(self) -> Hashable:
        """What it has in common with the values that no rule can tell from it."""
        return self


MISSING = Value()
NEVER = Value()
"""The result of a call that does not return."""


class Const(Value):
    def __init__(self, value: str | float | bool | None, taint: int = 0) -> None:
        self.value = value
        self.taint = taint


NONE, TRUE, FALSE = Const(None), Const(True), Const(False)


class Choice(Value):
    """One of several values, each with the conditions under which it is the one."""

    truth: tuple[Guard, Guard] | None = None
    """For the result of a test: what is known if it is true, and if it is false."""
    has_gap = False
    """One option is `MISSING`."""
    has_lazy = False
    _excluded_by: Guard | None = None

    def __init__(self, options: tuple[tuple[Guard, Value], ...]) -> None:
        self.options = options
        taint = 0
        for _, value in options:
            taint |= value.taint
            if value is MISSING:
                self.has_gap = True
            elif type(value) is Lazy:
                self.has_lazy = True
        self.taint = taint

    def is_narrowed_by(self, path: Guard) -> bool:
        """Whether these conditions rule out one of the options."""
        if self._excluded_by is None:
            self._excluded_by = frozenset([-atom for guard, _ in self.options for atom in guard])
        return not self._excluded_by.isdisjoint(path)


class Write(NamedTuple):
    span: Location
    main_only: bool = False
    """A spawned worker, which only imports the modules, would not make this write."""
    had_default: bool = False
    function: Location | None = None


LEFT_OUT = "a call that was left out"
PLUG_IN = "a module that only the user names"


class Origin(NamedTuple):
    name: str
    span: Location


class SamplePart(NamedTuple):
    """A stored sample, or something inside one."""

    path: tuple[Hashable, ...]
    """The container of samples, and then the keys that lead from a sample to this part."""
    taken: Location
    loops: int
    """How many loops were running when it was taken."""
    is_streamed: bool = False
    is_tensor: bool = False
    is_shared: bool = False


class Layout(NamedTuple):
    """What is known of data in memory. `kind` is numpy, tensor, or objects for parsed or unpickled data."""

    kind: str
    rank: int = 0
    """It has at least this many dimensions."""
    is_float: bool = False
    """It is known to hold 32-bit floats."""
    is_strided: bool = False
    is_shared: bool = False
    in_worker: bool = False
    part: SamplePart | None = None
    """What it is a view of."""


class Store(Value):
    """Anything mutable. Slots change only through `State.write`, so that branches can be undone."""

    def __init__(self) -> None:
        self.slots: dict[Hashable, Value] = {}
        self.writes: dict[Hashable, Write] = {}
        self.born = tick()


class Unknown(Store):
    """A value that is not known. Asking one the same question twice gives the same answer."""

    default: Const | None = None
    """What it is unless the user says otherwise, as for a command-line option."""
    is_guess = False
    """The default is only typical, as for the number of processors."""
    is_scalar = False
    """A file gives it as a single value, so it is no table or list."""
    is_number = False
    is_positive = False
    is_index = False
    """It is the very index of the sample being fetched."""
    is_contents = False
    """It is the data of a file, and so no path."""
    names_sample = False
    """It was looked up by that index, as a file's name is."""
    origin: Origin | None = None
    """Set if it comes from code of which nothing is known, and so may be any object."""
    is_present = False
    """It was used in a way that `None` could not be."""
    layout: Layout | None = None

    def __init__(self, taint: int = 0) -> None:
        self.slots = {}
        self.writes = {}
        self.born = self.atom = tick()
        self.taint = taint
        self.answers: dict[Hashable, Unknown] = {}

    def answer(self, question: Hashable) -> Unknown:
        known = self.answers.get(question)
        if known is None:
            known = self.answers[question] = Unknown(self.taint)
            known.born, known.origin = self.born, self.origin
        return known


class Text(Unknown):
    """A string or path of which pieces are known."""

    def __init__(self, pieces: tuple[str | None, ...], taint: int = 0, *, is_path: bool = False) -> None:
        super().__init__(taint)
        self.pieces = pieces
        self.is_path = is_path


class Objects(Unknown):
    """A container that is not known, except that each of its entries is a Python object."""

    def __init__(self, kind: str, taint: int) -> None:
        super().__init__(taint)
        self.kind = kind


class DictView(Unknown):
    """The keys, values or items of a dict whose contents are not known."""

    def __init__(self, kind: HandleKind, span: Location, taint: int) -> None:
        super().__init__(taint)
        self.kind, self.span = kind, span


class Tensor(Unknown):
    """A tensor. With `may_be_module`, an unknown object that was moved as tensors and modules are."""

    may_be_module = False


class External(Unknown):
    """Something that a library defines, by its dotted name."""

    def __init__(self, name: str) -> None:
        super().__init__(FROM_UNSEEN)
        self.name = name
        self.born = 0
        self.is_module = False


class Sequence(Store):
    """A list, tuple or set. Unless `exact`, its slots are only examples of what it holds."""

    def __init__(self, kind: str, items: Iterable[Value] = (), *, exact: bool = True) -> None:
        super().__init__()
        self.kind = kind
        self.exact = exact
        self.slots = {-tick(): item for item in items}
        self.taint = taint_of(self.slots.values())


class Mapping(Store):
    """A dict, or a namespace whose keys are attributes. A `__dict__` keeps its entries in its object."""

    is_as_shipped = False
    """It stands for the project's configuration files, and has other keys only if a user adds them."""

    def __init__(self, home: Store | None = None, *, exact: bool = True, is_namespace: bool = False) -> None:
        super().__init__()
        self.home = home or self
        self.exact = exact
        self.is_namespace = is_namespace
        self.factory: Value | None = None
        self.rest = Unknown(FROM_UNSEEN)


class Elements(NamedTuple):
    items: list[Value]
    exact: bool


class Stream(Value):
    """A generator or another lazy iterator. Nothing runs until it is iterated."""

    def __init__(
        self,
        produce: Callable[[Location], Elements],
        span: Location,
        holds: Iterable[Value] = (),
        kind: HandleKind | None = None,
    ) -> None:
        self.produce = produce
        self.span = span
        self.holds = tuple(holds)
        self.kind = kind
        """Set if it cannot be pickled."""
        self.taint = taint_of(self.holds)
        self.born = tick()
        self.running = False


class Lazy(Value):
    """An import or a definition, worked out when its name is first read."""

    def __init__(self, compute: Callable[[], Value]) -> None:
        self.compute: Callable[[], Value] | None = compute
        self.value = MISSING


class Scope(Store):
    """The variables of a function call, a class body or a module."""

    def __init__(self, parent: Scope | None) -> None:
        super().__init__()
        self.parent = parent
        self.history: dict[str, list[tuple[int, Value]]] | None = None
        """What each name was before each binding, for definitions that are worked out late."""


class Module(Scope):
    def __init__(self, name: str, path: str | None, folder: str | None) -> None:
        super().__init__(None)
        self.name = name
        self.path = path
        self.folder = folder
        """Where its submodules are, if it is a package."""
        self.history = {}
        self.born = 0
        self.stars: list[Value] = []
        self.has_run = False
        self.main_only = False
        self.is_notebook = False


class Function(Store):
    """`load` parses the definition and works out its defaults, which waits until it is first entered."""

    def __init__(
        self,
        name: str,
        span: Location,
        load: Callable[[Function], ir.FunctionDef],
        scope: Scope,
        module: Module,
        owner: Class | None,
    ) -> None:
        super().__init__()
        self.name = name
        self.span = span
        self._load = load
        self.may_yield = True
        self.scope = scope
        self.module = module
        self.owner = owner
        self.top_name = name
        """The top-level function, or the `Class.method`, that it is or is part of."""
        self.defaults: dict[str, Value] = {}
        self.options: dict[str, Value] = {}
        """The arguments that a command-line library passes to it."""
        self.pickled_as: Value = self
        """`functools.wraps` makes pickle look for another function."""
        self.main_only = False

    @cached_property
    def node(self) -> ir.FunctionDef:
        return self._load(self)


class Class(Scope):
    def __init__(self, node: ir.ClassDef, scope: Scope, module: Module) -> None:
        super().__init__(scope)
        self.node = node
        self.name, self.span = node.name, node.span
        self.module = module
        self.history = {}
        self.lineage: list[Class | Unknown] = [self]
        self.metaclass: Value | None = None
        self.has_fields = False
        self.has_bare_name = False
        """Made by a call, as of `namedtuple`, so pickle looks in its module wherever the call was."""
        self.main_only = False


class Instance(Store):
    def __init__(self, cls: Class | External, span: Location) -> None:
        super().__init__()
        self.cls = cls
        self.span = span
        self.lineage: list[Class | Unknown] = cls.lineage if isinstance(cls, Class) else [cls]
        self.path = ALWAYS
        """The conditions under which it was made."""
        self.handed: list[str] = []
        """The attributes in which a library's constructor keeps its arguments."""
        self.is_unread = False
        """Its constructor was skipped, so its methods must be too."""
        self.rest = Unknown(FROM_UNSEEN)


class Alias(Value):
    """A generic class with its type arguments."""

    def __init__(self, cls: Class, arguments: Sequence) -> None:
        self.cls = cls
        self.arguments = arguments


class Bound(Value):
    def __init__(self, function: Value, receiver: Value) -> None:
        self.function = function
        self.receiver = receiver


class Member(Unknown):
    """An attribute, perhaps a method, that a library gives to `receiver`."""

    def __init__(self, receiver: Value, name: str) -> None:
        super().__init__(receiver.taint)
        self.receiver = receiver
        self.name = name
        if isinstance(receiver, Unknown):
            self.origin = receiver.origin


class Descriptor(Value):
    """`kind` is property, cached-property, staticmethod or classmethod."""

    def __init__(self, kind: str, function: Value, setter: Value | None = None) -> None:
        self.kind = kind
        self.function = function
        self.setter = setter


class Super(Value):
    def __init__(self, after: Class, receiver: Value) -> None:
        self.after = after
        self.receiver = receiver


class Memoized(Store):
    """A function under `lru_cache`; its slots are its results."""

    def __init__(self, function: Value, span: Location) -> None:
        super().__init__()
        self.function = function
        self.span = span
        self.is_decorator = False


def taint_of(values: Iterable[Value]) -> int:
    taint = 0
    for value in values:
        taint |= value.taint
    return taint


def blurred(taint: int) -> int:
    """The taint of something that was made from a rank in an unknown way, and so is no rank."""
    return taint & ~FROM_ANY_RANK | FROM_RANKS_DRAW if taint & FROM_ANY_RANK else taint


def stranger(name: str, span: Location) -> Unknown:
    """Something from code of which nothing is known."""
    value = Unknown(FROM_UNSEEN)
    value.origin = Origin(name, span)
    return value


def part_of(whole: Value, taint: int) -> Unknown:
    """Something that an unknown value gives, and that is as little known."""
    part = Unknown(taint)
    if isinstance(whole, Unknown):
        part.origin = whole.origin
    return part


def detached(value: Unknown) -> Unknown:
    """A copy of some data, which shares no memory with it."""
    twin = object.__new__(type(value))
    vars(twin).update(vars(value), layout=None, slots=dict(value.slots), answers={}, born=tick())
    return twin


def left_out() -> Unknown:
    """Stands for objects that a limit made the analysis drop."""
    return Unknown(FROM_UNSEEN | FROM_CUT_OFF)


def number(taint: int = 0) -> Unknown:
    result = Unknown(taint)
    result.is_number = True
    return result


def option(default: Value, *, is_guess: bool = False) -> Value:
    """An input that the user may set, and that is `default` otherwise."""
    if isinstance(default, Choice):
        return Choice(tuple((guard, option(value, is_guess=is_guess)) for guard, value in default.options))
    if not isinstance(default, Const):
        return default
    result = Unknown(FROM_UNSEEN)
    result.default, result.is_guess = default, is_guess
    result.is_number = type(default.value) is int
    result.taint = 0 if result.is_number else FROM_UNSEEN
    return result


def spelling_of(value: Value) -> str | None:
    """What a string or a path is when every option has its default."""
    if isinstance(value, External):
        return {"os.pardir": "..", "os.path.pardir": "..", "os.sep": "/"}.get(value.name)
    return value.spelling or text_of(value.default if isinstance(value, Unknown) else value)


def folder_above(path: Value, levels: int, *, is_path: bool = False) -> Text:
    result = Text((None,), path.taint & ~FROM_UNSEEN, is_path=is_path)
    result.spelling = f"{spelling_of(path)}{'/..' * levels}"
    return result


def is_opaque(value: Value) -> TypeGuard[Unknown]:
    """Whether even the type of `value` is unknown."""
    return type(value) is Unknown or type(value) is Member


def text_of(value: Value | None) -> str | None:
    return value.value if isinstance(value, Const) and isinstance(value.value, str) else None
