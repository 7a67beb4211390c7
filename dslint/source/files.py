"""Read a user's file without blocking, and replace it in one step or not at all."""

from __future__ import annotations

import errno
import os
import stat
import sys
from contextlib import suppress

_MEGABYTE = 1_000_000


def read_bytes(path: str, megabytes: int) -> bytes:
    """Raises OSError, also for a file over the limit and for a named pipe, which would block."""
    if path == os.devnull:
        return b""
    status = os.stat(path)
    if not stat.S_ISREG(status.st_mode):
        raise OSError(errno.EINVAL, "not a regular file")
    check_size(status.st_size, megabytes)
    with open(path, "rb", buffering=0) as file:
        return file.read()


def check_size(size: int, megabytes: int) -> None:
    if size > megabytes * _MEGABYTE:
        raise OSError(errno.EFBIG, f"the file is larger than the limit of {megabytes} MB")


def write_bytes(path: str, data: bytes, replacing: bytes | None = None) -> None:
    """Write through links, keeping the owner and permissions. Raises OSError.

    With `replacing`, the file must still hold that, and be writable.
    """
    target = os.path.realpath(path)
    status = os.stat(target) if replacing is not None or os.path.exists(target) else None
    if status and replacing is not None and not (os.access(target, os.W_OK) and status.st_mode & 0o222):
        raise OSError(errno.EACCES, "the file is read-only")
    partial = os.path.join(os.path.dirname(target), f".dslint-{os.urandom(4).hex()}.tmp")
    mode = 0o600 if status else 0o666
    try:
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if status:
            if sys.platform != "win32":
                with suppress(OSError):
                    os.chown(partial, status.st_uid, status.st_gid)
            os.chmod(partial, stat.S_IMODE(status.st_mode))
        if replacing is not None:
            with open(target, "rb") as current:
                if current.read() not in (replacing, data):  # A link and its target may both be named.
                    raise OSError(errno.EBUSY, "the file changed while it was being checked")
        os.replace(partial, target)  # Both are closed by now, as Windows demands.
    finally:
        with suppress(OSError):
            os.remove(partial)
