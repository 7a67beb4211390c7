"""Run a program with real workers, and record what it printed and the files that it left."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

_SECONDS = 120


class Run(NamedTuple):
    status: int
    printed: str
    files: dict[str, bytes]
    last_error: str

    def difference(self, truth):
        """How this run departs from `truth`, or an empty string."""
        if self.status != truth.status:
            return "hung" if self.status == -signal.SIGALRM else f"exit {self.status}: {self.last_error}"
        if self.printed != truth.printed:
            pairs = zip(*([*run.printed.split("\n"), None] for run in (self, truth)), strict=False)
            return next(f"printed {got!r}, not {wanted!r}" for got, wanted in pairs if got != wanted)
        names = sorted({name for name, _ in self.files.items() ^ truth.files.items()})
        return f"left other contents in {', '.join(names)}" if names else ""


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


class Runner:
    """A context manager around the process that has torch imported."""

    def __enter__(self):
        self._server = subprocess.Popen(
            [sys.executable, Path(__file__).with_name("server.py")],
            env=os.environ | {"PYTHONHASHSEED": "1", "OMP_NUM_THREADS": "1", "PYTHONUTF8": "1"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        return self

    def __exit__(self, *_):
        self._server.communicate()

    def run(self, folder, entry, method):
        """Runs a copy, so `folder` stays as it is."""
        with tempfile.TemporaryDirectory() as name:
            scratch = Path(name).resolve()
            copy = shutil.copytree(folder, scratch / "program")
            paths = {"script": copy / entry, "stdout": scratch / "stdout", "stderr": scratch / "stderr"}
            request = json.dumps({**paths, "method": method, "seconds": _SECONDS}, default=str)
            print(request, file=self._server.stdin, flush=True)
            status = int(self._server.stdout.readline())
            printed, errors = (paths[key].read_text("utf-8", "replace") for key in ("stdout", "stderr"))
            data = {name: data for name, data in contents(copy).items() if not name.endswith((".py", ".pyc"))}
        return Run(status, printed, data, errors.strip().rpartition("\n")[2][:200])
