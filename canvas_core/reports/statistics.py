"""The statistics of every report. Rows of one source question or conversation are not independent: they are a group.

Scores and their changes have an interval after Korn and Graubard: Clopper and Pearson's, for as many independent rows
as the groups are worth. Other means have a jackknife of groups. `benchmarks.statistics` measures coverage and width.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
import scipy  # it loads scipy.stats on first use, which takes a second and which no interval of a score needs
from numpy.typing import NDArray

_TAIL = 0.025
# Up to here scipy's Wilcoxon test tries every way to sign tied ranks, one at a time, which takes over a second.
_MOST_ENUMERATED = 13

_Array = NDArray[np.float64]


class Estimate(NamedTuple):
    """A value and its 95% interval. An interval needs two groups."""

    value: float | None = None
    low: float | None = None
    high: float | None = None


class Correlation(NamedTuple):
    value: float | None = None
    p: float | None = None


class _Sample(NamedTuple):
    """Values from 0 to 1, and how many independent ones they are worth."""

    mean: float
    variance: float
    size: float

    def beta(self) -> tuple[float, float]:
        """The beta distribution that gives the lower bound. It has the moments of the sample with one more 0 in it.

        For k passes of n that is Beta(k, n − k + 1), as Clopper and Pearson have it. The added value stands for what a
        small sample may have missed, and keeps the interval open where every row came out alike.
        """
        mean = self.size * self.mean / (self.size + 1)
        variance = self.size * (self.variance + self.mean**2) / (self.size + 1) - mean**2
        weight = mean * (1 - mean) / variance * (self.size + 2) - 1
        return mean * weight, (1 - mean) * weight

    def low(self) -> float:
        return float(scipy.special.betaincinv(*self.beta(), _TAIL)) if self.mean > 1e-12 else 0.0

    def p_above(self, null: float) -> float:
        return float(scipy.special.betainc(*self.beta(), null)) if self.mean > 1e-12 else 1.0


def share_interval(verdicts: Sequence[bool], groups: Sequence[Hashable]) -> Estimate:
    """The percent of the verdicts that are true."""
    return score_interval([100.0 * verdict for verdict in verdicts], groups)


def counted_share_interval(passed: Sequence[int], totals: Sequence[int]) -> Estimate:
    """`share_interval` from each group's numbers of passes and of verdicts, for a caller that keeps no rows."""
    if not len(totals):
        return Estimate()
    sizes, sums = np.asarray(totals, dtype=float), np.asarray(passed, dtype=float)
    return Estimate(100 * float(sums.sum()) / float(sizes.sum()), *_score_bounds(sizes, sums, sums))


def score_interval(values: Sequence[float], groups: Sequence[Hashable]) -> Estimate:
    """The mean over rows of scores from 0 to 100."""
    if not len(values):
        return Estimate()
    value, units = float(np.mean(values)), _numbered(groups)
    return Estimate(value, *_score_bounds(*_sums(np.divide(values, 100), units))) if units.any() else Estimate(value)


def change_interval(values: Sequence[float], groups: Sequence[Hashable]) -> Estimate:
    """The mean over rows of paired differences of scores, from −100 to 100."""
    if not len(values):
        return Estimate()
    value, units = float(np.mean(values)), _numbered(groups)
    if not units.any():
        return Estimate(value)
    low, high = (min(each.low() for each in _changes(np.multiply(values, sign), units)) for sign in (1, -1))
    return Estimate(value, 200 * low - 100, 100 - 200 * high)


def change_p(values: Sequence[float], groups: Sequence[Hashable], *, two_sided: bool = False) -> float:
    """Gives the p-value of a paired change. The two-sided p is under 0.05 just where `change_interval` leaves out 0."""
    if not (units := _numbered(groups)).any():
        return 1.0
    above, below = (max(each.p_above(0.5) for each in _changes(np.multiply(values, sign), units)) for sign in (1, -1))
    return min(1.0, 2 * min(above, below)) if two_sided else above


