"""Finding a method by its name, its file or its fitted weights, and saving one that was fitted."""

import json
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import PydanticSerializationError
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from canvas_core import migrations
from canvas_core.engine.edit import blaming
from canvas_core.errors import InputError
from canvas_core.files.writer import Writer
from canvas_core.methods import builtin
from canvas_core.methods.catalogue import BUILT_IN, check_recommender, shipped_file
from canvas_core.methods.method import Function, Method, Weights, in_one_pass
from canvas_core.methods.user_code import function_in, names_a_function, text_sha256
from canvas_core.request import explain
from canvas_core.result import FitInfo, Frozen, ModelInfo

FORMAT_VERSION = 1
SUFFIX = ".safetensors"
_KEY = "canvas_lab"

ENTRY_POINTS = "canvas_lab.methods"
# Results and run folders keep their own answers under these names.
RESERVED = ("base", "canvas", "rand", "recommended", "source", "source-prompted", "target")
NONE = "none"  # the method that edits nothing, as a baseline

MethodLike = str | PathLike[str] | Function
Methods = Mapping[str, MethodLike] | Iterable[MethodLike] | MethodLike


class Header(Frozen):
    format_version: int = FORMAT_VERSION
    name: str
    method: str  # its code, as `load_method` takes it. A path is relative to this file's folder
    version: int | None = None  # of a built-in method
    settings: dict[str, Any]
    fit: FitInfo


def check_new_file(path: Path, *, overwrite: bool = False) -> None:
    """Raises unless a fitted method can be saved at `path`.

    Call it before a fit too, which may be long. An earlier fit is not replaced unasked, since runs depend on it.
    """
    if path.suffix != SUFFIX:
        raise InputError(f"The name of a fitted file ends in {SUFFIX}, and {path.name} does not.")
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists already. Choose another name, or add --overwrite (in Python, overwrite=True).")
    Writer(None, overwrite=overwrite).claim(path, "--out")


def save_method(method: Method, file: str | os.PathLike[str], *, overwrite: bool = False) -> None:
    """Saves a method that `Lab.fit` gave in `file`, whose name ends in .safetensors. `load_method(file)` opens it.

    A file that exists is replaced only with `overwrite`.

        save_method(lab.fit("direction", requests), "direction.safetensors")
    """
    path = Path(file).expanduser()
    if method.weights is None or method.fit is None:
        raise InputError(f"The method {method.name!r} has not been fitted, so there is nothing to save.")
    place, _, attribute = method.reference.rpartition(":")
    if place == "__main__" or "<" in attribute:
        raise InputError(f"The code of {method.name!r} could not be found again. Put it at the top level of a module.")
    check_new_file(path, overwrite=overwrite)
    # The path to the method's code is stored as a relative one, so that the two files can move together.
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


def load_method(method: MethodLike, /, name: str | None = None, **settings: Any) -> Method:
    """Finds a method, and gives it with its name and settings.

    Args:
        method: A function, a built-in name, an entry point, `file.py:function`, `package:function` or a fitted file.
            Text may end in settings, as in `mine.py:scale,factor=0.3,name=gentle`.
        name: What results call the method. The default is its own name.
        settings: Values for the function's further parameters.

    Example:
        gentle = load_method("canvas", name="gentle", alpha=0.2)
        lab.compare("Who wrote 햄릿?", methods=[gentle])
    """
    if isinstance(method, str):
        reference, *pairs = re.split(r",\s*(?=\w+=)", method.strip())
        written = dict(pair.split("=", 1) for pair in pairs)
        name = name or written.get("name")
        settings = {key: _value(text) for key, text in written.items() if key != "name"} | settings
        found = _find(reference)
    elif isinstance(method, PathLike):
        found = _find(fspath(method))
    elif callable(method):
        found = method if isinstance(method, Method) else Method.of(method)
    else:
        raise InputError(f"A method is a function or the name of one, not {type(method).__name__}.")
    return replace(found, name=name or found.name).with_settings(settings)


