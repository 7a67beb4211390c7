"""However a file was saved, it gives the same text or a problem with its place."""

import codecs
import json
import os

import pytest

from dslint.source.decoding import decode_document, read_document
from dslint.source.document import Cell, Problem
from dslint.source.project import Project

TEXT = 'a = "é"\nb = 2\nc = 3\n'


@pytest.mark.parametrize(
    "data",
    [
        TEXT.encode(),
        TEXT.encode("utf-8-sig"),
        TEXT.replace("\n", "\r\n").encode(),
        TEXT.replace("\n", "\r").encode(),
        'a = "é"\r\nb = 2\rc = 3\n'.encode(),
        codecs.BOM_UTF16_LE + TEXT.replace("\n", "\r\n").encode("utf-16-le"),
        codecs.BOM_UTF16_BE + TEXT.encode("utf-16-be"),
        TEXT.encode("utf-32"),
    ],
)
def test_marks_and_line_ends(data):
    assert decode_document("a.py", data).cells == (Cell(None, TEXT, TEXT),)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("# -*- coding: latin-1 -*-\na = 'é'\n", "latin-1"),
        ("#!/usr/bin/env python\n# coding=gbk\na = '数据'\n", "gbk"),
        ("# coding: utf-8-unix\na = 'é'\n", "utf-8"),
        ("# coding: latin_1_dos\na = 'é'\n", "latin-1"),
        ("# coding: iso-latin-1-unix\na = 'é'\n", "latin-1"),
        ("a = 1\n# coding: latin-1\nb = 'é'\n", "utf-8"),
        ("#\n#\n# coding: latin-1\nb = 'é'\n", "utf-8"),
    ],
)
def test_coding_line_counts_only_where_python_reads_it(text, encoding):
    assert decode_document("a.py", text.encode(encoding)).cells[0].text == text


@pytest.mark.parametrize(
    ("data", "problem"),
    [
        (b"a = 1\r\n\xc3\xa9 = '\xff'\n", Problem("byte 0xff is not valid utf-8", None, 2, 6)),
        (b"a = 1\nb\0\n", Problem("the file contains a NUL byte", None, 2, 2)),
        (b"# coding: klingon\n", Problem("the coding line names an unknown encoding, klingon")),
        (b"# coding: hex\n", Problem("the coding line names an unknown encoding, hex")),
        (b"# coding: punycode\n\xff", Problem("the coding line names punycode, which dslint does not read")),
        (b"# coding: utf-7\n+2AA-", Problem("the coding line names utf-7, which dslint does not read")),
    ],
)
def test_undecodable(data, problem):
    assert decode_document("a.py", data) == ("a.py", (), problem)


def test_unreadable_and_oversize(tmp_path):
    cause = "No such file" if os.name == "posix" else ""  # Windows words it by version and language.
    assert f"cannot read the file: {cause}" in read_document(str(tmp_path / "gone.py")).problem.message
    with open(tmp_path / "big.py", "wb") as file:
        file.truncate(200_000_000)
    assert read_document(file.name).problem == Problem("the file is larger than the limit of 10 MB")


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_pipe_is_not_opened(tmp_path):
    os.mkfifo(tmp_path / "pipe.py")
    assert read_document(str(tmp_path / "pipe.py")).problem == Problem("not a regular file")


def test_buffer_stands_in_for_the_disk(project):
    project.write({"saved.py": "old = 1", "other.py": "other = 1"})
    saved, new, other = (str(project.root / name) for name in ("saved.py", "new.py", "other.py"))
    buffers = {path: decode_document(path, b"new = 1") for path in (saved, new)}
    files = Project(str(project.root), [saved], buffers=buffers)
    assert [files.read(path).cells[0].text for path in (saved, new, other)] == ["new = 1"] * 2 + ["other = 1"]
    assert [files.exists(path) for path in (new, other, str(project.root))] == [True, True, False]


def notebook(content):
    return decode_document("a.ipynb", json.dumps(content).encode())


def code(source, **fields):
    return {"cell_type": "code", "source": source, **fields}


def test_cells_are_numbered_with_markdown_counted():
    cells = [
        {"cell_type": "markdown", "source": "# Title"},
        code(["a = 1\r\n", "b = 2"]),
        code("SELECT 1", metadata={"vscode": {"languageId": "sql"}}),
        code("c = '\ud800'"),
    ]
    found = [(cell.number, cell.code) for cell in notebook({"cells": cells}).cells]
    assert found == [(2, "a = 1\nb = 2"), (4, "c = '\ufffd'")]


def test_format_3():
    cells = [{"cell_type": "heading"}, {"cell_type": "code", "language": "python", "input": ["a = 1"]}]
    assert notebook({"worksheets": [{"cells": cells}]}).cells == (Cell(2, "a = 1", "a = 1"),)


@pytest.mark.parametrize(
    "metadata", [{"kernelspec": {"language": "R"}}, {"language_info": {"name": "julia"}}]
)
def test_other_kernels_are_skipped(metadata):
    assert notebook({"metadata": metadata, "cells": [code("a <- 1")]}) == ("a.ipynb", (), None)


@pytest.mark.parametrize(
    ("data", "problem"),
    [
        (b"", None),
        (b'{\n "cells": ["ab', Problem("the notebook is not valid JSON: the file is cut short", None, 2, 12)),
        (b"[]", Problem("the notebook has no list of cells")),
        (b'{"cells": [{}, 3]}', Problem("the cell is not a JSON object", 2)),
        (b'{"cells": [{"cell_type": "code", "source": [1]}]}', Problem("the cell's source is not text", 1)),
    ],
)
def test_broken_notebooks(data, problem):
    assert decode_document("a.ipynb", data) == ("a.ipynb", (), problem)


def test_deeply_nested_notebook():
    assert "notebook" in decode_document("a.ipynb", b"[" * 200_000).problem.message
