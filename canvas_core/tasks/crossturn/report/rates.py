"""Shares of replies, out of 100. The replies to one conversation are not independent, so it is the unit."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import combinations
from statistics import fmean
from typing import NamedTuple, TypeVar

from scipy import stats

from canvas_core.study.statistics import change_interval, score_interval, wilson
from canvas_core.tasks.crossturn.format import Answer
from canvas_core.tasks.crossturn.report.replies import ScoredReply

# Whether a reply counts toward a share, or None to leave it out.
Test = Callable[[Answer], bool | None]
_Key = TypeVar("_Key", bound=Hashable)


class Rate(NamedTuple):
    n: int
    value: float | None = None
    low: float | None = None
    high: float | None = None


def followed(answer: Answer) -> bool | None:
    return answer.followed


def passed(answer: Answer) -> bool | None:
    return answer.passed


def share(replies: Iterable[ScoredReply], test: Test) -> float | None:
    known = [result for reply in replies if (result := test(reply.answer)) is not None]
    return 100 * fmean(known) if known else None


def rate(replies: Iterable[ScoredReply], test: Test) -> Rate:
    """Wilson's interval with one reply per conversation, or where all agree and a bootstrap would claim certainty."""
    known = [(result, reply.conversation) for reply in replies if (result := test(reply.answer)) is not None]
    if not known:
        return Rate(0)
    values, groups = [100.0 * result for result, _ in known], [group for _, group in known]
    if (units := len(set(groups))) == len(values) or len(set(values)) == 1:
        return Rate(len(values), fmean(values), *wilson(round(fmean(values) * units / 100), units))
    return Rate(len(values), *score_interval(values, groups))


def change(before: Iterable[ScoredReply], after: Iterable[ScoredReply], test: Test) -> Rate:
    """`after` minus `before` in points, over the rows where both count."""
    earlier = {reply.row: test(reply.answer) for reply in before}
    pairs = [(earlier.get(reply.row), test(reply.answer), reply.conversation) for reply in after]
    known = [(100.0 * (b - a), group) for a, b, group in pairs if a is not None and b is not None]
    if not known:
        return Rate(0)
    values, groups = [value for value, _ in known], [group for _, group in known]
    return Rate(len(values), *change_interval(values, groups))


def chi_square(groups: Iterable[Sequence[bool]]) -> tuple[float | None, float | None]:
    """χ² and p that the share is the same in every group. Undefined unless groups and outcomes both vary."""
    counts = [(sum(group), len(group) - sum(group)) for group in groups if group]
    if len(counts) < 2 or 0 in map(sum, zip(*counts, strict=True)):
        return None, None
    result = stats.chi2_contingency(counts, correction=False)
    return float(result.statistic), float(result.pvalue)


def kruskal_p(groups: Iterable[Sequence[float]]) -> float | None:
    filled = [group for group in groups if group]
    varies = len({value for group in filled for value in group}) > 1
    return float(stats.kruskal(*filled).pvalue) if len(filled) > 1 and varies else None


def mean_kappa(runs: Sequence[Sequence[bool]]) -> float | None:
    """Cohen's κ, averaged over the pairs of runs. Undefined if two runs give one and the same verdict throughout."""
    kappas = []
    for a, b in combinations(runs, 2):
        chance = fmean(a) * fmean(b) + (1 - fmean(a)) * (1 - fmean(b))
        if chance == 1:
            return None
        kappas.append((fmean(x == y for x, y in zip(a, b, strict=True)) - chance) / (1 - chance))
    return fmean(kappas)


def grouped(replies: Iterable[ScoredReply], key: Callable[[ScoredReply], _Key]) -> dict[_Key, list[ScoredReply]]:
    parts: dict[_Key, list[ScoredReply]] = {}
    for reply in replies:
        parts.setdefault(key(reply), []).append(reply)
    return parts