def ratio_interval(above: Sequence[float], below: Sequence[float], groups: Sequence[Hashable]) -> Estimate:
    """Gives the ratio of two paired changes, of which `below` must be positive. Each may have a scale of its own.

    Donner and Zou's MOVER interval is made of the two changes' own, so it leaves out 0 just where that of `above` does.
    There is none if `below` may be 0, or if `above` is 0 throughout and so shows no scale.
    """
    value = float(np.sum(above) / np.sum(below))
    top, bottom = (float(np.abs(values).max()) for values in (above, below))
    if not top:
        return Estimate(value)
    a, a_low, a_high = change_interval((100 * np.divide(above, top)).tolist(), groups)
    b, b_low, b_high = change_interval((100 * np.divide(below, bottom)).tolist(), groups)
    if a is None or a_low is None or a_high is None or b is None or b_low is None or b_high is None or b_low <= 0:
        return Estimate(value)
    units = _numbered(groups)
    x, y = (np.bincount(units, np.subtract(values, np.mean(values))) for values in (above, below))
    # Shrunk as if by two more groups, since a few changed ones can agree by chance.
    moved = int(np.count_nonzero(np.bincount(units, np.abs(above))))
    correlation = float(x @ y) / max(float(np.sqrt((x @ x) * (y @ y))), 1e-12) * moved / (moved + 2)

    def bound(a_end: float, sign: int) -> float:
        """The ratio r at which that end of the interval of a − r·b is 0."""
        da, db = abs(a - a_end), b - b_low if sign * a_end > 0 else b_high - b
        shared = correlation * da * db
        half, square, constant = a * b - shared, b**2 - db**2, a**2 - da**2
        root = max(half**2 - square * constant, 0) ** 0.5
        return top / bottom * (constant / (half - sign * root) if sign * half < 0 else (half + sign * root) / square)

    return Estimate(value, bound(a_low, -1), bound(a_high, 1))


def mean_interval(values: Sequence[float], groups: Sequence[Hashable]) -> Estimate:
    """The mean over rows of values that have no known bounds. There is no interval if every group has the same."""
    if not len(values):
        return Estimate()
    return _jackknifed(_totals(values, groups), lambda total: total[..., 0] / total[..., 1])


def contrast(
    values: Sequence[float], first: Sequence[bool], groups: Sequence[Hashable], strata: Sequence[Hashable]
) -> tuple[Estimate, int]:
    """The mean of the `first` rows minus that of the others within each stratum, and the number of rows compared.

    Strata are weighted as in a regression with one intercept each; one that lacks either side has no weight.
    """
    sides: dict[Hashable, set[bool]] = {}
    for stratum, side in zip(strata, first, strict=True):
        sides.setdefault(stratum, set()).add(bool(side))
    shared = {stratum: index for index, stratum in enumerate(key for key in sides if len(sides[key]) == 2)}
    kept = [row for row, stratum in enumerate(strata) if stratum in shared]
    if not kept:
        return Estimate(), 0
    units = _numbered([groups[row] for row in kept])
    totals = np.zeros((units.max() + 1, 2, 2, len(shared)))  # group, side, sum or count, stratum
    for unit, row in zip(units, kept, strict=True):
        totals[unit, int(not first[row]), :, shared[strata[row]]] += (values[row], 1)

    def difference(total: _Array) -> _Array:
        sum_a, n_a, sum_b, n_b = np.split(total, 4, axis=-1)
        size = np.maximum(n_a + n_b, 1)
        weight = (n_a * n_b / size).sum(axis=-1)
        return ((sum_a * n_b - sum_b * n_a) / size).sum(axis=-1) / np.where(weight > 0, weight, np.nan)

    return _jackknifed(totals.reshape(len(totals), -1), difference), len(kept)


def wilcoxon_p(differences: Sequence[float], groups: Sequence[Hashable], *, two_sided: bool = False) -> float:
    """Signed-rank test that the groups' mean differences lie above zero, or with `two_sided` on either side of it."""
    totals = _totals(differences, groups)
    # Rounded, so that equal differences tie whatever arithmetic made them.
    means = (totals[:, 0] / totals[:, 1]).round(9)
    moved = means[means != 0]
    if len(moved) < 2:
        return 0.5 if not two_sided and any(moved > 0) else 1.0
    if len(moved) > _MOST_ENUMERATED:
        return float(scipy.stats.wilcoxon(moved, alternative="two-sided" if two_sided else "greater").pvalue)
    ranks = scipy.stats.rankdata(np.abs(moved))
    sums = (np.arange(2 ** len(moved))[:, None] >> np.arange(len(moved)) & 1) @ ranks
    above, below = (float(np.mean(sums >= ranks[side].sum())) for side in (moved > 0, moved < 0))
    return min(1.0, 2 * min(above, below)) if two_sided else above


