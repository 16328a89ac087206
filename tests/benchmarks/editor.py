"""The benchmarks' side of LSP."""

import json
import subprocess
import sys
import time
from pathlib import Path


class Editor:
    """A server with one open document."""

    def __init__(self, server, path, capabilities=None, **options):
        self.process = subprocess.Popen([server, "lsp"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.text, self.document, self.version, self.requests = path.read_text(), {"uri": path.as_uri()}, 1, 0
        self.request("initialize", rootUri=path.parent.as_uri(), capabilities=capabilities or {}, initializationOptions=options)
        self.notify("initialized")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.communicate()

    def send(self, **message):
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.process.stdin.flush()

    def notify(self, method, **params):
        self.send(method=method, params=params)

    def wait(self, is_wanted):
        """Gives the message, and notes when it had arrived, before it was decoded."""
        while True:
            length = int(self.process.stdout.readline().split(b":")[1])
            self.process.stdout.readline()
            body = self.process.stdout.read(length)
            self.arrival = time.perf_counter()
            if is_wanted(message := json.loads(body)):
                return message

    def request(self, method, **params):
        self.requests += 1
        self.send(id=self.requests, method=method, params=params)
        reply = self.wait(lambda message: message.get("id") == self.requests and "method" not in message)
        if "error" in reply:
            sys.exit(f"{method}: {reply['error']['message']}")
        return reply["result"]

    def diagnostics(self):
        params = self.wait(lambda message: message.get("params", {}).get("version") == self.version)["params"]
        if errors := [found for found in params["diagnostics"] if found["severity"] == 1]:
            sys.exit(f"the program has errors: {errors}")

    def open(self):
        self.notify("textDocument/didOpen", textDocument={**self.document, "languageId": "futhark", "version": 1, "text": self.text})
        self.diagnostics()

    def position(self, offset):
        line = self.text[self.text.rfind("\n", 0, offset) + 1 : offset]
        return {"line": self.text.count("\n", 0, offset), "character": len(line.encode("utf-16-le")) // 2}

    def replace(self, start, end, text):
        change = {"range": {"start": self.position(start), "end": self.position(end)}, "text": text}
        self.text, self.version = self.text[:start] + text + self.text[end:], self.version + 1
        self.notify("textDocument/didChange", textDocument={**self.document, "version": self.version}, contentChanges=[change])

    def milliseconds(self, action):
        start = time.perf_counter()
        action()
        return (self.arrival - start) * 1000

    def resident_mb(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split("VmRSS:")[1].split()[0]) / 1024
