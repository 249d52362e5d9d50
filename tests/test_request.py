import pytest

from canvas_core import InputError, Request, Steering


@pytest.mark.parametrize(("gamma", "alpha"), [(0, 0.45), (0.1, 0.3), (-0.1, 0.6), (0.5, 0.05), (-0.396, 0.75)])
def test_the_papers_schedule(gamma, alpha):
    assert Steering().strength(gamma) == pytest.approx(alpha)


@pytest.mark.parametrize(("depth", "first"), [(16, 11), (32, 22), (40, 28), (48, 33), (80, 56), (90, 63), (1, 0)])
def test_control_layers_start_at_seven_tenths_in_whole_numbers(depth, first):
    assert Steering().layers(depth) == range(first, depth)


def test_of_many_unknown_names_the_first_is_told_and_the_known_ones_still_count():
    unknown = {f"name{number}": 1 for number in range(1_000)}
    with pytest.raises(InputError, match="Cannot use this name0: extra"):
        Request(**unknown, question="Who?")
