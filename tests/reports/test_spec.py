"""A frame of records, and a table that is one spec on it."""

from types import ModuleType, SimpleNamespace

import pytest
from pytest import approx

from canvas_core.errors import InputError
from canvas_core.reports.frame import Frame
from canvas_core.reports.scores import FIXED, gain, percent_of
from canvas_core.reports.spec import (
    Correction,
    N,
    Spec,
    build_tables,
    interval,
    optional,
    parts,
    specs_in,
    value,
    variants,
)
from canvas_core.reports.table import number
from canvas_core.tasks.questions.format import Record


def record(id, language, **correct):
    answers = {
        name: {"text": name, "finish": "stop", "correct": each, "language": "en"} for name, each in correct.items()
    }
    return Record(id=id, group=id, language=language, answers=answers, skipped=None if answers else "Too long.")


FRAME = Frame.of(
    [
        record("1", "ko", base=False, mine=True),
        record("2", "de", base=True),
        record("3", "de"),
        record("4", "de", mine=True, base=True),
        record("5", "ko", base=None, mine=True),
    ],
    Record,
)
RUN = SimpleNamespace(name="run", frame=FRAME)
SPEC = Spec(
    "Mine",
    "",
    rows=lambda run: run.frame.rows,
    by=[variants(lambda run: ["mine", "absent"]), parts("language", lambda lines: lines.by("language").items())],
    statistics=[
        N,
        percent_of("correct", "Correct"),
        optional(percent_of("judged", "Judged")),
        FIXED,
        interval("gain", "Δ", "+.1f", lambda lines: gain(lines, "correct")),
    ],
)


def test_a_frame_has_a_line_for_each_row_and_variant():
    data = FRAME.data
    assert list(data.index) == [0, 0, 1, 2, 3, 3, 4, 4]
    assert list(data.variant) == ["base", "mine", "base", None, "mine", "base", "base", "mine"]
    assert list(data.loc[1, ["language", "answer_language", "correct", "placement.eta"]]) == ["de", "en", True, None]


def test_a_change_is_over_the_rows_that_have_both_values():
    assert list(FRAME.rows.of("mine").paired("correct").values("id")) == ["1", "4"]
    assert list(FRAME.rows.of("base").against("mine").before.values("text")) == ["mine"] * 3


def test_a_spec_has_a_line_for_each_group_that_has_rows():
    shared = {"run": "run", "variant": "mine", "correct": 100, "gain_low": None, "gain_high": None}
    assert SPEC([RUN]).records() == [
        shared | {"language": "ko", "n": 2, "fixed": 1, "gain": 100},
        shared | {"language": "de", "n": 1, "fixed": 0, "gain": 0},
    ]
    assert [row["language"] for row in SPEC.but(rank=lambda row: -row["n"])([RUN]).records()] == ["de", "ko"]


def test_p_values_are_corrected_within_their_family():
    p = value("p", "p", ".2g", lambda lines: {"ko": 0.01, "de": 0.04}[lines.keys["language"]])
    for family, expected in ((lambda _: "one", [0.02, 0.04]), (len, [0.01, 0.04]), (lambda _: None, [None, None])):
        table = SPEC.but(statistics=[p, Correction(number("q", "q"), "p", family)])([RUN])
        assert [row["q"] for row in table.records()] == approx(expected)


def test_a_spec_is_in_the_report_by_being_in_a_module():
    module = ModuleType("topic")
    vars(module).update(my_table=SPEC, _helper=SPEC, without_data=SPEC.but(only=lambda lines: False))
    assert list(build_tables(specs_in(module), [RUN])) == ["my-table"]
    with pytest.raises(InputError, match=r"no table 'other'. Choose from: my-table, without-data"):
        build_tables(specs_in(module), [RUN], ["other"])
