from canvas_core.measures.anchor_bias import first_crossing, recovery


def test_worked_example():
    assert recovery([0.25, 0.75, 0.5]) == [0.25] * 5 + [1.0] * 5 + [1.5]
    assert first_crossing([0.25, 0.75, 0.5]) == 0.5


def test_a_crossing_counts_even_if_the_sum_falls_back():
    assert first_crossing([1.5, -1]) == 0
    assert first_crossing([2]) == 0
    assert first_crossing([0.5, 0.25]) is None
