"""Every candidate for the recommended answer, on a seeded sample of the dev split of `everyday`.

Run `python -m benchmarks.alternatives FILE`. The answers go to FILE, and a second run takes up where the first ended.
"""

import json
import random
from dataclasses import replace
from pathlib import Path
from typing import Any

import typer

from benchmarks.candidates import candidates
from canvas_core import Lab, Request, engine
from canvas_core.bench.everyday import everyday_rows
from canvas_core.bench.rows import Row
from canvas_core.comparison import prepare
from canvas_core.model.network import Network
from canvas_core.translation import draft_of, translation_question

TOKENS = 24
_WINDOW = 40


def answer_all(network: Network, rows: list[Row]) -> list[dict[str, Any]]:
    prepared = [
        prepare(network, Request(question=row.question, target=row.language, max_new_tokens=TOKENS)) for row in rows
    ]
    questions = [
        replace(each.question, methods=candidates(network, each, str(row.language)))
        for row, each in zip(rows, prepared, strict=True)
    ]
    variants = [outcome.variants for outcome in engine.run(network, questions)]

    asked = [replace(translation_question(network, row.question, "en"), max_new_tokens=TOKENS) for row in rows]
    drafts = [draft_of(network, outcome) for outcome in engine.run(network, asked)]
    translated = [
        engine.Question(network.prompt(each.request.instruction, draft or each.request.question, TOKENS), TOKENS)
        for each, draft in zip(prepared, drafts, strict=True)
    ]
    for each, outcome in zip(variants, engine.run(network, translated), strict=True):
        each["translate first"] = outcome.variants[engine.BASE]
    return [
        {name: {"text": variant.generation.text(network), **vars(variant.generation)} for name, variant in each.items()}
        for each in variants
    ]


def main(
    file: Path, model: str = "HuggingFaceTB/SmolLM2-1.7B-Instruct", dtype: str = "bfloat16", rows: int = 200
) -> None:
    dev = [row for row in everyday_rows() if row.split == "dev"]
    random.Random(0).shuffle(dev)
    file.touch()
    done = {line["id"]: line["answers"] for line in map(json.loads, file.read_bytes().splitlines())}
    if missing := [row for row in dev[:rows] if row.id not in done]:
        network = Lab.load(model, dtype).network
        for start in range(0, len(missing), _WINDOW):
            window = missing[start : start + _WINDOW]
            answered = {row.id: answers for row, answers in zip(window, answer_all(network, window), strict=True)}
            with file.open("a", encoding="utf-8") as out:
                out.writelines(json.dumps({"id": id_, "answers": each}) + "\n" for id_, each in answered.items())
            done |= answered


if __name__ == "__main__":
    typer.run(main)
