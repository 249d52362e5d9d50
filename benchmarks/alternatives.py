"""Every candidate for the recommended answer, on a seeded sample of the dev split of `everyday`.

Run `python -m benchmarks.alternatives FILE`. The answers go to FILE, and a second run takes up where the first ended.
"""

import json
import random
from pathlib import Path
from statistics import fmean

import typer

from benchmarks.candidates import one_layer, shift, some_words, translate_first
from canvas_core import Lab, Request, load_method, tag
from canvas_core.engine.pipeline import BASE
from canvas_core.measures.scores import f1, is_correct
from canvas_core.methods.finding import MethodLike
from canvas_core.methods.judging import flaw
from canvas_core.result import Answer
from canvas_core.study.statistics import mean_interval
from canvas_core.tasks.questions.data.everyday import everyday_rows
from canvas_core.tasks.questions.rows import Row

TOKENS = 24
_WINDOW = 40


def methods(lab: Lab, dev: list[Row]) -> dict[str, MethodLike]:
    framed = [row for row in dev if row.condition == "gf-tgt"]
    # One question of each shape in each language; and one question in each language.
    languages = sorted({str(row.language) for row in framed})
    each = [_pair(row) for code in languages for row in [row for row in framed if row.language == code][::6]]
    own, general = lab.fit(one_layer, each), lab.fit(one_layer, map(_pair, framed[::51]))
    return {
        "α = 0.2": "canvas,alpha=0.2",
        "shift": shift,
        "parallel": lab.fit("direction", each),
        "function words": load_method(some_words, function_words=True),
        "inserted words": load_method(some_words, function_words=False),
        "middle, question": load_method(own, middle=True, inside=True),
        "middle, both": load_method(own, middle=True, inside=True, after=True),
        "upper, tail": load_method(own, after=True),
        "upper, tail, any language": load_method(general, after=True, any_language=True),
        "translate first": translate_first,
        "restate": "restate",
        "thorough": "thorough",
    }


def _request(row: Row) -> Request:
    return Request(question=row.question, target=row.language, max_new_tokens=TOKENS)


def _pair(row: Row) -> Request:
    return _request(row).but(source_question=row.source_question, target_question=row.target_question)


def print_table(rows: list[Row], known: list[dict[str, Answer]]) -> None:
    taggings = [tag(row.question, target=row.language) for row in rows]

    def surest(*names: str) -> list[str]:
        """The most confident of those that are an answer at all."""
        return [
            max(
                map(answers.__getitem__, names), key=lambda each: (not flaw(each.text, tags), fmean(each.logprobs))
            ).text
            for tags, answers in zip(taggings, known, strict=True)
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
    sample = dev.copy()
    random.Random(0).shuffle(sample)
    del sample[rows:]

    file.touch()
    known = {line["id"]: line["answers"] for line in map(json.loads, file.read_bytes().splitlines())}
    if missing := [row for row in sample if row.id not in known]:
        lab = Lab.load(model, dtype)
        compared = methods(lab, dev)
        for window in (missing[start : start + _WINDOW] for start in range(0, len(missing), _WINDOW)):
            with file.open("a", encoding="utf-8") as out:
                for row, result in zip(window, lab.compare_many(map(_request, window), methods=compared), strict=True):
                    known[row.id] = result.to_dict()["variants"]
                    out.write(json.dumps({"id": row.id, "answers": known[row.id]}) + "\n")
    print_table(sample, [{name: Answer(**each) for name, each in known[row.id].items()} for row in sample])


if __name__ == "__main__":
    typer.run(main)
