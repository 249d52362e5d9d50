"""Base plus CANVAS on the fast path against the plain procedure: whether they agree, and how long each takes.

Run `python -m benchmarks.compare` on an idle machine. It exits with 1 if a target is missed. It holds the model twice.
"""

import typer

from benchmarks.plain import Plain
from benchmarks.timing import speed_up
from canvas_core import Lab
from canvas_core.engine.hardware import DTYPES
from canvas_core.engine.presets import PRESETS

LEAST_SPEED_UP = 3.0
MOST_DIFFERENCE = 2e-3  # in α or a token's log-probability


def main(model: str = next(iter(PRESETS)), dtype: str = "float32", tokens: int = 16, rounds: int = 3) -> None:
    lab = Lab.load(model, dtype)
    ratio, times = speed_up(lab, Plain(model, DTYPES[dtype], lab.info.device), tokens, rounds)
    print(f"targets: a speed-up of {LEAST_SPEED_UP} and, in float32, the same answers to within {MOST_DIFFERENCE}")
    # In half precision, rounding depends on the shape of a pass.
    raise typer.Exit(ratio < LEAST_SPEED_UP or (dtype == "float32" and times.difference > MOST_DIFFERENCE))


if __name__ == "__main__":
    typer.run(main)
