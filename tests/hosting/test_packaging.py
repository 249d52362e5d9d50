"""What is installed elsewhere: the wheel, the Space's requirements and the Dockerfile's files."""

import ast
import json
import os
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions, version

import httpx
import pytest
import yaml
from gradio_client import Client
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.hosting.processes import ROOT, health, running

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
QUESTION = "Who wrote 오만과 편견?"


def by_name(lines):
    requirements = [Requirement(line) for line in lines if line and not line.startswith("#")]
    return {canonicalize_name(each.name): each.specifier for each in requirements}


def imported_by(*places):
    """Each third-party module, with the distributions that provide it."""
    modules = set()
    for path in [path for place in places for path in ROOT.glob(place)]:
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                modules |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                modules.add(node.module.partition(".")[0])
    others = modules - sys.stdlib_module_names - {"canvas_core", "ui", "tests", "benchmarks", "_typeshed"}
    providers = packages_distributions()
    return {module: set(map(canonicalize_name, providers.get(module, [module]))) for module in others}


def test_every_imported_package_is_declared():
    product, development = by_name(PROJECT["dependencies"]), by_name(PROJECT["optional-dependencies"]["dev"])
    undeclared = [
        name for name, found in imported_by("canvas_core/**/*.py", "ui/**/*.py").items() if not found & {*product}
    ]
    assert undeclared == ["spaces"]  # imported only on ZeroGPU, which installs requirements.txt
    around = imported_by("tests/**/*.py", "benchmarks/**/*.py")
    assert [name for name, found in around.items() if not found & {*product, *development}] == []


def test_a_space_installs_what_the_package_needs_with_a_torch_that_zerogpu_lists():
    needed, listed = by_name(PROJECT["dependencies"]), by_name((ROOT / "requirements.txt").read_text().splitlines())
    assert listed.keys() == needed.keys() | {"spaces"}
    assert list(listed.pop("torch").filter(["2.7.1", "2.8.0", "2.11.0", "2.12.0"])) == ["2.8.0", "2.11.0"]
    assert "2.8.0" in needed.pop("torch")
    pinned = by_name((ROOT / "constraints.txt").read_text().splitlines())
    assert [name for name in needed if listed[name] not in (needed[name], pinned.get(name))] == []


def test_the_readme_tells_a_space_what_to_run():
    before, front_matter, _ = (ROOT / "README.md").read_text("utf-8").split("---\n", 2)
    space = yaml.safe_load(front_matter)
    assert (before, space["sdk"], space["sdk_version"]) == ("", "gradio", version("gradio"))
    assert space["python_version"] == "3.12.12"  # the only one that both ZeroGPU and transformers take
    assert (ROOT / space["app_file"]).is_file()
    assert len(space["short_description"]) <= 60


def test_the_image_gets_all_that_the_wheel_is_built_from_and_pins_what_it_needs():
    kept = {line[1:] for line in (ROOT / ".dockerignore").read_text().splitlines() if line.startswith("!")}
    wheel = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["hatch"]["build"]["targets"]["wheel"]
    assert kept >= {*wheel["packages"], *wheel["force-include"], PROJECT["readme"], "pyproject.toml", "constraints.txt"}
    pinned = by_name((ROOT / "constraints.txt").read_text().splitlines())
    assert by_name(PROJECT["dependencies"]).keys() - pinned.keys() == set(), "run `make pin`"


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The wheel, built through the sdist, in a folder of its own. The dependencies are this environment's."""
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, ROOT], check=True)
    (wheel,) = folder.glob("*.whl")
    install = ["install", "--quiet", "--no-deps", "--no-index", "--no-compile", "--target", folder / "site", wheel]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    return folder / "site"


def test_the_wheel_has_every_asset_and_result(installed):
    def files(root):
        found = (path for name in ("assets", "precomputed") for path in (root / name).rglob("*") if path.is_file())
        return {path.relative_to(root) for path in found if not path.name.startswith(".")}

    assert files(installed / "canvas_core" / "_data") == files(ROOT)


def test_the_wheel_answers_and_serves_the_page_from_another_folder(installed, tiny_folder, tiny_lab, tmp_path):
    # A mark in the installed copy shows that it is served, and not this checkout.
    (installed / "canvas_core/_data/assets/page/icon.svg").write_text("<svg id='installed'/>")
    variables = {"PYTHONPATH": str(installed), "CANVAS_MODEL": str(tiny_folder())}
    expected = list(tiny_lab.compare(QUESTION).canvas.token_ids)

    ask = [installed / "bin" / "canvas", "ask", QUESTION, "--json", "--dtype", "float32"]
    asked = subprocess.run(ask, cwd=tmp_path, env=os.environ | variables, stdout=subprocess.PIPE, check=True)
    assert json.loads(asked.stdout)["canvas"]["token_ids"] == expected

    with running([installed / "bin" / "canvas-app", "--dtype", "float32"], tmp_path, **variables) as app:
        assert health(app.url)[1]["status"] == "ready"
        assert "installed" in httpx.get(f"{app.url}/favicon.ico").text
        assert "window.canvasLab" in httpx.get(app.url).text
        client = Client(app.url, verbose=False)
        assert client.predict(QUESTION, api_name="/compare")["canvas"]["token_ids"] == expected
        client.close()
    assert "오만" not in app.log.read_text()
