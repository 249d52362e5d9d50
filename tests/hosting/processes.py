"""The page as a process of its own, on loopback."""

import json
import os
import re
import subprocess
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import urlopen

ROOT = Path(__file__).parents[2]
PATIENCE_SECONDS = 300


def eventually(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return found


def health(url):
    try:
        response = urlopen(f"{url.rstrip('/')}/health")
    except HTTPError as refusal:
        response = refusal
    with response:
        return response.status, json.load(response)


@dataclass
class Running:
    process: subprocess.Popen
    log: Path
    url: str = ""


@contextmanager
def running(command, folder, **variables):
    """Started in `folder`, and settled."""
    log, env = folder / "server.log", os.environ | {"PYTHONUNBUFFERED": "1"} | variables
    with (
        log.open("w") as out,
        subprocess.Popen(map(str, command), cwd=folder, env=env, stdout=out, stderr=out) as child,
    ):

        def announced():
            assert child.poll() is None, log.read_text()
            return re.search(r"http://127\.0\.0\.1:\d+", log.read_text())

        try:
            url = eventually(announced)[0]
            eventually(lambda: health(url)[1]["status"] != "loading")
            yield Running(child, log, url)
        finally:
            child.terminate()
            try:
                child.wait(PATIENCE_SECONDS)
            finally:
                child.kill()
