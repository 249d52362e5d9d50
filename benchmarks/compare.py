"""Base plus CANVAS on the fast path against the plain procedure, and the fast path's peak memory.

Run `python -m benchmarks.compare` on an idle machine. It exits with 1 if a target is missed.
"""

import multiprocessing
import resource
import sys
from concurrent.futures import ProcessPoolExecutor

import typer

from benchmarks.timing import CASES, speed_up, weight_bytes
from canvas_core import Lab
from canvas_core.model.hardware import DTYPES
from tests.plain import Plain

LEAST_SPEED_UP = 3.0
MOST_EXTRA_BYTES = 1.5e9


def peak_bytes(model: str, dtype: str, tokens: int) -> int:
    """The peak resident memory of a process that loads the model and answers every case, with counterparts."""
    lab = Lab.load(model, dtype, device="cpu")
    for case in CASES:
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
    ratio, _ = speed_up(lab, plain, tokens, rounds)
    weights = weight_bytes(lab, plain)
    print(f"peak memory on the CPU {peak / 1e9:.2f} GB = weights {weights / 1e9:.2f} + {(peak - weights) / 1e9:.2f} GB")
    print(f"targets: a speed-up of {LEAST_SPEED_UP}, and at most {MOST_EXTRA_BYTES / 1e9} GB beside the weights")
    raise typer.Exit(ratio < LEAST_SPEED_UP or peak - weights > MOST_EXTRA_BYTES)


if __name__ == "__main__":
    typer.run(main)
