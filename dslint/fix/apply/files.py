"""Write a fixed file."""

from __future__ import annotations

from dslint.source.files import write_bytes


def replace_file(path: str, before: bytes, after: bytes) -> str | None:
    """Returns the reason if the file was left as it was."""
    try:
        write_bytes(path, after, replacing=before)
    except OSError as error:
        return error.strerror or str(error)
    return None
