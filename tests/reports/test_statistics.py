from itertools import product

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from benchmarks.statistics import Case, Truth, change, measured, share, step_back, won_back
from canvas_core.reports import statistics

DRAW = np.random.default_rng(1)
A, B, C = DRAW.normal(size=(3, 60))


def test_with_one_row_per_question_the_interval_is_students():
    expected = stats.ttest_1samp(A, 0).confidence_interval()
    assert statistics.mean_interval(A, range(60)) == approx((A.mean(), *expected))


def test_repeating_each_question_does_not_narrow_the_interval():
    once = statistics.mean_interval(A, range(60))
    assert statistics.mean_interval(np.repeat(A, 9), np.repeat(range(60), 9)) == approx(once)


def test_unequal_questions_are_weighted_by_their_rows():
    # Without either question the mean is 0 or 1, so the jackknife's standard error is 1/2.
    reach = stats.t.ppf(0.975, 1) / 2
    assert statistics.mean_interval([1, 0, 0, 0], "abbb") == approx((0.25, 0.25 - reach, 0.25 + reach))
    assert statistics.score_interval([100, 0, 0, 0], "abbb").value == 25


def test_one_question_has_no_interval():
    assert statistics.mean_interval([1, 3], "aa") == (2, None, None)
    assert statistics.mean_interval([], []) == (None, None, None)


def test_a_contrast_within_strata_is_the_regression_coefficient():
    strata = np.arange(60) % 3
    first = strata + B > 1
    values = 10 * strata + 2 * first + A
    design = np.column_stack([first, np.eye(3)[strata]])
    effect, count = statistics.contrast(values, first, range(60), strata)
    assert (effect.value, count) == (approx(np.linalg.lstsq(design, values)[0][0]), 60)
    assert effect.low < 2 < effect.high < statistics.contrast(values, first, range(60), [0] * 60)[0].low


def test_a_stratum_with_one_side_is_not_compared():
    assert statistics.contrast([5, 2, 99], [True, False, True], "aaa", "xxy") == ((3, None, None), 2)
    assert statistics.contrast([5, 2], [True, False], "ab", "xy") == ((None, None, None), 0)


def test_wilcoxon_is_one_sided_and_counts_questions():
    assert statistics.wilcoxon_p(A, range(60)) == approx(stats.wilcoxon(A, alternative="greater").pvalue)
    # One of the 2^5 ways to sign five ranks is all positive.
    assert statistics.wilcoxon_p([1, 1, 2, 3, 4, 5, 0], "aabcdef") == approx(1 / 32)
    assert [statistics.wilcoxon_p([value, 0], "ab") for value in (1, 0, -1)] == [0.5, 1, 1]


@pytest.mark.parametrize("two_sided", [False, True])
@pytest.mark.parametrize("changes", [[1, -1], [-2, -2, 1], [1, 1, -1, 3, 3, 3, -2, 5], A[:13], [1, -2] * 7, A[:14]])
def test_wilcoxon_on_few_questions_is_scipys_with_or_without_ties(changes, two_sided):
    expected = stats.wilcoxon(changes, alternative="two-sided" if two_sided else "greater").pvalue
    assert statistics.wilcoxon_p(changes, range(len(changes)), two_sided=two_sided) == approx(expected)


def test_benjamini_hochberg_worked_example():
    assert statistics.benjamini_hochberg([0.01, 0.04, 0.03, 0.2]) == approx([0.04, 0.16 / 3, 0.16 / 3, 0.2])


def test_the_sign_test_gives_the_papers_figures():
    assert statistics.sign_test_p([1] * 6) == approx(1.6e-2, rel=0.03)
    assert statistics.sign_test_p([1] * 23 + [-1]) == approx(1.5e-6, rel=0.03)
    assert statistics.sign_test_p([1, 0]) == 0.75


