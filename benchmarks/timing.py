"""The fast path and the plain procedure, timed in turn on the same ten questions."""

import json
import statistics
import time
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import torch

from canvas_core import Lab
from canvas_core.model.linears import NarrowLinear
from canvas_core.tagging import Tag
from tests.plain import Plain

CASES = [json.loads(line) for line in Path("tests/samples/compare_smollm2_135m.jsonl").read_bytes().splitlines()]


class Times(NamedTuple):
    """Seconds. The first three are means over the questions."""

    generate: float
    plain: float
    fast: float
    first_result: float  # until tags, α and curves
    step: float
    reading_weights: float


def speed_up(lab: Lab, plain: Plain, tokens: int, rounds: int) -> tuple[float, Times]:
    """Prints the figures, and gives the median round's ratio with the median times."""
    tags = [[token.tag for token in lab.compare(case["question"], max_new_tokens=tokens).tokens] for case in CASES]
    plain.canvas(CASES[0]["question"], tags[0], tokens)
    timed = [_round(lab, plain, tags, tokens) for _ in range(rounds)]
    ratios = [each.plain / each.fast for each in timed]
    ratio, times = statistics.median(ratios), Times(*map(statistics.median, zip(*timed, strict=True)))

    print(f"{lab.info.describe()}, {len(CASES)} questions, {tokens} new tokens, {rounds} rounds")
    print(f"plain {times.plain:.3f} s, of which generate {times.generate:.3f} s; fast {times.fast:.3f} s per question")
    print(f"speed-up {ratio:.2f} ({min(ratios):.2f} to {max(ratios):.2f})")
    print(f"tags, α and curves after {1000 * times.first_result:.0f} ms")
    print(
        f"a decode step {1000 * times.step:.1f} ms, reading the weights {1000 * times.reading_weights:.1f} ms: "
        f"{times.step / times.reading_weights:.1f} times the memory-bandwidth limit"
    )
    return ratio, times


def weight_bytes(lab: Lab, plain: Plain) -> int:
    """As the fast path holds them, which can be in 16 bits whatever the dtype."""
    narrow = any(isinstance(module, NarrowLinear) for module in lab.network.module.modules())
    return sum(2 * each.numel() if narrow else each.nbytes for each in plain.model.parameters())


def _round(lab: Lab, plain: Plain, tags: list[list[Tag]], tokens: int) -> Times:
    generate, both, fast, first, steps = [], [], [], [], []
    for case, question_tags in zip(CASES, tags, strict=True):
        generate.append(_seconds(partial(plain.generate, case["question"], tokens)))
        both.append(generate[-1] + _seconds(partial(plain.canvas, case["question"], question_tags, tokens)))
        started = time.perf_counter()
        moments = [time.perf_counter() - started for _ in lab.stream(case["question"], max_new_tokens=tokens)]
        first.append(moments[0])
        fast.append(moments[-1])
        # The first token comes from the prefill.
        steps += [later - earlier for earlier, later in pairwise(moments[1:])]
    reading = _seconds_to_read(weight_bytes(lab, plain), lab.network.device)
    return Times._make([*map(statistics.fmean, (generate, both, fast, first)), statistics.median(steps), reading])


def _seconds_to_read(size: int, device: torch.device) -> float:
    # A step reads every weight once. A sum of float32 does next to nothing but read.
    sample = torch.ones(min(size, 2**30) // 4, device=device)
    return min(_seconds(lambda: float(sample.sum())) for _ in range(5)) * size / sample.nbytes


def _seconds(work: Callable[[], Any]) -> float:
    """The work must end by reading a result, which waits for a GPU."""
    started = time.perf_counter()
    work()
    return time.perf_counter() - started
