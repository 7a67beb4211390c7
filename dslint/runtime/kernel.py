"""Run a notebook in a real kernel. This is a process of its own, started in the run's folder."""

from __future__ import annotations

import json
import os
import sys
import time
from pathlib import Path
from typing import Any


def main() -> None:
    path, python, variables = sys.argv[1:]
    try:
        _execute(path, python, json.loads(variables))
    except Exception as error:
        # The supervisor shows the end of the output, which holds what the kernel said.
        sys.exit(f"{type(error).__name__}: {error}")


def _execute(path: str, python: str, variables: dict[str, str]) -> None:
    from jupyter_client.kernelspec import KernelSpecManager
    from jupyter_client.manager import AsyncKernelManager
    from nbclient import NotebookClient
    from nbclient.exceptions import CellExecutionError
    from nbformat import v4

    from dslint.source.decoding import read_document

    spec = Path("kernels", "probed", "kernel.json").absolute()
    spec.parent.mkdir(parents=True)
    argv = [python, "-m", "ipykernel_launcher", "-f", "{connection_file}", "--HistoryManager.enabled=False"]
    spec.write_text(json.dumps({"argv": argv, "display_name": "probed", "language": "python"}))
    sockets = {"transport": "ipc", "ip": os.path.abspath("k")} if os.name == "posix" else {}
    manager = AsyncKernelManager(
        kernel_name="probed",
        kernel_spec_manager=KernelSpecManager(kernel_dirs=[str(spec.parent.parent)]),
        connection_file=os.path.abspath("connection.json"),
        **sockets,
    )
    cells = read_document(path).cells
    make: Any = v4
    notebook = make.new_notebook(cells=[make.new_code_cell(cell.text) for cell in cells])
    begun: list[int] = []
    client = NotebookClient(
        notebook, km=manager, timeout=None, on_cell_execute=lambda cell, cell_index: begun.append(cell_index)
    )
    try:
        client.execute(cwd=os.path.dirname(path), env={**os.environ, **variables}, cleanup_kc=True)
    except CellExecutionError as error:
        event = {
            "event": "error",
            "pid": os.getpid(),
            "time": time.time(),
            "role": "main",
            "message": f"{error.ename}: {error.evalue} (in cell {cells[begun[-1]].number})",
        }
        Path(f"events-{os.getpid()}.jsonl").write_text(json.dumps(event) + "\n")
        sys.exit(1)
