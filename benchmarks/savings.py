"""What each of the engine's savings gives: the same work with it and without it, in turn.

Run `python -m benchmarks.savings` on an idle machine. It exits with 1 if a saving gives less than 5%.
On a busy one, `--cpu-time` counts the process's own time on one thread instead.
"""

import math
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, NamedTuple
from unittest.mock import patch

import torch
import typer

from benchmarks.tiny_models import save_tiny_model
from canvas_core import Activations, Edit, Lab, Request, answers, in_one_pass, load_method
from canvas_core.comparison import prepare
from canvas_core.data.everyday import everyday_rows
from canvas_core.data.sets import balanced_sample
from canvas_core.engine import batching, pipeline, prefill
from canvas_core.engine.accel import checkpoint, packing
from canvas_core.engine.hardware import cpu_has_fast_bfloat16

LEAST_SPEED_UP = 1.05
# Four layers of granite-3.1-1b-a400m, with random weights.
_EXPERTS: dict[str, Any] = {
    "num_hidden_layers": 4,
    "hidden_size": 1024,
    "intermediate_size": 512,
    "num_attention_heads": 16,
    "num_key_value_heads": 8,
    "num_local_experts": 32,
    "num_experts_per_tok": 8,
    "initializer_range": 0.02,
}

Work = Callable[[], object]


class Saving(NamedTuple):
    name: str
    with_it: Work
    without_it: Work


@in_one_pass
def low_edit(question: Activations) -> Edit:
    """Starts in the layer where `learned` does, and changes nothing, so that the answers stay as long as they were."""
    return Edit(layers=[int(0.15 * question.depth)], apply=lambda _, hidden: hidden)


def requests(count: int, tokens: int = 24) -> list[Request]:
    rows = balanced_sample((row for row in everyday_rows("en") if row.split == "dev"), count, seed=0)
    return [Request(question=row.question, target=row.language, max_new_tokens=tokens) for row in rows]


def switched_off(name: str, work: Work, patched: AbstractContextManager[Any]) -> Saving:
    def without_it() -> None:
        with patched:
            work()

    return Saving(name, work, without_it)


def engine_savings(lab: Lab) -> Iterator[Saving]:
    network, method = lab.network, load_method(low_edit)
    many = [prepare(network, request).question for request in requests(32)]
    study = partial(pipeline.run, network, many)
    yield switched_off("padding", study, patch.object(batching, "_MOST_PADDING_ON_CPU", math.inf))
    yield switched_off("stragglers", study, patch.object(batching, "_STRAGGLERS", 0))

    two_edits = [replace(each, methods={**each.methods, "low": method}) for each in many[::4]]
    one_pass_for_all = patch.object(prefill, "_groups", lambda network, clean, rows, edits: [list(edits)])
    yield switched_off("own-passes", partial(pipeline.run, network, two_edits), one_pass_for_all)

    alone = [replace(each, methods={"low": method}, served=True) for each in many[::8]]
    yield switched_off(
        "no-clean-pass",
        lambda: [pipeline.run(network, [each]) for each in alone],
        patch.object(pipeline, "reads_states", lambda _: True),
    )

    choosing = partial(lab.compare_many, requests(6), methods=["translate", "restate", "thorough"])
    yield switched_off("asked-once", choosing, patch.object(answers, "_alike", lambda asked: [[one] for one in asked]))


def expert_savings() -> Iterator[Saving]:
    with TemporaryDirectory() as scratch:
        folder = save_tiny_model(Path(scratch), "granitemoe", stored=torch.bfloat16, **_EXPERTS)

        def comparisons(dtype: str, *, packed: bool) -> Work:
            with (
                nullcontext() if packed else patch.object(packing, "can_split", lambda _: False),
                nullcontext() if packed else patch.object(checkpoint, "can_split", lambda _: False),
            ):
                lab = Lab.load(folder, dtype, device="cpu")
            lab.network.finish_packing()
            questions = [prepare(lab.network, request).question for request in requests(3, tokens=8)]
            return lambda: [pipeline.run(lab.network, [each]) for each in questions]

        for dtype in ("float32", "bfloat16") if cpu_has_fast_bfloat16() else ("float32",):
            yield Saving(f"packed-experts-{dtype}", comparisons(dtype, packed=True), comparisons(dtype, packed=False))


def speed_up(saving: Saving, rounds: int, clock: Callable[[], float]) -> float:
    """Prints the figures, and gives the median round's ratio. The order is reversed in every other round."""
    saving.with_it()  # Prefixes, word lists and kernels are made on first use.
    timed: list[dict[Work, float]] = []
    for number in range(rounds):
        timed.append({})
        for work in (saving.with_it, saving.without_it)[:: -1 if number % 2 else 1]:
            started = clock()
            work()
            timed[-1][work] = clock() - started
    ratios = [each[saving.without_it] / each[saving.with_it] for each in timed]
    seconds = statistics.median(each[saving.with_it] for each in timed)
    ratio = statistics.median(ratios)
    print(
        f"{saving.name}: {ratio:.2f} times as fast ({min(ratios):.2f} to {max(ratios):.2f}), {seconds:.1f} s",
        flush=True,
    )
    return ratio


def main(
    model: str = "ibm-granite/granite-4.0-350m",
    dtype: str = "float32",
    rounds: int = 3,
    cpu_time: Annotated[bool, typer.Option("--cpu-time")] = False,
) -> None:
    if cpu_time:
        torch.set_num_threads(1)
    measured = partial(speed_up, rounds=rounds, clock=time.process_time if cpu_time else time.perf_counter)
    lab = Lab.load(model, dtype, device="cpu")
    lab.network.finish_packing()
    print(f"{lab.info.describe()}, {torch.get_num_threads()} threads, {rounds} rounds")
    ratios = [*map(measured, engine_savings(lab)), *map(measured, expert_savings())]
    raise typer.Exit(min(ratios) < LEAST_SPEED_UP)


if __name__ == "__main__":
    typer.run(main)
