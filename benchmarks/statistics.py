"""The coverage and width of the reports' 95% intervals, in a seeded simulation.

Run `python -m benchmarks.statistics`. It exits with 1 if a share, a score or a change is covered in under 92% of the
samples of any case. A width is given as a multiple of the range that holds 95% of the estimates themselves, which is
what an interval could be if the truth's spread were known.
"""

from collections.abc import Callable, Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
import typer
from numpy.typing import NDArray

from canvas_core.reports.statistics import Estimate, change_interval, ratio_interval, score_interval

LEAST_COVERAGE = 92
GROUPS = (10, 20, 50, 200)
# The groups take these sizes in turn.
SIZES = {"1": (1,), "2": (2,), "20": (20,), "1 to 8": (1, 2, 3, 4, 5, 6, 7, 8), "1 to 40": (1, 40, 2, 1, 10, 3, 1, 5)}
CORRELATIONS = (0, 0.1, 0.5, 0.9, 1)


class Truth(NamedTuple):
    kind: str
    values: tuple[float, ...] | tuple[tuple[float, float], ...]  # that a row can have. For a ratio, a gain and a loss
    chances: tuple[float, ...]


def share(percent: float) -> Truth:
    return Truth("share", (100, 0), (percent / 100, 1 - percent / 100))


def change(fixed: float, broken: float) -> Truth:
    return Truth("change", (100, -100, 0), (fixed / 100, broken / 100, 1 - (fixed + broken) / 100))


def won_back(lost: float, regained: float, other: float) -> Truth:
    """Mixing loses `lost` of the rows, of which a method regains a part. Each turns `other` rows the wrong way."""
    chances = (lost * regained, lost * (1 - regained), other, other)
    return Truth("won back", ((100, 100), (0, 100), (-100, 0), (0, -100), (0, 0)), (*chances, 1 - sum(chances)))


TRUTHS = (
    *map(share, (1, 3, 5, 10, 20, 35, 50, 80, 95, 99)),
    *(change(fixed, 0) for fixed in (0, 1, 3, 6, 15, 30, 50, 90, 99)),
    *(change(*each) for each in ((1, 1), (5, 1), (2, 10), (10, 10), (25, 5), (50, 50), (80, 10))),
    Truth("F1", (0, 30, 60, 100), (0.5, 0.1, 0.1, 0.3)),
    Truth("F1", (0, 20, 100), (0.85, 0.12, 0.03)),
    Truth("F1", (20, 40, 60), (0.3, 0.4, 0.3)),
    Truth("change in F1", (-100, -30, 0, 30, 100), (0.02, 0.05, 0.75, 0.1, 0.08)),
    Truth("change in F1", (-100, 0, 20), (0.03, 0.67, 0.3)),
    *(won_back(*each) for each in ((0.3, 0.5, 0.02), (0.4, 0.1, 0.03), (0.5, 0.95, 0.01))),
)


class Case(NamedTuple):
    truth: Truth
    groups: int
    sizes: str
    correlation: float


def samples(case: Case, count: int) -> tuple[NDArray[np.float64], list[int]]:
    """The rows' values [count, rows], and their groups. Each group has chances of its own, from a Dirichlet."""
    random, chances = np.random.default_rng(0), np.clip(case.truth.chances, 0, None)
    groups = np.repeat(np.arange(case.groups), np.resize(SIZES[case.sizes], case.groups))
    if case.correlation == 0:
        own = np.broadcast_to(chances, (count, case.groups, len(chances)))
    elif case.correlation == 1:
        own = random.multinomial(1, chances, (count, case.groups)).astype(float)
    else:
        own = random.dirichlet(chances * (1 / case.correlation - 1), (count, case.groups))
    drawn = (random.random((count, len(groups), 1)) > own.cumsum(axis=-1)[:, groups, :-1]).sum(axis=-1)
    return np.array(case.truth.values, dtype=float)[drawn], groups.tolist()


def measured(case: Case, count: int) -> tuple[float, float, float]:
    """The percent of samples that do not rule the truth out, the median width, and that of the estimates' range."""
    rows, groups = samples(case, count)
    truth = np.array(case.truth.chances) @ np.array(case.truth.values)
    if case.truth.kind == "won back":
        truth = 100 * truth[0] / truth[1]
        found = [ratio_interval(100 * r[:, 0], r[:, 1], groups) if r[:, 1].sum() > 0 else Estimate() for r in rows]
    else:
        interval: Callable[..., Estimate] = change_interval if "change" in case.truth.kind else score_interval
        found = [interval(values, groups) for values in rows]
    table = pd.DataFrame(found, dtype=float)
    missed = (truth < table.low - 1e-9) | (truth > table.high + 1e-9)
    spread = table.value.quantile(0.975) - table.value.quantile(0.025)
    return 100 - 100 * missed.mean(), (table.high - table.low).dropna().median(), spread


def step_back(interval: Callable[..., Estimate], sizes: str, groups: int = 20, *, shuffled: bool) -> float:
    """The furthest that a bound falls, in points, as the rows go from 0 to 100 one at a time."""
    units = np.repeat(np.arange(groups), np.resize(SIZES[sizes], groups))
    turn = np.random.default_rng(0).permutation(len(units)) if shuffled else np.arange(len(units))
    found = [interval(100.0 * (turn < count), units.tolist()) for count in range(len(units) + 1)]
    return max(0.0, -float(np.diff(np.array(found, dtype=float), axis=0).min()))


def cases() -> Iterator[Case]:
    for case in map(Case._make, product(TRUTHS, GROUPS, SIZES, CORRELATIONS)):
        if case.sizes != "1" or case.correlation == 0:
            yield case


def main(samples: int = 1_000, every: int = 1) -> None:
    """With --every 7, only every seventh case."""
    table = pd.DataFrame(
        [(case.truth.kind, case.truth.chances, *case[1:], *measured(case, samples)) for case in [*cases()][::every]],
        columns=["kind", "chances", "groups", "sizes", "correlation", "coverage", "width", "spread"],
    )
    table["times"] = table.width / table.spread.where(table.spread > 0)
    summary = table.groupby(["kind", "groups"], sort=False).agg(
        cases=("coverage", "size"),
        least_coverage=("coverage", "min"),
        mean_coverage=("coverage", "mean"),
        median_width=("width", "median"),
        times_the_spread=("times", "median"),
    )
    print(summary.round(2).to_string(), "\n\nThe least covered:", sep="")
    print(table.nsmallest(8, "coverage").round(2).to_string(index=False))
    print("\nThe furthest that a better row lowers a bound, in points, with 20 groups of these sizes:")
    for interval in (score_interval, change_interval):
        falls = {name: max(step_back(interval, name, shuffled=each) for each in (False, True)) for name in SIZES}
        print(interval.__name__, *(f"{name}: {fall:.2f}" for name, fall in falls.items()), sep="   ")
    raise typer.Exit(int(table.coverage.min() < LEAST_COVERAGE))


if __name__ == "__main__":
    typer.run(main)
