"""Loading a user's function by its name, and hashing its source. A name runs code, so it must be the operator's."""

import hashlib
import inspect
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from canvas_core.errors import InputError


def names_a_function(reference: str) -> bool:
    """Whether it has the form `file.py:function` or `package:function`."""
    place, _, attribute = reference.rpartition(":")
    return bool(place) and all(part.isidentifier() for part in attribute.split("."))


def function_in(place: Path | str, attribute: str, importing: AbstractContextManager[None]) -> Callable[..., Any]:
    """Imports a function from a file or a package. That code runs inside `importing`, which words any error of it."""
    with importing:
        function: Any = _run_file(place) if isinstance(place, Path) else import_module(place)
    for part in attribute.split("."):
        function = getattr(function, part, None)
    if not callable(function):
        raise InputError(f"{place} has no function {attribute!r}.")
    return function


def _run_file(path: Path) -> ModuleType:
    """Runs the file as a module, once for each content that the file has had."""
    source = path.read_bytes()
    name = f"canvas_method_{hashlib.sha256(bytes(path) + source).hexdigest()[:16]}"
    if name not in sys.modules:
        # Like a script, it can import the files beside it.
        if str(path.parent) not in sys.path:
            sys.path.append(str(path.parent))
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(path)
        try:
            exec(compile(source, path, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def source_sha256(named: Any) -> str:
    """Hashes a function's whole file, since helpers there decide its results too.

    In a notebook there is only the function.
    """
    named = inspect.unwrap(named)
    for holder in (inspect.getmodule(named) or named, named):
        try:
            return text_sha256(named.__qualname__ + inspect.getsource(holder))
        except (OSError, TypeError):
            continue
    # Typed at a prompt that keeps no source.
    return text_sha256(named.__qualname__ + _compiled(getattr(named, "__code__", None)))


def _compiled(code: Any) -> str:
    if not inspect.iscode(code):
        return repr(code)
    return repr([code.co_code, code.co_names, *map(_compiled, code.co_consts)])


def text_sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
