"""A real `canvas-app` on loopback for the benchmarks, and a client of its routes."""

import json
import os
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx
import psutil

PATIENCE_SECONDS = 300
CANVAS = ["-c", "from canvas_core.cli import main; main()"]  # Python's arguments for that command
# The one thing that is not real: a decode step with a row of more tokens than this runs out of memory.
CRAMPED_FROM = 400


class Refused(Exception):
    pass


@dataclass
class Server:
    process: psutil.Process
    http: httpx.Client

    def call(self, route: str, request: Any) -> Any:
        with self.listening(route, request) as lines:
            for line in lines:
                if line in ("event: complete", "event: error"):
                    data = json.loads(next(lines).removeprefix("data: "))
                    if line == "event: error":
                        raise Refused(str(data))
                    return data[0]
        raise Refused("The connection ended without an answer.")

    @contextmanager
    def listening(self, route: str, request: Any) -> Iterator[Iterator[str]]:
        event = self.http.post(f"/gradio_api/call/{route}", json={"data": [request]}).raise_for_status().json()
        with self.http.stream("GET", f"/gradio_api/call/{route}/{event['event_id']}") as response:
            yield response.iter_lines()

    def dashboard(self) -> None:
        """Asks for the overview as the page's script does."""
        components = self.http.get("/config").json()["components"]
        (part,) = (each["id"] for each in components if each["props"].get("elem_id") == "dashboard")
        asked = {"session_hash": "load", "component_id": part, "fn_name": "draw", "data": {"address": "#page=overview"}}
        self.http.post("/gradio_api/component_server", json=asked).raise_for_status()

    def wait_until(self, **health: Any) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline and self.process.status() != psutil.STATUS_ZOMBIE:
            with suppress(httpx.NetworkError):
                if health.items() <= self.http.get("/health").json().items():
                    return
            time.sleep(0.2)
        raise TimeoutError(f"The server never reached {health}.")


@contextmanager
def started(arguments: list[str], status: str, temporary: Path | None = None, **variables: str) -> Iterator[Server]:
    """Python with these arguments and a free port, once its health route gives `status`."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, *arguments, "--host", "127.0.0.1", "--port", str(port)]
    environment = os.environ | variables | ({"GRADIO_TEMP_DIR": str(temporary)} if temporary else {})
    unlimited = httpx.Limits(max_connections=None)
    with (
        subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as child,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=PATIENCE_SECONDS, limits=unlimited) as http,
    ):
        try:
            server = Server(psutil.Process(child.pid), http)
            server.wait_until(status=status)
            yield server
        finally:
            child.terminate()


@contextmanager
def peak_memory(process: psutil.Process) -> Iterator[list[int]]:
    """Yields a list whose one item is the most resident bytes that the process has had inside the block."""
    peak, done = [0], threading.Event()

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            while not done.wait(0.02):
                peak[0] = max(peak[0], process.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield peak
    finally:
        done.set()


def serving(model: str, dtype: str, temporary: Path | None = None) -> AbstractContextManager[Server]:
    return started(["-m", __name__, "--model", model, "--dtype", dtype], "ready", temporary)


def _serve_with_little_memory() -> None:
    from canvas_core.engine.decoding import Batch
    from ui.launch import main

    step = Batch.step

    def cramped(self: Batch, tokens: list[int]) -> Any:
        if self.columns > CRAMPED_FROM:
            raise MemoryError
        return step(self, tokens)

    Batch.step = cramped  # type: ignore[method-assign]
    main()


if __name__ == "__main__":
    _serve_with_little_memory()
