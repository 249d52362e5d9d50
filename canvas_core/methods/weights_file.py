"""A fitted method on disk: its weights as safetensors, with a JSON header that says what they are for."""

import json
import os
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import PydanticSerializationError
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from canvas_core import migrations
from canvas_core.errors import InputError
from canvas_core.files.writer import Writer
from canvas_core.methods.method import Method, Weights
from canvas_core.request import explain
from canvas_core.result import FitInfo, Frozen

FORMAT_VERSION = 1
SUFFIX = ".safetensors"
_KEY = "canvas_lab"


class Header(Frozen):
    format_version: int = FORMAT_VERSION
    name: str
    method: str  # its code, as `load_method` takes it. A path is relative to this file's folder
    version: int | None = None  # of a built-in method
    settings: dict[str, Any]
    fit: FitInfo


def check_new_file(path: Path, *, overwrite: bool = False) -> None:
    """Call it before a fit too, which may be long. An earlier fit is not replaced unasked: runs depend on it."""
    if path.suffix != SUFFIX:
        raise InputError(f"The name of a fitted file ends in {SUFFIX}, and {path.name} does not.")
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists already. Choose another name, or add --overwrite (in Python, overwrite=True).")
    Writer(None, overwrite=overwrite).claim(path, "--out")


def save_method(method: Method, file: str | os.PathLike[str], *, overwrite: bool = False) -> None:
    """Stores what `Lab.fit` gave. `load_method(file)` opens it."""
    path = Path(file).expanduser()
    if method.weights is None or method.fit is None:
        raise InputError(f"The method {method.name!r} has not been fitted, so there is nothing to save.")
    place, _, attribute = method.reference.rpartition(":")
    if place == "__main__" or "<" in attribute:
        raise InputError(f"The code of {method.name!r} could not be found again. Put it at the top level of a module.")
    check_new_file(path, overwrite=overwrite)
    # Relative, so that the two files can move together.
    reference = method.reference
    if place.endswith(".py"):
        reference = f"{Path(os.path.relpath(place, path.parent.resolve())).as_posix()}:{attribute}"
    header = Header(
        name=method.name, method=reference, version=method.version, settings=dict(method.settings), fit=method.fit
    )
    try:
        content = save(method.weights, {_KEY: header.model_dump_json()})
    except PydanticSerializationError as error:
        raise InputError(f"Cannot write {path}: {error}.") from None
    with Writer(None, overwrite=overwrite) as writer:
        writer.write(path, "--out", content)


def read_weights(path: Path) -> tuple[Header, Weights]:
    if not path.is_file():
        raise InputError(f"There is no file {path}. Make one with `canvas fit`.")
    try:
        with safe_open(path, "pt") as file:
            saved = json.loads((file.metadata() or {})[_KEY])
            if (version := saved["format_version"]) <= FORMAT_VERSION:
                header = Header.model_validate(migrations.fitted_header(saved))
                return header, {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    except ValidationError as error:
        raise InputError(f"{path} is damaged. {explain(error)}") from None
    except (SafetensorError, OSError, KeyError, TypeError, ValueError):
        raise InputError(f"{path} is damaged, or is not a file that `canvas fit` wrote.") from None
    raise InputError(f"{path} has format {version}, which a newer CANVAS Lab wrote. Upgrade to open it.")
