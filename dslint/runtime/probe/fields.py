"""Take a batch or a sample apart into fields, and keep of each only what is needed to compare it."""

from __future__ import annotations

import ctypes
import enum
import itertools
import sys
import zlib
from array import array
from collections.abc import Iterator, Mapping
from hashlib import blake2b
from typing import Any, NamedTuple

import torch

from .walk import attributes, is_a

_MAX_DEPTH = 8
_MAX_ITEMS = 1024
_SHOWN = 4
_SCALARS = (str, bytes, int, float, complex, type(None))


class Field(NamedTuple):
    """`rows` has a digest for each entry along the first dimension, and none if the value is opaque."""

    kind: str
    rows: bytes = b""
    width: int = 0
    """How many numbers a row has."""
    is_zero: bool = False
    heads: tuple[Any, ...] = ()
    """The start of each row, if that was asked for."""

    @property
    def digests(self) -> array[int]:
        return array("Q", self.rows)

    def equals(self, other: Field | None) -> bool:
        return other is not None and self[:2] == other[:2]

    def show(self, row: int) -> str | None:
        if row >= len(self.heads):
            return None
        head = self.heads[row]
        if isinstance(head, str):
            return head
        numbers = ", ".join(f"{number:.6g}" for number in head)
        return numbers if self.width == 1 else f"[{numbers}{', ...' if self.width > _SHOWN else ''}]"


def digest(data: bytes | memoryview) -> int:
    """64 bits. Checksums are several times faster on images, and too weak on a few bytes."""
    if len(data) > 1024:
        return zlib.crc32(data) << 32 | zlib.adler32(data)
    return int.from_bytes(blake2b(data, digest_size=8).digest(), "little")


def take_apart(value: object, *, in_rows: bool = True, with_heads: bool = True) -> dict[str, Field]:
    with torch._C.DisableTorchFunction():  # neither a default device nor a subclass may take part
        return dict(_Splitter(in_rows, with_heads).fields(value, "", _MAX_DEPTH))


def shared_bytes(value: object, depth: int = _MAX_DEPTH) -> int:
    """How much of a batch travels through shared memory."""
    if is_a(value, torch.Tensor):
        tensor: Any = value
        with torch._C.DisableTorchFunction():
            return 0 if tensor.is_cuda else int(tensor.numel() * tensor.element_size())
    parts = _parts(value, "") if depth and not is_a(value, _SCALARS) else ()
    return sum(shared_bytes(part, depth - 1) for _, part in parts)


class _Splitter(NamedTuple):
    in_rows: bool
    with_heads: bool

    def fields(self, value: Any, path: str, depth: int) -> Iterator[tuple[str, Field]]:
        try:
            field = self._leaf(value)
            parts = [] if field or not depth else _parts(value, path)
        except Exception:  # the user's object may raise on anything
            field, parts = Field(type(value).__qualname__), []
        if field:
            yield path, field
        elif not is_a(value, (Mapping, list, tuple)) or not parts:
            yield path, self._described(value, has_parts=bool(parts))
        for inner, part in parts:
            yield from self.fields(part, inner, depth - 1)

    def _leaf(self, value: Any) -> Field | None:
        numpy = sys.modules.get("numpy")
        if is_a(value, torch.Tensor):
            return self._tensor(value) if value.layout == torch.strided and not value.is_nested else None
        if numpy and hasattr(type(value), "__array__"):
            given = numpy.ascontiguousarray(value)
            if given.dtype.kind not in "biuf":
                return self._texts([repr(item) for item in given.tolist()], "value")
            return self._numbers(given, str(given.dtype), memoryview(given.reshape(-1).view("u1")))
        if is_a(value, enum.Enum):
            return self._texts([f"{_class_name(value)}.{value.name}"], "value")
        if is_a(value, _SCALARS):
            return self._texts([repr(value)], "value")
        if is_a(value, (list, tuple, set, frozenset)) and all(is_a(item, _SCALARS) for item in value):
            is_set = is_a(value, (set, frozenset))
            # A short tuple is a record, whose fields may differ in kind.
            if is_set or (is_a(value, list) and value) or len(value) > 8 or self.in_rows:
                texts = sorted(map(repr, value)) if is_set else list(map(repr, value))
                return self._texts(texts, f"{len(texts)} values")
        return None

    def _tensor(self, tensor: torch.Tensor) -> Field:
        plain = (
            (tensor.dequantize() if tensor.is_quantized else tensor.detach())
            .cpu()
            .resolve_conj()
            .contiguous()
        )
        size = plain.numel() * plain.element_size()
        memory = memoryview((ctypes.c_ubyte * size).from_address(plain.data_ptr()) if size else b"").cast("B")
        return self._numbers(plain, str(tensor.dtype), memory)

    def _numbers(self, values: Any, dtype: str, memory: memoryview) -> Field:
        shape = list(values.shape)
        kind = f"{dtype} {shape}"
        if not memory:
            return self._texts([""], kind)
        count = shape[0] if self.in_rows and shape and shape[0] <= _MAX_ITEMS else 1
        step, table = len(memory) // count, values.reshape(count, -1)
        rows = array("Q", (digest(memory[at : at + step]) for at in range(0, len(memory), step)))
        heads = tuple(table[:, :_SHOWN].tolist()) if self.with_heads else ()
        return Field(kind, rows.tobytes(), table.shape[1], self.in_rows and not table.any(), heads)

    def _texts(self, texts: list[str], kind: str) -> Field:
        if not self.in_rows or len(texts) > _MAX_ITEMS or not texts:
            texts = [", ".join(texts)]
        rows = array("Q", (digest(text.encode(errors="replace")) for text in texts))
        return Field(kind, rows.tobytes(), 1, False, tuple(text[:80] for text in texts) * self.with_heads)

    def _described(self, value: Any, *, has_parts: bool) -> Field:
        """An object's class, and its `repr` if it has no attributes to look at."""
        name = _class_name(value)
        try:
            text = "" if has_parts else repr(value)
        except Exception:
            text = ""
        return self._texts([text], name) if text and " at 0x" not in text else Field(name)


def _parts(value: Any, path: str) -> list[tuple[str, Any]]:
    if is_a(value, torch.Tensor):
        parts = (
            value.unbind()
            if value.is_nested
            else [(dense := value.to_sparse().coalesce()).indices(), dense.values()]
        )
        return [(f"{path}[{at}]", part) for at, part in enumerate(parts)]
    if is_a(value, Mapping):
        return [(f"{path}[{key!r}]", value[key]) for key in itertools.islice(value, _MAX_ITEMS)]
    if is_a(value, (list, tuple)):
        return [(f"{path}[{at}]", item) for at, item in enumerate(itertools.islice(value, _MAX_ITEMS))]
    return [(f"{path}.{name}", item) for name, item in itertools.islice(attributes(value), _MAX_ITEMS)]


def _class_name(value: object) -> str:
    """A class that was pickled by value is a copy, and its objects equal nothing that the program has."""
    kind = type(value)
    original = getattr(sys.modules.get(kind.__module__), kind.__qualname__, kind)
    return kind.__qualname__ if original is kind else f"(a copy of the class) {kind.__qualname__}"
