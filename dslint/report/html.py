"""HTML for a notebook's output.

Styles are inline, since front ends strip or share style sheets. Text keeps the theme's own colour, and
accents are mid-tones or translucent, so that one page suits light and dark themes.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from html import escape

from dslint.diagnostic import Diagnostic, Location
from dslint.report.display import STYLES, place, visible
from dslint.report.full import applies_under, source_lines, split_at
from dslint.source.document import Document

_COLOURS = {"error": "#e5484d", "warning": "#bf7a00", "note": "#2b8cc4", "help": "#2e9a55"}
_NEUTRAL = "#888888"
_SHADE = "rgba(128,128,128,0.12)"
_MONOSPACE = "font-family:monospace;white-space:pre-wrap;overflow-wrap:anywhere"
_QUOTED = re.compile(r"`([^`]+)`")
_PAINTED = re.compile(r"\x1b\[([\d;]+)m(.*?)\x1b\[0m", re.DOTALL)
_STYLE_NAMES = {code: name for name, code in STYLES.items()}


def page(parts: Iterable[str]) -> str:
    # Without these classes, MathJax 2 and 3 typeset whatever lies between two of the user's dollar signs.
    return f'<div class="dslint tex2jax_ignore mathjax_ignore" style="line-height:1.5">{"".join(parts)}</div>'


def paragraph(text: str) -> str:
    return f'<div style="margin:4px 0">{_prose(text)}</div>'


def findings(found: Iterable[Diagnostic], read: Callable[[str], Document]) -> Iterator[str]:
    line_at = source_lines(read)
    for diagnostic in found:
        yield _card(_finding(diagnostic, line_at(diagnostic.location)), diagnostic.severity)


def from_terminal(text: str) -> str:
    """A report that was painted for a terminal, with a card for each of its blocks.

    `visible` has spelled out any escape in users' text, so those that are left are dslint's own.
    """
    cards = []
    for block in text.strip("\n").split("\n\n"):
        styles = {_STYLE_NAMES.get(code) for code, _ in _PAINTED.findall(block)}
        gravest = next((style for style in _COLOURS if style in styles), "")
        body = _PAINTED.sub(lambda found: _accent(found[2], _STYLE_NAMES.get(found[1], "")), escape(block))
        cards.append(_card([f'<div style="{_MONOSPACE}">{body}</div>'], gravest))
    return page(cards)


def _finding(diagnostic: Diagnostic, line: str | None) -> Iterator[str]:
    tag = _accent(_text(f"{diagnostic.severity}[{diagnostic.code}]"), diagnostic.severity)
    yield f"<div>{tag} <b>{_text(diagnostic.name)}: {_prose(diagnostic.message)}</b></div>"
    yield _step(diagnostic.location, diagnostic.label)
    if line is not None:
        before, marked, after = map(escape, split_at(line, diagnostic.location))
        mark = f'<span style="border-bottom:2px solid {_COLOURS[diagnostic.severity]}">{marked}</span>'
        style = f"{_MONOSPACE};background-color:{_SHADE};padding:4px 8px;margin:2px 0 4px"
        yield f'<div style="{style}">{before.lstrip()}{mark}{after}</div>'
    yield from (_step(*step) for step in diagnostic.related)
    if detail := f"{diagnostic.detail} {applies_under(diagnostic)}".strip():
        yield paragraph(detail)
    if diagnostic.help:
        yield f"<div>{_accent('help:', 'help')} {_prose(diagnostic.help)}</div>"
    if diagnostic.fix:
        label = "fix:" if diagnostic.fix.is_safe else "unsafe fix:"
        yield f"<div>{_accent(label, 'help')} {_prose(diagnostic.fix.message)}</div>"


def _step(location: Location, message: str) -> str:
    style = f"{_MONOSPACE};opacity:0.75;margin-right:8px"
    return f'<div><span style="{style}">{escape(place(location))}</span> {_prose(message)}</div>'


def _card(parts: Iterable[str], style: str) -> str:
    edge = f"border-left:4px solid {_COLOURS.get(style, _NEUTRAL)}"
    return f'<div style="{edge};padding:4px 12px;margin:8px 0">{"".join(parts)}</div>'


def _accent(markup: str, style: str) -> str:
    return f'<b style="color:{_COLOURS[style]}">{markup}</b>' if style in _COLOURS else f"<b>{markup}</b>"


def _prose(text: str) -> str:
    style = f"{_MONOSPACE};background-color:{_SHADE};padding:0 3px"
    return _QUOTED.sub(rf'<span style="{style}">\1</span>', _text(text))


def _text(text: str) -> str:
    return escape(visible(text))
