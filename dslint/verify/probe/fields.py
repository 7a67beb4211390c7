"""Take a batch apart into plain fields that can be stored and compared."""

from __future__ import annotations

import enum
import hashlib
import sys
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import torch

_MAX_DEPTH = 6
_MAX_ITEMS = 256
_SHOWN = 4


class Field(NamedTuple):
    """`rows` has a digest and a short text for each entry along the first dimension."""

    kind: str
    rows: list[tuple[str, str]]
    is_zero: bool = False


def take_apart(batch: object) -> dict[str, Field]:
    return dict(_fields(batch, "", _MAX_DEPTH))


def digest(sample: object) -> tuple[str, str]:
    """What identifies a whole sample, and a short text for it."""
    found = take_apart(sample)
    text = ", ".join(shown for field in list(found.values())[:2] for _, shown in field.rows[:_SHOWN])
    return hashlib.sha256(repr(found).encode()).hexdigest()[:16], text


def _fields(value: Any, path: str, depth: int) -> Iterator[tuple[str, Field]]:
    numpy = sys.modules.get("numpy")
    if numpy and isinstance(value, (numpy.ndarray, numpy.generic)):
        array = numpy.array(value)
        value = torch.from_numpy(array.astype("float64")) if array.dtype.kind in "biuf" else array.tolist()
    if isinstance(value, torch.Tensor):
        yield path, _tensor(value)
    elif isinstance(value, enum.Enum):
        yield path, _scalar(f"{_class_name(value)}.{value.name}")
    elif isinstance(value, (str, bytes, int, float, type(None))):
        yield path, _scalar(repr(value))
    elif not depth:
        return
    elif isinstance(value, Mapping):
        for key in list(value)[:_MAX_ITEMS]:
            yield from _fields(value[key], f"{path}[{key!r}]", depth - 1)
    elif isinstance(value, (list, tuple)):
        for at, item in enumerate(value[:_MAX_ITEMS]):
            yield from _fields(item, f"{path}[{at}]", depth - 1)
    elif type(value).__module__.startswith("PIL."):
        yield path, _scalar(f"image {hashlib.sha256(value.tobytes()).hexdigest()[:8]}")
    else:
        yield path, _scalar(_class_name(value))
        for name, item in list(getattr(value, "__dict__", {}).items())[:_MAX_ITEMS]:
            yield from _fields(item, f"{path}.{name}", depth - 1)


def _class_name(value: object) -> str:
    """A class that was pickled by value is a copy, and its objects equal nothing that the program has."""
    kind = type(value)
    original = getattr(sys.modules.get(kind.__module__), kind.__qualname__, kind)
    return kind.__qualname__ if original is kind else f"(a copy of the class) {kind.__qualname__}"


def _scalar(text: str) -> Field:
    return Field("value", [(hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16], text[:80])])


def _tensor(tensor: torch.Tensor) -> Field:
    kind = f"{tensor.dtype} {list(tensor.shape)}"
    if tensor.layout != torch.strided or tensor.is_nested or tensor.is_quantized or tensor.is_meta:
        return Field(kind, [])
    plain = tensor.detach().cpu().as_subclass(torch.Tensor)
    rows = plain.reshape(1, -1) if plain.dim() == 0 or len(plain) > _MAX_ITEMS or not plain.numel() else plain
    return Field(kind, [_row(row.reshape(-1)) for row in rows], plain.numel() > 0 and not bool(plain.any()))


def _row(values: torch.Tensor) -> tuple[str, str]:
    raw = values.clone(memory_format=torch.contiguous_format).view(torch.uint8) if values.numel() else values
    data = raw.numpy().tobytes() if "numpy" in sys.modules else bytes(raw.tolist())
    first = ", ".join(f"{item:.6g}" for item in values[:_SHOWN].tolist())
    shown = first if values.numel() == 1 else f"[{first}{', ...' if values.numel() > _SHOWN else ''}]"
    return hashlib.sha256(data).hexdigest()[:16], shown
