"""`canvas bench run` against the one-at-a-time procedure, and its peak memory.

Run `python -m benchmarks.study speed`, `memory` or `peak`. Each exits with 1 if its target is missed.
"""

import json
import os
import subprocess
import sys
import time
from collections import deque
from dataclasses import asdict
from functools import cache
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Any, NamedTuple

import torch
import typer
from torch.nn.functional import cosine_similarity, normalize

from benchmarks.plain import Plain
from benchmarks.server import CANVAS
from benchmarks.startup import weight_files
from benchmarks.tiny_models import save_tiny_model
from canvas_core import Lab
from canvas_core.comparison import prepare
from canvas_core.data.everyday import everyday_rows
from canvas_core.data.loader import load_questions
from canvas_core.data.rows import Row
from canvas_core.data.sets import select
from canvas_core.engine.hardware import DTYPES
from canvas_core.engine.presets import PRESETS
from canvas_core.measures.scores import exact_match, f1
from canvas_core.study.local_backend import LocalBackend
from canvas_core.study.runner import run_task
from canvas_core.study.settings import Study
from canvas_core.tasks.preparation import task_for
from canvas_core.tasks.questions.format import read_run

LEAST_SPEED_UP = 5.0
MOST_MEMORY_GROWTH = 0.10
MOST_BESIDE_WEIGHTS = 2.5e9
# With base, CANVAS and Rand, these make eight variants.
_FIVE_METHODS = ["direction", "incline", "learned", "translate", "restate"]

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


class OneAtATime:
    """A run's work for each row: five scored answers, three curves and η. It repeats no pass that it could keep."""

    def __init__(self, plain: Any, lab: Lab, study: Study) -> None:
        self._plain, self._lab, self._study = plain, lab, study
        self._fresh_states = plain.states
        plain.states, plain.generate_once = cache(plain.states), cache(plain.generate)

    def row(self, row: Row) -> dict[str, Any]:
        plain, tokens = self._plain, self._study.max_new_tokens
        tags = prepare(self._lab.network, row.request(self._study)).tags
        forms = {"source": row.source_question, "target": row.target_question, "base": row.question}
        answers = {name: plain.generate_once(text, tokens).text for name, text in forms.items()}
        source, target, base = (plain.states(text)[0].mean(1) for text in forms.values())
        pooled = {"base": base}
        for name, turn in (("canvas", None), ("rand", _turned)):
            answers[name] = answers["base"]
            if "source" in tags and "target" in tags:
                steered = plain.canvas(row.question, tags, tokens, turn=turn)
                with steered.edit():
                    answers[name], pooled[name] = steered.answer.text, self._fresh_states(row.question)[0].mean(1)
        axis = source - target
        return {
            "answers": answers,
            "f1": {name: max(f1(text, gold) for gold in row.answers) for name, text in answers.items()},
            "exact": {name: any(exact_match(text, gold) for gold in row.answers) for name, text in answers.items()},
            "correct": {name: row.gold("en").accepts(text) for name, text in answers.items()},
            "bias": {name: cosine_similarity(h, source) - cosine_similarity(h, target) for name, h in pooled.items()},
            "eta": {name: ((h - base) * axis).sum(-1) / (axis * axis).sum(-1) for name, h in pooled.items()},
        }


def _turned(canvases: torch.Tensor) -> torch.Tensor:
    return normalize(torch.randn_like(canvases), dim=-1) * canvases.norm(dim=-1, keepdim=True)


@app.command()
def speed(
    model: str = "HuggingFaceTB/SmolLM2-360M-Instruct", dtype: str = "bfloat16", rows: int = 48, tokens: int = 16
) -> None:
    """Rows per second of both, on the same sample of `everyday`."""
    torch.manual_seed(0)
    lab, questions = Lab.load(model, dtype), load_questions("everyday")
    study = Study(limit=rows, max_new_tokens=tokens, timed=0)
    chosen = select(questions, study)
    plain = Plain(model, DTYPES[dtype], lab.info.device)

    # Loading is no part of either: the word lists, μ, and each model's first pass.
    for row in chosen:
        prepare(lab.network, row.request(study))
    lab.compare("What is the capital of 독일?", max_new_tokens=2)
    plain.generate("What is the capital of 독일?", 2)

    with TemporaryDirectory() as folder:
        started = time.perf_counter()
        deque(run_task(task_for(questions, study), LocalBackend(lab), Path(folder)), maxlen=0)
        fast_time = time.perf_counter() - started
        records = read_run(folder).records

    slow = OneAtATime(plain, lab, study)
    started = time.perf_counter()
    expected = {row.id: slow.row(row)["answers"] for row in chosen}
    plain_time = time.perf_counter() - started

    # The two draw Rand's direction differently, and only the engine drops a character that the limit cut in half.
    same = [
        reply.text == expected[record.id][name].rstrip("\ufffd").strip()
        for record in records
        for name, reply in record.answers.items()
        if name != "rand"
    ]
    ratio = plain_time / fast_time
    print(f"{lab.info.describe()}, {torch.get_num_threads()} threads, {len(chosen)} rows, {tokens} new tokens")
    print(f"one at a time {len(chosen) / plain_time:.3f}, bench {len(records) / fast_time:.3f} rows per second")
    print(f"{sum(same)} of {len(same)} answers are the same in both (all are expected to be only in float32)")
    print(f"speed-up {ratio:.2f}; target {LEAST_SPEED_UP}")
    raise typer.Exit(ratio < LEAST_SPEED_UP)


