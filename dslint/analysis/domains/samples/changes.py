"""The changes to stored samples that a worker would make again in the next epoch."""

from __future__ import annotations

import re
from collections.abc import Hashable

from dslint.analysis.core.arguments import Arguments
from dslint.analysis.core.choices import choose, options_of, possibilities
from dslint.analysis.core.values import (
    FROM_FRESH_SEED,
    FROM_INDEX,
    FROM_SAMPLE,
    MISSING,
    NONE,
    Choice,
    Const,
    External,
    Instance,
    Layout,
    Mapping,
    Member,
    SamplePart,
    Sequence,
    Store,
    Unknown,
    Value,
    detached,
    text_of,
)
from dslint.analysis.domains.arrays import Arrays, axes, is_number, layout_is_array, layout_of
from dslint.analysis.domains.samples.parts import SampleParts, own_items
from dslint.analysis.domains.samples.use import Change, SampleUse, inside, overlap, step_of
from dslint.analysis.language.expressions import SliceKey
from dslint.analysis.language.machine import Machine
from dslint.analysis.records import SampleChange
from dslint.diagnostic import Location

_NEUTRAL = {"Add": (0, ""), "Subtract": (0,), "Multiply": (0, 1), "Divide": (1,), "Power": (0, 1)}
"""The operators whose effect adds up, each with the operands for which it does not."""
_IN_PLACE = {
    "adds-in-place": "Add",
    "subtracts-in-place": "Subtract",
    "scales-in-place": "Multiply",
    "divides-in-place": "Divide",
}
_WITH_OUTPUT = {
    "adds-into": "Add",
    "subtracts-into": "Subtract",
    "scales-into": "Multiply",
    "divides-into": "Divide",
}
_MINUS_ONE = Const(-1)
_TARGET = re.compile(r"[=(]")
"""Ends the part of a statement that names what it changes."""


