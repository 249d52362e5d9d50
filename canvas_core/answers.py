"""The one answer path: from questions and their methods to every variant's answer, step by step.

`Lab`, the page, studies and the server each describe their questions as jobs, and call `answer`.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from canvas_core.engine import pipeline
from canvas_core.engine.activations import matched_anchors
from canvas_core.engine.decoding import Generation
from canvas_core.engine.edit import blaming
from canvas_core.engine.network import Network
from canvas_core.engine.pipeline import BASE, BATCH_SIZE, Outcome, Question
from canvas_core.engine.prompts import Prompt
from canvas_core.errors import InputError
from canvas_core.methods.method import Case, Choice, Method, Plan


@dataclass(frozen=True, eq=False)
class Job:
    """A question for the engine, with the methods that then choose among its answers."""

    question: Question  # it holds the methods that edit
    choosers: Mapping[str, Method] = field(default_factory=dict)
    case: Case | None = None  # what the choosers are given, still without its answers
    offered: Mapping[str, str] | None = None  # the variants that they see, and under which names. Default: all
    counterparts: tuple[Prompt, Prompt] | None = None  # source and target, to measure anchor bias against

    def case_after(self, outcome: Outcome) -> Case:
        assert self.case is not None
        names = self.offered or {name: name for name in outcome.variants}
        answers = {names[name]: each.generation for name, each in outcome.variants.items() if name in names}
        edits = {names[name]: each for name, each in self.question.methods.items() if names.get(name) in answers}
        return replace(self.case, answers=answers, edits=edits)


class Answers(NamedTuple):
    outcome: Outcome  # base and each edit, with their measures
    choices: Mapping[str, Choice]  # empty until every chooser has chosen


def answer(
    network: Network, jobs: Sequence[Job], batch_size: int = BATCH_SIZE, *, reuse_prefixes: bool = False
) -> Generator[list[Answers], None, None]:
    """Yields after each forward pass, where the caller can stop. The last item has every job's answers, in order.

    For a single job, the first item has its measures, and each later one a token more. For several, the items are
    empty until all are decoded. While methods choose, the same item is repeated.

    `reuse_prefixes` suits long prompts that differ only near their ends.
    """
    questions = anchored(network, jobs)
    found: list[Answers] = []
    with closing(pipeline.steps(network, questions, batch_size, reuse_prefixes=reuse_prefixes)) as steps:
        for outcomes in steps:
            yield (found := [Answers(each, {}) for each in outcomes])

    pairs = [(job, each.outcome) for job, each in zip(jobs, found, strict=True)]
    cases = [(method, job.case_after(outcome)) for job, outcome in pairs for method in job.choosers.values()]
    if cases:
        chosen = iter((yield from choose(network, cases, batch_size, meanwhile=found)))
        yield [Answers(outcome, {name: next(chosen) for name in job.choosers}) for job, outcome in pairs]


def answer_all(
    network: Network, jobs: Sequence[Job], batch_size: int = BATCH_SIZE, *, reuse_prefixes: bool = False
) -> list[Answers]:
    """Runs `answer` to its end, and gives every job's answers."""
    return deque(answer(network, jobs, batch_size, reuse_prefixes=reuse_prefixes), maxlen=1)[0]


def anchored(network: Network, jobs: Sequence[Job]) -> list[Question]:
    """The questions, each with the anchors of its counterparts if it has them."""
    profiles = iter(pipeline.profiles(network, [prompt for job in jobs for prompt in job.counterparts or ()]))
    return [
        replace(job.question, anchors=matched_anchors(next(profiles), next(profiles)))
        if job.counterparts
        else job.question
        for job in jobs
    ]


