"""The recommended answer. Each file in `methods` is one way to reach it, named like the file."""

import pkgutil

from canvas_core.errors import InputError
from canvas_core.recommend import methods
from canvas_core.request import DEFAULT_RECOMMENDER

__all__ = ["DEFAULT_RECOMMENDER", "check_recommender", "recommenders"]


def recommenders() -> list[str]:
    return sorted(module.name for module in pkgutil.iter_modules(methods.__path__))


def check_recommender(name: str) -> None:
    """Not part of `Request`, so that a result made with someone's own method opens where that method is absent."""
    if name not in recommenders():
        raise InputError(f"There is no recommender {name!r}. Choose from: {', '.join(recommenders())}.")
