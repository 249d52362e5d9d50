"""`pip install ./light`: the audit, the tagger and the proxy work with only the packages that it asks for."""

import json
import os
import subprocess
import sys
import tomllib
from importlib.metadata import distribution
from pathlib import Path

import httpx
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests import endpoints
from tests.hosting.processes import ROOT, running

LIGHT, WHOLE = (
    tomllib.loads((ROOT / each / "pyproject.toml").read_text("utf-8"))["project"] for each in ("light", ".")
)
PIP_AND_SETUPTOOLS = 30e6  # in a new virtual environment


def needed(requirements, found):
    for requirement in map(Requirement, requirements):
        name = canonicalize_name(requirement.name)
        if name not in found and (not requirement.marker or requirement.marker.evaluate({"extra": ""})):
            found[name] = distribution(name)
            needed(found[name].requires or (), found)
    return found


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The light package, beside links to this environment's copies of its dependencies."""
    folder = tmp_path_factory.mktemp("light")
    install = [
        "install",
        "--quiet",
        "--no-deps",
        "--no-index",
        "--no-build-isolation",
        "--no-compile",
        "--target",
        folder,
    ]
    subprocess.run([sys.executable, "-m", "pip", *install, ROOT / "light"], check=True)
    for package in needed(LIGHT["dependencies"], {}).values():
        for top in {file.parts[0] for file in package.files} - {"..", "__pycache__"}:
            (folder / top).symlink_to(package.locate_file(top))
    return folder


def canvas(site, *words):
    """The command line of a Python that sees no other package."""
    start = f"import sys; sys.path.append({str(site)!r}); from canvas_core.cli import main; main()"
    return [sys.executable, "-I", "-S", "-c", start, *map(str, words)]


def test_it_is_a_part_of_the_whole_product_and_under_600_mb(site):
    assert set(LIGHT["dependencies"]) < set(WHOLE["dependencies"])
    assert all(LIGHT[key] == WHOLE[key] for key in ("name", "version", "requires-python"))
    sizes = (Path(at, name).stat().st_size for at, _, names in os.walk(site, followlinks=True) for name in names)
    assert sum(sizes) + PIP_AND_SETUPTOOLS < 600e6 and not (site / "torch").exists()


def test_it_audits_and_tags_and_says_what_else_needs(site, tmp_path):
    def run(*words):
        return subprocess.run(canvas(site, *words), cwd=tmp_path, capture_output=True, text=True)

    audit = run("audit", ROOT / "assets" / "chat_log.jsonl", "--html", "report.html", "--csv", "tables")
    assert (audit.stderr, "are in the language" in audit.stdout, (tmp_path / "report.html").exists()) == (
        "",
        True,
        True,
    )
    assert "ko" in json.dumps(json.loads(run("tag", "Who wrote 오만과 편견?", "--json").stdout))
    ask = run("ask", "Who wrote 오만과 편견?")
    assert (ask.returncode, "pip install ." in ask.stderr, "Traceback" in ask.stderr) == (1, True, False)


def test_it_stands_in_front_of_a_server(site, tmp_path):
    with (
        endpoints.scripted(lambda _: endpoints.completion("Tu pedido llega mañana por la tarde.")) as upstream,
        running(
            canvas(site, "serve", "--endpoint", upstream.url, "--reply-in", "user", "--port", 0), tmp_path
        ) as server,
    ):
        body = {"messages": [{"role": "user", "content": "¿Dónde está mi pedido?"}]}
        response = httpx.post(f"{server.url}/v1/chat/completions", json=body, timeout=300)
    assert response.headers["x-canvas-reply-in"] == "checked"
