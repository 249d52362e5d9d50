"""Servers on loopback: a real `transformers serve` for behaviour, and a scripted one for faults only.

A test file gets the real one with `served = endpoints.served`. However many do, it starts once.
"""

import json
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

PATIENCE_SECONDS = 600


@dataclass
class Served:
    url: str
    model: str  # the folder of the tiny llama, so `tiny_lab` is the same model

    @property
    def flags(self):
        return ["--endpoint", self.url, "--endpoint-model", self.model]


_RUNNING = pytest.StashKey()


@pytest.fixture(scope="session")
def served(pytestconfig, tiny_folder, tmp_path_factory):
    # Each file that imports a fixture gets a fixture of its own, so the server is kept beside them all.
    if _RUNNING not in pytestconfig.stash:
        stack = ExitStack()
        pytestconfig.add_cleanup(stack.close)
        log = tmp_path_factory.mktemp("serve") / "log"
        pytestconfig.stash[_RUNNING] = stack.enter_context(serving(str(tiny_folder()), log))
    return pytestconfig.stash[_RUNNING]


@contextmanager
def serving(model, log):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    command = [Path(sys.executable).with_name("transformers"), "serve", model, "--host", "127.0.0.1", "--port", port]
    command += ["--device", "cpu", "--dtype", "float32"]
    with log.open("w") as output, subprocess.Popen(map(str, command), stdout=output, stderr=output) as process:
        try:
            deadline = time.monotonic() + PATIENCE_SECONDS
            # Its own log, and not the open port, shows that the port is this server's.
            while f"running on http://127.0.0.1:{port}" not in log.read_text():
                assert process.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.2)
            yield Served(f"http://127.0.0.1:{port}/v1", model)
        finally:
            process.kill()


@dataclass
class Scripted:
    url: str = ""
    requests: list = field(default_factory=list)  # the JSON bodies, as they came
    headers: list = field(default_factory=list)

    @property
    def flags(self):
        return ["--endpoint", self.url, "--endpoint-model", "scripted"]


def completion(text, finish="stop"):
    return 200, {"choices": [{"message": {"role": "assistant", "content": text}, "finish_reason": finish}]}


@contextmanager
def scripted(respond):
    """`respond(body)` gives a status and a JSON value or bytes, such as `completion("")` or `(503, {})`."""
    seen = Scripted()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            seen.requests.append(body)
            seen.headers.append({name.lower(): value for name, value in self.headers.items()})
            status, answer = respond(body)
            content = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
            with suppress(ConnectionError):  # the client has timed out
                self.send_response(status)
                self.send_header("Content-Type", "application/json")
                self.send_header("Content-Length", str(len(content)))
                self.send_header("Retry-After-Ms", "1")
                self.send_header("Location", f"{seen.url}/moved")
                self.end_headers()
                self.wfile.write(content)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        seen.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield seen
        finally:
            server.shutdown()
