"""The methods that the operator named, and a comparison that outlives any of them."""

from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from canvas_core import Comparison, InputError, MethodError, Request
from canvas_core.result import VARIANT_NAMES

if TYPE_CHECKING:
    from canvas_core import Lab
    from canvas_core.methods.method import Method

Failures = dict[str, str]  # what went wrong, by method


@dataclass(frozen=True)
class MethodList:
    """It holds only the flags' text, so it pickles. A ZeroGPU worker has the loaded methods through its fork."""

    flags: tuple[str, ...] = ()

    def load(self) -> dict[str, "Method"]:
        """Their files are read once, however often this is called."""
        return _loaded(self.flags) if self.flags else {}

    @property
    def names(self) -> list[str]:
        """Of those that get a card of their own."""
        return [name for name in self.load() if name not in VARIANT_NAMES]

    @property
    def choosers(self) -> list[str]:
        return [name for name, method in self.load().items() if method.chooses]

    def for_model(self, lab: "Lab") -> tuple[dict[str, "Method"], Failures]:
        """Without those that were fitted for another model."""
        usable, failures = {}, {}
        for name, method in self.load().items():
            try:
                method.check_ready(lab.info)
                usable[name] = method
            except InputError as error:
                failures[name] = str(error)
        return usable, failures


def comparing(lab: "Lab", request: Request, methods: MethodList) -> Generator[tuple[Comparison, Failures], None, None]:
    """`Lab.stream`. If a method fails, the question starts again without it, and no answer goes back meanwhile."""
    usable, failures = methods.for_model(lab)
    shown: Comparison | None = None
    while True:
        behind = shown
        try:
            with closing(lab.stream(**dict(request), methods=usable)) as results:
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
    """The one of `methods` that the error names. If it names none of them, it is raised."""
    for name in methods:
        if str(error).startswith(f"The method {name!r} "):
            return name
    raise error


def _has_caught_up(result: Comparison, earlier: Comparison) -> bool:
    return all(len(each.token_ids) >= len(earlier.variants[name].token_ids) for name, each in result.variants.items())


@cache
def _loaded(flags: tuple[str, ...]) -> dict[str, "Method"]:
    from canvas_core.methods.finding import load_methods

    return load_methods(flags)
