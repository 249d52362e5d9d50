import numpy as np
import pytest
from scipy import stats

from canvas_core.audit.tally import Rate


def rate_of(conversations):
    rate = Rate()
    for number, verdicts in enumerate(conversations):
        for verdict in verdicts:
            rate.add(verdict, number)
    return rate.estimate()


@pytest.mark.parametrize(("passed", "total"), [(0, 1), (0, 9), (7, 10), (40, 40)])
def test_single_replies_get_the_exact_binomial_interval(passed, total):
    low, high = stats.binomtest(passed, total).proportion_ci()
    found = rate_of([[at < passed, None] for at in range(total)])
    assert found == pytest.approx((100 * passed / total, 100 * low, 100 * high), abs=1e-5)


def test_replies_that_always_agree_count_about_as_one():
    assert rate_of([[at < 70] * 10 for at in range(100)]) == pytest.approx(
        rate_of([[at < 70] for at in range(100)]), abs=0.1
    )


def test_the_interval_covers_the_truth_when_conversations_differ():
    random, covered = np.random.default_rng(0), 0
    for _ in range(300):
        _, low, high = rate_of((random.random(random.integers(1, 12)) < p).tolist() for p in random.beta(0.8, 0.2, 60))
        covered += low < 80 < high
    assert 0.92 < covered / 300 < 0.99