class Samples(SampleParts):
    def __init__(self, vm: Machine) -> None:
        super().__init__(vm)
        self._arrays = Arrays(self.tables)
        self._update: tuple[Value, bool] = MISSING, False
        """What the latest `+=` or the like assigns, and whether it adds up."""
        self._is_adding = False
        self._touched_before_test = 0
        self._booleans: set[Value] = set()
        """The arrays of truth values, for which `+` is "or"."""

    def result_of(self, callee: Value, arguments: Arguments, result: Value, span: Location) -> Value:
        """What a library's call gives, now that it is known to be a view, a copy or neither."""
        source = callee.receiver if isinstance(callee, Member) else arguments.get(0) or NONE
        layout, part, known = layout_of(source), self._part(source), None
        if isinstance(callee, External):
            known = self._arrays.function(callee.name, arguments)
        elif isinstance(callee, Member) and layout:
            known = self._arrays.method(layout, callee.name, arguments)
        if use := self._use:
            self._note_call(callee, source, arguments, result, span, use)
            if any(layout_of(item) and self._part(item) for item in possibilities(source)):
                # The interpreter lets a value stand for what some calls make of it.
                same = possibilities(source)
                result = choose(
                    (guard, detached(item) if isinstance(item, Unknown) and item in same else item)
                    for guard, item in options_of(result)
                )
        output = self._output_of(_name_of(callee), arguments)
        if output and (written := layout_of(output)) and result is not output:
            part, known = self._part(output), (written, True)
        if known and (self._arrays.asks_for_booleans(arguments) or (known[1] and source in self._booleans)):
            self._booleans.add(result)
        if known and isinstance(result, Unknown) and not (use and result in own_items(source)):
            if part and isinstance(callee, Member) and callee.name == "get":
                part = inside(part, step_of(arguments.get(0)))
            self._describe(result, known[0], part if known[1] else None)
            if known[0].is_shared and layout and isinstance(source, Unknown) and not use:
                source.layout = layout._replace(is_shared=True)
        return result

    # What is done to them

    def _note_call(
        self,
        callee: Value,
        source: Value,
        arguments: Arguments,
        result: Value,
        span: Location,
        use: SampleUse,
    ) -> None:
        members, given = self.tables.members, arguments.values()
        self._note_sources(result, [source, *given], use)
        name = _name_of(callee)
        if name in members["draws-noise"]:
            use.noise.add(result)
        if output := self._output_of(name, arguments):
            self._note_output(name, output, arguments, span, use)
        if name == "add" and self._is_stored(source):
            use.overwritten.append(())
        if name in members["overwrites"]:
            self._refill(source, use)
        for item in possibilities(source):
            if (part := self._part(item)) is None:
                continue
            use.touched.append((*part.path, step_of(arguments.get(0))) if name == "get" else part.path)
            operator = next((each for group, each in _IN_PLACE.items() if name in members[group]), None)
            switch = callee.slots.get("inplace") if isinstance(callee, Instance) else None
            switch = self.vm.conditions.presumed(switch or arguments.named.get("inplace"))
            if name in members["takes-array"] or name in members["reorders"]:
                use.arrays.add(part.path)
            operand = given[0] if given else None
            if name in members["negates-in-place"]:
                operator, operand = "Multiply", _MINUS_ONE
            is_scaled = operator and operand and self._lasts(operator, item, operand, span, use)
            if name in members["overwrites"] or (operator and not is_scaled):
                use.overwritten.append(part.path)
            elif (
                is_scaled
                or name in members["compounds-in-place"]
                or (name in members["may-work-in-place"] and switch and switch.value)
                or (name in members["lengthens"] and given and self._lengthens(item, name, given[-1], use))
            ):
                self._change(part, span, use)

    def _output_of(self, function: str, arguments: Arguments) -> Value | None:
        """The array into which a function is told to write its result."""
        members, named = self.tables.members, arguments.named
        if function in members["output-is-second"] or function in members["output-is-third"]:
            output = arguments.get(1 if function in members["output-is-second"] else 2, "dst")
        else:
            output = None
        output = named.get("out") or output
        if isinstance(output, Sequence) and output.kind == "tuple" and len(output.slots) == 1:
            (output,) = output.slots.values()
        return output

    def _note_output(
        self, function: str, output: Value, arguments: Arguments, span: Location, use: SampleUse
    ) -> None:
        """It is filled anew, unless it is also an input."""
        members = self.tables.members
        inputs = [*arguments.positional, *(v for k, v in arguments.named.items() if k not in ("out", "dst"))]
        operator = next((each for group, each in _WITH_OUTPUT.items() if function in members[group]), None)
        if function in members["negates-into"]:
            operator, inputs = "Multiply", [*inputs[:1], _MINUS_ONE]
        inputs = inputs[: 2 if operator else 1]
        if not any(self._part(each) or each in use.grown for each in inputs):
            self._refill(output, use)
        for item in possibilities(output):
            if (part := self._part(item)) is None:
                continue
            is_own = [self._is_part(each, part) for each in inputs]
            if any(is_own) and function in members["limits-into"]:
                continue
            if operator and len(inputs) == 2 and (is_own[0] or (is_own[1] and operator != "Divide")):
                grows = self._lasts(operator, item, inputs[is_own[0]], span, use)
            elif any(is_own):
                grows = function in members["compounds-into"]
            else:
                is_kept = operator or function in members["limits-into"]
                grows = bool(is_kept) and any(use.grown.get(each) == part.path for each in inputs)
            if grows and "where" not in arguments.named:
                self._change(part, span, use)
            else:
                use.overwritten.append(part.path)

    def _is_part(self, value: Value, part: SamplePart) -> bool:
        return any((own := self._part(item)) and own.path == part.path for item in possibilities(value))

    def _lasts(self, operator: str, old: Value, operand: Value, span: Location, use: SampleUse) -> bool:
        """Whether an operation in place adds up, and does not take back an earlier one."""
        part = self._part(old)
        return (
            part is not None
            and self._adds_up(operator, old, operand, use)
            and not use.undoes(part.path, operator, operand, self.vm.frame.trail(span))
        )

    def _refill(self, container: Value, use: SampleUse) -> None:
        """A stored array that is written as a whole is a buffer."""
        if layout_is_array(container) and self._is_stored(container):
            use.overwritten.append((container,))

    def _lengthens(self, items: Value, method: str, added: Value, use: SampleUse) -> bool:
        """Padding stops at a length, and a list that starts empty or takes in data is no sample."""
        part, layout = self._part(items), layout_of(items)
        is_list = (
            items.kind == "list" and bool(items.slots)
            if isinstance(items, Sequence)
            else layout is not None and layout.kind == "objects"
        )
        is_fixed = method != "extend" or (isinstance(added, Sequence) and added.exact and bool(added.slots))
        is_once = part is not None and len(self.vm.loops) <= part.loops
        return is_list and is_fixed and is_once and not added.taint & (FROM_INDEX | FROM_FRESH_SEED)

    def _adds_up(self, operator: str, old: Value, operand: Value, use: SampleUse) -> bool:
        """Whether doing this twice differs from doing it once, unlike `x -= x.mean()` or `x *= mask`."""
        known = self.vm.conditions.presumed(operand)
        if operator not in _NEUTRAL or (known and known.value in _NEUTRAL[operator]):
            return False
        if isinstance(operand, Sequence) and not (operand.exact and operand.slots):
            return False
        own, other = self._part(old), self._part(operand)
        if operator == "Add" and own and not self._booleans.isdisjoint((old, own.path[0])):
            return False
        is_random = bool(operand.taint & ~old.taint & FROM_FRESH_SEED) or operand in use.noise
        if operator == "Multiply" and not (is_random or is_number(operand) or known or operand in use.ratios):
            return False
        if own and other:
            return operator == "Add" or not overlap(own.path, other.path)
        return not self._depends(operand, use) or (is_random and operator in ("Add", "Subtract"))

    def _change(self, part: SamplePart, span: Location, use: SampleUse, *, needs_array: bool = False) -> None:
        worker = self.worker
        conditions = self.state.path - (worker.path if worker else frozenset())
        is_tally = self.tables.is_spelled_as("tally", _TARGET.split(self.vm.program.text_at(span).lower())[0])
        is_once = self.vm.calls.memoizing > 0
        if worker and not (is_tally or is_once) and self.vm.conditions.unlikely.isdisjoint(conditions):
            trail = self.vm.frame.trail(span, worker.depth)
            record = SampleChange(trail, part.taken, part.is_tensor, part.is_shared)
            use.changes.append(Change(part, record, conditions, needs_array))

    def on_arithmetic(self, operator: str, left: Value, right: Value, result: Value) -> None:
        given = layout_of(left) or layout_of(right)
        if given and given.kind != "objects" and isinstance(result, Unknown):
            self._describe(result, Layout(given.kind, given.rank, given.is_float), None)
        if not self.vm.child or (use := self._use) is None:
            return
        if left in use.noise or right in use.noise:
            use.noise.add(result)
        if operator == "Divide":
            use.ratios.add(result)
        self._note_sources(result, [left, right], use)
        for old, operand in ((left, right), (right, left))[: 1 if operator in ("Divide", "Power") else 2]:
            for item in possibilities(old):
                part = self._part(item)
                path = use.grown.get(item) or (part and part.path)
                if path and self._adds_up(operator, item, operand, use):
                    use.grown.update(dict.fromkeys(possibilities(result), path))
                    return

    def on_update(self, operator: str, old: Value, operand: Value, new: Value, span: Location) -> None:
        if (use := self._use) is None:
            return
        self._update = new, self._adds_up(operator, old, operand, use)
        self._is_adding = operator == "Add"
        for guard, item in options_of(old):
            part, layout = self._part(item), layout_of(item)
            if part is None:
                continue
            may_be_tuple = layout and isinstance(operand, Sequence) and operand.kind == "tuple"
            if operator == "Add" and not may_be_tuple and self._lengthens(item, "extend", operand, use):
                self._change(part, span, use)
                continue
            is_undone = use.undoes(part.path, operator, operand, self.vm.frame.trail(span))
            if is_undone or (layout and not self._adds_up(operator, item, operand, use)):
                use.overwritten.append(part.path)  # as `x /= x.max()` wipes out an earlier scaling
            elif layout:
                is_array = layout.kind == "tensor" or layout_is_array(item)
                outer, self.state.path = self.state.path, self.state.path | guard
                self._change(part, span, use, needs_array=not is_array)
                self.state.path = outer
            if layout and isinstance(new, Unknown) and type(old) is not Choice:
                self._describe(new, layout, part)

    def on_set_item(self, container: Value, key: Value, value: Value, span: Location) -> None:
        if (use := self._use) is None or type(container) is Choice:
            return
        if part := self._part(container):
            layout = layout_of(container)
            if layout and (layout.kind != "objects" or len(axes(key)) > 1):
                use.arrays.add(part.path)
            is_erased = (
                key.taint & ~container.taint & FROM_FRESH_SEED
                and not isinstance(container, Mapping)
                and not self._depends(value, use)
            )
            if value is MISSING:
                use.overwritten.append(part.path)
            elif is_erased:
                self._change(part, span, use)
            elif not self._put_back(inside(part, step_of(key)), value, span, use):
                is_selection = key.taint & FROM_SAMPLE and not isinstance(key, (SliceKey, Sequence))
                use.overwritten.append(() if is_selection else (*part.path, step_of(key)))
        elif sample := self._sample_of(container, key, span):
            is_array, own = layout_is_array(value), self._part(value)
            if own and own.path[0] is not container:
                # It is cached, so later epochs may skip the change.
                use.overwritten += [own.path, sample.path]
            elif value is self._update[0] and not is_array and self._is_adding:
                # One number for each index, as in `self.drawn[index] += 1`, is a tally.
                use.changes = [each for each in use.changes if each.record.trail[-1] != span]
            elif not (is_array and self._put_back(sample, value, span, use)) and value is not self._update[0]:
                use.overwritten.append(() if own and own.path == sample.path else sample.path)
        else:
            self._refill(container, use)

    def on_write(self, store: Store, key: Hashable, value: Value, span: Location) -> None:
        if self.vm.child and type(store) is Instance and (use := self._use) and store in use.parts:
            # An object that changes its own attributes keeps a state, as a reader keeps its position.
            part = inside(use.parts[store], key)
            is_state = self.vm.frame.receiver is store and not layout_is_array(value)
            if is_state or not self._put_back(part, value, span, use):
                use.overwritten.append(part.path)

    def _put_back(self, part: SamplePart, value: Value, span: Location, use: SampleUse) -> bool:
        """Whether a part is set to itself, or to itself grown, which is then noted."""
        new, adds_up = self._update
        items = list(value.slots.values()) if isinstance(value, Sequence) else []
        sources = (use.grown.get(item) for each in (value, *items) for item in possibilities(each))
        if (value is new and adds_up) or any(
            path and path[: len(part.path)] == part.path for path in sources
        ):
            self._change(part, span, use)
            use.replaced.add(part.path)
            return True
        own = self._part(value)
        is_restored = part.path in use.replaced
        return value is new or (own is not None and own.path == part.path and not is_restored)

    # Tests that may hold a change to the first epoch

    def on_test(self) -> None:
        if self.vm.child and (use := self._use):
            self._touched_before_test = len(use.touched)

    def on_relation(self, operator: str, left: Value, right: Value) -> None:
        if not self.vm.child or (use := self._use) is None:
            return
        if operator == "In" and self._asks_for_key(right, left):
            use.touched.append(())
        elif path := self._source([left, right], use):
            use.touched.append(path)

    def _asks_for_key(self, container: Value, key: Value) -> bool:
        """Whether `in` asks about an index, or about a field of a whole record, which may be a flag."""
        part = self._part(container)
        return len(part.path) == 1 and text_of(key) is not None if part else bool(key.taint & FROM_INDEX)

    def on_branch(self, condition: Value) -> None:
        if not self.vm.child or (use := self._use) is None:
            return
        touched = use.touched[self._touched_before_test :]
        is_coin = condition.taint & FROM_FRESH_SEED and not condition.taint & FROM_SAMPLE
        if touched or self._depends(condition, use) or (condition.taint & FROM_INDEX and not is_coin):
            yes, no = self.vm.conditions.test(condition)
            if yes and no and set(touched) != {()}:
                use.tests |= yes | no
            else:
                use.tested += touched or [()]


def _name_of(callee: Value) -> str:
    named = callee.cls if isinstance(callee, Instance) else callee
    return named.name if isinstance(named, (External, Member)) else ""