def benjamini_hochberg(p_values: Sequence[float]) -> list[float]:
    return scipy.stats.false_discovery_control(p_values).tolist() if p_values else []


def sign_test_p(values: Sequence[float], *, two_sided: bool = False) -> float:
    """Gives the p-value of a sign test that the values lie above zero.

    A zero counts against, but `two_sided` leaves it out.
    """
    above, moved = sum(value > 0 for value in values), sum(value != 0 for value in values)
    if two_sided:
        return float(scipy.stats.binomtest(above, moved).pvalue) if moved else 1.0
    return float(scipy.stats.binomtest(above, len(values), alternative="greater").pvalue)


def chi_square(groups: Iterable[Sequence[bool]]) -> tuple[float | None, float | None]:
    """χ² and p that the share is the same in every group. Undefined unless groups and outcomes both vary."""
    counts = [(sum(group), len(group) - sum(group)) for group in groups if group]
    if len(counts) < 2 or 0 in map(sum, zip(*counts, strict=True)):
        return None, None
    result = scipy.stats.chi2_contingency(counts, correction=False)
    return float(result.statistic), float(result.pvalue)


def kruskal_p(groups: Iterable[Sequence[float]]) -> float | None:
    filled = [group for group in groups if group]
    varies = len({value for group in filled for value in group}) > 1
    return float(scipy.stats.kruskal(*filled).pvalue) if len(filled) > 1 and varies else None


def mean_kappa(runs: Sequence[Sequence[bool]]) -> float | None:
    """Cohen's κ, averaged over the pairs of runs. Undefined if two runs give one and the same verdict throughout."""
    # scikit-learn is slow to import, and only repeated runs need it.
    from sklearn.metrics import cohen_kappa_score

    pairs = list(combinations(runs, 2))
    if any(len({*a, *b}) == 1 for a, b in pairs):
        return None
    return float(np.mean([cohen_kappa_score(a, b) for a, b in pairs]))


def hedges_dz(differences: Sequence[float]) -> float | None:
    """The paired effect size, corrected for small samples."""
    if len(differences) < 3 or np.ptp(differences) < 1e-12:
        return None
    return float(np.mean(differences) / np.std(differences, ddof=1) * (1 - 3 / (4 * (len(differences) - 1) - 1)))


def cohens_d(a: Sequence[float], b: Sequence[float]) -> float | None:
    """Gives Cohen's d (Eq. 14): the difference of two means, in standard deviations."""
    if min(len(a), len(b)) < 2 or np.ptp(a) + np.ptp(b) == 0:
        return None
    return float((np.mean(a) - np.mean(b)) / np.sqrt((np.var(a, ddof=1) + np.var(b, ddof=1)) / 2))


def spearman(a: Sequence[float], b: Sequence[float]) -> Correlation:
    if len(a) < 3 or np.ptp(a) == 0 or np.ptp(b) == 0:
        return Correlation()
    # Not scipy's, whose import would take longer than all the rest of the Overview. The light install has no pandas.
    import pandas as pd

    value = float(np.clip(pd.DataFrame({"a": a, "b": b}).corr("spearman").iat[0, 1], -1, 1))
    return Correlation(value, float(scipy.special.betainc(len(a) / 2 - 1, 0.5, 1 - value**2)))


def spearman_interval(a: Sequence[float], b: Sequence[float]) -> Estimate:
    """Gives Spearman's correlation with its interval, for independent pairs such as the means of cells.

    The interval leaves out 0 just where `spearman` has p under 0.05.
    """
    value = spearman(a, b).value
    if value is None or np.isclose(abs(value), 1):
        return Estimate(value)
    # On Fisher's scale, it reaches as far as the least correlation that the test finds.
    reach = np.arcsinh(_t(len(a) - 2) / np.sqrt(len(a) - 2))
    return Estimate(value, *(float(np.tanh(np.arctanh(value) + side)) for side in (-reach, reach)))