def choose(
    network: Network,
    cases: Sequence[tuple[Method, Case]],
    batch_size: int = BATCH_SIZE,
    meanwhile: Any = None,
    steps: Callable[[Network, Sequence[Question], int], Generator[list[Outcome], None, None]] | None = None,
) -> Generator[Any, None, list[Choice]]:
    """Runs methods on their cases in step, so that their further questions share batches.

    It yields `meanwhile` after each forward pass. `steps` answers those questions in place of the engine.
    """
    plans = [_plan(method, case) for method, case in cases]
    choices: dict[int, Choice] = {}
    replies: dict[int, Any] = dict.fromkeys(range(len(plans)))
    while replies:
        asked = {}
        for index, reply in replies.items():
            try:
                asked[index] = plans[index].send(reply)
            except StopIteration as end:
                choices[index] = end.value
            else:
                with blaming(cases[index][0].name):
                    if not isinstance(asked[index], Question):
                        raise InputError(f"It yielded a {type(asked[index]).__name__}. Use `yield from case.ask(…)`.")
        if not asked:
            break
        groups = _alike(list(asked.values()))
        with closing((steps or pipeline.steps)(network, list(map(_for_all, groups)), batch_size)) as passes:
            for outcomes in passes:  # noqa: B007
                yield meanwhile
        found = {
            question: cut_short(outcome, question) if group[1:] else outcome
            for group, outcome in zip(groups, outcomes, strict=True)
            for question in group
        }
        replies = {index: found[question] for index, question in asked.items()}
    return [choices[index] for index in range(len(plans))]


def _plan(method: Method, case: Case) -> Plan:
    with blaming(method.name):
        started = method(case)
        choice = (yield from _ending_in_an_option(started, case)) if isinstance(started, Generator) else started
        if not (isinstance(choice, Choice) and isinstance(choice.answer, Generation)):
            raise InputError("It must return a Choice of an answer from `case.answers` or `case.ask`.")
        if not (isinstance(choice.origin, str) and isinstance(choice.reason, str)):
            raise InputError("Its Choice needs text for `origin` and for `reason`.")
        if case.options and choice.answer.ids not in case.options:
            raise InputError("Its answer is none of the options. Choose one from `case.answers` or `case.ask`.")
        return choice


def _ending_in_an_option(plan: Plan, case: Case) -> Plan:
    """Runs a plan. If the case has options and the plan chooses a written answer, that one is asked again with them."""
    asked: dict[Generation, Question] = {}
    try:
        question = next(plan)
        while True:
            outcome = yield question
            if not (question.options or question.methods):
                asked[outcome.variants[BASE].generation] = question
            question = plan.send(outcome)
    except StopIteration as end:
        choice = end.value
    if case.options and isinstance(choice, Choice) and choice.answer in asked:
        again = yield Question(asked[choice.answer].prompt, 1, options=case.options)
        return replace(choice, answer=again.variants[BASE].generation)
    return choice


def _alike(questions: Sequence[Question]) -> list[list[Question]]:
    """Groups the questions that are the same, so that each is answered once. Methods often ask for one translation."""
    groups: dict[object, list[Question]] = defaultdict(list)
    for question in questions:
        plain = not (question.methods or question.tags or question.anchors or question.sampling)
        groups[(question.prompt, question.max_new_tokens, question.options) if plain else question].append(question)
    return list(groups.values())


def _for_all(questions: Sequence[Question]) -> Question:
    """Gives the one question that stands for a group. Its answer goes on for as long as any member wants."""

    def enough(so_far: Generation) -> bool:
        return all(each.enough and each.enough(so_far) for each in questions)

    return replace(questions[0], enough=enough if all(each.enough for each in questions) else None)


def cut_short(outcome: Outcome, question: Question) -> Outcome:
    """Cuts a group's shared answer to where this question would have stopped by itself."""
    base = outcome.variants[BASE]
    for length in range(1, len(base.generation.ids) if question.enough else 0):
        so_far = Generation(base.generation.ids[:length], base.generation.logprobs[:length])
        if question.enough and question.enough(so_far):
            return Outcome(outcome.anchors, {BASE: replace(base, generation=replace(so_far, finish="length"))})
    return outcome
