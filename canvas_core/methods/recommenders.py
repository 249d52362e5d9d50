"""The methods that a request may name as its `recommender`."""

from canvas_core.errors import InputError
from canvas_core.methods.catalogue import BUILT_IN
from canvas_core.request import shortened

RECOMMENDERS = tuple(sorted(name for name, about in BUILT_IN.items() if about.recommends))


def check_recommender(name: str) -> None:
    """`Request` does not check this, so that a result made with a recommender that this release lacks still opens."""
    if name not in RECOMMENDERS:
        raise InputError(f"There is no recommender {shortened(name)!r}. Choose from: {', '.join(RECOMMENDERS)}.")