def load_methods(methods: Methods) -> dict[str, Method]:
    """Loads each method under its key, or from a list under its own name, and checks that it has what it needs."""
    if isinstance(methods, Mapping):
        if not all(isinstance(name, str) and name.strip() for name in methods):
            raise InputError("Each key of `methods` must be a name for its method.")
        loaded = [load_method(method, name) for name, method in methods.items()]
    elif isinstance(methods, Iterable) and not isinstance(methods, str):
        loaded = [load_method(method) for method in methods]
    else:
        loaded = [load_method(methods)]
    found: dict[str, Method] = {}
    for method in loaded:
        # The built-in `canvas` and `rand` may be asked for as they are.
        as_built_in = method.name == method.reference and not method.settings
        if method.name in found or (method.name in RESERVED and not as_built_in):
            raise InputError(
                f"The name {method.name!r} is taken. Give the method another: end it in `,name=other`, or use a dict."
            )
        method.check_ready()
        found[method.name] = method
    return found


@cache
def load_recommender(name: str) -> Method:
    """Loads a recommender by its name. A visitor may have sent the name, so only a listed one is accepted."""
    check_recommender(name)
    return _find(name)


def for_model(method: Method, model: ModelInfo) -> Method:
    """The method, ready to run on this model: a built-in one gets the weights that are shipped for it."""
    method.check_ready(model)
    if method.awaits_weights and (path := shipped_file(method.reference, model)):
        fitted = _shipped(path)
        return replace(fitted, name=method.name).with_settings(method.settings)
    return method


@cache
def _shipped(path: Path) -> Method:
    return _find(str(path))


def method_names() -> list[str]:
    """The methods that need no path: the built-in ones, then those that installed packages offer."""
    return [*sorted(BUILT_IN), *sorted(entry_points(group=ENTRY_POINTS).names - BUILT_IN.keys())]


@in_one_pass
def _unsteered(_question: object) -> None:
    return None


def _find(reference: str) -> Method:
    if reference == NONE:
        return Method(NONE, _unsteered, NONE, text_sha256(NONE), version=1)
    if not reference.endswith(SUFFIX):
        return _find_code(reference, Path())
    path = Path(reference).expanduser()
    header, weights = read_weights(path)
    method = _find_code(header.method, path.parent)
    if not method.fit_step:
        raise InputError(f"{path} holds weights for {header.method}, which has no fit step.")
    if header.version not in (None, method.version):
        raise InputError(
            f"{path} was fitted for version {header.version} of {header.method}, and this release has version "
            f"{method.version}. Fit it again with `canvas fit`."
        )
    return replace(method, name=header.name).with_settings(header.settings).with_weights(weights, header.fit)


def _find_code(reference: str, folder: Path) -> Method:
    place, _, attribute = reference.rpartition(":")
    with blaming(reference):
        if reference in BUILT_IN:
            module = reference.replace("-", "_")
            return Method.of(getattr(import_module(f"{builtin.__name__}.{module}"), module), reference, reference)
        if not place:
            for entry in entry_points(group=ENTRY_POINTS, name=reference):
                return Method.of(entry.load(), reference, reference)
    if not names_a_function(reference):
        raise InputError(
            f"There is no method {reference!r}. Give file.py:function, package:function, a fitted file that ends in "
            f"{SUFFIX}, or one of: {', '.join(method_names())}."
        )
    path = (folder / Path(place).expanduser()).resolve() if place.endswith(".py") else None
    if path and not path.is_file():
        raise InputError(f"There is no file {path}, so the method {attribute!r} cannot be loaded.")
    function = function_in(path or place, attribute, blaming(reference))
    return Method.of(function, attribute.rpartition(".")[2], f"{path or place}:{attribute}")


def _value(text: str) -> Any:
    try:
        return json.loads({"True": "true", "False": "false", "None": "null"}.get(text, text))
    except ValueError:
        return text
