"""Which values are stored samples, parts of them, or views of those."""

from __future__ import annotations

from collections.abc import Hashable

from dslint.analysis.core.choices import possibilities
from dslint.analysis.core.values import (
    FALSE,
    FROM_FRESH_SEED,
    FROM_INDEX,
    FROM_SAMPLE,
    MISSING,
    NONE,
    TRUE,
    Const,
    Instance,
    Layout,
    Mapping,
    SamplePart,
    Sequence,
    Store,
    Unknown,
    Value,
)
from dslint.analysis.domains.arrays import axes, layout_of, subscripted
from dslint.analysis.domains.domain import Domain
from dslint.analysis.domains.samples.use import ANY_KEY, Path, SampleUse, inside, step_of
from dslint.analysis.language.expressions import SliceKey
from dslint.diagnostic import Location

_BEHAVIOUR = ("__call__", "__getitem__", "__iter__", "__next__", "forward")
_SINGLETONS = (NONE, TRUE, FALSE)
_MAX_DEPTH = 3


class SampleParts(Domain):
    @property
    def _use(self) -> SampleUse | None:
        worker = self.worker
        return worker.of(SampleUse) if worker and not worker.is_starting else None

    def _part(self, value: Value) -> SamplePart | None:
        use, layout = self._use, layout_of(value)
        return ((layout and layout.part) or use.parts.get(value)) if use else None

    def _depends(self, value: Value, use: SampleUse) -> bool:
        return bool(value.taint & FROM_SAMPLE) or any(
            item in use.parts or item in use.computed for item in possibilities(value)
        )

    def _source(self, values: list[Value], use: SampleUse) -> Path | None:
        """A part of a sample that one of the values is, or was worked out from."""
        for item in (item for value in values for item in possibilities(value)):
            if (part := self._part(item)) or item in use.computed:
                return part.path if part else use.computed[item]
        return None

    def _note_sources(self, result: Value, inputs: list[Value], use: SampleUse) -> None:
        if path := self._source(inputs, use):
            use.computed.update((item, path) for item in possibilities(result) if item not in _SINGLETONS)

    # Which values are parts of a sample

    def _mark(self, value: Value, part: SamplePart, use: SampleUse, depth: int = _MAX_DEPTH) -> None:
        for item in possibilities(value):
            if isinstance(item, Const):
                if type(item.value) in (int, float, str):
                    use.parts[item] = part
            elif isinstance(item, Unknown):
                if layout := item.layout:
                    item.taint |= FROM_SAMPLE
                    part = part._replace(is_tensor=layout.kind == "tensor", is_shared=layout.is_shared)
                use.parts[item] = part
            elif isinstance(item, Store) and self._is_stored(item) and self._is_data(item):
                use.parts[item] = part
                for at, (key, held) in enumerate(item.slots.items() if depth else ()):
                    token = (at if item.exact else ANY_KEY) if isinstance(item, Sequence) else key
                    self._mark(
                        held, inside(part, ANY_KEY if isinstance(token, Value) else token), use, depth - 1
                    )

    def _is_stored(self, value: Value) -> bool:
        worker = self.worker
        return worker is not None and isinstance(value, Store) and self.state.predates(value, worker.began)

    def _is_data(self, store: Store) -> bool:
        if not isinstance(store, Instance):
            return isinstance(store, (Sequence, Mapping))
        in_lineage = self.vm.attributes.in_lineage
        return not store.handed and all(in_lineage(store.lineage, name) is MISSING for name in _BEHAVIOUR)

    def _sample_of(self, container: Value, key: Value | None, span: Location) -> SamplePart | None:
        """The sample that a key takes from a stored container. Without a key, it is iterated."""
        function, loops = self.vm.frame.function, len(self.vm.loops)
        if not self._is_stored(container):
            return None
        if key and key.taint & (FROM_INDEX | FROM_FRESH_SEED):
            return SamplePart((container,), span, loops)
        if function and function.name == "__iter__" and not isinstance(key, Const):
            return SamplePart((container,), span, loops + (key is None), is_streamed=True)
        return None

    def on_item(self, container: Value, key: Value | None, item: Value, span: Location) -> None:
        layout = layout_of(container)
        if not (layout or self.vm.child):
            return
        use, outer = self._use, self._part(container)
        part = (
            inside(outer, step_of(key)) if outer else self._sample_of(container, key, span) if use else None
        )
        if use and outer and part:
            use.touched.append(part.path)
            if key and layout and (layout.kind != "objects" or len(axes(key)) > 1):
                use.arrays.add(outer.path)
        if layout and isinstance(item, Unknown) and item not in own_items(container):
            inner, is_view = subscripted(layout, key or Const(0))
            if part and not outer:
                part = part._replace(is_tensor=layout.kind == "tensor", is_shared=layout.is_shared)
            self._describe(item, inner, part if is_view else None)
        elif use and part and isinstance(container, (Sequence, Mapping)) and not isinstance(key, SliceKey):
            self._mark(item, part, use)

    def on_iterate(self, source: Value) -> None:
        function = self.vm.frame.function
        if not (isinstance(source, Sequence) and function and (use := self._use)) or source in use.parts:
            return
        if part := self._sample_of(source, None, function.span):
            for item in source.slots.values():
                self._mark(item, part, use)

    def on_read(self, store: Store, key: Hashable, value: Value, span: Location) -> None:
        if self.vm.child and type(store) is Instance and (use := self._use) and store in use.parts:
            use.touched.append((*use.parts[store].path, key))

    def on_yield(self, value: Value) -> None:
        if use := self._use:
            held = value.slots.values() if isinstance(value, (Sequence, Mapping)) else ()
            parts = (self._part(item) for each in (value, *held) for item in possibilities(each))
            use.yielded.update(part.path[0] for part in parts if part)

    def _describe(self, value: Unknown, layout: Layout, part: SamplePart | None) -> None:
        value.layout = layout._replace(part=part, in_worker=self.vm.child is not None)
        value.taint |= FROM_SAMPLE if part else 0


def own_items(container: Value) -> list[Value]:
    """What the program itself put in an unknown container."""
    held = container.slots.values() if isinstance(container, Unknown) else ()
    return [item for value in held for item in possibilities(value)]
