"""The run's settings, and the files through which its processes report to the supervisor."""

from __future__ import annotations

import contextlib
import glob
import json
import os
import time
from typing import Any

OUTPUT_FILE = "output.txt"
config: dict[str, Any] = {}


def variables(config_path: str, site_folder: str) -> dict[str, str]:
    """The environment variables that make a new Python process load the probe."""
    paths = os.pathsep.join(filter(None, [site_folder, os.environ.get("PYTHONPATH")]))
    return {"PYTHONPATH": paths, "DSLINT_PROBE": config_path, "PYTHONDONTWRITEBYTECODE": "1"}


def configure(path: str) -> None:
    with open(path, encoding="utf-8") as file:
        config.clear()
        config.update(json.load(file))


def path_of(name: str) -> str:
    return os.path.join(config["folder"], name)


def emit(event: str, **fields: Any) -> None:
    """Each process has a file of its own, opened anew each time, so that nothing is shared by fork."""
    record = {"event": event, "pid": os.getpid(), "time": time.time(), **fields}
    with (
        contextlib.suppress(OSError),
        open(path_of(f"events-{os.getpid()}.jsonl"), "a", encoding="utf-8") as file,
    ):
        file.write(json.dumps(record) + "\n")


def from_other_processes(event: str, since: float) -> list[dict[str, Any]]:
    found = []
    for path in glob.glob(os.path.join(glob.escape(config["folder"]), "events-*.jsonl")):
        with open(path, encoding="utf-8") as file:
            records = [json.loads(line) for line in file if line.endswith("\n")]
        found += [
            r for r in records if r["event"] == event and r["time"] >= since and r["pid"] != os.getpid()
        ]
    return sorted(found, key=lambda record: record["time"])
