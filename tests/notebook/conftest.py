"""A real kernel, and what it sends for each cell."""

import os
import sys
import textwrap
from typing import NamedTuple

import pytest
from jupyter_client.manager import KernelManager


class Output(NamedTuple):
    """`kind` is display_data, execute_result, stream or error."""

    kind: str
    text: str
    html: str = ""


class Kernel:
    def __init__(self, folder, sockets):
        self.folder = folder
        self.manager = (
            KernelManager(transport="ipc", ip=str(sockets / "k")) if os.name == "posix" else KernelManager()
        )
        self.manager.kernel_spec.argv = [
            sys.executable,
            "-m",
            "ipykernel_launcher",
            "-f",
            "{connection_file}",
        ]
        self.manager.start_kernel(cwd=folder, env={**os.environ, "IPYTHONDIR": str(sockets)})
        self.client = self.manager.client()
        self.client.start_channels()
        self.client.wait_for_ready(120)

    def outputs(self, code, cell_id=None):
        """Each output as it arrives, until the cell is done."""
        content = {
            "code": textwrap.dedent(code),
            "silent": False,
            "store_history": True,
            "stop_on_error": False,
        }
        request = self.client.session.msg("execute_request", content, metadata={"cellId": cell_id})
        self.client.shell_channel.send(request)
        while True:
            message = self.client.get_iopub_msg(timeout=120)
            kind, content = message["msg_type"], message["content"]
            if message["parent_header"].get("msg_id") != request["header"]["msg_id"]:
                continue
            if content.get("execution_state") == "idle":
                return self._await_reply(request)
            if "data" in content:
                yield Output(kind, content["data"]["text/plain"], content["data"].get("text/html", ""))
            elif kind in ("stream", "error"):
                yield Output(kind, content.get("text") or f"{content['ename']}: {content['evalue']}")

    def _await_reply(self, request):
        """ipykernel 7.3 can go deaf if the next request arrives while it is sending a reply."""
        reply = self.client.get_shell_msg(timeout=120)
        while reply["parent_header"].get("msg_id") != request["header"]["msg_id"]:
            reply = self.client.get_shell_msg(timeout=120)

    def run(self, code, cell_id=None):
        return list(self.outputs(code, cell_id))

    def shown(self, code, cell_id=None):
        """The text that was displayed, apart from what the cell printed."""
        return "".join(output.text for output in self.run(code, cell_id) if output.kind == "display_data")

    def close(self):
        self.client.stop_channels()
        self.manager.shutdown_kernel(now=True)


@pytest.fixture
def kernel(project, tmp_path_factory):
    started = Kernel(project.root, tmp_path_factory.mktemp("k"))
    yield started
    started.close()
