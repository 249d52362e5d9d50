"""XQuAD (Artetxe, Ruder and Yogatama 2020; CC BY-SA 4.0) as a retrieval task with mixed questions.

    python -m benchmarks.xquad build XQUAD FOLDER    # questions.jsonl and passages.jsonl for `canvas bench run`
    python -m benchmarks.xquad recall XQUAD          # recall@K of pure and mixed questions, as a report in JSON

XQUAD is the publisher's folder, with xquad.en.json and so on. It has no code-switched question, so each is spliced
from two aligned ones: the opening of one and the end of the other. Word order differs between languages, so a splice
can lose a word or say it twice. It is synthetic mixing, and not how people speak.
"""

import json
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
import pandas as pd
import regex
import typer

from canvas_core.data.corpus import Corpus
from canvas_core.reports.frame import Frame
from canvas_core.reports.table import Report, keys, table
from canvas_core.tasks.questions.report.tasks import RECALL

TARGETS = ("de", "es", "zh")
# A Chinese character, or else a word, each with the punctuation and space that follow it.
_UNIT = regex.compile(r"(?:\p{Han}|[^\s\p{Han}]+)\p{P}*\s*")

app = typer.Typer(help=__doc__, add_completion=False)


class Item(NamedTuple):
    id: str
    passage_id: str
    answers: list[str]  # in English
    wordings: dict[str, str]  # by language


def read_xquad(folder: Path) -> tuple[dict[str, str], list[Item]]:
    """The English passages by id, and the questions."""

    def paragraphs(language: str) -> list[Any]:
        articles = json.loads((folder / f"xquad.{language}.json").read_bytes())["data"]
        return [paragraph for article in articles for paragraph in article["paragraphs"]]

    files = {language: paragraphs(language) for language in ("en", *TARGETS)}
    asked = {code: {qa["id"]: qa["question"].strip() for p in file for qa in p["qas"]} for code, file in files.items()}
    passages, items = {}, []
    for number, paragraph in enumerate(files["en"], start=1):
        passages[name := f"p{number:03}"] = paragraph["context"].strip()
        for qa in paragraph["qas"]:
            answers = [answer["text"] for answer in qa["answers"]]
            items.append(Item(qa["id"], name, answers, {code: asked[code][qa["id"]] for code in asked}))
    return passages, items


def spliced(item: Item, target: str, seed: int) -> tuple[str, str]:
    """The mixed question, and which language opens it. Both are cut at one share of their length, from 40 to 60%."""
    draw = random.Random(f"{seed}/{item.id}/{target}")
    share, order = draw.uniform(0.4, 0.6), draw.sample(["en", target], 2)
    first, second = (_UNIT.findall(item.wordings[language]) for language in order)
    opening, end = (
        first[: max(1, round(share * len(first)))],
        second[min(len(second) - 1, round(share * len(second))) :],
    )
    return f"{''.join(opening).strip()} {''.join(end)}", "source-first" if order[0] == "en" else "target-first"


def rows(items: list[Item], seed: int) -> Iterator[dict[str, Any]]:
    for item in items:
        for target in TARGETS:
            question, condition = spliced(item, target, seed)
            yield {
                "id": f"{item.id}/{target}",
                "question": question,
                "answers": item.answers,
                "language": target,
                "condition": condition,
                # Questions on one passage are found or missed together.
                "group": item.passage_id,
                "passage_id": item.passage_id,
            }


@app.command()
def build(xquad: Path, folder: Path, seed: int = 0) -> None:
    passages, items = read_xquad(xquad)
    folder.mkdir(parents=True, exist_ok=True)
    files = {"questions": list(rows(items, seed)), "passages": [{"id": n, "text": t} for n, t in passages.items()]}
    for name, lines in files.items():
        (folder / f"{name}.jsonl").write_text("".join(f"{json.dumps(line)}\n" for line in lines), encoding="utf-8")


@app.command()
def recall(
    xquad: Path, seed: int = 0, limit: Annotated[int | None, typer.Option(help="A seeded sample of questions.")] = None
) -> None:
    from canvas_core.tasks.retrieval import Retriever

    passages, items = read_xquad(xquad)
    items = random.Random(seed).sample(items, limit) if limit else items
    retriever, names = Retriever(Corpus("xquad", passages)), list(passages)
    queries = {(language, "pure"): [item.wordings[language] for item in items] for language in ("en", *TARGETS)}
    queries |= {(target, "mixed"): [spliced(item, target, seed)[0] for item in items] for target in TARGETS}
    found = []
    for key, texts in queries.items():
        orders = zip(items, retriever.rankings(texts), strict=True)
        ranks = [int(np.argmax(order == names.index(item.passage_id))) + 1 for item, order in orders]
        lines = Frame(pd.DataFrame({"passage_rank": ranks, "group": [item.passage_id for item in items]})).lines
        found.append([*key, *(cell for statistic in RECALL for cell in statistic.cells(lines).values())])
    note = (
        f"How often a question's own passage is among the first K of {len(passages)} English ones, with "
        f"{retriever.name} at {retriever.revision[:7]}. In intervals, a passage is one group."
    )
    columns = [*keys("language", "question"), *(column for statistic in RECALL for column in statistic.columns)]
    print(Report(tables={"recall": table("Recall on XQuAD", note, columns, found)}).model_dump_json())


if __name__ == "__main__":
    app()