@app.command()
def memory(rows: int = 2_880) -> None:
    """The command's peak resident memory on `rows` distinct rows and on ten times as many, with a tiny random model."""
    peaks = []
    with TemporaryDirectory() as scratch:
        model = save_tiny_model(Path(scratch) / "model", num_hidden_layers=2)
        for count in (rows, 10 * rows):
            data, out = Path(scratch) / f"{count}.jsonl", Path(scratch) / str(count)
            _write_questions(data, count)
            peaks.append(_run(out, "--data", data, "--model", model, "--max-new-tokens", 2).peak_bytes)
            print(f"{_rows_in(out):,} rows: peak {peaks[-1] / 1e6:,.0f} MB")
    growth = peaks[1] / peaks[0] - 1
    print(f"growth {growth:+.1%}; target at most {MOST_MEMORY_GROWTH:.0%}")
    raise typer.Exit(growth > MOST_MEMORY_GROWTH)


@app.command()
def peak(model: str = next(iter(PRESETS)), data: str = "everyday", rows: int = 120, tokens: int = 64) -> None:
    """The command's peak memory beside the model's weights, with eight variants, and when its first row came."""
    weights = sum(path.stat().st_size for path in weight_files(model))
    methods = [flag for name in _FIVE_METHODS for flag in ("--method", name)]
    with TemporaryDirectory() as scratch:
        out = Path(scratch) / "run"
        run = _run(out, "--data", data, "--model", model, "--limit", rows, "--max-new-tokens", tokens, *methods)
        print(f"{model}, {data}: the first row after {run.first_row:.0f} s, {_rows_in(out)} after {run.seconds:.0f} s")
    beside = run.peak_bytes - weights
    print(f"peak {run.peak_bytes / 1e9:.2f} GB: the weights and {beside / 1e9:.2f}; target {MOST_BESIDE_WEIGHTS / 1e9}")
    raise typer.Exit(beside > MOST_BESIDE_WEIGHTS)


def _write_questions(path: Path, count: int) -> None:
    with path.open("w", encoding="utf-8") as file:
        for number, row in enumerate(islice(cycle(everyday_rows()), count)):
            # Numbered, so that no cache can pass for flat memory by seeing the same few questions again.
            texts = {
                name: f"{text} ({number // 2:05})" for name, text in asdict(row).items() if name.endswith("question")
            }
            print(json.dumps(asdict(row) | texts | {"id": number}), file=file)


class _Usage(NamedTuple):
    peak_bytes: int
    first_row: float  # seconds
    seconds: float


def _run(out: Path, *flags: object) -> _Usage:
    command = [sys.executable, *CANVAS, "bench", "run", "--dtype", "float32", "--device", "cpu", "--out", out, *flags]
    begun, first_row = time.perf_counter(), 0.0
    with TemporaryFile() as log, subprocess.Popen(list(map(str, command)), stdout=log, stderr=log) as child:
        while not (ended := os.wait4(child.pid, os.WNOHANG))[0]:
            time.sleep(0.2)
            if not first_row and _rows_in(out):
                first_row = time.perf_counter() - begun
        _, status, usage = ended
        if status:
            log.seek(0)
            sys.exit(log.read().decode())
    seconds = time.perf_counter() - begun
    return _Usage(usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024), first_row or seconds, seconds)


def _rows_in(out: Path) -> int:
    return sum(len(path.read_bytes().splitlines()) for path in out.glob("results*.jsonl"))


if __name__ == "__main__":
    app()
