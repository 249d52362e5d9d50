import pytest

from canvas_core import InputError, Steering
from ui.live.form import read_number


@pytest.mark.parametrize(("typed", "number"), [("0,5", 0.5), (" ,125 ", 0.125), ("0.5", 0.5), (1, 1)])
def test_a_number_is_read_as_people_type_it(typed, number):
    assert read_number(typed, "Strength", Steering.model_fields["alpha"]) == number


@pytest.mark.parametrize(
    ("name", "typed", "rule"),
    [
        ("alpha", "half", "a number"),
        ("alpha", "nan", "a finite number"),
        ("alpha", "1,5", "less than or equal to 1"),
        ("first_layer", "1,000", "a whole number"),
        ("first_layer", "2.5", "a whole number"),
        ("first_layer", "-1", "greater than or equal to 0"),
    ],
)
def test_a_bad_number_is_named_by_its_label(name, typed, rule):
    with pytest.raises(InputError, match=f"^“The label” must be {rule}\\."):
        read_number(typed, "The label", Steering.model_fields[name])
