import numpy as np
import pytest
from pytest import approx
from scipy import stats

from canvas_core.study import statistics

DRAW = np.random.default_rng(1)
A, B, C = DRAW.normal(size=(3, 60))


def test_with_one_row_per_question_the_interval_is_scipys():
    expected = stats.bootstrap((A,), np.mean, method="percentile", rng=5).confidence_interval
    assert statistics.mean_interval(A, range(60)) == approx((A.mean(), *expected), abs=0.015)


def test_repeating_each_question_does_not_narrow_the_interval():
    once = statistics.mean_interval(A, range(60))
    assert statistics.mean_interval(np.repeat(A, 9), np.repeat(range(60), 9)) == approx(once)


def test_unequal_questions_are_weighted_by_their_rows():
    # The resamples are aa, ab and bb, with means 1, 1/4 and 0.
    assert statistics.mean_interval([1, 0, 0, 0], "abbb") == (0.25, 0, 1)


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


def test_the_spearman_interval_is_scipys():
    a, b = A[:16], (A + B)[:16]

    def plain(x, y):
        return stats.spearmanr(x, y).statistic

    expected = stats.bootstrap((a, b), plain, paired=True, method="percentile", n_resamples=1000, rng=0)
    assert statistics.spearman_interval(a, b) == approx((plain(a, b), *expected.confidence_interval), abs=0.06)


@pytest.mark.filterwarnings("error")
def test_what_is_undefined_is_none():
    assert statistics.hedges_dz([0, 0, 0]) is None
    assert statistics.cohens_d([1], [1, 2]) is None
    assert statistics.spearman([1, 1, 1], [1, 2, 3]) == (None, None)
    assert statistics.partial_spearman(A, B, A) is None
    assert statistics.spearman_interval([1, 2, 3, 4], [1, 2, 3, 4]) == approx((1, 1, 1))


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
    reach = 100 * 1.96**2 / (20 + 1.96**2)  # Wilson's, for 0 of 20
    assert statistics.score_interval([0] * 40, [*range(20)] * 2) == approx((0, 0, reach), abs=0.01)
    assert statistics.score_interval([100] * 20, range(20)) == approx((100, 100 - reach, 100), abs=0.01)
    assert statistics.change_interval([0] * 20, range(20)) == approx((0, -reach, reach), abs=0.01)
    assert statistics.change_interval(A, range(60)) == statistics.mean_interval(A, range(60))
    assert statistics.mean_interval([0.1] * 20, range(20)) == (approx(0.1), None, None)
    assert statistics.contrast([0] * 4, [True, False] * 2, "aabb", "xxxx")[0] == (0, None, None)


def test_a_share_has_wilsons_interval_only_with_one_verdict_in_each_group():
    verdicts = [True] * 5 + [False] * 15
    assert statistics.share_interval(verdicts, range(20)) == approx((25, 11.19, 46.87), abs=0.01)
    twice = statistics.share_interval(verdicts * 2, [*range(20)] * 2)
    assert twice == statistics.score_interval([100 * each for each in verdicts], range(20))
    assert statistics.share_interval([], []) == (None, None, None)


def test_kappa_is_the_mean_over_pairs_of_runs():
    a, b = [True, True, False, False], [True, False, False, False]
    assert statistics.mean_kappa([a, b, a]) == approx((0.5 + 1 + 0.5) / 3)
    assert statistics.mean_kappa([[True] * 4, [True] * 4, a]) is None
