"""The passes that the main process makes over its loaders: in which loops, and whether they feed training."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from dslint.analysis.core.arguments import Arguments
from dslint.analysis.core.frames import Frame
from dslint.analysis.core.values import Function, Guard, Instance, Sequence, Stream, Value, tick
from dslint.analysis.loading.part import Part
from dslint.diagnostic import Location
from dslint.syntax import ir


@dataclass(eq=False)
class Loop:
    """A loop whose body runs once, to stand for all its rounds."""

    began: int
    frame: Frame
    node: ir.For | ir.While | None
    """None for a comprehension, and for a framework's loop."""
    earlier_passes: int
    fed_by: list[Pass] = field(default_factory=list)
    """The passes whose batches it iterates."""
    counts: Sequence | None = None
    """The range that it iterates."""
    trains: bool = False
    """Gradients are computed in its own body, outside any inner loop."""
    holds_training: bool = False
    """They are computed in an inner loop."""
    holds_loop: bool = False
    """An inner loop iterates a loader."""


@dataclass(eq=False)
class Pass:
    """A loader is iterated, or an iterator over it is asked for a batch."""

    loader: Instance
    span: Location
    frame: Frame
    path: Guard
    loops: tuple[Loop, ...]
    """The loops in each round of which the loader starts again, outermost first."""
    may_evaluate: bool
    """Gradients are off, or the names around it speak of evaluation."""
    trains: bool = False
    """Gradients are computed while it is the one being read."""
    is_over: bool = False
    through: tuple[Stream, ...] = ()
    """The iterators that pass the batch on, outermost first."""


class Passes(Part):
    def prepare(self) -> None:
        self.all: list[Pass] = []
        self.loops: list[Loop] = []
        self.without_gradients: set[Value] = set()
        """The context managers that turn gradients off."""
        self._managers: list[Value] = []
        self._latest_range: Sequence | None = None
        self._for_marks: list[int] = []
        self._for_sources: list[list[Pass]] = []

    def begin(self, loader: Instance, span: Location) -> Pass:
        vm = self.vm
        # A loop that only takes the next item of an older iterator does not start the loader again.
        loops = tuple(
            loop
            for loop in self.loops
            if not any(stream.born < loop.began < asked for stream, asked in vm.containers.running_streams)
        )
        self.all.append(Pass(loader, span, vm.frame, self.state.path, loops, self._may_evaluate(span)))
        self.all[-1].through = tuple(stream for stream, _ in vm.containers.running_streams)
        return self.all[-1]

    def _frames(self) -> Iterator[Frame]:
        frame: Frame | None = self.vm.frame
        while frame:
            yield frame
            frame = frame.caller

    def are_gradients_off(self) -> bool:
        functions = (frame.function for frame in self._frames() if frame.function)
        return not self.without_gradients.isdisjoint(self._managers) or any(
            self._turns_gradients_off(decorator) for each in functions for decorator in each.node.decorators
        )

    def _may_evaluate(self, span: Location) -> bool:
        names = [self.vm.program.text_at(span)]
        names += (frame.function.name for frame in self._frames() if frame.function and frame.call)
        is_spelled_as = self.tables.is_spelled_as
        return self.are_gradients_off() or any(
            is_spelled_as("evaluation", name) and not is_spelled_as("training", name)
            for name in map(str.lower, names)
        )

    def _turns_gradients_off(self, decorator: ir.Expr) -> bool:
        callee = decorator.callee if isinstance(decorator, ir.Call) else decorator
        return (
            isinstance(callee, (ir.Name, ir.Attribute))
            and self.tables.calls.get(f"torch.{callee.name}") == "no-gradients"
        )

    def being_read(self) -> list[Pass]:
        """The passes that the batches at hand come from: those of the innermost loop that has any."""
        for loop in reversed(self.loops):
            taken = [
                one
                for one in self.all[loop.earlier_passes :]
                if not (one.is_over or one.may_evaluate) and one.path <= self.state.path
            ]
            if loop.fed_by or taken:
                return [*loop.fed_by, *taken]
        return []

    def training_step(self) -> None:
        for loop in () if self.vm.child else self.loops:
            loop.trains |= loop is self.loops[-1]
            loop.holds_training |= loop is not self.loops[-1]
        for one in () if self.vm.child else self.being_read():
            one.trains = True

    def on_skipped_call(self, function: Function | None, arguments: Arguments, span: Location) -> None:
        if function and not self.vm.child and not all(one.trains for one in self.being_read()):
            text = self.vm.program.text_of(function.span)
            if any(f".{name}(" in text for name in self.tables.members["training-steps"]):
                self.training_step()

    def on_with(self, manager: Value, span: Location) -> None:
        self._managers.append(manager)

    def on_with_end(self, manager: Value) -> None:
        self._managers.pop()

    def on_for(self) -> None:
        self._for_marks.append(len(self.all))

    def on_iterate(self, source: Value) -> None:
        self._latest_range = source if type(source) is Sequence and source.kind == "range" else None

    def on_for_body(self) -> None:
        self._for_sources.append(self.all[self._for_marks.pop() :])

    def on_for_end(self) -> None:
        for one in self._for_sources.pop():
            # A generator's loop is only suspended: its consumer has yet to use the batch.
            one.is_over = not self.vm.containers.running_streams

    def on_rounds(self, node: ir.For | ir.While | None) -> None:
        fed_by = self._for_sources[-1] if isinstance(node, ir.For) else []
        for outer in self.loops if fed_by and not self.vm.containers.running_streams else ():
            outer.holds_loop = True
        counts = None if isinstance(node, ir.While) else self._latest_range
        self.loops.append(Loop(tick(), self.vm.frame, node, len(self.all), fed_by, counts))

    def on_rounds_end(self) -> None:
        self.loops.pop()
