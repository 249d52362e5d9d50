"""The methods that the operator named and the visitor added, and a comparison that goes on if one of them fails."""

from collections.abc import Generator, Iterable
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING, Self

from canvas_core import Comparison, InputError, MethodError, Request
from canvas_core.methods.catalogue import BUILT_IN
from canvas_core.request import shortened
from canvas_core.result import VARIANT_NAMES

if TYPE_CHECKING:
    from canvas_core import Lab
    from canvas_core.methods.method import Method

Failures = dict[str, str]  # what went wrong, by method
_NOT_FITTED = "This method has to learn from a model first, and it has not learned from this one."


@dataclass(frozen=True)
class MethodList:
    """The page's methods, by name only, so that the list can be sent to a ZeroGPU worker."""

    flags: tuple[str, ...] = ()
    added: tuple[str, ...] = ()  # built-in names

    @property
    def offered(self) -> list[str]:
        """The built-in methods that a visitor can add. One of the operator's keeps its name."""
        return [name for name in BUILT_IN if name != "canvas" and name not in self.names]

    def adding(self, names: Iterable[str]) -> Self:
        return replace(self, added=tuple(name for name in built_in(names) if name not in self.load()))

    def load(self) -> dict[str, "Method"]:
        """The operator's methods. Their files are read once, however often this is called."""
        return _loaded(self.flags) if self.flags else {}

    @property
    def names(self) -> list[str]:
        """The methods that get their own answer card."""
        return [name for name in (*self.load(), *self.added) if name not in VARIANT_NAMES]

    @property
    def choosers(self) -> list[str]:
        operators = [name for name, method in self.load().items() if method.chooses]
        return operators + [name for name in self.added if BUILT_IN[name].chooses]

    def for_model(self, lab: "Lab") -> tuple[dict[str, "Method"], Failures]:
        """The methods that can run on this model, and why each of the others cannot."""
        from canvas_core.methods.registry import load_method

        usable, failures = {}, {}
        for name, method in (self.load() | {name: load_method(name) for name in built_in(self.added)}).items():
            try:
                method.check_ready(lab.info)
                usable[name] = method
            except InputError as error:
                failures[name] = _NOT_FITTED if name in self.added else str(error)
        return usable, failures


def built_in(names: Iterable[str]) -> tuple[str, ...]:
    """Checks that a visitor's method names are all built in, since any other name could make code run."""
    picked = tuple(dict.fromkeys(names))
    for name in picked:
        if name not in BUILT_IN:
            raise InputError(f"This server has no method {shortened(name)!r}.")
    return picked


def comparing(lab: "Lab", request: Request, methods: MethodList) -> Generator[tuple[Comparison, Failures], None, None]:
    """Like `Lab.stream`, but if a method fails, the question starts again without it, and no shown answer shrinks."""
    usable, failures = methods.for_model(lab)
    shown: Comparison | None = None
    while True:
        behind = shown
        try:
            with closing(lab.stream(request, methods=usable)) as results:
                for result in results:
                    if behind and (result.done or _has_caught_up(result, behind)):
                        behind = None
                    shown = behind or result
                    yield shown, failures
            return
        except MethodError as error:
            name = culprit(error, usable)
            del usable[name]
            failures = failures | {name: str(error)}


def culprit(error: MethodError, methods: dict[str, "Method"]) -> str:
    """Gives the name of the one of `methods` that failed. If it was another, such as the recommender, it raises."""
    if error.method is None or error.method not in methods:
        raise error
    return error.method


def _has_caught_up(result: Comparison, earlier: Comparison) -> bool:
    return all(len(each.token_ids) >= len(earlier.variants[name].token_ids) for name, each in result.variants.items())


@cache
def _loaded(flags: tuple[str, ...]) -> dict[str, "Method"]:
    from canvas_core.methods.registry import load_methods

    return load_methods(flags)
