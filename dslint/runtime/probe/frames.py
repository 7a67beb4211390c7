"""Tracebacks and stacks, cut to the user's own frames."""

from __future__ import annotations

import linecache
import os
import re
import sys
import sysconfig
import traceback
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

DUMPED_FRAME = re.compile(r'File "(.*)", line (\d+) in (.*)')
_PRINTED_FRAME = re.compile(r'^  File "(.*)", line (\d+), in (.*)', re.MULTILINE)
_RAISED_AGAIN = re.compile(
    r"Caught \w+ in .*\nOriginal (?s:.*)Traceback \(most recent call last\):\n"
    r"(?P<stack>(?: .*\n)+)(?P<error>(?s:.+))"
)
"""torch's message for an error from a worker or a thread. The last traceback in it is the cause's."""
_MAX_MESSAGE = 600
_CELL = re.compile(r"ipykernel_\d+|ipython-input-")


@lru_cache(maxsize=1)
def library_folders() -> list[str]:
    paths = sysconfig.get_paths()
    here = os.path.dirname(os.path.abspath(__file__))
    # In the caller's own process, the rest of dslint is there too.
    own = os.path.dirname(os.path.dirname(here) if __name__.startswith("dslint.") else here)
    return sorted({paths["stdlib"], paths["purelib"], paths["platlib"], own})


def _is_users(file: str, libraries: Sequence[str]) -> bool:
    if _CELL.search(file):
        return True
    file = os.path.normcase(file)  # Windows has one folder as both `Lib` and `lib`
    is_installed = any(f"{os.sep}{name}{os.sep}" in file for name in ("site-packages", "dist-packages"))
    return not (
        is_installed or file.startswith(("<", *(os.path.normcase(folder) + os.sep for folder in libraries)))
    )


def _frames(places: Iterable[tuple[str, int, str]], libraries: Sequence[str]) -> list[dict[str, Any]]:
    frames = []
    for file, row, function in places:
        if _is_users(file, libraries):
            code = linecache.getline(file, row).strip()
            frame = {"file": os.path.abspath(file), "row": row, "function": function, "code": code}
            if _CELL.search(file):
                frame["cell_source"] = "".join(linecache.getlines(file))
            frames.append(frame)
    return frames


def of_error(error: BaseException) -> list[dict[str, Any]]:
    places = [
        (f.f_code.co_filename, row, f.f_code.co_name) for f, row in traceback.walk_tb(error.__traceback__)
    ]
    if original := _RAISED_AGAIN.match(_text_of(error)):
        places += [(file, int(row), name) for file, row, name in _PRINTED_FRAME.findall(original["stack"])]
    return of_places(places)


def of_places(places: Iterable[tuple[str, int, str]]) -> list[dict[str, Any]]:
    return _frames(places, library_folders())


def index_in(error: BaseException) -> object:
    """The index that a dataset was asked for, where torch asked for a whole batch."""
    for frame, _ in traceback.walk_tb(error.__traceback__):
        if frame.f_code.co_name == "__getitem__" and frame.f_code.co_argcount == 2:
            index = frame.f_locals.get(frame.f_code.co_varnames[1])
            return index if type(index) is int else None
    return None


def is_users(file: str) -> bool:
    return _is_users(file, library_folders())


def of_caller() -> list[dict[str, Any]]:
    steps = reversed(list(traceback.walk_stack(sys._getframe())))
    return _frames(((f.f_code.co_filename, row, f.f_code.co_name) for f, row in steps), library_folders())


def parse_stack_dump(text: str, libraries: Sequence[str] = ()) -> list[dict[str, Any]]:
    """The user's frames in faulthandler's output, from the thread that has the most of them."""
    threads = [
        _frames(
            reversed([(file, int(row), name) for file, row, name in DUMPED_FRAME.findall(thread)]), libraries
        )
        for thread in re.split(r"\n(?=(?:Current thread|Thread|Stack) )", _until_fork(text))
    ]
    return max(threads, key=len)


def _until_fork(text: str) -> str:
    """A forked worker's stack goes on into the frames of its parent, which say nothing about it."""
    return re.sub(r"( in _worker_loop\n)(?:  File .*\n?)*", r"\1", text)


def describe(error: BaseException) -> str:
    kind = type(error)
    name = (
        kind.__name__ if kind.__module__ in ("builtins", "__main__") else f"{kind.__module__}.{kind.__name__}"
    )
    text = _text_of(error)
    if original := _RAISED_AGAIN.match(text):
        name, _, text = original["error"].strip().partition(": ")
    text = " ".join(text.split())
    if len(text) > _MAX_MESSAGE:  # Between words, since half of a cell's file name would name no cell.
        text = re.sub(r" \S{0,200}\Z", "", text[: _MAX_MESSAGE + 1])
    return f"{name}: {text}" if text else name


def _text_of(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:
        return ""
