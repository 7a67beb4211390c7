"""Which values are arrays or other data in memory, and which operations give a view of them."""

from __future__ import annotations

from fnmatch import fnmatchcase

from dslint.analysis.core.arguments import Arguments
from dslint.analysis.core.choices import possibilities
from dslint.analysis.core.values import NONE, Const, External, Layout, Sequence, Unknown, Value, text_of
from dslint.analysis.language.expressions import SliceKey
from dslint.libraries import Libraries


def layout_of(value: Value | None) -> Layout | None:
    return value.layout if isinstance(value, Unknown) else None


def axes(key: Value) -> list[Value]:
    """What a subscript gives for each axis."""
    if isinstance(key, SliceKey) and key.is_axes:
        return key.bounds
    return list(key.slots.values()) if isinstance(key, Sequence) and key.kind == "tuple" else [key]


def is_number(value: Value) -> bool:
    return any(
        type(item.value) in (int, float) if isinstance(item, Const) else getattr(item, "is_number", False)
        for item in possibilities(value)
    )


def subscripted(layout: Layout, key: Value) -> tuple[Layout, bool]:
    """What a subscript gives, and whether that is surely no copy."""
    keys = axes(key)
    slices = sum(isinstance(each, SliceKey) or each is NONE for each in keys)
    numbers = sum(map(is_number, keys))
    if layout.kind == "objects" and len(keys) == 1:
        return layout, not slices and not isinstance(key, Sequence) and not layout_is_array(key)
    rank = max(layout.rank - numbers, slices, text_of(key) is not None)
    kind = "numpy" if layout.kind == "objects" else layout.kind
    is_strided = (
        layout.is_strided or len(keys) > 1 or (isinstance(key, SliceKey) and key.bounds[-1] is not NONE)
    )
    return layout._replace(kind=kind, rank=rank, is_strided=is_strided), slices + numbers == len(keys)


def layout_is_array(value: Value) -> bool:
    layout = layout_of(value)
    return layout is not None and layout.kind != "objects" and layout.rank > 0


class Arrays:
    """Each answer is the result's layout, and whether the result shares its input's memory."""

    def __init__(self, tables: Libraries) -> None:
        self._members = tables.members
        self._groups: dict[str, str | None] = {}

    def _group(self, function: str) -> str | None:
        if function not in self._groups:
            groups = ("wraps-as-tensor", "wraps-as-array", "makes-tensor", "makes-array", "loads-objects")
            self._groups[function] = next(
                (each for each in groups if any(fnmatchcase(function, name) for name in self._members[each])),
                None,
            )
        return self._groups[function]

    def function(self, name: str, arguments: Arguments) -> tuple[Layout, bool] | None:
        group = self._group(name)
        if group is None or "mmap_mode" in arguments.named:
            return None
        if group == "loads-objects":
            return Layout("objects"), False
        kind = "tensor" if group.endswith("tensor") else "numpy"
        dtype = arguments.named.get("dtype") or next(
            (each for each in arguments.positional[1:] if isinstance(each, External)), None
        )
        source = arguments.get(0) or NONE
        given = layout_of(source)
        makes_floats = name in self._members["makes-float32"]
        is_float = self._is_float(dtype) if dtype else makes_floats or bool(given and given.is_float)
        if name in self._members["takes-shape"]:
            rank = _rank_of_shape([source])
        elif name in self._members["takes-sizes"]:
            rank = _rank_of_shape(arguments.positional) if arguments.positional else 0
        else:
            rank = max(_depth(source), 2 if name in self._members["makes-matrix"] else 1)
        if given is None or not group.startswith("wraps"):
            return Layout(kind, rank, is_float), False
        is_array = layout_is_array(source) or given.kind == "tensor" or name in self._members["takes-array"]
        keeps_type = (given.is_float and is_float) or not (dtype or makes_floats)
        is_view = (
            is_array and keeps_type and "device" not in arguments.named and "copy" not in arguments.named
        )
        return given._replace(kind=kind, rank=rank, is_float=is_float), is_view

    def method(self, layout: Layout, name: str, arguments: Arguments) -> tuple[Layout, bool] | None:
        members, given = self._members, arguments.positional
        if name in members["gives-members"]:
            return (layout, True) if layout.kind == "objects" else None
        if layout.kind == "objects":
            # Only an array has the other methods, and its type is not known.
            layout = layout._replace(kind="numpy")
        if name in members["reshapes"]:
            return layout._replace(rank=_rank_of_shape(given)), not layout.is_strided
        if name in members["reorders"]:
            rank = max(layout.rank, _rank_of_shape(given))
            return layout._replace(rank=rank, is_strided=True), True
        if name in members["same-memory"] or (name.endswith("_") and not name.startswith("_")):
            is_shared = layout.is_shared or name == "share_memory_"
            rank = min(layout.rank, 1) if name.startswith("squeeze") else layout.rank
            kind = "numpy" if name == "numpy" else layout.kind
            return layout._replace(kind=kind, rank=rank, is_shared=is_shared), True
        if name == "contiguous":
            return layout._replace(is_strided=False), not layout.is_strided
        if name in members["copies-array"]:
            is_float = name == "float" or (
                self._is_float(given[0]) if given else layout.is_float and name in ("copy", "clone")
            )
            is_view = name == "float" and layout.is_float
            return (layout, True) if is_view else (Layout(layout.kind, layout.rank, is_float), False)
        return None

    def asks_for_booleans(self, arguments: Arguments) -> bool:
        types = (each.name if isinstance(each, External) else text_of(each) for each in arguments.values())
        return not self._members["boolean"].isdisjoint(types)

    def _is_float(self, dtype: Value) -> bool:
        return (dtype.name if isinstance(dtype, External) else text_of(dtype)) in self._members["float32"]


def _rank_of_shape(shape: list[Value]) -> int:
    if shape and isinstance(shape[0], Sequence):
        return len(shape[0].slots) if shape[0].exact else 1
    return max(sum(not isinstance(each, (Sequence, External)) for each in shape), 1)


def _depth(value: Value, limit: int = 4) -> int:
    """The fewest dimensions that an array of this data has."""
    if isinstance(value, Sequence) and limit:
        items = (item for held in value.slots.values() for item in possibilities(held))
        return 1 + min((_depth(item, limit - 1) for item in items), default=0)
    layout = layout_of(value)
    return layout.rank if layout else 0
