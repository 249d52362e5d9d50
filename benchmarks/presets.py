"""How often each model is right on the same dev rows of `everyday`, in English and mixed, and what int8 changes.

Run `python -m benchmarks.presets [MODEL[:int8] ...]`. It keeps its rows in `--out`, so it resumes, and several
processes can each take a model. It exits with 1 if int8 misses a target.
"""

import json
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
import typer

from canvas_core import Lab, Request
from canvas_core.data.loader import load_questions
from canvas_core.data.rows import Row
from canvas_core.data.sets import select
from canvas_core.engine.presets import PRESETS
from canvas_core.study.settings import Study

MODELS = (*PRESETS, f"{next(iter(PRESETS))}:int8", "HuggingFaceTB/SmolLM3-3B")
ROWS = 200
MOST_ALPHA_CHANGE, MOST_POINTS = 0.02, 2.0
_ANSWERS = ["english", "mixed", "canvas"]
_ROWS_AT_ONCE = 50


def answered(model: str, rows: list[Row], tokens: int, out: Path) -> pd.DataFrame:
    path = out / f"{model.replace('/', '--').replace(':', '-')}-{ROWS}-{tokens}.jsonl"
    done = [json.loads(line) for line in path.read_bytes().splitlines()] if path.exists() else []
    if len(done) < len(rows):
        name, _, quantize = model.partition(":")
        lab = Lab.load(name, "auto", quantize=quantize or "none")
        lab.network.finish_packing()
        for start in range(len(done), len(rows), _ROWS_AT_ONCE):
            done += _records(lab, rows[start : start + _ROWS_AT_ONCE], tokens)
            path.write_text("".join(json.dumps(record) + "\n" for record in done), "utf-8")
    table = pd.DataFrame(done[: len(rows)])
    for column in _ANSWERS:
        table[column] = [100 * row.gold("en").accepts(text) for text, row in zip(table[column], rows, strict=True)]
    return table


def _records(lab: Lab, rows: list[Row], tokens: int) -> list[dict[str, Any]]:
    sources = sorted({str(row.source_question) for row in rows})
    pure = lab.compare_many(Request(question=each, max_new_tokens=tokens) for each in sources)
    english = {result.question: result.base.text for result in pure}
    mixed = lab.compare_many(Request(question=r.question, target=r.language, max_new_tokens=tokens) for r in rows)
    return [
        {"english": english[str(row.source_question)], "mixed": r.base.text, "canvas": r.canvas.text, "alpha": r.alpha}
        for row, r in zip(rows, mixed, strict=True)
    ]


def main(
    models: Annotated[list[str] | None, typer.Argument()] = None,
    first: Annotated[int, typer.Option(max=ROWS, help="Only the first rows of the sample.")] = ROWS,
    tokens: int = 16,
    out: Path = Path("runs/presets"),
) -> None:
    out.mkdir(parents=True, exist_ok=True)
    sample = select(load_questions("everyday"), Study(split="dev", limit=ROWS))[:first]
    tables = {model: answered(model, sample, tokens, out) for model in models or MODELS}
    print(f"Percent correct on {len(sample)} dev rows, {tokens} new tokens")
    print(pd.DataFrame({model: table[_ANSWERS].mean() for model, table in tables.items()}).T.round(1).to_string())
    missed = False
    for model in (model for model in tables if f"{model}:int8" in tables):
        change = tables[f"{model}:int8"] - tables[model]
        alpha, points = change["alpha"].abs(), change[_ANSWERS].mean()
        print(f"int8 on {model}: α changes by {alpha.mean():.4f} on average and {alpha.max():.4f} at most")
        print(f"{(alpha > MOST_ALPHA_CHANGE).sum()} rows change by more than {MOST_ALPHA_CHANGE}")
        print("accuracy changes by", ", ".join(f"{value:+.1f} ({name})" for name, value in points.items()))
        missed |= alpha.max() > MOST_ALPHA_CHANGE or points.abs().max() > MOST_POINTS
    raise typer.Exit(int(missed))


if __name__ == "__main__":
    typer.run(main)