def partial_spearman(a: Sequence[float], b: Sequence[float], held: Sequence[float]) -> float | None:
    """The rank correlation of `a` and `b` that is left once `held` is taken out of both."""
    ab, ah, bh = spearman(a, b).value, spearman(a, held).value, spearman(b, held).value
    if ab is None or ah is None or bh is None or (left := (1 - ah**2) * (1 - bh**2)) < 1e-12:
        return None
    return (ab - ah * bh) / left**0.5


def _numbered(groups: Sequence[Hashable]) -> NDArray[np.intp]:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(group, len(numbers)) for group in groups], dtype=np.intp)


def _totals(values: Sequence[float], groups: Sequence[Hashable]) -> _Array:
    """Each group's sum and count: [groups, 2]."""
    units = _numbered(groups)
    return np.stack([np.bincount(units, weights=values), np.bincount(units)], axis=1).astype(np.float64)


def _sums(values: _Array, units: NDArray[np.intp]) -> list[_Array]:
    """Each group's number of rows, sum, and sum of squares."""
    return [np.bincount(units, weights).astype(np.float64) for weights in (None, values, values**2)]


def _t(freedom: float) -> float:
    return float(scipy.special.stdtrit(freedom, 1 - _TAIL))


def _fewest(sizes: _Array) -> float:
    """Gives the number of independent rows that groups are worth if each one's rows always agree (Kish's formula)."""
    return float(sizes.sum() ** 2 / (sizes @ sizes))


def _sample(sizes: _Array, sums: _Array, squares: _Array) -> _Sample:
    """Sums up groups as a sample for a lower bound.

    A group's rows are taken to agree until the data shows otherwise.
    """
    rows, fewest = float(sizes.sum()), _fewest(sizes)
    mean = float(sums.sum()) / rows
    variance = max(float(squares.sum()) / rows - mean**2, 0)
    within = squares - sums**2 / sizes
    # The highest group is no evidence, or raising the rest of its rows could lower the bound.
    varied = int(np.count_nonzero(np.delete(within, np.argmax(sums / sizes)) > 1e-9))
    if not varied or fewest < 2:
        return _Sample(mean, variance, fewest)
    correlation = max(0, 1 - float(within.sum()) / (rows - len(sizes)) / (variance * fewest / (fewest - 1)))
    # Korn and Graubard's effective size: by the design effect, and less for estimating that from few groups.
    worth = rows / (1 + (rows / fewest - 1) * correlation) * (_t(rows - 1) / _t(fewest - 1)) ** 2
    # As if one more group had been seen, whose rows all agreed.
    doubt = 1 / (1 + varied)
    return _Sample(mean, variance, max(fewest, 1 / (doubt / fewest + (1 - doubt) / worth)))


def _score_bounds(sizes: _Array, sums: _Array, squares: _Array) -> tuple[float, float]:
    # No sample rules out more than one in which every row came out alike, so 1 of 40 is not bounded below 0 of 40.
    unanimous = _Sample(1, 0, _fewest(sizes)).low()
    passes, failures = _sample(sizes, sums, squares), _sample(sizes, sizes - sums, sizes - 2 * sums + squares)
    return 100 * min(passes.low(), unanimous), 100 - 100 * min(failures.low(), unanimous)


def _changes(values: _Array, units: NDArray[np.intp]) -> list[_Sample]:
    """Gives three samples, whose least lower bound is the change's: as seen, without losses, and with only gains."""
    seen, without_losses = (_sample(*_sums(each / 200 + 0.5, units)) for each in (values, np.maximum(values, 0)))
    return [seen, without_losses, _Sample(1, 0, _fewest(np.bincount(units).astype(np.float64)))]


def _jackknifed(totals: _Array, statistic: Callable[[_Array], _Array]) -> Estimate:
    """A t interval, from leaving out each group in turn. `statistic` takes the sum of their `totals` [groups, k]."""
    value, count = float(statistic(totals.sum(axis=0))), len(totals)
    if count < 2:
        return Estimate(value)
    reach = _t(count - 1) * float(np.sqrt((count - 1) * np.var(statistic(totals.sum(axis=0) - totals))))
    # Groups that all agree would claim certainty, and the statistic may be undefined without one of them.
    return Estimate(value, value - reach, value + reach) if reach > 1e-9 * abs(value) + 1e-12 else Estimate(value)
