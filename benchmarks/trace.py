"""Where mixed questions get lost, over many rows, and what one trace costs.

`python -m benchmarks.trace depths MODEL FILE` writes the dashboard chart's figures, and resumes where it stopped.
`python -m benchmarks.trace speed` times traces against comparisons on an idle machine, and exits with 1 if one is slow.
"""

import json
import time
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import typer

from canvas_core import Lab, Request, Steering, tag
from canvas_core.comparison import prompt_for
from canvas_core.data.loader import load_questions
from canvas_core.data.rows import Row
from canvas_core.data.sets import balanced_sample
from canvas_core.engine import pipeline
from canvas_core.engine.network import Network
from canvas_core.engine.patching import patched_likelihoods, read_answer
from canvas_core.insight.phrases import switched_phrases
from canvas_core.insight.trace import LEAST_GAP, swaps_for

# In percent of the layers. CANVAS starts at 70.
DEPTHS = (10, 25, 40, 50, 60, 70, 80, 90)
ANSWER_TOKENS = 16
MOST_COMPARISONS = 15
# One phrase, two, and the other language's grammar and word order.
TIMED = {
    "What is the capital of মিশর?": "What is the capital of Egypt?",
    "What is the रासायनिक प्रतीक for ताँबा?": "What is the chemical symbol for copper?",
    "sheep-এর বাচ্চাকে কী বলে?": "What is a baby sheep called?",
}

app = typer.Typer(add_completion=False)


@app.command()
def depths(model: str, file: Path, rows: int = 200) -> None:
    """Patches all switched phrases of a test row of `everyday` at once, at each depth. A line of FILE is a row."""
    lab = Lab.load(model)
    layers = sorted({depth * lab.info.layers // 100 for depth in DEPTHS})
    head = {
        "model": lab.info.name,
        "revision": lab.info.revision,
        "precision": lab.info.summary(),
        "depth": lab.info.layers,
        "first_steered": Steering().layers(lab.info.layers)[0],
        "layers": layers,
    }
    # A last line without its end was cut off as it was written.
    stored = [json.loads(line) for line in file.read_bytes().split(b"\n")[:-1]] if file.exists() else [head]
    if stored[:1] != [head]:
        raise typer.BadParameter(f"{file} is of another model or other layers. Name a new file.")
    done = {row["id"] for row in stored[1:]}
    sample = balanced_sample([row for row in load_questions("everyday").rows if row.split == "test"], rows, seed=0)
    left = sorted((row for row in sample if row.id not in done), key=lambda row: str(row.source_question))
    lab.network.finish_packing()
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("".join(map(_line, stored)))
    with file.open("a", buffering=1) as lines:
        for counterpart, alike in groupby(left, key=lambda row: str(row.source_question)):
            lines.writelines(map(_line, patched_rows(lab.network, counterpart, list(alike), layers)))


def patched_rows(
    network: Network, counterpart: str, rows: Sequence[Row], layers: list[int]
) -> Iterator[dict[str, Any]]:
    """Measures rows that share an English question, and so its answer and its states."""
    request = Request(question=counterpart)
    source_prompt = prompt_for(network, request, counterpart, ANSWER_TOKENS)
    (outcome,) = pipeline.run(network, [pipeline.Question(source_prompt, ANSWER_TOKENS)])
    answer = outcome.variants[pipeline.BASE].generation.ids
    source = read_answer(network, source_prompt, answer)
    for row in rows:
        prompt = prompt_for(network, request, row.question, ANSWER_TOKENS)
        mixed = read_answer(network, prompt, answer)
        gap, patched = source.likelihood.logprob - mixed.likelihood.logprob, []
        # Here every word that the English question lacks is switched, so no tagger's mistake can count.
        tagging = tag(row.question, target=row.language, overrides=[(0, len(row.question), "target")])
        if gap >= LEAST_GAP and (phrases := switched_phrases(tagging, counterpart)):
            swaps = swaps_for(phrases, row.question, prompt, counterpart, source_prompt)
            batches = patched_likelihoods(network, mixed, source, swaps, layers)
            patched = [each for batch in batches for each in batch.values()]
        yield {
            "id": row.id,
            "group": row.group,
            "frame": row.condition,
            "gap": round(gap, 2),
            "same": int(mixed.likelihood.greedy),
            "gained": [round(each.logprob - mixed.likelihood.logprob, 2) for each in patched],
            "mended": [int(each.greedy) for each in patched],
        }


def _line(values: dict[str, Any]) -> str:
    return json.dumps(values, separators=(",", ":")) + "\n"


@app.command()
def speed(model: str | None = None) -> None:
    lab = Lab.load(model)
    lab.network.finish_packing()
    print(lab.info.describe())
    ratios = []
    for question, counterpart in TIMED.items():
        lab.compare(question, max_new_tokens=1)  # Word lists and the system prompt's cache load on first use.
        comparison = lab.compare(question).seconds
        started = time.perf_counter()
        steps = [(time.perf_counter() - started, each) for each in lab.stream_trace(question, counterpart)]
        seconds, trace = steps[-1]
        ratios.append(seconds / comparison)
        print(
            f"{question} {len(trace.restored)} phrases traced in {seconds:.1f} s, {ratios[-1]:.1f} times "
            f"a comparison's {comparison:.1f} s; {len(steps)} updates, the first after {steps[0][0]:.1f} s"
        )
    raise typer.Exit(max(ratios) > MOST_COMPARISONS)


if __name__ == "__main__":
    app()
