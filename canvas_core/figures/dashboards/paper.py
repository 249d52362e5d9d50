"""Charts of the CANVAS paper's own tables. They draw printed numbers only, and carry the notes on them."""

from functools import cache
from typing import Any

from canvas_core.figures.dashboards import charts, grids, looks, names
from canvas_core.figures.dashboards.blocks import Chart, Source
from canvas_core.figures.dashboards.selection import F1, named, series_by
from canvas_core.figures.markup.text import escape
from canvas_core.figures.style import COLOURS
from canvas_core.study.reported import ReportedTable, reported
from canvas_core.study.table import TableRow

BIAS_COLOURS = (COLOURS["target"], COLOURS["source"])
CANVAS_LOOK = looks.variant("canvas")

_SIZES = {
    **dict.fromkeys((2, 19), "2,880 CodeMixQA rows per model"),
    **dict.fromkeys((11, 12), "320 CodeMixQA rows per language and model"),
    **dict.fromkeys((1, 9), "720 CodeMixQA rows per condition and model"),
    **dict.fromkeys((21, 22, 23), "7,195 examples"),
    7: "1,280 questions per model",
    13: "2,879 rows per model",
    24: "about 720 rows per condition and model",
    26: "200 questions per model",
    27: "the table’s own column",
}


def models_of(printed: ReportedTable) -> list[str]:
    return [name for name in dict.fromkeys(row.get("model") for row in printed.rows) if name and name != "all"]


def chart(
    printed: ReportedTable | int, key: str, title: str, figure: Any, caption: str = "", markup: str = ""
) -> Chart:
    printed = reported("canvas", printed) if isinstance(printed, int) else printed
    models = models_of(printed)
    model = f"{len(models)} models" if len(models) > 3 else ", ".join(models) or "a mean over the paper’s models"
    if printed.paper == "canvas":
        origin, n = "Park et al. 2026", _SIZES.get(printed.number, "unknown, as the table gives none")
    else:
        origin, n = "Kim et al. 2026", "182 conversations per language"
    notes = "".join(f'<span class="note">{escape(note)}</span>' for note in printed.notes)
    source = Source("reported", f"{origin}, Table {printed.number}", model, n)
    return Chart(key, title, source, lambda: grids.as_numbers(printed), figure, caption + notes, markup)


@cache
def gains() -> tuple[TableRow, ...]:
    """Table 2's F1 under CANVAS and Rand, minus its base F1."""
    printed = reported("canvas", 2)
    return tuple(
        row | {"value": round(row["value"] - printed.value(model=row["model"], variant="base", measure="f1"), 2)}
        for variant in ("canvas", "rand")
        for row in printed.select(variant=variant, measure="f1")
    )


def gain_by_model() -> Chart:
    figure = charts.intervals(series_by("variant", gains()), "model", "value", F1.gain_axis, digits=2)
    figure["layout"]["height"] = 96 + 22 * len(figure["layout"]["yaxis"]["tickvals"])
    return chart(2, "reported-gain", "The paper’s models", figure, "This table prints no intervals.")


def bias_by_model(printed: int = 1) -> Chart:
    rows = reported("canvas", printed).select(measure="anchor_bias", kind="cell")
    figure = charts.intervals(series_by("condition", rows), "model", "value", "Anchor bias", digits=3)
    return chart(printed, f"reported-bias-{printed}", "The paper’s models", figure)


def gain_by_language() -> Chart:
    rows = named(reported("canvas", 12).select(measure="f1_gain", kind="cell"))
    figure = charts.heat_map(rows, "language", "condition", "value", F1.gain_axis, specification="+.2f")
    return chart(12, "reported-gain-map", "What CANVAS gains", figure)


def bias_by_language() -> Chart:
    rows = named(reported("canvas", 11).select(measure="anchor_bias", kind="cell"))
    figure = charts.heat_map(
        rows, "language", "condition", "value", "Anchor bias", colours=BIAS_COLOURS, specification="+.2f"
    )
    return chart(11, "reported-bias-map", "Anchor bias", figure)


def languages() -> list[str]:
    return list(dict.fromkeys(row["language"] for row in reported("canvas", 12).select(kind="cell")))


def in_language(code: str) -> list[Chart]:
    drawn = []
    for printed, measure, series, title in (
        (12, "f1_gain", CANVAS_LOOK, F1.gain_axis),
        (11, "anchor_bias", looks.variant("base"), "Anchor bias"),
    ):
        rows = named(reported("canvas", printed).select(language=code, measure=measure))
        figure = charts.intervals({series: rows}, "condition", "value", title, digits=2)
        heading = f"{'What CANVAS gains' if printed == 12 else title} in {names.language(code)}"
        drawn.append(chart(printed, f"reported-{printed}", heading, figure))
    return drawn