def test_effect_sizes_worked_examples():
    assert statistics.hedges_dz([1, 2, 3]) == approx(2 * 4 / 7)
    assert statistics.cohens_d([2, 4, 6], [0, 1, 2]) == approx(3 / 2.5**0.5)


def test_partial_spearman_is_the_correlation_of_rank_residuals():
    a, b, held = (stats.rankdata(values) for values in (A + C, A + B + C, C))
    residuals = [ranks - np.polyval(np.polyfit(held, ranks, 1), held) for ranks in (a, b)]
    assert statistics.partial_spearman(a, b, held) == approx(np.corrcoef(*residuals)[0, 1])


@pytest.mark.parametrize("count", [4, 10, 24])
def test_the_spearman_interval_agrees_with_its_p_and_covers_the_truth(count):
    random, covered = np.random.default_rng(0), []
    for a, noise in random.normal(size=(100, 2, count)):
        value, low, high = statistics.spearman_interval(a, a + 2 * noise)
        assert value == approx(stats.spearmanr(a, a + 2 * noise).statistic)
        tied = a.round(1), (a + noise).round(1)
        assert statistics.spearman(*tied) == approx(tuple(stats.spearmanr(*tied)), abs=1e-7)
        if low is not None:
            assert (low > 0 or high < 0) == (statistics.spearman(a, a + 2 * noise).p < 0.05)
            covered.append(low < 6 / np.pi * np.arcsin(5**-0.5 / 2) < high)
    assert np.mean(covered) >= 0.92


@pytest.mark.filterwarnings("error")
def test_what_is_undefined_is_none():
    assert statistics.hedges_dz([0, 0, 0]) is None
    assert statistics.cohens_d([1], [1, 2]) is None
    assert statistics.spearman([1, 1, 1], [1, 2, 3]) == (None, None)
    assert statistics.partial_spearman(A, B, A) is None
    assert statistics.spearman_interval([1, 2, 3, 4], [1, 2, 3, 4]) == (approx(1), None, None)


@pytest.mark.parametrize("levels", [3, 10**6])
def test_an_interval_over_many_groups_is_the_normal_one(levels):
    values = np.random.default_rng(1).integers(levels, size=1_500) / levels
    reach = 1.96 * stats.sem(values)
    expected = (values.mean(), values.mean() - reach, values.mean() + reach)
    assert statistics.mean_interval(values, range(len(values))) == approx(expected, abs=reach / 20)


def test_a_two_sided_test_finds_a_loss():
    losses = [-1, -2, -3, -4, -5, -6]
    assert statistics.wilcoxon_p(losses, range(6)) == statistics.sign_test_p(losses) == 1
    assert statistics.wilcoxon_p(losses, range(6), two_sided=True) == approx(2 / 64)
    assert statistics.sign_test_p([*losses, 0], two_sided=True) == approx(2 / 64)
    assert statistics.wilcoxon_p([1, 0], "ab", two_sided=True) == statistics.sign_test_p([0], two_sided=True) == 1


def test_questions_that_all_agree_give_no_interval_of_zero_width():
    reach = 100 * (1 - 0.025 ** (1 / 20))  # Clopper and Pearson's, for 0 of 20
    assert statistics.score_interval([0] * 40, [*range(20)] * 2) == approx((0, 0, reach))
    assert statistics.score_interval([100] * 20, range(20)) == approx((100, 100 - reach, 100))
    value, low, high = statistics.change_interval([0] * 20, range(20))
    assert value == 0 and high == approx(-low) and 0.8 * reach < high < reach
    assert statistics.mean_interval([0.1] * 20, range(20)) == (approx(0.1), None, None)
    assert statistics.contrast([0] * 4, [True, False] * 2, "aabb", "xxxx")[0] == (0, None, None)


