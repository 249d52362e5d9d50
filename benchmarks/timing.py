"""The fast path and the plain procedure, timed in turn on the same ten questions."""

import json
import math
import statistics
import time
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import torch

from benchmarks.plain import Plain
from canvas_core import Comparison, Lab, tag
from canvas_core.engine.accel.linears import Float16Linear
from canvas_core.result import Answer

CASES = [json.loads(line) for line in Path("tests/samples/compare_smollm2_135m.jsonl").read_bytes().splitlines()]


class Times(NamedTuple):
    """Seconds. The first three are means over the questions."""

    generate: float
    plain: float
    fast: float
    first_result: float  # until tags, α and curves
    step: float
    reading_weights: float
    difference: float  # not a time: the largest in α or a log-probability, and infinite if any token differs


def speed_up(lab: Lab, plain: Plain, tokens: int, rounds: int) -> tuple[float, Times]:
    """Prints the figures, and gives the median round's ratio with the median times."""
    lab.network.finish_packing()
    for case in CASES:  # Each language's word lists are loaded on first use.
        tag(case["question"])
    first = lab.compare(CASES[0]["question"], max_new_tokens=tokens)
    plain.canvas(CASES[0]["question"], [token.tag for token in first.tokens], tokens)
    timed = [_round(lab, plain, tokens) for _ in range(rounds)]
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
    agreement = f"the same, with α and log-probabilities within {times.difference:.1e}"
    print(f"the answers are {'not all the same' if times.difference == math.inf else agreement}")
    return ratio, times


def moments_of(lab: Lab, question: str, tokens: int) -> tuple[list[float], Comparison]:
    """When each item of the stream came, and the last one."""
    started = time.perf_counter()
    timed = [(time.perf_counter() - started, result) for result in lab.stream(question, max_new_tokens=tokens)]
    return [moment for moment, _ in timed], timed[-1][1]


def steps_in(streams: list[list[float]]) -> list[float]:
    # The first token comes from the prefill.
    return [later - earlier for moments in streams for earlier, later in pairwise(moments[1:])]


def _weight_bytes(lab: Lab, plain: Plain) -> int:
    """As the fast path holds them, which can be in 16 bits whatever the dtype."""
    narrow = any(isinstance(module, Float16Linear) for module in lab.network.module.modules())
    return sum(2 * each.numel() if narrow else each.nbytes for each in plain.model.parameters())


def _round(lab: Lab, plain: Plain, tokens: int) -> Times:
    generate, both, streams, differences = [], [], [], []
    for case in CASES:
        moments, result = moments_of(lab, case["question"], tokens)
        started = time.perf_counter()
        base = plain.generate(case["question"], tokens)
        generate.append(time.perf_counter() - started)
        steered = plain.canvas(case["question"], [token.tag for token in result.tokens], tokens)
        both.append(time.perf_counter() - started)
        streams.append(moments)
        assert result.alpha is not None
        differences += [
            abs(result.alpha - steered.alpha),
            _apart(result.base, base),
            _apart(result.canvas, steered.answer),
        ]
    means = map(statistics.fmean, (generate, both, [each[-1] for each in streams], [each[0] for each in streams]))
    reading = _seconds_to_read(_weight_bytes(lab, plain), lab.network.device)
    return Times._make([*means, statistics.median(steps_in(streams)), reading, max(differences)])


def _apart(answer: Answer, expected: Any) -> float:
    if answer.token_ids != expected.ids:
        return math.inf
    return max(abs(ours - theirs) for ours, theirs in zip(answer.logprobs, expected.logprobs, strict=True))


def _seconds_to_read(size: int, device: torch.device) -> float:
    # A step reads every weight once. A sum of float32 does next to nothing but read.
    sample = torch.ones(min(size, 2**30) // 4, device=device)
    return min(_seconds(lambda: float(sample.sum())) for _ in range(5)) * size / sample.nbytes


def _seconds(work: Callable[[], Any]) -> float:
    """The work must end by reading a result, which waits for a GPU."""
    started = time.perf_counter()
    work()
    return time.perf_counter() - started
