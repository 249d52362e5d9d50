"""How long each variant's answer takes when its question is asked by itself, and nothing else is computed."""

import time
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import replace

from canvas_core.answers import Job, choose
from canvas_core.engine import pipeline
from canvas_core.engine.decoding import Generation
from canvas_core.engine.network import Network
from canvas_core.engine.pipeline import BASE, Outcome, Question

COMPARISON = ""  # the key of base and CANVAS together, which no variant can have


class _Watched(Mapping[str, Generation]):
    """Notes which answers are read."""

    def __init__(self, answers: Mapping[str, Generation]) -> None:
        self._answers, self.read = answers, set[str]()

    def __getitem__(self, name: str) -> Generation:
        self.read.add(name)
        return self._answers[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._answers)

    def __len__(self) -> int:
        return len(self._answers)


def latencies(job: Job, outcome: Outcome) -> dict[str, float]:
    """Each variant's time in milliseconds. A method that chooses is also charged for the answers that it reads."""
    case = job.case_after(outcome)
    network, question = case.network, job.question
    times = {BASE: _until(network, replace(question, methods={}), BASE)}
    for name, method in question.methods.items():
        times[name] = _until(network, replace(question, methods={name: method}, answer_base=False), name)
    times[COMPARISON] = _until(
        network, replace(question, methods={"canvas": question.methods["canvas"]}), BASE, "canvas"
    )
    for name, chooser in job.choosers.items():
        answers, started = _Watched(case.answers), time.perf_counter()
        deque(choose(network, [(chooser, replace(case, answers=answers))]), maxlen=0)
        own = 1000 * (time.perf_counter() - started)
        together = {BASE, "canvas"} <= answers.read
        needed = answers.read - {BASE, "canvas"} | {COMPARISON} if together else answers.read
        times[name] = own + sum(times[each] for each in needed)
    return {name: round(value, 1) for name, value in times.items()}


def _until(network: Network, question: Question, *answered: str) -> float:
    started = time.perf_counter()
    for (outcome,) in pipeline.stream(network, [question]):
        if all(outcome.variants[name].generation.finish for name in answered):
            break
    return 1000 * (time.perf_counter() - started)
