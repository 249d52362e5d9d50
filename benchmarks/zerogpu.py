"""The page on a GPU, first as an ordinary server and then under the real `spaces` package, as on ZeroGPU.

Run `python -m benchmarks.zerogpu`. Only the scheduler that lends the GPU is ours. The weights are random, so every
answer runs to its limit. It exits with 1 if a request takes longer than it asked for.
"""

import json
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import typer

from benchmarks.server import Server, started

_QUESTION = "Who wrote 오만과 편견?"
_REQUESTS: dict[str, dict[str, Any]] = {
    "one token": {"max_new_tokens": 1},
    "base and CANVAS": {},
    "with the recommended answer": {"recommend": True},
}


class Scheduler(ThreadingHTTPServer):
    """Stands in for ZeroGPU's own, on loopback."""

    def __init__(self, gpu: str) -> None:
        super().__init__(("127.0.0.1", 0), _Lending)
        self.gpu, self.quota, self.warm = gpu, True, True
        self.calls: list[tuple[str, dict[str, str]]] = []


class _Lending(BaseHTTPRequestHandler):
    server: Scheduler

    def do_POST(self) -> None:
        address, status = urlsplit(self.path), 200
        body = {"idle": self.server.warm, "nvidiaIndex": 0, "nvidiaUUID": self.server.gpu, "allowToken": "lent"}
        if address.path == "/schedule" and not self.server.quota:
            status, body = 429, {"left": 0, "wait": 3600}
        self.server.calls.append((address.path, dict(parse_qsl(address.query))))
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_: Any) -> None:
        pass


@contextmanager
def scheduler(gpu: str) -> Iterator[Scheduler]:
    with Scheduler(gpu) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def _seconds(server: Server, options: dict[str, Any]) -> float:
    began = time.perf_counter()
    result = server.call("compare", {"question": _QUESTION} | options)
    assert result["model"]["device"].startswith("cuda") and not result.get("method_errors"), result
    return time.perf_counter() - began


def main(size: str = "granite-3.3-2b") -> None:
    from benchmarks.gpu import save_random_model

    query = ["nvidia-smi", "--id=0", "--query-gpu=name,uuid", "--format=csv,noheader"]
    card, uuid = subprocess.run(query, capture_output=True, text=True, check=True).stdout.strip().split(", ")
    print(f"{size} on {card}")
    in_time = []
    with TemporaryDirectory() as scratch, scheduler(uuid) as gpus:
        save_random_model(Path(scratch) / size, size, "cuda")
        app = ["app.py", "--model", f"{scratch}/{size}"]
        with started(app, "ready") as server:
            for name, options in _REQUESTS.items():
                first, second = _seconds(server, options), _seconds(server, options)
                print(f"own GPU, {name}: {first:.2f} s, then {second:.2f} s")
        space = {
            "SPACES_ZERO_GPU": "true",
            "SPACES_ZERO_DEVICE_API_URL": f"http://127.0.0.1:{gpus.server_port}",
            "ZEROGPU_OFFLOAD_DIR": f"{scratch}/offload",
        }
        with started(app, "ready", None, **space) as server:
            for name, options in _REQUESTS.items():
                gpus.warm = False
                cold = _seconds(server, options)
                gpus.warm = True
                warm = _seconds(server, options)
                asked = int([details for path, details in gpus.calls if path == "/schedule"][-1]["durationSeconds"])
                print(f"ZeroGPU, {name}: {cold:.2f} s in a new worker, {warm:.2f} s in a warm one, {asked} s asked")
                in_time.append(cold <= asked)
    raise typer.Exit(not all(in_time))


if __name__ == "__main__":
    typer.run(main)
