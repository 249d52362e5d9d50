"""Runs the methods of many cases in step, so that their further questions share batches."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any

from canvas_core import engine
from canvas_core.model.network import Network
from canvas_core.recommend.case import Case, Choice, Plan


def choose(network: Network, cases: Sequence[Case], batch_size: int = engine.BATCH_SIZE) -> engine.Steps[list[Choice]]:
    plans: list[Plan] = [
        import_module(f"canvas_core.recommend.methods.{case.request.recommender}").recommend(case) for case in cases
    ]
    choices: dict[int, Choice] = {}
    replies: dict[int, Any] = dict.fromkeys(range(len(plans)))
    while replies:
        asked = {}
        for index, reply in replies.items():
            try:
                asked[index] = plans[index].send(reply)
            except StopIteration as end:
                choices[index] = end.value
        outcomes = yield from engine.steps(network, list(asked.values()), batch_size)
        replies = dict(zip(asked, outcomes, strict=True))
    return [choices[index] for index in range(len(plans))]
