"""A small LSP client for the real server process. It shares no code with the server."""

import itertools
import json
import queue
import re
import subprocess
import threading


class Editor:
    def __init__(self, command, root, capabilities=None, options=None):
        self.root = root
        self.shown = {}
        self.received = []
        self._versions = itertools.count(1)
        self._ids = itertools.count(1)
        self._inbox = queue.Queue()
        pipe = subprocess.PIPE
        self.process = subprocess.Popen([command, "server"], stdin=pipe, stdout=pipe, stderr=pipe)
        threading.Thread(target=self._listen, daemon=True).start()
        hello = {
            "rootUri": root.as_uri(),
            "capabilities": capabilities or {},
            "initializationOptions": options,
        }
        self.capabilities = self.request("initialize", processId=None, **hello)["result"]["capabilities"]
        self.notify("initialized")

    def _listen(self):
        length = 0
        for line in self.process.stdout:
            if line.startswith(b"Content-Length:"):
                length = int(line.split()[1])
            elif not line.strip():
                self._inbox.put(json.loads(self.process.stdout.read(length)))
        self._inbox.put(None)

    def send(self, body):
        data = body if isinstance(body, bytes) else json.dumps({"jsonrpc": "2.0", **body}).encode()
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(data), data))
        self.process.stdin.flush()

    def wait(self, is_wanted):
        while True:
            message = self._inbox.get(timeout=120)
            assert message is not None, self.process.stderr.read().decode()
            self.received.append(message)
            if message.get("method") == "textDocument/publishDiagnostics":
                self.shown[message["params"]["uri"]] = message["params"]["diagnostics"]
            if is_wanted(message):
                return message

    def notify(self, method, **params):
        self.send({"method": method, "params": params})

    def request(self, method, **params):
        number = next(self._ids)
        self.send({"id": number, "method": method, "params": params or None})
        return self.wait(lambda message: message.get("id") == number and "method" not in message)

    def uri(self, name):
        if ":" in name:
            return name
        # Editors take a drive letter in either case, and the server writes it small.
        return re.sub("^file:///[A-Z]:", lambda drive: drive[0].lower(), (self.root / name).as_uri())

    def item(self, name, text):
        return {"uri": self.uri(name), "languageId": "python", "version": next(self._versions), "text": text}

    def next_version(self, name):
        return {"uri": self.uri(name), "version": next(self._versions)}

    def open(self, name, text=None):
        text = (self.root / name).read_text(encoding="utf-8") if text is None else text
        self.notify("textDocument/didOpen", textDocument=self.item(name, text))
        return text

    def change(self, name, text, **place):
        document = self.next_version(name)
        self.notify("textDocument/didChange", textDocument=document, contentChanges=[{"text": text, **place}])
        return document["version"]

    def hover(self, name, position):
        return self.request("textDocument/hover", textDocument={"uri": self.uri(name)}, position=position)[
            "result"
        ]

    def findings(self, name):
        """What is shown once the server has caught up, which it does before it answers a hover."""
        self.hover(name, {"line": 0, "character": 0})
        return self.shown.get(self.uri(name), [])

    def codes(self, name):
        return [finding["code"] for finding in self.findings(name)]

    def actions(self, name):
        place = {"textDocument": {"uri": self.uri(name)}, "range": self.findings(name)[0]["range"]}
        return self.request("textDocument/codeAction", context={"diagnostics": []}, **place)["result"]

    def apply(self, action):
        for uri, edits in action["edit"]["changes"].items():
            for edit in sorted(edits, key=lambda edit: _order(edit["range"]["start"]))[::-1]:
                self.change(uri, edit["newText"], range=edit["range"])

    def params_of(self, method):
        return [message["params"] for message in self.received if message.get("method") == method]

    def close(self):
        """Shut down in the proper way, and return the exit status and standard error."""
        try:
            self.request("shutdown")
            self.send({"method": "exit"})
            return self.process.wait(timeout=60), self.process.stderr.read().decode()
        finally:
            self.process.kill()


def _order(position):
    return position["line"], position["character"]
