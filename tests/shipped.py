"""The shipped runs, found by what they are, so that remaking them on other models breaks no test."""

import json
from functools import cache
from pathlib import Path
from statistics import fmean

from canvas_core.data_files import PRECOMPUTED
from canvas_core.study.run_folder import results_of
from canvas_core.tasks.questions.format import read_manifest
from ui.results.library import SHIPPED

# The English-only contrast, which is kept as it is: both splits of `everyday`, with CANVAS, Rand and Recommended.
CONTRAST, CONTRAST_MODEL = "everyday-1.7B", "SmolLM2-1.7B"

CONVERSATIONS = "crossturn/recall-granite-2b"

# Eight rows without their publisher's text.
CODEMIXQA = Path(__file__).parent / "results" / "codemixqa-rows"


@cache
def manifests():
    return {folder.name: read_manifest(folder) for folder in sorted(SHIPPED.iterdir())}


def run_on(data, source="en", sweeps=False):
    """The name of the first such run."""
    return next(
        name
        for name, each in manifests().items()
        if (each.data.name, each.settings.source, bool(each.settings.sweeps)) == (data, source, sweeps)
    )


def raw_rows(run):
    """Its lines as they are stored."""
    return [json.loads(line) for _, lines in results_of(SHIPPED / run) for line in lines.splitlines()]


def fidelity(direction, variant):
    """The percent of the conversation run's replies that follow the query without copying it."""
    rows = [row for row in raw_rows(PRECOMPUTED / CONVERSATIONS) if (row["query"] == "en") == (direction == "X→EN")]
    answers = [row["answers"][variant] for row in rows]
    return fmean(100 * (answer["followed"] and answer["from_query"] <= 0.8) for answer in answers)
