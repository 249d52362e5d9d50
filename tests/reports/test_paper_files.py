import dataclasses
import subprocess
import sys

import pytest

from canvas_core.errors import InputError
from canvas_core.reports.papers import FOLDER, reported, reported_tables
from canvas_core.tagging import language_code
from tests.tasks.rounding import CONDITIONS, canvas, crossturn, distinct, noted, place

every_table = pytest.mark.parametrize("table", reported_tables(), ids=lambda table: f"{table.paper}-{table.number}")


def test_every_file_is_a_table_and_none_is_missing():
    found = [(table.paper, table.number) for table in reported_tables()]
    assert found == [
        *(("canvas", number) for number in range(1, 28) if number != 15),
        *(("crossturn", number) for number in (2, 3, 4, 5, 6, 7, *range(11, 17))),
    ]
    assert {path.name for path in FOLDER.glob("*.csv")} == {f"{paper}-table-{n:02}.csv" for paper, n in found}


@every_table
def test_a_table_is_tidy_and_credited(table):
    assert table.title and table.description and table.citation.endswith(f", Table {table.number}")
    assert table.columns[:2] + table.columns[-4:] == ("paper", "table", "kind", "measure", "value", "printed")
    assert len({tuple(place(row).values()) for row in table.rows}) == len(table.rows)
    for row in table.rows:
        assert tuple(row) == table.columns
        assert (row["paper"], row["table"], type(row["value"])) == (table.paper, table.number, float)
        assert row["kind"] in ("cell", "mean")
        if "all" in (row.get("model"), row.get("language")):
            assert row["kind"] == "mean"


def test_names_are_spelled_as_in_our_runs_and_alike_in_every_table():
    def spellings(paper, *columns):
        rows = [row for table in reported_tables() if table.paper == paper for row in table.rows]
        return {row.get(column, "") for row in rows for column in columns} - {"", "all"}

    codes = spellings("canvas", "language") | spellings("crossturn", "language", "context_language", "query_language")
    assert {language_code(code) for code in codes} == codes
    assert spellings("canvas", "condition") == {*CONDITIONS, "src-tgt-order", "tgt-src-order"}
    assert spellings("crossturn", "condition") == {"en", "x", "en_to_x", "x_to_en", "x_to_y"}
    assert spellings("canvas", "model") == {*distinct(canvas(2), "model"), *distinct(canvas(13), "model")}
    assert spellings("crossturn", "model") == set(distinct(crossturn(2), "model"))


def test_a_table_is_read_once_and_frozen():
    assert canvas(1) is canvas(1)
    with pytest.raises(dataclasses.FrozenInstanceError):
        canvas(1).title = "other"


def test_rows_are_picked_by_their_columns():
    table = canvas(11)
    wanted = {"condition": "gf-src", "measure": "anchor_bias"}
    assert len(table.select(kind="cell", **wanted)) == 9
    assert table.select(language="zh", **wanted)[0]["printed"] == "+1.00"
    assert table.value(language="ko", **wanted) == -0.26
    with pytest.raises(LookupError, match="has 10 rows"):
        table.value(**wanted)
    with pytest.raises(LookupError, match="has 0 rows"):
        table.value(language="de", **wanted)


@pytest.mark.parametrize(
    ("paper", "number", "message"), [("canvas", 15, "Table 15 .* 14, 16, 17"), ("other", 1, "canvas, crossturn")]
)
def test_an_unknown_table_is_refused_with_the_choices(paper, number, message):
    with pytest.raises(InputError, match=message):
        reported(paper, number)


def test_reading_needs_no_torch():
    code = "import sys, canvas_core.reports.papers as r; r.reported_tables(); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True, cwd=FOLDER.parents[1])


def test_caveats_from_the_released_files_stand_beside_their_tables():
    assert noted(canvas(11), "Toba Batak", "Bhojpuri")
    assert noted(canvas(24), "Qwen3-0.6B", "tiny-aya")
    assert noted(crossturn(7), "4,351 of 4,368")
    assert not canvas(27).notes
