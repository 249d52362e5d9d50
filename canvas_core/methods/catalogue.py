"""The list of built-in methods, and of the fitted weights that ship with them. Reading it does not import torch."""

import ast
from pathlib import Path
from typing import NamedTuple

from canvas_core.data_files import ASSETS
from canvas_core.errors import InputError
from canvas_core.request import shortened
from canvas_core.result import ModelInfo

FITTED = ASSETS / "fitted"  # precomputed/fits.mk makes these files


class About(NamedTuple):
    """What a built-in method's file says about it. Write each value as a literal."""

    label: str
    summary: str
    # Raise it whenever a change, in any file, gives the method other answers. Runs of two versions are never mixed.
    version: int = 1
    order: int = 100  # its place in lists
    recommends: bool = False  # whether a request may name it as its `recommender`
    chooses: bool = False  # whether it asks further questions and edits nothing. This is read from its function


def _about(path: Path) -> About:
    """Parses the file and does not import it, because the page and `--help` must not wait for torch."""
    body = ast.parse(path.read_bytes()).body
    values = {ast.unparse(node.targets[0]): node.value for node in body if isinstance(node, ast.Assign)}
    functions = {node.name: node for node in body if isinstance(node, ast.FunctionDef)}
    if not isinstance(call := values.get("ABOUT"), ast.Call) or path.stem not in functions:
        raise ImportError(f"{path} needs `ABOUT = About(...)` and a function named {path.stem}.")
    named = {str(each.arg): ast.literal_eval(each.value) for each in call.keywords}
    about = About(*map(ast.literal_eval, call.args), **named)
    return about._replace(chooses=functions[path.stem].args.args[0].arg == "case")


def _built_in() -> dict[str, About]:
    files = sorted(Path(__file__).with_name("builtin").glob("[a-z]*.py"))
    found = {path.stem.replace("_", "-"): _about(path) for path in files}
    return dict(sorted(found.items(), key=lambda item: item[1].order))


BUILT_IN = _built_in()
# Variants of the shipped runs that are not offered by name.
CONTROLS = {
    "learned-mintaka": About("Learned on Mintaka", "The learned edit, trained on Mintaka’s questions alone."),
}


def shipped_files(method: str) -> dict[str, Path]:
    """The method's weights for each model, by the model's Hub id."""
    files = (path for path in sorted(FITTED.glob("*/*.safetensors")) if path.stem == method)
    return {path.parent.name.replace("--", "/"): path for path in files}


def shipped_file(method: str, model: ModelInfo) -> Path | None:
    """The method's weights for this model. Any revision will do, since a mere change to its card makes a new one."""
    as_published = model.revision and not (model.adapter or model.template)
    return shipped_files(method).get(model.name) if as_published else None


RECOMMENDERS = tuple(sorted(name for name, about in BUILT_IN.items() if about.recommends))


def check_recommender(name: str) -> None:
    """Raises unless this names a recommender.

    `Request` does not check, so that results with an unknown one still open.
    """
    if name not in RECOMMENDERS:
        raise InputError(f"There is no recommender {shortened(name)!r}. Choose from: {', '.join(RECOMMENDERS)}.")
