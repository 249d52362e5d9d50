"""Every candidate for the recommended answer, on a seeded sample of the dev split of `everyday`.

Run `python -m benchmarks.alternatives FILE`. The answers go to FILE, and a second run takes up where the first ended.
"""

import json
import random
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

import typer

from benchmarks.candidates import candidates
from canvas_core import Lab, Request, engine
from canvas_core.bench.everyday import everyday_rows
from canvas_core.bench.rows import Row
from canvas_core.bench.scoring import f1, is_correct
from canvas_core.bench.statistics import mean_interval
from canvas_core.comparison import Prepared, prepare
from canvas_core.engine import BASE
from canvas_core.model.decoding import Generation
from canvas_core.model.network import Network
from canvas_core.recommend import recommenders
from canvas_core.recommend.case import Case
from canvas_core.recommend.driver import choose
from canvas_core.recommend.judging import confidence, flaw
from canvas_core.translation import draft_of, translation_question

TOKENS = 24
_WINDOW = 40

Answers = dict[str, Generation]


def steered(network: Network, prepared: list[Prepared], _: list[Answers]) -> list[Answers]:
    questions = [
        replace(each.question, methods=candidates(network, each, str(each.request.target))) for each in prepared
    ]
    outcomes = engine.run(network, questions)
    return [{name: variant.generation for name, variant in outcome.variants.items()} for outcome in outcomes]


def translated(network: Network, prepared: list[Prepared], _: list[Answers]) -> list[Answers]:
    requests = [each.request for each in prepared]
    asked = [replace(translation_question(network, each.question, "en"), max_new_tokens=TOKENS) for each in requests]
    drafts = [draft_of(network, outcome) for outcome in engine.run(network, asked)]
    again = [
        engine.Question(network.prompt(each.instruction, draft or each.question, TOKENS), TOKENS)
        for each, draft in zip(requests, drafts, strict=True)
    ]
    return [{"translate first": outcome.variants[BASE].generation} for outcome in engine.run(network, again)]


def recommended(network: Network, prepared: list[Prepared], known: list[Answers]) -> list[Answers]:
    found: list[Answers] = [{} for _ in prepared]
    for name in recommenders():
        requests = [each.request.but(recommender=name) for each in prepared]
        cases = [
            Case(network, request, each.tagging, {key: answers[key] for key in (BASE, "canvas")})
            for request, each, answers in zip(requests, prepared, known, strict=True)
        ]
        for answers, choice in zip(found, engine.finish(choose(network, cases)), strict=True):
            answers[name] = choice.answer
    return found


# Each stage under the name of one answer that it gives.
_STAGES: dict[str, Callable[[Network, list[Prepared], list[Answers]], list[Answers]]] = {
    BASE: steered,
    "translate first": translated,
    "restate": recommended,
}


def print_table(network: Network, rows: list[Row], prepared: list[Prepared], known: list[Answers]) -> None:
    def surest(*names: str) -> list[str]:
        """The most confident of those that are an answer at all."""
        return [
            max(
                (answers[name] for name in names),
                key=lambda answer: (not flaw(answer.text(network), each.tagging), confidence(answer)),
            ).text(network)
            for each, answers in zip(prepared, known, strict=True)
        ]

    def right(texts: list[str]) -> list[bool]:
        return [is_correct(text, row.answers) for text, row in zip(texts, rows, strict=True)]

    def against_base(texts: list[str]) -> str:
        changes = [100.0 * (after - before) for after, before in zip(right(texts), right(surest(BASE)), strict=True)]
        gain, low, high = mean_interval(changes, [row.group for row in rows])
        return f"{gain:+.1f} ({low:+.1f}, {high:+.1f}) | {changes.count(100)} / {changes.count(-100)}"

    print("| Method | Correct | F1 | Δ correct | Fixed / broken | Δ, surer of it and base | Fixed / broken |")
    print("|---" * 7 + "|")
    for name, names in {**{name: (name,) for name in known[0]}, "surest α": (BASE, "α = 0.2", "canvas")}.items():
        texts = surest(*names)
        overlap = fmean(max(f1(text, gold) for gold in row.answers) for text, row in zip(texts, rows, strict=True))
        scores = f"{100 * fmean(right(texts)):.1f} | {100 * overlap:.1f}"
        print(f"| {name} | {scores} | {against_base(texts)} | {against_base(surest(BASE, *names))} |")


def main(
    file: Path, model: str = "HuggingFaceTB/SmolLM2-1.7B-Instruct", dtype: str = "bfloat16", rows: int = 120
) -> None:
    dev = [row for row in everyday_rows() if row.split == "dev"]
    random.Random(0).shuffle(dev)
    sample, network = dev[:rows], Lab.load(model, dtype).network
    requests = {row.id: Request(question=row.question, target=row.language, max_new_tokens=TOKENS) for row in sample}
    prepared = {id_: prepare(network, request) for id_, request in requests.items()}

    file.touch()
    known: dict[str, Answers] = defaultdict(dict)
    for line in map(json.loads, file.read_bytes().splitlines()):
        known[line["id"]] |= {name: _generation(stored) for name, stored in line["answers"].items()}
    for marker, stage in _STAGES.items():
        missing = [id_ for id_ in prepared if marker not in known[id_]]
        for window in (missing[start : start + _WINDOW] for start in range(0, len(missing), _WINDOW)):
            answered = stage(network, [prepared[id_] for id_ in window], [known[id_] for id_ in window])
            with file.open("a", encoding="utf-8") as out:
                for id_, answers in zip(window, answered, strict=True):
                    known[id_] |= answers
                    stored = {name: {"text": each.text(network), **vars(each)} for name, each in answers.items()}
                    out.write(json.dumps({"id": id_, "answers": stored}) + "\n")
    print_table(network, sample, list(prepared.values()), [known[id_] for id_ in prepared])


def _generation(stored: dict[str, Any]) -> Generation:
    return Generation(tuple(stored["ids"]), tuple(stored["logprobs"]), stored["finish"])


if __name__ == "__main__":
    typer.run(main)
