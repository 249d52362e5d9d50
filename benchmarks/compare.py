"""Base plus CANVAS on the fast path against the plain procedure, and the fast path's peak memory.

Run `python -m benchmarks.compare` on an idle machine. It exits with 1 if a target is missed.
"""

import json
import multiprocessing
import resource
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import typer

from canvas_core import Lab
from canvas_core.model.hardware import DTYPES
from tests.plain import Plain

LEAST_SPEED_UP = 2.0
MOST_EXTRA_BYTES = 1.5e9

_CASES = [json.loads(line) for line in Path("tests/samples/compare_smollm2_135m.jsonl").read_bytes().splitlines()]


def seconds(work: Callable[[], Any]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def peak_bytes(model: str, dtype: str, tokens: int) -> int:
    """The peak resident memory of a process that loads the model and answers every case, with counterparts."""
    lab = Lab.load(model, dtype, device="cpu")
    for case in _CASES:
        lab.compare(case["question"], "en", None, case["source_question"], case["target_question"], tokens)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def main(
    model: str = "HuggingFaceTB/SmolLM2-360M-Instruct", dtype: str = "bfloat16", tokens: int = 16, rounds: int = 3
) -> None:
    # First, and in a process of its own, so that the plain model does not count.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as child:
        peak = child.submit(peak_bytes, model, dtype, tokens).result()

    lab = Lab.load(model, dtype)
    plain = Plain(model, DTYPES[dtype], lab.info.device)

    def plain_procedure(question: str, tags: list[str]) -> None:
        plain.generate(question, tokens)
        plain.canvas(question, tags, tokens)

    pairs = []
    for case in _CASES:
        fast = partial(lab.compare, case["question"], max_new_tokens=tokens)
        pairs.append((partial(plain_procedure, case["question"], [token.tag for token in fast().tokens]), fast))
    pairs[0][0]()

    totals = []
    for _ in range(rounds):
        timed = [(seconds(slow), seconds(fast)) for slow, fast in pairs]
        totals.append([statistics.mean(column) for column in zip(*timed, strict=True)])
    ratios = [slow / fast for slow, fast in totals]
    plain_time, fast_time = (statistics.median(column) for column in zip(*totals, strict=True))
    weights = sum(parameter.nbytes for parameter in plain.model.parameters())

    print(f"{lab.info.describe()}, {len(_CASES)} questions, {tokens} new tokens, {rounds} rounds")
    print(f"plain {plain_time:.3f} s, fast {fast_time:.3f} s per question")
    print(f"speed-up {statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f}); target {LEAST_SPEED_UP}")
    print(f"peak memory on the CPU {peak / 1e9:.2f} GB = weights {weights / 1e9:.2f} + {(peak - weights) / 1e9:.2f} GB")
    raise typer.Exit(statistics.median(ratios) < LEAST_SPEED_UP or peak - weights > MOST_EXTRA_BYTES)


if __name__ == "__main__":
    typer.run(main)
