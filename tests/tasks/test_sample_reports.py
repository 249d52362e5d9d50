"""The stored samples' reports keep their tables, columns and values. New ones may be added.

Each line of sample_reports.jsonl has a table's number of rows, and up to 12 of them at even steps.
"""

import json
from functools import cache
from math import ceil
from pathlib import Path

import pytest

from canvas_core.tasks.crossturn import format as crossturn
from canvas_core.tasks.crossturn import report as crossturn_report
from canvas_core.tasks.crossturn.report.replies import replies_by_model
from canvas_core.tasks.questions.format import read_run
from canvas_core.tasks.questions.report import build_report

SAMPLES = Path(__file__).parents[1] / "samples"
STORED = [json.loads(line) for line in Path(__file__).with_name("sample_reports.jsonl").read_bytes().splitlines()]


@cache
def report(sample):
    if sample == "run-v1":
        return build_report([read_run(SAMPLES / sample)])
    return crossturn_report.build_report(replies_by_model([crossturn.read_run(SAMPLES / sample)]))


@pytest.mark.parametrize("stored", STORED, ids=lambda stored: f"{stored['sample']}-{stored['table']}")
def test_a_samples_table_is_as_it_was(stored):
    rows = report(stored["sample"]).tables[stored["table"]].records()
    assert len(rows) == stored["n"]
    for row, cells in zip(rows[:: ceil(len(rows) / 12)], stored["rows"], strict=True):
        assert [row[name] for name in stored["columns"]] == pytest.approx(cells)
