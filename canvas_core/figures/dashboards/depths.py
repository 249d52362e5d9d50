"""What a perfect edit could win back at each depth, from the files of `python -m benchmarks.trace depths`."""

import json
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import product
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from canvas_core.data_files import PRECOMPUTED
from canvas_core.figures.dashboards import charts, comparisons, looks, names
from canvas_core.figures.dashboards.page import Block, Chart, Source, section
from canvas_core.figures.dashboards.runs import short_name
from canvas_core.figures.dashboards.selection import by_column
from canvas_core.reports.statistics import mean_interval, share_interval
from canvas_core.reports.table import Cell, N, estimated, grouped, keys, number, table
from canvas_core.request import Steering
from canvas_core.tasks.questions.report.runs import FRAMES

SHIPPED = PRECOMPUTED / "trace"
_STROKES = (("circle", "solid"), ("square-open", "dash"))  # by model


def blocks() -> Iterator[Block]:
    yield section(
        "Where does the question get lost?",
        "A perfect edit would give the switched words the very states of the English ones. Here they get them at one "
        "layer, and the model goes on from there. No real method has the English question to copy from.",
    )
    yield chart(SHIPPED)


@cache
def chart(folder: Path) -> Chart:
    files = [[json.loads(line) for line in path.read_bytes().splitlines()] for path in sorted(folder.glob("*.jsonl"))]
    columns = [
        *keys("model", "condition"),
        number("layer", "Layer"),
        number("depth", "Depth, %", ".1f"),
        N,
        *estimated("won_back", "Gap won back, %", ".1f"),
        number("differing", "Rows with another answer"),
        *estimated("mended", "Mended, %", ".1f"),
    ]
    data = table("A perfect edit by depth", "", columns, (line for head, *rows in files for line in _lines(head, rows)))
    series = {}
    for (symbol, dash), (model, lines) in zip(_STROKES, by_column(data.records(), "model").items(), strict=False):
        for frame, points in by_column(lines, "condition").items():
            look = looks.condition(frame)
            series[look._replace(label=f"{model}, {look.label}", symbol=symbol, dash=dash)] = points
    figure = charts.lines(
        series, "depth", "won_back", "Depth of the edit, % of layers", "Gap won back, %", markers=True
    )
    for trace in figure["data"]:
        trace["yhoverformat"] = ".0f"
    charts.mark_steered_layers(figure, 100 - Steering().span + 0.5, 99.5, height=380)

    patched = " and ".join(f"{sum(bool(row['gained']) for row in rows):,}" for _, *rows in files)
    about = (
        "The gap is how much less likely the English question’s answer is after the mixed one, in log-probability. "
        f"Only the {patched} rows that have a gap count. CANVAS steers in the shaded layers. {comparisons.INTERVALS} "
        f"{names.FRAMES_EXPLAINED} The CSV also has how often the English answer itself comes back."
    )
    models = ", ".join(short_name(head["model"]) for head, *_ in files)
    n = " + ".join(f"{len(rows):,}" for _, *rows in files)
    origin = Source("measured", "everyday, held-out questions", models, f"{n} rows")
    return Chart("depths", "What a perfect edit wins back at each depth", origin, data, figure, about)


def _lines(head: dict[str, Any], rows: Sequence[dict[str, Any]]) -> Iterator[list[Cell]]:
    """A row with no gap to explain was not patched."""
    by_frame = grouped((row for row in rows if row["gained"]), itemgetter("frame"))
    for frame, (at, layer) in product(filter(by_frame.get, FRAMES), enumerate(head["layers"])):
        patched = by_frame[frame]
        gained, gaps = np.array([(100 * row["gained"][at], row["gap"]) for row in patched]).T
        # The delta method: these values' mean is the pooled share, and their spread is that of its error.
        share = gained.sum() / gaps.sum()
        linearised = share + (gained - share * gaps) / gaps.mean()
        won_back = mean_interval(linearised.tolist(), [row["group"] for row in patched])
        differing = [row for row in patched if not row["same"]]
        mended = share_interval([bool(row["mended"][at]) for row in differing], [row["group"] for row in differing])
        depth = 100 * (layer + 1) / head["depth"]
        yield [short_name(head["model"]), frame, layer, depth, len(patched), *won_back, len(differing), *mended]
