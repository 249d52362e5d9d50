"""The methods that a request may name as its `recommender`. Listing them does not import torch."""

from importlib import import_module
from typing import TYPE_CHECKING

from canvas_core.errors import InputError
from canvas_core.request import shortened

if TYPE_CHECKING:
    from canvas_core.methods.choosing import Chooser

RECOMMENDERS = ("combined", "restate", "thorough")


def check_recommender(name: str) -> None:
    """Not part of `Request`, so that a result made with a recommender that this release lacks still opens."""
    if name not in RECOMMENDERS:
        raise InputError(f"There is no recommender {shortened(name)!r}. Choose from: {', '.join(RECOMMENDERS)}.")


def recommender(name: str) -> "Chooser":
    # The name may be a visitor's, so it can only pick from the list.
    check_recommender(name)
    return getattr(import_module(f"canvas_core.methods.builtin.{name}"), name)
