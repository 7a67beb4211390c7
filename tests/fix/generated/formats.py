"""Data files of six records, in each format that the generated datasets read."""

import contextlib
import functools
import gzip
import io
import sqlite3
import tarfile
import tempfile
import zipfile
from pathlib import Path

import h5py
import numpy as np


@functools.cache
def data_file(suffix, first):
    """The records count up from `first`, so a program shows which file it read."""
    numbers = range(first, first + 6)
    # Six bytes each, with a letter that shows the encoding in use.
    lines = [f"é{number:03}\n".encode() for number in numbers]
    buffer = io.BytesIO()
    match suffix:
        case "bin" | "txt":
            return b"".join(lines)
        case "gz":
            return gzip.compress(b"".join(lines), mtime=0)
        case "h5":
            with h5py.File(buffer, "w") as file:
                file["x"], file["y"] = np.array(numbers), -np.array(numbers)
        case "npz":
            np.savez(buffer, x=np.array(numbers))
        case "zip":
            with zipfile.ZipFile(buffer, "w") as archive:
                for index, line in enumerate(lines):
                    archive.writestr(zipfile.ZipInfo(str(index)), line)
        case "tar":
            with tarfile.open(fileobj=buffer, mode="w") as archive:
                for index, line in enumerate(lines):
                    member = tarfile.TarInfo(str(index))
                    member.size = len(line)
                    archive.addfile(member, io.BytesIO(line))
        case "db":
            return _database(numbers)
    return buffer.getvalue()


def _database(numbers):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.db")
        with contextlib.closing(sqlite3.connect(path)) as connection, connection:
            connection.execute("create table t (id, name)")
            connection.executemany("insert into t values (?, ?)", enumerate(map(str, numbers)))
        return path.read_bytes()
