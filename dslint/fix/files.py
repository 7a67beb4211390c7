"""Replace a user's file in one step, or not at all."""

from __future__ import annotations

import os
import shutil
import tempfile
from contextlib import suppress


def replace_file(path: str, before: bytes, after: bytes) -> str | None:
    """Write through links, keeping permissions. Returns the reason if the file was left as it was."""
    target = os.path.realpath(path)
    temporary = None
    try:
        status = os.stat(target)
        if not os.access(target, os.W_OK) or not status.st_mode & 0o222:
            return "the file is read-only"
        descriptor, temporary = tempfile.mkstemp(".tmp", ".dslint-", os.path.dirname(target))
        with os.fdopen(descriptor, "wb") as file:
            file.write(after)
            file.flush()
            os.fsync(descriptor)
        with suppress(OSError, AttributeError):  # Windows has no owners.
            os.chown(temporary, status.st_uid, status.st_gid)
        shutil.copymode(target, temporary)
        with open(target, "rb") as current:
            data = current.read()
        if data not in (before, after):  # A link and its target may both be named.
            return "the file changed while it was being checked"
        os.replace(temporary, target)
    except OSError as error:
        return error.strerror or str(error)
    finally:
        if temporary:
            with suppress(OSError):
                os.unlink(temporary)
    return None