@pytest.mark.parametrize("copies", [1, 7])
@pytest.mark.parametrize("passed", [0, 1, 5, 20])
def test_a_share_of_groups_that_move_as_one_has_the_exact_binomial_interval(passed, copies):
    low, high = stats.binomtest(passed, 20).proportion_ci()
    verdicts = [at < passed for at in range(20)] * copies
    assert statistics.share_interval(verdicts, [*range(20)] * copies) == approx((5 * passed, 100 * low, 100 * high))


def test_a_share_is_the_same_from_its_groups_counts():
    verdicts, groups = A > 0.5, np.arange(60) ** 2 // 200
    counted = statistics.counted_share_interval(np.bincount(groups, verdicts), np.bincount(groups))
    assert counted == approx(statistics.share_interval(verdicts, groups))
    assert statistics.share_interval([], []) == statistics.counted_share_interval([], []) == (None, None, None)


@pytest.mark.parametrize(
    "case",
    [
        Case(share(1), 10, "1", 0),
        Case(share(5), 20, "2", 1),
        Case(share(20), 10, "20", 0.5),
        Case(share(99), 50, "1 to 40", 0.9),
        Case(change(0, 0), 10, "2", 0),
        Case(change(6, 0), 20, "2", 1),
        Case(change(15, 0), 20, "20", 0.5),
        Case(change(2, 10), 50, "1 to 40", 0.5),
        Case(change(80, 10), 10, "1", 0),
        Case(Truth("F1", (0, 20, 100), (0.85, 0.12, 0.03)), 10, "1 to 8", 0.5),
        Case(won_back(0.4, 0.1, 0.03), 50, "2", 0.5),
    ],
)
def test_intervals_cover_the_truth_from_ten_groups_up(case):
    assert measured(case, 400)[0] >= 92


@pytest.mark.parametrize("truth", [share(35), change(25, 5), won_back(0.3, 0.5, 0.02)])
def test_intervals_are_little_wider_than_the_estimates_spread(truth):
    _, width, spread = measured(Case(truth, 200, "1 to 8", 0.1), 300)
    assert width < 1.25 * spread


@pytest.mark.parametrize("interval", [statistics.score_interval, statistics.change_interval])
def test_a_better_row_does_not_lower_a_bound(interval):
    for sizes, shuffled in product(("1", "2"), (False, True)):
        assert step_back(interval, sizes, shuffled=shuffled) < 1e-9
    for size in (1, 2, 20):
        groups = np.repeat(range(20), size)
        highs = [interval(100.0 * (np.arange(20 * size) < count), groups).high for count in range(size + 2)]
        assert highs == sorted(highs)


def test_a_change_its_p_and_its_ratio_never_contradict_each_other():
    random, groups, seen = np.random.default_rng(0), np.repeat(range(30), 3), set()
    losses = 100.0 * (np.arange(90) % 2)
    for gained in np.linspace(0.02, 0.3, 150):
        changes = random.choice([100.0, -100, 0], 90, p=[gained, 0.32 - gained, 0.68])
        _, low, high = statistics.change_interval(changes, groups)
        ratio = statistics.ratio_interval(100 * changes, losses, groups)
        assert (low > 0 or high < 0) == (statistics.change_p(changes, groups, two_sided=True) < 0.05)
        assert (low > 0) == (statistics.change_p(changes, groups) < 0.025)
        assert (ratio.low > 0, ratio.high < 0) == (low > 0, high < 0) and ratio.low < ratio.value < ratio.high
        seen.add((low > 0, high < 0))
    assert len(seen) == 3


def test_with_every_question_fixed_or_broken_p_is_the_sign_tests():
    assert statistics.change_p([100] * 9 + [-100], range(10)) == approx(11 / 1024)
    assert statistics.change_p([100, 100], "aa") == statistics.change_p([], []) == 1


def test_kappa_is_the_mean_over_pairs_of_runs():
    a, b = [True, True, False, False], [True, False, False, False]
    assert statistics.mean_kappa([a, b, a]) == approx((0.5 + 1 + 0.5) / 3)
    assert statistics.mean_kappa([[True] * 4, [True] * 4, a]) is None
