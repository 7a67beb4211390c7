"""The `dslint` command: its entry point, and how each kind of failure ends it."""

from __future__ import annotations

import errno
import io
import os
import sys
from typing import NoReturn

from dslint.errors import DslintError

_COULD_NOT_RUN = 2
# What a shell reports for a program that SIGINT or SIGPIPE ended.
_INTERRUPTED = 130
_PIPE_CLOSED = 141


def main() -> NoReturn:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # Source may hold what the console cannot show.
    try:
        from dslint.cli.group import dispatch

        status = dispatch(sys.argv[1:])
    except KeyboardInterrupt:
        status = _INTERRUPTED
    except (DslintError, OSError) as error:
        if _is_closed_pipe(error):
            # Python flushes again as it exits, and would complain.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            status = _PIPE_CLOSED
        else:
            status = _fail(f"error: {error}")
    except Exception as error:
        if os.environ.get("DSLINT_DEBUG"):
            raise
        status = _fail(f"internal error: {type(error).__name__}: {error} (DSLINT_DEBUG=1 shows where)")
    sys.exit(status)


def _is_closed_pipe(error: Exception) -> bool:
    if sys.platform == "win32" and isinstance(error, OSError) and error.errno == errno.EINVAL:
        return error.filename is None
    return isinstance(error, BrokenPipeError)


def _fail(message: str) -> int:
    from dslint.report.display import visible

    print(f"dslint: {visible(message)}", file=sys.stderr)
    return _COULD_NOT_RUN
