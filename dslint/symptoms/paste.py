"""A pasted text, cut down to its messages. It is searched by words, which outlast wrapping and quoting."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

# NUL follows torch's messages about signals, and every letter of a log that PowerShell saved.
_NOISE = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|\x00")
_FRAME = re.compile(r'(.{0,100}?)File "[^"]*", line \d+(, in \S+)?\s*$')
# IPython and rich number the lines of source that they show.
_NUMBERED_SOURCE = re.compile(r"(\s*-+>\s*|\s+|\s*│[\s❱]*)\d+(\s|$)")
_EXCEPTION = re.compile(r"\b[A-Z]\w*(Error|Exception):")
_MACHINE_MADE = re.compile(
    r"(?i:error|exception|warning|fatal)(\[\w+\])?:|\bERR(OR)?\b|Traceback \(|^[a-z/][\w./-]*: "
)
_LOADER = re.compile(
    r"data_?loader|utils[/\\.]data|collate|sampler|__getitem__|num_workers|pin.memory|__mp_main__"
    r"|(?<!elastic[/\\.])multiprocessing",
    re.IGNORECASE,
)
_LONGEST_DESCRIPTION = 60  # Words.
_GAP = r"(?:\w+ ){0,16}?"


class Span(NamedTuple):
    start: int
    end: int
    weight: int
    """How many characters matched, not counting gaps."""

    def overlaps(self, other: Span) -> bool:
        return self.start < other.end and other.start < self.end


def words(text: str) -> str:
    """`text` without case or punctuation, and with a space after each word."""
    return "".join(f"{word} " for word in re.findall(r"\w+", text.lower()))


class Paste:
    def __init__(self, text: str) -> None:
        text = _NOISE.sub("", text)
        self.lines = list(dict.fromkeys(_messages(text)))
        # Python before 3.8 worded this differently, and old reports are still pasted.
        by_line = [
            re.sub(r"can t pickle ((?:\w+ ){1,3})objects ", r"cannot pickle \1object ", words(line))
            for line in self.lines
        ]
        self._ends = list(accumulate(map(len, by_line)))
        self.words = "".join(by_line)
        self._padded = f" {self.words}"
        frames = re.findall(r'(?m)File "?([^"\n]{1,400}?\.py)\b|^(\S+\.py) in ', text)
        self.last_file = "".join(frames[-1]) if frames else ""
        self.mentions_loader = bool(_LOADER.search(text))
        self.is_traceback = "most recent call last" in text
        self.is_description = not _MACHINE_MADE.search(text) and self.words.count(" ") <= _LONGEST_DESCRIPTION

    def find(self, pattern: str) -> Iterator[Span]:
        """Where `pattern` is. In it `...` is a few words or none, `a|b` either word, and `a*` any ending."""
        phrases = [re.findall(r"[\w|*]+", phrase.lower()) for phrase in pattern.split("...")]
        groups = [
            "".join(f"(?:{word}) " for word in phrase).replace("*", r"\w*") for phrase in phrases if phrase
        ]
        for found in re.finditer(" " + _GAP.join(f"({group})" for group in groups), self._padded):
            yield Span(found.start(), found.end() - 1, sum(map(len, found.groups())))

    def line_at(self, span: Span) -> str:
        return self.lines[bisect_right(self._ends, span.start)]

    def exceptions(self) -> Iterator[tuple[str, Span]]:
        """Each line that reports an exception, unless Python ignored it."""
        is_ignored = False
        for line, start, end in zip(self.lines, [0, *self._ends], self._ends, strict=False):
            if "Exception ignored" in line:
                is_ignored = True
            elif _EXCEPTION.search(line):
                if not is_ignored:
                    yield line, Span(start, end, 0)
                is_ignored = False


def _messages(text: str) -> Iterator[str]:
    """The lines that are not frames or source. Source quotes errors that were never raised."""
    prefix = ""  # What a launcher or a log puts before every line, as a pattern.
    is_after_frame = False
    for line in text.splitlines():
        if frame := _FRAME.match(line):
            before = frame[1].removesuffix("  ")
            prefix = r"\d+".join(map(re.escape, re.split(r"\d+", before)))
            is_after_frame = True
            continue
        line = re.sub(f"^{prefix}", "", line)
        is_after_frame = is_after_frame and line.startswith("    ")
        if line.strip() and not is_after_frame and not _NUMBERED_SOURCE.match(line):
            yield line.strip()
