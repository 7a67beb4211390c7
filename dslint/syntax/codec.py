"""Convert the IR for reuse. It is stored as JSON, never pickled: a clone can bring a cache along."""

from __future__ import annotations

import json
from typing import Any

from dslint.diagnostic import Location
from dslint.syntax import ir

_TUPLE, _SPAN = -1, -2
_NODES: list[Any] = [
    node
    for node in vars(ir).values()
    if isinstance(node, type) and issubclass(node, tuple) and node.__module__ == ir.__name__
]
_TAGS = {tuple: _TUPLE, **{node: tag for tag, node in enumerate(_NODES)}}


def encode(block: ir.Block) -> str:
    def plain(value: Any) -> Any:
        kind = type(value)
        if kind is Location:
            return [_SPAN, *value[2:]]
        return [_TAGS[kind], *map(plain, value)] if kind in _TAGS else value

    return json.dumps(plain(block), separators=(",", ":"))


def decode(text: str, path: str, cell: int | None) -> ir.Block:
    def node(value: Any) -> Any:
        tag, *fields = value
        if tag == _SPAN:
            return Location(path, cell, *fields)
        fields = [node(field) if type(field) is list else field for field in fields]
        return tuple(fields) if tag == _TUPLE else _NODES[tag](*fields)

    block: ir.Block = node(json.loads(text))
    return block


def moved(block: ir.Block, rows: int) -> ir.Block:
    """The same IR, for code that is now `rows` further down."""

    def move(value: Any) -> Any:
        kind = type(value)
        if kind is Location:
            return Location(
                value.path, value.cell, value.row + rows, value.column, value.end_row + rows, value.end_column
            )
        if kind is ir.Deferred:
            value = value._replace(first_row=value.first_row + rows, last_row=value.last_row + rows)
        return tuple.__new__(kind, map(move, value)) if kind in _TAGS else value

    result: ir.Block = move(block) if rows else block
    return result
