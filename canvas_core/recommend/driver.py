"""The recommended answer of each case, by the method that its request names."""

from collections.abc import Sequence
from importlib import import_module

from canvas_core.engine import pipeline
from canvas_core.engine.network import Network
from canvas_core.methods.choosing import Case, Choice, Chooser, run_choosers
from canvas_core.recommend import check_recommender, methods


def recommender(name: str) -> Chooser:
    # The name may be a visitor's, so it can only pick from the folder.
    check_recommender(name)
    return import_module(f"{methods.__name__}.{name}").recommend


def choose(
    network: Network, cases: Sequence[Case], batch_size: int = pipeline.BATCH_SIZE
) -> pipeline.Steps[list[Choice]]:
    jobs = [(case.request.recommender, recommender(case.request.recommender), case) for case in cases]
    return run_choosers(network, jobs, batch_size)
