"""Write the edits: the method records what it opened, and properties open that again in other processes."""

from __future__ import annotations

import builtins
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from keyword import iskeyword

import libcst as cst

from dslint.diagnostic import Edit
from dslint.fix.cst.names import binds, reads
from dslint.fix.cst.shapes import dotted
from dslint.fix.cst.tree import Tree
from dslint.fix.edits import splice
from dslint.fix.handles.holdings import kinds_in
from dslint.fix.handles.recipe import Recipe, Step
from dslint.fix.refusal import require


class Reopener:
    """`taken` holds every attribute name that the project may use on the object."""

    def __init__(self, recipe: Recipe, taken: set[str]) -> None:
        self._recipe, self._tree, self._taken = recipe, recipe.tree, set(taken)
        self._stem = next(iter(recipe.attributes)).strip("_")
        self.slots = {name: self._attribute(name.strip("_"), "handle") for name in recipe.attributes}
        self.pid = self._attribute(f"{self._stem}_pid")
        kinds = [kind for holding in recipe.attributes.values() for kind in kinds_in(holding)]
        self.is_exclusive = any(kind.exclusive for kind in kinds)
        is_fragile = any(kind.fragile for kind in kinds) and not self.is_exclusive
        self._inherited = self._attribute(f"{self._stem}_inherited") if is_fragile else None
        self.dropped = [*self.slots.values(), self.pid, *filter(None, [self._inherited])]
        self.recorded: list[str] = []
        self.edits: list[Edit] = []
        self._variables = {n.value for n in self._tree.walk(recipe.method) if isinstance(n, cst.Name)}
        self._stamp = f"self.{self.pid} = os.getpid()"
        self._opening = [self._tree.text_of(line) for line in filter(None, [recipe.local_import])]
        if recipe.loop:
            self._record_rounds()
        else:
            self._record_once()

    def _attribute(self, word: str, otherwise: str = "") -> str:
        names = [f"_{word}", *[f"_{word}_{otherwise}"] * bool(otherwise)]
        name = _fresh(names, self._taken)
        self._taken.add(name)
        return name

    def _record(self, word: str) -> str:
        self.recorded.append(self._attribute(f"{self._stem}_{word}"))
        return f"self.{self.recorded[-1]}"

    def _variable(self, word: str) -> str:
        name = _fresh([word], {*self._variables, *dir(builtins), *reads(self._tree.module)})
        self._variables.add(name)
        return name

    def _record_once(self) -> None:
        steps = self._recipe.steps
        first_store = next(step for step in steps if step.attribute)
        for step in steps:
            comprehension = self._recipe.comprehension
            if comprehension and comprehension in self._tree.walk(step.line):
                before, kept = self._record_comprehension(step, comprehension)
                repeated = kept
            else:
                values = [(node, self._record(word)) for node, word in step.inputs]
                before = [f"{home} = {self._tree.text_of(node)}" for node, home in values]
                repeated = [self._replacing(node, home) for node, home in values]
                kept = [self._replacing(node, home) for node, home in values if not _is_name(node)]
            self._rewrite(step, before, kept, [self._stamp] * (step is first_store))
            self._opening.append(self._text(step, repeated))

    def _record_comprehension(
        self, step: Step, comprehension: cst.ListComp | cst.DictComp
    ) -> tuple[list[str], list[Edit]]:
        """One comprehension works out the inputs, and a second opens them."""
        sources, clauses = self._record("sources"), comprehension.for_in
        names = {id(node): self._name_for(node, word) for node, word in step.inputs}
        values = {names[id(node)]: self._tree.text_of(node) for node, _ in step.inputs}
        written = self._tree.text_of(clauses).strip()
        start = self._tree.location_of(clauses)
        before = [f"{sources} = [{_tuple(values.values())} {written}]"]
        edits = [self._replacing(node, names[id(node)]) for node, _ in step.inputs]
        return before, [*edits, Edit(start, f" for {', '.join(values) or '_'} in {sources}")]

    def _name_for(self, node: cst.BaseExpression, word: str) -> str:
        return node.value if isinstance(node, cst.Name) else self._variable(word)

    def _record_rounds(self) -> None:
        """Each round of the loop adds its inputs to a list."""
        recipe, sources = self._recipe, self._record("sources")
        empties = sorted(recipe.empties, key=lambda step: self._tree.rows_of(step.line))
        for step in empties:
            self._rewrite(step, [], [], [f"{sources} = []", self._stamp] * (step is empties[0]))
            self._opening.append(self._text(step, []))
        names = {id(node): self._name_for(node, word) for step in recipe.steps for node, word in step.inputs}
        inputs = list(dict.fromkeys(names.values()))
        block = cst.ensure_type(self._tree.parent(recipe.steps[0].line), cst.IndentedBlock).body
        stretch = block[block.index(recipe.steps[0].line) : block.index(recipe.steps[-1].line) + 1]
        for name in sorted(set[str]().union(*map(binds, stretch)) & set(inputs)):
            binders = [at for at, line in enumerate(stretch) if name in binds(line)]
            readers = [
                stretch.index(s.line) for s in recipe.steps if name in (dotted(i.node) for i in s.inputs)
            ]
            require(binders[-1] < readers[0], f"`{name}` changes between the opening and the storing")
        self._opening.append(f"for {', '.join(inputs) or '_'} in {sources}:")
        for step in recipe.steps:
            hoisted = [(node, names[id(node)]) for node, _ in step.inputs if not _is_name(node)]
            edits = [self._replacing(node, name) for node, name in hoisted]
            after = [f"{sources}.append({_tuple(inputs)})"] * (step is recipe.steps[-1])
            self._rewrite(
                step, [f"{name} = {self._tree.text_of(node)}" for node, name in hoisted], edits, after
            )
            self._opening.append(self._tree.module.default_indent + self._text(step, edits))

    def _replacing(self, node: cst.BaseExpression, text: str) -> Edit:
        return Edit(self._tree.outer_location_of(node), text)

    def _to_slots(self, step: Step) -> list[Edit]:
        """The steps work on the slots themselves, except within an input, which is evaluated as it was."""
        inside = {id(part) for node, _ in step.inputs for part in self._tree.walk(node)}
        return [
            self._tree.replace(node.attr, self.slots[node.attr.value])
            for node in self._tree.walk(step.line)
            if isinstance(node, cst.Attribute) and dotted(node.value) == "self" and id(node) not in inside
            if node.attr.value in self.slots
        ]

    def _rewrite(self, step: Step, before: list[str], edits: list[Edit], after: list[str]) -> None:
        indent = indent_of(self._tree, step.line)
        if before:
            self.edits.append(
                self._tree.insert_before(step.line, "".join(f"{indent}{line}\n" for line in before))
            )
        self.edits += [*edits, *self._to_slots(step)]
        if after:
            self.edits.append(append_lines(self._tree, step.line, [indent + line for line in after]))

    def _text(self, step: Step, edits: list[Edit]) -> str:
        """The statement after the edits. A line that continues it is indented as it was."""
        tree, where = self._tree, self._tree.location_of(step.line)
        edited = splice(tree.cell.text, [*edits, *self._to_slots(step)])
        start = sum(len(line) + 1 for line in tree.lines[: where.row - 1]) + where.column - 1
        length = len(tree.text_at(where)) + len(edited) - len(tree.cell.text)
        return edited[start : start + length]

    def accessors(self, settable: Iterable[str]) -> list[list[str]]:
        """The new members of the class, each as lines without the class's own indentation."""
        tab, slots = self._tree.module.default_indent, [f"self.{slot}" for slot in self.slots.values()]
        opening = [*self._opening, self._stamp]
        if self.is_exclusive:
            opening.insert(0, f"{' = '.join(slots)} = None  # an inherited one must close first")
        elif self._inherited:
            opening.insert(0, f"self.{self._inherited} = {_tuple(slots)}  # freeing it after a fork can hang")
        check = [
            f"if self.{self.pid} != os.getpid():  # each process opens its own",
            *(tab + line for line in opening),
        ]
        members = []
        if len(slots) > 1:
            method = self._attribute("reopen", self._stem)
            members.append([f"def {method}(self):", *(tab + line for line in check)])
            check = [f"self.{method}()"]
        for name, slot in self.slots.items():
            members.append(
                [
                    "@property",
                    f"def {name}(self):",
                    *(tab + line for line in check),
                    f"{tab}return self.{slot}",
                ]
            )
            if name in settable:
                body = [f"{tab}self.{slot} = value", tab + self._stamp]
                members.append([f"@{name}.setter", f"def {name}(self, value):", *body])
        return members


def indent_of(tree: Tree, statement: cst.CSTNode) -> str:
    line = tree.lines[tree.rows_of(statement)[0] - 1]
    return line[: len(line) - len(line.lstrip())]


def append_lines(tree: Tree, statement: cst.CSTNode, lines: Sequence[str]) -> Edit:
    """Add lines below a statement and its trailing comment."""
    row = tree.rows_of(statement)[1]
    end = len(tree.lines[row - 1]) + 1
    return Edit(tree.span(row, end, row, end), "".join(f"\n{line}" for line in lines))


def _is_name(node: cst.BaseExpression) -> bool:
    return isinstance(node, cst.Name)


def _tuple(items: Iterable[str]) -> str:
    texts = list(items)
    return texts[0] if len(texts) == 1 else f"({', '.join(texts)})"


def _fresh(names: list[str], taken: set[str]) -> str:
    def candidates() -> Iterator[str]:
        yield from names
        yield from (f"{names[-1]}_{number}" for number in count(2))

    return next(name for name in candidates() if name not in taken and not iskeyword(name))
